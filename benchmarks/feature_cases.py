"""What `features.py` times: each feature as a command, and as the same work in Python."""

from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import numpy as np

import feature_inputs as given
import qgcore
from qgcore import qgrnn
from qgcore.compare import make_workload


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


EXACT = [Choice(name, {}) for name in ("native", "qiskit", "pennylane", "cirq")]
SAMPLED = [Choice(choice.name, {"shots": 1000}) for choice in EXACT]
NOISY = Choice("qiskit", {"depolarizing": 0.01})
TWIN, ALONE = Choice("fake_kingston", {}), Choice("fake_kingston", {"side_by_side": False})


class Feature(NamedTuple):
    sizes: tuple[int, int]
    unit: str
    backends: list[Choice] | None
    """None if it runs no circuits, or names its own backends."""
    command: Callable[[int], str] | None
    """From a size to the arguments of ``qg``. Making them writes the input files."""
    python: Callable[[int, qgcore.Backend], object]


NODES = (400, 200_000)
STUDY = {"embedders": "qfe-exp,none", "folds": 2, "trials": 1, "epochs": 1}
TIMES = np.linspace(0.2, 2, 10)


def flags(settings: dict[str, Any]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())


def fresh(name: str = "out") -> Path:
    return Path(mkdtemp(dir=".")) / name


def training(
    backends: list[Choice],
    sizes: tuple[int, int] = NODES,
    unit: str = "nodes",
    data: Callable[[int], str] = given.graphs,
    **own: Any,
) -> Feature:
    """A setting that is a function gives the path of a file."""

    def settings() -> dict[str, Any]:
        return given.TRAIN | {k: value() if callable(value) else value for k, value in own.items()}

    return Feature(
        sizes,
        unit,
        backends,
        lambda n: f"train {data(n)} --out {fresh()} {flags(settings())}",
        lambda n, backend: qgcore.train(data(n), backend=backend, **settings()),
    )


def predicting(backends: list[Choice]) -> Feature:
    return Feature(
        NODES,
        "nodes",
        backends,
        lambda n: f"predict {given.model()} {given.graphs(n)}",
        lambda n, backend: qgcore.load_model(given.model(), backend).predict(given.graphs(n)),
    )


def fitting(sizes: tuple[int, int], counts: Callable[[int], str], **settings: str) -> Feature:
    return Feature(
        sizes,
        "spins",
        EXACT,
        lambda n: f"learn {counts(n)} {flags(settings)}",
        lambda n, backend: qgcore.learn_from_counts(counts(n), backend, **settings),
    )


def measuring(sizes: tuple[int, int], backends: list[Choice]) -> Feature:
    return Feature(
        sizes,
        "spins",
        backends,
        lambda n: f"evolve {given.ising(n)} --out {fresh('c.csv')}",
        lambda n, backend: qgrnn.run_experiment(ising(n), backend).save(fresh("c.csv")),
    )


def ising(n: int) -> qgrnn.IsingGraph:
    return qgrnn.read_ising_graph(given.ising(n))


FEATURES = {
    "train": training([*EXACT, SAMPLED[0], NOISY], qubits=4),
    "predict": predicting([*EXACT, SAMPLED[0], NOISY]),
    "study": Feature(
        (2000, NODES[1]), "nodes", EXACT[:1],
        lambda n: f"study {given.graphs(n)} --out {fresh()} {flags(STUDY)}",
        lambda n, backend: qgcore.save_report(
            qgcore.run_study(given.graphs(n), fresh(), backend=backend.name, **STUDY)
        ),
    ),
    "molecules": training(EXACT, (50, 10_000), "molecules", given.molecules, target="value"),
    "own-circuit": training(EXACT, circuit=given.circuit),
    "inspect": Feature(
        (4, 1000), "qubits", None, lambda n: f"inspect brickwork --qubits {n}",
        lambda n, _: qgcore.inspect_circuit("brickwork", qubits=n),
    ),
    "wide": training(EXACT, (400, 40_000), qubits=120, embedder="qfe-exp", ansatz="brickwork"),
    "structure": training(
        EXACT, (50, 10_000), "molecules", given.molecules,
        target="value", structure="quantum", embedder="none",
    ),
    "qfe-graph": training(
        EXACT, (50, 10_000), "molecules", given.molecules, target="value", embedder="qfe-graph"
    ),
    "twin-predict": predicting([TWIN, ALONE]),
    "twin-train": training([TWIN], qubits=3),
    "characterize": Feature(
        (12, 127), "qubits", [Choice("fake_brisbane", {"shots": 256})],
        lambda n: f"characterize --option layout={','.join(map(str, range(n)))}",
        lambda n, twin: qgcore.characterize(
            qgcore.get_backend(twin.name, shots=twin.shots, seed=0, layout=list(range(n)))
        ),
    ),
    "correlations": Feature(
        (6, 20), "spins", EXACT, None,
        lambda n, backend: qgcore.correlations(given.xyz(n), TIMES, backend=backend),
    ),
    "evolve": Feature(
        (4, 12), "spins", None, lambda n: f"evolve {given.ising(n)} --out {fresh('s.npz')}",
        lambda n, _: qgrnn.take_snapshots(ising(n)).save(fresh("s.npz")),
    ),
    "learn": Feature(
        (4, 10), "spins", EXACT, lambda n: f"learn {given.snapshots(n)}",
        lambda n, backend: qgcore.learn_hamiltonian(
            *qgrnn.Snapshots.load(given.snapshots(n)), backend
        ),
    ),
    "evolve-counts": measuring((4, 10), SAMPLED),
    "twin-counts": measuring((4, 7), [TWIN]),
    "learn-counts": fitting((4, 10), given.counts),
    "general-terms": fitting((3, 8), given.xyz_counts, terms="xyz", edges="line"),
    "many-spins": fitting((12, 300), given.counts, edges="line"),
    "reconstruct": Feature(
        (3, 1500), "rows", EXACT, lambda n: f"reconstruct {given.table()} --rows {n}",
        lambda n, backend: qgcore.reconstruct(given.table(), rows=n, backend=backend),
    ),
    "hide": Feature(
        (10, 100_000), "bytes", None,
        lambda n: f"hide --file {given.message(n)} --out {fresh()} --key {fresh()}",
        lambda n, _: qgcore.hide(Path(given.message(n)).read_bytes()).save(fresh(), fresh()),
    ),
    "reveal": Feature(
        (10, 100_000), "bytes", EXACT,
        lambda n: "reveal {} --key {} --out {}".format(*given.carrier_and_key(n), fresh()),
        lambda n, backend: qgcore.reveal(*given.carrier_and_key(n), backend=backend),
    ),
    "compare": Feature(
        (16, 160), "rows", None, lambda n: f"compare --rows {n}",
        lambda n, _: qgcore.compare_backends(make_workload(rows=n)),
    ),
}  # fmt: skip
