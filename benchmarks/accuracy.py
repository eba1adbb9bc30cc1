"""The default recipe's 5-fold accuracy: exact, and with 1,024 shots shared as on hardware.

Each fold's model is trained once, exactly, and scored both ways on the graphs that it never saw.
"""

import argparse
import time
from statistics import fmean

import qgcore
from timing import print_table

SHOTS = 1_024


def sampled_accuracy(training, seed):
    accuracies = []
    backend = qgcore.get_backend("native", shots=SHOTS, seed=seed, reuse=True)
    for fold in training.folds:
        held_out = training.graphs.subset(fold.split.test)
        accuracies.append(fold.model.predict(held_out, backend=backend).accuracy)
    return fmean(accuracies)


def row(data, embedder, qubits, seeds):
    exact, sampled, seconds = [], [], []
    for seed in seeds:
        start = time.perf_counter()
        training = qgcore.train(data, embedder=embedder, qubits=qubits, seed=seed)
        seconds.append(time.perf_counter() - start)
        exact.append(training.accuracy)
        if training.model.circuits:
            sampled.append(sampled_accuracy(training, seed))
    return (
        data,
        embedder,
        f"{fmean(exact):.3f}",
        ", ".join(f"{accuracy:.3f}" for accuracy in exact),
        f"{fmean(sampled):.3f}" if sampled else "",
        f"{max(seconds):.0f} s",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["PROTEINS", "ENZYMES"])
    parser.add_argument("--embedders", nargs="+", default=["qfe-probs", "qfe-exp"])
    parser.add_argument("--qubits", type=int)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    print_table(
        ["Data", "Embedder", "Accuracy", "By seed", f"With {SHOTS:,} shots", "Slowest run"],
        (
            row(data, embedder, options.qubits, options.seeds)
            for data in options.data
            for embedder in options.embedders
        ),
    )
