"""Training with shots or noise beside exact training, and the sampler beside NumPy's.

Both are in processor time, so they need no quiet machine. Set ``OMP_NUM_THREADS=1``.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import qgcore
from loading import write_random_tu
from qgcore.execution.counts import draw
from timing import duration, print_table, ratio

NODES = 40_000
TRAIN = {"qubits": 4, "folds": 2, "epochs": 1, "batch_size": 256}
CHOICES: list[tuple[str, dict[str, Any]]] = [
    ("native", {}),
    ("native", {"shots": 1000}),
    ("qiskit", {"shots": 1000}),
    ("qiskit", {"depolarizing": 0.01}),
    ("pennylane", {"depolarizing": 0.01}),
    ("cirq", {"depolarizing": 0.01}),
    ("cirq", {"depolarizing": 0.01, "shots": 1000}),
]


def processor_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def print_training(data: Path) -> None:
    backends = [qgcore.get_backend(name, seed=0, **options) for name, options in CHOICES]
    train = partial(qgcore.train, data, **TRAIN)
    train()
    times = [processor_seconds(partial(train, backend=backend)) for backend in backends]
    print_table(
        ["Backend", "Options", "Time", "Times as long as exact"],
        (
            [
                f"`{name}`",
                ", ".join(f"`{key}={value}`" for key, value in options.items()) or "None",
                duration(seconds),
                ratio(seconds, times[0]),
            ]
            for (name, options), seconds in zip(CHOICES, times, strict=True)
        ),
    )


def print_samplers() -> None:
    rng, rows = np.random.default_rng(0), []
    draw(np.full((2**16, 16), 1 / 16), 1000, rng)  # It compiles the kernel.
    for outcomes in (16, 256):
        table = rng.dirichlet(np.ones(outcomes), 2**21 // outcomes)
        ours = processor_seconds(partial(draw, table, 1000, rng))
        theirs = processor_seconds(partial(rng.multinomial, 1000, table))
        rows.append(
            [f"{len(table):,}", outcomes, duration(ours), duration(theirs), ratio(theirs, ours)]
        )
    print_table(["Rows", "Outcomes", "qgcore", "NumPy", "Speed-up"], rows)


if __name__ == "__main__":
    print_samplers()
    with TemporaryDirectory() as folder:
        write_random_tu(Path(folder, "graphs"), "RANDOM", NODES)
        print_training(Path(folder, "graphs"))
