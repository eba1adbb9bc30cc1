"""Every feature through Python and through `qg`, on each backend, at a small and a large size.

The inputs are random, and nothing was tuned on them. The command's time is that of a new process;
Python's is that of the same work, files included, with the libraries already imported. Name
features on the command line to run only those.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import numpy as np

import qgcore
from loading import write_random_tu
from qgcore import qgrnn
from qgcore.compare import make_workload
from qgcore.testing import check_backend
from timing import duration, median_seconds, print_table

QG = Path(sys.executable).with_name("qg")
PATIENCE = 120
"""Seconds after which a command is stopped, and its Python form is not tried."""


class Choice(NamedTuple):
    name: str
    options: dict[str, Any]

    @property
    def arguments(self) -> str:
        own = (
            f"--shots {v}" if k == "shots" else f"--option {k}={v}" for k, v in self.options.items()
        )
        return " ".join([f"--backend {self.name}", *own])

    def __str__(self) -> str:
        return ", ".join([self.name, *(f"{key} {value}" for key, value in self.options.items())])


NATIVE = [Choice("native", {})]
EXACT = [Choice(name, {}) for name in ("native", "qiskit", "pennylane", "cirq")]
SAMPLED = [Choice(choice.name, {"shots": 1000}) for choice in EXACT]
TWIN = [Choice("fake_brisbane", {})]
NOISY = [Choice("qiskit", {"depolarizing": 0.01}), *TWIN]


class Feature(NamedTuple):
    sizes: tuple[int, int]
    unit: str
    backends: list[Choice] | None
    """None if it runs no circuits, or names its own backends."""
    command: str
    """With ``{n}`` for the size. ``out`` and ``key`` are fresh paths."""
    python: Callable[[int, qgcore.Backend], object]


TRAIN = {"qubits": 4, "folds": 2, "epochs": 1, "batch_size": 256}
STUDY = {"embedders": "qfe-exp,none", "folds": 2, "trials": 1, "epochs": 1}
NODES = (4_000, 400_000)


def flags(settings: dict[str, Any]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())


def fresh(name: str = "") -> Path:
    return Path(mkdtemp(dir=".")) / name


def ising(n: int) -> qgrnn.IsingGraph:
    return qgrnn.read_ising_graph(f"ising{n}.csv")


def snapshots(n: int) -> qgrnn.Snapshots:
    return qgrnn.Snapshots.load(f"snapshots{n}.npz")


FEATURES = {
    "train": Feature(
        NODES, "nodes", [*EXACT, SAMPLED[0], NOISY[0]],
        "train graphs{n} --out {out} " + flags(TRAIN),
        lambda n, backend: qgcore.train(f"graphs{n}", backend=backend, **TRAIN),
    ),
    "predict": Feature(
        NODES, "nodes", [*EXACT, *SAMPLED, *NOISY], "predict model graphs{n}",
        lambda n, backend: qgcore.load_model("model", backend).predict(f"graphs{n}"),
    ),
    "study": Feature(
        NODES, "nodes", EXACT, "study graphs{n} --out {out} " + flags(STUDY),
        lambda n, backend: qgcore.save_report(
            qgcore.run_study(f"graphs{n}", fresh(), backend=backend.name, **STUDY)
        ),
    ),
    "evolve": Feature(
        (4, 12), "nodes", None, "evolve ising{n}.csv --out {out}.npz",
        lambda n, _: qgrnn.take_snapshots(ising(n)).save(fresh("s.npz")),
    ),
    "learn": Feature(
        (4, 10), "nodes", EXACT, "learn snapshots{n}.npz",
        lambda n, backend: qgcore.learn_hamiltonian(*snapshots(n), backend),
    ),
    "evolve counts": Feature(
        (4, 10), "nodes", SAMPLED + TWIN, "evolve ising{n}.csv --out {out}.csv",
        lambda n, backend: qgrnn.run_experiment(ising(n), backend).save(fresh("c.csv")),
    ),
    "learn counts": Feature(
        (4, 10), "nodes", EXACT, "learn counts{n}.csv",
        lambda n, backend: qgrnn.learn_from_counts(f"counts{n}.csv", backend),
    ),
    "reconstruct": Feature(
        (3, 1500), "rows", EXACT, "reconstruct table.csv --rows {n}",
        lambda n, backend: qgcore.reconstruct("table.csv", rows=n, backend=backend),
    ),
    "hide": Feature(
        (10, 100_000), "bytes", None, "hide --file message{n} --out {out} --key {key}",
        lambda n, _: qgcore.hide(Path(f"message{n}").read_bytes()).save(fresh("c"), fresh("k")),
    ),
    "reveal": Feature(
        (10, 100_000), "bytes", EXACT, "reveal carrier{n} --key key{n} --file {out}",
        lambda n, backend: qgcore.reveal(f"carrier{n}", f"key{n}", backend=backend),
    ),
    "compare": Feature(
        (16, 160), "rows", None, "compare --rows {n}",
        lambda n, _: qgcore.compare_backends(make_workload(rows=n)),
    ),
}  # fmt: skip


def write_inputs() -> None:
    rng = np.random.default_rng(8)
    for n in NODES:
        write_random_tu(Path(f"graphs{n}"), "RANDOM", n)
    qgcore.train(f"graphs{NODES[0]}", **TRAIN).model.save("model")
    for n in (4, 10, 12):
        line = np.diag(rng.uniform(-2, 2, n - 1), k=1)
        graph = qgrnn.IsingGraph(rng.uniform(-3, 3, n), line + line.T)
        qgrnn.write_ising_graph(graph, f"ising{n}.csv")
        qgrnn.take_snapshots(graph).save(f"snapshots{n}.npz")
        qgrnn.run_experiment(graph, qgcore.get_backend(shots=1000, seed=0)).save(f"counts{n}.csv")
    np.savetxt("table.csv", rng.normal(size=(1500, 5)), delimiter=",")
    for n in FEATURES["hide"].sizes:
        Path(f"message{n}").write_bytes(message := rng.bytes(n))
        qgcore.hide(message).save(f"carrier{n}", f"key{n}")


def command_seconds(arguments: str, **environment: str) -> float | None:
    start = time.perf_counter()
    try:
        done = subprocess.run(
            [QG, *arguments.split()],
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            env=os.environ | environment,
        )
    except subprocess.TimeoutExpired:
        return None
    assert done.returncode == 0, f"qg {arguments}: {done.stdout}{done.stderr}"
    return time.perf_counter() - start


def cell(feature: Feature, choice: Choice, size: int) -> str:
    command = feature.command.format(n=size, out=fresh("out"), key=fresh("key"))
    seconds = command_seconds(f"{command} {choice.arguments if feature.backends else ''}")
    if seconds is None:
        return f"over {PATIENCE} s"
    backend = qgcore.get_backend(choice.name, seed=0, **choice.options)
    in_python = median_seconds(
        lambda: feature.python(size, backend), budget=0.5, least=1, warm_ups=0
    )
    return f"{duration(in_python)} / {duration(seconds)}"


def rows(names: list[str]) -> Iterator[list[str]]:
    for name in names:
        feature = FEATURES[name]
        title = f"**{name}**: {' and '.join(f'{size:,}' for size in feature.sizes)} {feature.unit}"
        for choice in feature.backends or NATIVE:
            times = [cell(feature, choice, size) for size in feature.sizes]
            yield [title, str(choice) if feature.backends else "", *times]
            title = ""


def start_up() -> Iterator[list[str]]:
    for command in ("--help", "backends", "jobs", "plugin check native"):
        yield [f"`qg {command}`", duration(median_seconds(lambda c=command: command_seconds(c)))]
    yield ["The same check from Python", duration(median_seconds(lambda: check_backend("native")))]
    for command in ("learn snapshots4.npz", f"train graphs{NODES[0]} {flags(TRAIN)}"):
        empty_cache = str(fresh().resolve())
        first, second = (command_seconds(command, NUMBA_CACHE_DIR=empty_cache) for _ in range(2))
        yield [f"Compiling on the first `qg {command.split()[0]}`", duration(first - second)]


def main(names: list[str] | None = None) -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        print_table(
            ["Feature", "Backend", "Small: Python / `qg`", "Large: Python / `qg`"],
            rows(names or list(FEATURES)),
        )
        if not names:
            print_table(["Start-up", "Time"], start_up())


if __name__ == "__main__":
    main(sys.argv[1:])
