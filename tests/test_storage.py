import os

import pytest

from qgcore import InputError
from qgcore.storage import check_format, staged


def test_a_failed_write_leaves_the_old_result_and_nothing_else(tmp_path):
    (tmp_path / "result").write_text("old")
    with pytest.raises(ZeroDivisionError), staged(tmp_path / "result", force=True) as draft:
        draft.write_text(f"{draft.write_text('half') / 0}")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("result", "old")]


def test_a_result_that_appears_meanwhile_is_not_replaced(tmp_path):
    def write_both():
        with staged(tmp_path / "result") as draft:
            draft.write_text("ours")
            (tmp_path / "result").write_text("theirs")

    with pytest.raises(InputError, match="--force"):
        write_both()
    assert (tmp_path / "result").read_text() == "theirs"


def test_forcing_a_folder_keeps_the_users_other_files(tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "model").write_text("old")
    with staged(tmp_path, force=True) as draft:
        draft.mkdir()
        (draft / "model").write_text("new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "notes": "mine",
        "model": "new",
    }


def test_a_file_from_a_later_release_asks_for_an_upgrade():
    with pytest.raises(InputError, match="Upgrade"):
        check_format({"format": "model", "version": 2}, "model", 1, "m")


def test_an_empty_folder_is_filled_from_within_since_it_may_be_a_mount_point(tmp_path):
    with staged(tmp_path) as draft:
        assert tmp_path in draft.parents
        draft.mkdir()
        (draft / "model").write_text("new")
    assert [file.name for file in tmp_path.iterdir()] == ["model"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_or_device_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe"), staged(tmp_path / "pipe", force=True) as draft:
        draft.write_text("result")
    assert (tmp_path / "pipe").is_fifo()


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with staged("~/result") as draft:
        draft.write_text("new")
    assert [file.name for file in tmp_path.iterdir()] == ["result"]
