"""IBM hardware, as far as twins and the stand-in show: cost, speed, bias and held-out accuracy.

Name the sections to run, or none for all: ``python benchmarks/hardware.py speed readout``. Trained
models are kept in the folder that MODELS names, if it is set.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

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


def cost() -> None:
    """Any number of nodes through QFE: the twin's price, and the stand-in's own books."""

    def row(device: str, n_qubits: int) -> list[object]:
        circuit, rng = qgcore.QFE(n_qubits).circuit, np.random.default_rng(0)
        values = rng.uniform(0, 3, (19_580, n_qubits)), rng.uniform(0, 6, 2 * n_qubits)
        twin, counted = qgcore.get_backend(f"fake_{device}"), Counts(range(n_qubits))
        alone, together = (
            qgcore.dry_run(lambda backend: qgcore.run(circuit, *values, backend=backend), backend)
            for backend in (qgcore.get_backend(twin.name, side_by_side=False), twin)
        )
        qgcore.run(circuit, *values, backend=qgcore.get_backend(f"ibm_{device}", budget=90))
        assert ibm.jobs[-1].executions == together.shots
        tiles = len(mosaic(twin.chip, circuit.replace(measurement=counted)).tiles)
        prices = f"{alone.qpu_seconds:.0f}", f"{together.qpu_seconds:.0f}"
        gain, charged = f"{alone.shots / together.shots:.1f}×", f"{ibm.jobs[-1].charged:.1f}"
        return [device.title(), n_qubits, tiles, gain, *prices, charged]

    header = "Fewer executions", "QPU seconds alone", "Side by side", "Charged by the stand-in"
    with stand_in() as ibm:
        ibm.queues = {f"ibm_{device}": 0 for device in DEVICES}
        rows = (row(device, n_qubits) for n_qubits, device in product((4, 6), DEVICES))
        print_table(["Device", "Qubits", "Tiles", *header], rows)


def conformance() -> None:
    """The kit, side by side, on each twin and through the client."""
    with stand_in() as ibm:
        ibm.queues, ibm.readout_errors, ibm.gate_errors = {"ibm_kingston": 0}, 0.2, 0.2
        for name in *(f"fake_{device}" for device in DEVICES), "ibm_kingston":
            print(check_backend(name, spend=True, budget=600).verdict, flush=True)


def speed() -> None:
    """One job on the twin, against the client's Sampler on its own FakeBrisbane."""
    fake, rng, rows = FakeBrisbane(), np.random.default_rng(0), []
    transpiler = generate_preset_pass_manager(2, fake, seed_transpiler=0)
    for n_qubits, n_rows in ((4, 81), (6, 243)):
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
    header = ["Data", "Qubits", "Exact", *(device.title() for device in DEVICES)]
    print_table(header, (_accuracies(*model) for model in MODELS))


def _accuracies(name: str, n_qubits: int) -> list[object]:
    scores = []
    for fold, (model, test) in enumerate(_models(name, n_qubits)):
        exact = model.predict(test).accuracy
        for seed in SHOT_SEEDS:
            twins = (qgcore.get_backend(f"fake_{d}", seed=10 * fold + seed) for d in DEVICES)
            scores.append([exact, *(model.predict(test, backend=twin).accuracy for twin in twins)])
    return [name, n_qubits, *(f"{score:.3f}" for score in np.mean(scores, axis=0))]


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
        for section in (cost, conformance, speed, readout, shrinkage, accuracy)
    }
    for name in sys.argv[1:] or sections:
        sections[name]()
