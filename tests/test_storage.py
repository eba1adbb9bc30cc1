import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from threading import Barrier

import pytest

from qgcore import InputError, storage
from qgcore.storage import check_format, check_writable, new_folder, staged, staged_stream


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

    with pytest.raises(InputError, match=r"this result is in .*result-kept-1"):
        write_both()
    assert (tmp_path / "result").read_text() == "theirs"
    assert (tmp_path / "result-kept-1/result").read_text() == "ours"


def test_slow_work_is_kept_if_its_path_is_taken_before_it_is_written(tmp_path):
    check_writable(path := tmp_path / "result")
    path.write_text("theirs")
    for message in "this result is in", "already exists":
        with pytest.raises(InputError, match=message), staged(path) as draft:
            draft.write_text("ours")
    assert sorted(f.read_text() for f in tmp_path.rglob("result")) == ["ours", "theirs"]


def race(path, names, force=False):
    """Eight writers finish together. Each writes its number in a file, or in a folder's files."""
    ready = Barrier(8)

    def write(number):
        with suppress(InputError), staged(path, force=force) as draft:
            for file in [draft / name for name in names] or [draft]:
                file.parent.mkdir(exist_ok=True)
                file.write_text(str(number))
            ready.wait()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(8)))


@pytest.mark.parametrize("locks", [True, False])
@pytest.mark.parametrize(("names", "is_there"), [("", False), ("abc", False), ("abc", True)])
def test_writers_that_end_together_lose_nothing(tmp_path, monkeypatch, names, is_there, locks):
    if not locks:
        monkeypatch.setattr(storage, "_turn_in", nullcontext)
    if is_there:
        (tmp_path / "result").mkdir()
    race(tmp_path / "result", names)
    results = [[r / name for name in names] or [r] for r in tmp_path.rglob("result")]
    written = sorted("".join({file.read_text() for file in files}) for files in results)
    assert written == list("01234567")


def test_forced_writers_that_end_together_do_not_mix(tmp_path):
    race(tmp_path / "result", [f"file-{n}" for n in range(50)], force=True)
    assert len({file.read_text() for file in (tmp_path / "result").iterdir()}) == 1


def test_runs_that_start_together_get_a_folder_each(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        folders = set(threads.map(new_folder, [tmp_path / "runs/toy"] * 40))
    assert folders == {tmp_path / f"runs/toy-{number}" for number in range(1, 41)}


def die_writing(path, how, write):
    block = f"with storage.{how}({str(path)!r}) as draft: {write}; os._exit(9)"
    code = f"import os\nfrom qgcore import storage\n{block}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9


def test_the_next_write_clears_the_drafts_of_the_dead_alone(tmp_path):
    elsewhere, old = (tmp_path / f".qgcore-draft-0-99999999-{name}" for name in "ab")
    with staged(tmp_path / "live") as live:
        live.write_text("whole")
        die_writing(tmp_path / "dead", "staged", "draft.write_text('half')")
        assert list(tmp_path.rglob("dead"))
        elsewhere.mkdir()
        old.mkdir()
        os.utime(old, (0, 0))
        with staged(tmp_path / "next") as draft:
            draft.touch()
    assert {file.name for file in tmp_path.iterdir()} == {"live", "next", elsewhere.name}


def test_a_killed_writer_leaves_nothing_of_a_secret(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_RDWR))
    except (AttributeError, OSError):
        pytest.skip("needs files without names")
    die_writing(tmp_path / "key", "staged_stream", "draft.write(b'key'); draft.flush()")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("has_nameless_files", [True, False])
def test_a_secret_is_private_and_replaced_only_by_force(tmp_path, monkeypatch, has_nameless_files):
    if not has_nameless_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    key = tmp_path / "key"
    for content in b"old", b"new":
        with staged_stream(key, force=True, mode=0o600) as stream:
            stream.write(content)
    with pytest.raises(InputError, match="--force"), staged_stream(key) as stream:
        stream.write(b"newer")
    assert (list(tmp_path.iterdir()), key.read_bytes()) == ([key], b"new")
    assert not key.stat().st_mode & 0o077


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
