"""IBM hardware, as far as its twin shows: cost, speed, readout bias and held-out accuracy.

Name the sections to run, or none for all: ``python benchmarks/hardware.py speed readout``.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from qiskit import generate_preset_pass_manager
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeBrisbane

import qgcore
from qgcore.ir import Circuit, Counts, Expectation, Gate, parameters
from qgcore.learning.splits import make_folds
from qgcore_qiskit.translation import to_qiskit
from timing import duration, median_seconds, print_table, ratio

TWIN = "fake_brisbane"
DATA_SETS = ("PROTEINS", "ENZYMES")
FOLD_SEED = 2718
SHOT_SEEDS = range(3)


def prediction() -> None:
    """A 4-qubit model over a whole data set: the device's cost, and the command's time."""
    rows = []
    for name in DATA_SETS:
        graphs = qgcore.load_graphs(name)
        model = qgcore.fit(graphs, qgcore.Recipe(qubits=4, epochs=1))
        embed = partial(lambda backend, m, g: m.embed(g, backend=backend), m=model, g=graphs)
        cost = qgcore.dry_run(embed, TWIN)
        naive = qgcore.dry_run(embed, qgcore.get_backend(TWIN, reuse=False))
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.safetensors"))
            command = ["qg", "predict", path, name, "--backend", TWIN]
            once = partial(subprocess.run, command, check=True, capture_output=True)
            seconds = median_seconds(once, least=1, warm_ups=0)
        sizes = cost.jobs, cost.circuits, cost.two_qubit_depth
        prices = f"{cost.qpu_seconds:.0f}", f"{naive.qpu_seconds:,.0f}"
        rows.append((name, *sizes, *prices, duration(seconds)))
    header = "Jobs", "Circuits", "Two-qubit depth", "QPU seconds", "With a circuit a node"
    print_table(["Data", *header, "`qg predict` on the twin"], rows)


def speed() -> None:
    """One job on the twin, against the client's Sampler on its own FakeBrisbane."""
    fake, rng, rows = FakeBrisbane(), np.random.default_rng(0), []
    transpiler = generate_preset_pass_manager(2, fake, seed_transpiler=0)
    for n_qubits, n_rows in ((4, 81), (6, 243)):
        circuit = qgcore.QFE(n_qubits).circuit.replace(measurement=Counts(range(n_qubits)))
        inputs, weights = rng.uniform(0, 3, (n_rows, n_qubits)), rng.uniform(0, 6, 2 * n_qubits)
        twin = qgcore.get_backend(TWIN, mitigation=False)
        ours = median_seconds(partial(qgcore.run, circuit, inputs, weights, backend=twin))
        pub = transpiler.run(to_qiskit(circuit)), np.hstack([np.tile(weights, (n_rows, 1)), inputs])
        sample = partial(lambda pub: SamplerV2(fake).run([pub], shots=1024).result(), pub)
        peer = median_seconds(sample, least=2)
        rows.append((f"{n_rows} × {n_qubits}", duration(ours), duration(peer), ratio(peer, ours)))
    print_table(["Rows × qubits", TWIN, "The client's FakeBrisbane", "Ratio"], rows)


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

    layouts = {"The transpiler's choice": None, "123 to 126": range(123, 127)}
    print_table(
        ["Physical qubits", "Raw", "Mitigated"],
        [(k, bias(layout=v, mitigation=False), bias(layout=v)) for k, v in layouts.items()],
    )


def accuracy() -> None:
    """Five folds, each with its own model and three seeds for the shots."""
    print_table(["Data", "Exact", TWIN, "After refitting"], map(_accuracies, DATA_SETS))


def _accuracies(name: str) -> list[str]:
    graphs, scores = qgcore.load_graphs(name), []
    for fold, split in enumerate(make_folds(graphs, 5, FOLD_SEED)):
        train, test = map(graphs.subset, split[:2])
        model = qgcore.fit(train, qgcore.Recipe(qubits=4), seed=fold)
        exact, trains = model.predict(test).accuracy, np.isin(graphs.graph_of_node, split.train)
        for seed in SHOT_SEEDS:
            measured = model.embed(graphs, backend=qgcore.get_backend(TWIN, seed=10 * fold + seed))
            refitted = qgcore.refit(model, train, measured[trains], epochs=10, lr=1e-3)
            noisy = [m.predict(test, embeddings=measured[~trains]) for m in (model, refitted)]
            scores.append([exact, *(prediction.accuracy for prediction in noisy)])
    return [name, *(f"{score:.3f}" for score in np.mean(scores, axis=0))]


if __name__ == "__main__":
    sections = {section.__name__: section for section in (prediction, speed, readout, accuracy)}
    for name in sys.argv[1:] or sections:
        sections[name]()
