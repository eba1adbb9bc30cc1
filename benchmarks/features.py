"""Every feature through Python and `qg`, on each backend, at a small and a large size.

    features.py [FEATURE | start-up]... [--full]

The command's time is that of a new process. Python's is that of the same work, files included, with
the libraries already imported. Without --full, the large size goes through `qg` only on a feature's
first backend, and the other backends get a few seconds for it.
"""

import argparse
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import feature_inputs as given
import qgcore
from feature_cases import EXACT, FEATURES, Choice, Feature, flags, fresh
from qgcore.errors import check_choice
from qgcore.testing import check_backend
from timing import duration, median_seconds, print_table, time_once

QG = Path(sys.executable).with_name("qg")
START_UP = "start-up"
PATIENCE, SHORT_PATIENCE = 120, 10
"""Seconds after which a cell is stopped."""
QUICK = 0.5
"""A small cell that takes longer than this is not given the short patience for its large size."""


class Overdue(BaseException):
    """No `except Exception` inside the work can swallow it."""


def seconds_within(patience: int, work: Callable[[], object]) -> float | None:
    def stop(*_: object) -> None:
        raise Overdue

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(patience)
    try:
        return time_once(work)
    except Overdue:
        return None
    finally:
        signal.alarm(0)


def qg(arguments: str, **environment: str) -> None:
    done = subprocess.run(
        [QG, *arguments.split()], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, f"qg {arguments}: {done.stdout}{done.stderr}"


def in_python(feature: Feature, choice: Choice, size: int, patience: int) -> float | None:
    if feature.command:
        feature.command(size)  # Writes the input files.
    backend = qgcore.get_backend(choice.name, seed=0, **choice.options)
    return seconds_within(patience, partial(feature.python, size, backend))


def in_command(feature: Feature, choice: Choice, size: int) -> str:
    if not feature.command:
        return ""
    arguments = f"{feature.command(size)} {choice.arguments if feature.backends else ''}"
    return cell(seconds_within(PATIENCE, partial(qg, arguments)))


def cell(seconds: float | None, patience: int = PATIENCE) -> str:
    return f"over {patience} s" if seconds is None else duration(seconds)


def cells(feature: Feature, choice: Choice, is_full: bool) -> list[str]:
    small, large = feature.sizes
    seconds = in_python(feature, choice, small, PATIENCE)
    if seconds and seconds < 2:  # The first run may have been mostly imports.
        seconds = in_python(feature, choice, small, PATIENCE)
    found = [cell(seconds), in_command(feature, choice, small)]
    if is_full:
        found += [cell(in_python(feature, choice, large, PATIENCE))]
        return [*found, in_command(feature, choice, large)]
    if not seconds or seconds > QUICK:
        return [*found, "", ""]
    return [*found, cell(in_python(feature, choice, large, SHORT_PATIENCE), SHORT_PATIENCE), ""]


def rows(names: list[str], is_full: bool) -> Iterator[list[str]]:
    for name in names:
        feature = FEATURES[name]
        title = f"`{name}`: {' and '.join(f'{size:,}' for size in feature.sizes)} {feature.unit}"
        for place, choice in enumerate(feature.backends or EXACT[:1]):
            labels = ["" if place else title, str(choice) if feature.backends else ""]
            yield [*labels, *cells(feature, choice, is_full or not place)]


def start_up() -> Iterator[list[str]]:
    for command in ("--help", "backends", "jobs", "plugin check native"):
        yield [f"`qg {command}`", duration(median_seconds(partial(qg, command), warm_ups=0))]
    yield ["The same check from Python", duration(median_seconds(lambda: check_backend("native")))]
    for command in f"learn {given.snapshots(4)}", f"train {given.graphs(400)} {flags(given.TRAIN)}":
        run = partial(qg, command, NUMBA_CACHE_DIR=str(fresh().resolve()))
        first, second = time_once(run), time_once(run)
        yield [f"Compiling on the first `qg {command.split()[0]}`", duration(first - second)]


def main(names: list[str] | None = None, is_full: bool = False) -> None:
    names = names or [*FEATURES, START_UP]
    for name in names:
        check_choice("feature", name, [*FEATURES, START_UP])
    logging.getLogger("qgcore").setLevel(logging.ERROR)
    with TemporaryDirectory() as folder, chdir(folder):
        if features := [name for name in names if name in FEATURES]:
            times = [f"{size}, {way}" for size in ("Small", "Large") for way in ("Python", "`qg`")]
            print_table(["Feature", "Backend", *times], rows(features, is_full))
        if START_UP in names:
            print_table(["Start-up", "Time"], start_up())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--full", action="store_true")
    options = parser.parse_args()
    main(options.names, options.full)
