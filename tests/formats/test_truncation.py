"""Each stored sample, cut short anywhere, gives one error that names it."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from qgcore import Experiment, InputError, Snapshots, load_model, load_study, reveal
from qgcore.spending import read_jobs

TESTS = Path(__file__).parents[1]
JOB = "qgcore/jobs/0f3c.qg-1b2d.json"
MOST_CUTS = 300


class Stored(NamedTuple):
    file: str
    read: Callable[[], object]
    command: str


def read_message():
    return reveal("carrier.npz", "key.npz")


STORED = [
    Stored("model-1.safetensors", lambda: load_model("model-1.safetensors"), "predict {} digits"),
    Stored("model-2.safetensors", lambda: load_model("model-2.safetensors"), "predict {} digits"),
    Stored("study/study.json", lambda: load_study("study"), "report study"),
    Stored("study/optuna.log", lambda: load_study("study"), "report study"),
    Stored("snapshots.npz", lambda: Snapshots.load("snapshots.npz"), "learn {}"),
    Stored("carrier.npz", read_message, "reveal {} --key key.npz"),
    Stored("key.npz", read_message, "reveal carrier.npz --key {}"),
    Stored(JOB, read_jobs, "jobs"),
]
each_stored = pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored.file)


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    for folder, copy in (
        ("learning/samples", "."),
        ("qgrnn/samples", "."),
        ("study/sample-1", "study"),
    ):
        shutil.copytree(TESTS / folder, tmp_path / copy, dirs_exist_ok=True)
    (tmp_path / JOB).parent.mkdir(parents=True)
    (tmp_path / JOB).write_text((TESTS / "spending/job-v1.json").read_text().strip())
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def cuts(path, most):
    """Leaves ``path`` cut at lengths from 0 to one byte short."""
    whole = path.read_bytes()
    for length in [*range(0, len(whole) - 1, len(whole) // most + 1), len(whole) - 1]:
        path.write_bytes(whole[:length])
        yield length


@each_stored
def test_a_cut_file_is_named(stored):
    stored.read()
    path = Path(stored.file)
    # A journal that lacks its last lines is that of an interrupted study.
    message = "unfinished.*Resume" if path.suffix == ".log" else f"{path.name} is cut short"
    for _ in cuts(path, MOST_CUTS):
        with pytest.raises(InputError, match=message):
            stored.read()


@each_stored
def test_the_command_exits_2_with_one_line(stored, qg):
    for _ in cuts(Path(stored.file), 3):
        finished = qg(*stored.command.format(stored.file).split())
        assert (finished.code, finished.out) == (2, "")
        assert finished.err.startswith("Error: ")
        assert finished.err.count("\n") == 1


@pytest.mark.parametrize("stored", STORED[4:7], ids=lambda stored: stored.file)
def test_an_archive_with_a_changed_byte_is_refused_or_unharmed(stored):
    def contents():
        found = stored.read()
        return found if isinstance(found, str) else [array.tolist() for array in found]

    path, refusals = Path(stored.file), 0
    whole, expected = path.read_bytes(), contents()
    for place in range(0, len(whole), 11):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert contents() == expected
        except InputError:
            refusals += 1
    assert refusals > len(whole) // 22


def test_cut_counts_are_refused_unless_every_setting_left_is_whole(qg):
    path = Path(shutil.copy(TESTS / "formats/counts-1.csv", "counts.csv"))
    whole, refusals = Experiment.load(path).to_frame(), 0
    first_row_ends = path.read_bytes().index(b'"{')
    for length in cuts(path, 10_000):
        try:
            loaded = Experiment.load(path)
        except InputError:
            refusals += 1
            continue
        if length > first_row_ends:
            assert set(loaded.shots) == {100}
            assert loaded.to_frame().equals(whole[: len(loaded.counts)])
    assert refusals > 0.9 * length

    path.write_bytes(b"\n".join(path.read_bytes().splitlines()[:-1]))
    finished = qg("learn", path)
    assert (finished.code, "of the 100 shots" in finished.err) == (2, True)
