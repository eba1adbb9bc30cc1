"""IBM hardware, as far as twins and the stand-in show: cost, speed, bias and held-out accuracy.

Name the sections to run, or none for all: ``python benchmarks/hardware.py speed readout``. Trained
models are kept in the folder that MODELS names, if it is set.
"""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product, starmap
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import generate_preset_pass_manager
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeBrisbane

import qgcore
from loopback import stand_in
from qgcore.ir import Circuit, Counts, Expectation, Gate, parameters
from qgcore.learning.splits import make_folds
from qgcore.testing import check_backend
from qgcore_qiskit.ibm.mosaic import mosaic
from qgcore_qiskit.translation import to_qiskit
from timing import duration, median_seconds, print_table, ratio

TWIN = "fake_brisbane"
DEVICES = ("kingston", "fez", "brisbane")
MODELS = (("PROTEINS", 4), ("ENZYMES", 4), ("ENZYMES", 6))
FOLD_SEED = 2718
SHOT_SEEDS = range(3)
RACES = ((4, 81), (6, 243))
"""Qubits and rows."""


@contextmanager
def noisy_stand_in(scale: float = 1) -> Iterator[Any]:
    """It offers the three chips, with errors of its own and a quota that does not run out."""
    with stand_in() as ibm:
        ibm.queues, ibm.quota = {f"ibm_{device}": 0 for device in DEVICES}, 1e6
        ibm.readout_errors, ibm.gate_errors = 0.5 * scale, scale
        yield ibm


def cost() -> None:
    """Any number of nodes through QFE: the twin's price, and the stand-in's own books."""

    def row(device: str, n_qubits: int) -> list[object]:
        circuit, rng = qgcore.QFE(n_qubits).circuit, np.random.default_rng(0)
        values = rng.uniform(0, 3, (19_580, n_qubits)), rng.uniform(0, 6, 2 * n_qubits)

        def work(backend: qgcore.Backend) -> None:
            qgcore.run(circuit, *values, backend=backend)

        prices = []
        for is_tiled in (False, True):
            twin = qgcore.get_backend(f"fake_{device}", side_by_side=is_tiled)
            prices.append(qgcore.dry_run(work, twin))
            work(qgcore.get_backend(f"ibm_{device}", side_by_side=is_tiled, budget=600))
            assert ibm.jobs[-1].executions == prices[-1].shots
        alone, tiled = ibm.jobs[-2:]
        tiles = mosaic(twin.chip, circuit.replace(measurement=Counts(range(n_qubits)))).tiles
        return [
            *(device.title(), n_qubits, len(tiles)),
            f"{alone.executions:,} → {tiled.executions:,}",
            f"{alone.executions / tiled.executions:.1f}×",
            " → ".join(f"{price.qpu_seconds:.0f}" for price in prices),
            f"{alone.charged:.1f} → {tiled.charged:.1f}",
        ]

    header = "Executions", "Reduction", "Price, QPU seconds", "Charged by the stand-in"
    with noisy_stand_in() as ibm:
        rows = (row(device, n_qubits) for n_qubits, device in product((4, 6), DEVICES))
        print_table(["Device", "Qubits", "Tiles", *header], rows)


def conformance() -> None:
    """The kit, side by side, on each twin and through the client."""
    names = *(f"fake_{device}" for device in DEVICES), "ibm_kingston"
    with noisy_stand_in(0.4):
        rows = (
            [f"`{name}`", check_backend(name, spend=True, budget=600).verdict] for name in names
        )
        print_table(["Backend", "Verdict"], rows)


def speed() -> None:
    """One job on the twin, against the client's Sampler on its own FakeBrisbane."""
    fake, rng, rows = FakeBrisbane(), np.random.default_rng(0), []
    transpiler = generate_preset_pass_manager(2, fake, seed_transpiler=0)
    for n_qubits, n_rows in RACES:
        circuit = qgcore.QFE(n_qubits).circuit.replace(measurement=Counts(range(n_qubits)))
        inputs, weights = rng.uniform(0, 3, (n_rows, n_qubits)), rng.uniform(0, 6, 2 * n_qubits)
        twin = qgcore.get_backend(TWIN, mitigation=False, side_by_side=False)
        ours = median_seconds(partial(qgcore.run, circuit, inputs, weights, backend=twin))
        tiled = qgcore.get_backend(TWIN)
        tiles = median_seconds(partial(qgcore.run, circuit, inputs, weights, backend=tiled))
        pub = transpiler.run(to_qiskit(circuit)), np.hstack([np.tile(weights, (n_rows, 1)), inputs])
        sample = partial(lambda pub: SamplerV2(fake).run([pub], shots=1024).result(), pub)
        peer = median_seconds(sample, least=2)
        rows.append(
            (f"{n_rows} × {n_qubits}", *map(duration, (tiles, ours, peer)), ratio(peer, ours))
        )
    print_table(
        ["Rows × qubits", "Side by side", "Alone", "The client's FakeBrisbane", "Ratio"], rows
    )


def readout() -> None:
    """The mean error of ⟨Z⟩ on prepared 0s and 1s, over 40 rows of one job, so not shot noise."""
    x = parameters("x", 4)
    gates = [Gate("rx", qubit, angle) for qubit, angle in enumerate(x)]
    circuit = Circuit(4, gates, Expectation.each_qubit("Z", 4), inputs=x)
    inputs = np.repeat([[0.0] * 4, [np.pi] * 4], 40, axis=0)

    def bias(**options: object) -> str:
        twins = (qgcore.get_backend(TWIN, seed=s, reuse=False, **options) for s in range(20))
        errors = np.array([qgcore.run(circuit, inputs, backend=t) - np.cos(inputs) for t in twins])
        return f"{np.abs(errors.reshape(-1, 40, 4).mean(axis=1)).mean():.4f}"

    layouts = {"Side by side": None, "123 to 126": range(123, 127)}
    print_table(
        ["Physical qubits", "Raw", "Mitigated"],
        [(k, bias(layout=v, mitigation=False), bias(layout=v)) for k, v in layouts.items()],
    )


def shrinkage() -> None:
    """The slope of QFE's measured values against the exact ones, over 20 random sets of weights."""

    def slope(device: str, **options: object) -> str:
        circuit, rng, pairs = qgcore.QFE(4).circuit, np.random.default_rng(0), []
        twin = qgcore.get_backend(f"fake_{device}", seed=0, **options)
        for _ in range(20):
            values = rng.uniform(0, 2 * np.pi, (1000, 4)), rng.uniform(0, 2 * np.pi, 8)
            pairs.append([qgcore.run(circuit, *values, backend=b) for b in (twin, "native")])
        found, exact = np.swapaxes(pairs, 0, 1)
        return f"{np.vdot(found, exact) / np.vdot(exact, exact):.3f}"

    ways = {"mitigation": False}, {}, {"side_by_side": False}
    print_table(
        ["Twin", "Side by side, raw", "Corrected", "The best tile alone, readout corrected"],
        ([device.title(), *(slope(device, **way) for way in ways)] for device in DEVICES),
    )


def accuracy() -> None:
    """Five folds, each with its own model and three seeds for the shots."""

    def row(name: str, n_qubits: int) -> list[object]:
        scores = []
        for fold, (model, test) in enumerate(_models(name, n_qubits)):
            for seed in SHOT_SEEDS:
                twins = (qgcore.get_backend(f"fake_{d}", seed=10 * fold + seed) for d in DEVICES)
                scores.append(_accuracies(model, test, twins))
        return [name, n_qubits, *(f"{score:.3f}" for score in np.mean(scores, axis=0))]

    print_table(["Data", "Qubits", "Exact", *map(str.title, DEVICES)], starmap(row, MODELS))


def client() -> None:
    """The same models through the real client, once on each of the stand-in's chips."""

    def row(name: str, n_qubits: int) -> list[object]:
        scores = [_accuracies(*fold, devices) for fold in models[name, n_qubits]]
        exact, *found = np.mean(scores, axis=0)
        return [name, n_qubits, *(f"{score:.3f}" for score in (exact, *found, np.mean(found)))]

    models = {model: list(_models(*model)) for model in MODELS}
    with noisy_stand_in():
        devices = [qgcore.get_backend(f"ibm_{device}", budget=600) for device in DEVICES]
        header = "Data", "Qubits", "Exact", *map(str.title, DEVICES), "Mean of the three"
        print_table(header, starmap(row, MODELS))


def _accuracies(
    model: qgcore.GraphClassifier, test: qgcore.GraphSet, backends: Iterable[qgcore.Backend]
) -> list[float]:
    return [model.predict(test, backend=backend).accuracy for backend in ("native", *backends)]


def _models(name: str, n_qubits: int) -> Iterator[tuple[qgcore.GraphClassifier, qgcore.GraphSet]]:
    """Each fold's model, and its test graphs."""
    graphs = qgcore.load_graphs(name)
    with tempfile.TemporaryDirectory() as scratch:
        for fold, split in enumerate(make_folds(graphs, 5, FOLD_SEED)):
            train, test = map(graphs.subset, split[:2])
            path = Path(os.environ.get("MODELS", scratch), f"{name}-{n_qubits}-{fold}.safetensors")
            if not path.exists():
                qgcore.fit(train, qgcore.Recipe(qubits=n_qubits), seed=fold).save(path)
            yield qgcore.load_model(path), test


if __name__ == "__main__":
    sections = {
        section.__name__: section
        for section in (cost, conformance, speed, readout, shrinkage, accuracy, client)
    }
    for name in sys.argv[1:] or sections:
        sections[name]()
