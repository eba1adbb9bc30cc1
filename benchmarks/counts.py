"""Learning from counts: errors, coverage and false alarms; the noisy twin; and speed.

Run ``python benchmarks/counts.py [statistics] [twin] [speed]``; by default, all three.
"""

import sys
import time

import numpy as np

from qgcore import get_backend
from qgcore.qgrnn import IsingGraph, learn_from_counts, run_experiment
from timing import duration, print_table

rng = np.random.default_rng(2028)

HEADER = ["Nodes", "Shots", "Graphs", "Median RMSE", "Worst", "Coverage of 95% intervals"]
HEADER += ["Wrong", "Not converged", "p < 0.05"]


def random_graph(n):
    return IsingGraph.random(n, density=rng.choice([0.5, 1]), seed=rng)


def random_line(n):
    couplings = np.diag(rng.uniform(-2, 2, n - 1), 1)
    return IsingGraph(rng.uniform(-4, 5, n), couplings + couplings.T)


def measured(graph, backend, shots):
    seed = int(rng.integers(2**32))
    return run_experiment(graph, get_backend(backend, shots=shots, seed=seed), seed=seed)


def sweep(n, shots, graphs, backend="native", make=random_graph):
    """Every pair is fitted. A wrong fit converges with a coefficient 5 standard errors out."""
    errors, scores, fits, upper = [], [], [], np.triu_indices(n, 1)
    for _ in range(graphs):
        graph = make(n)
        fits.append(fit := learn_from_counts(measured(graph, backend, shots)))
        errors.append(np.r_[fit.fields - graph.fields, (fit.couplings - graph.couplings)[upper]])
        scores.append(np.abs(errors[-1]) / np.r_[fit.field_errors, fit.coupling_errors[upper]])
    rmse, scores = np.sqrt(np.mean(np.square(errors), axis=1)), np.array(scores)
    converged = np.array([fit.converged for fit in fits])
    return (
        *(n, f"{shots:,}", graphs, f"{np.median(rmse):.4f}", f"{rmse.max():.4f}"),
        f"{np.mean(scores < 1.96):.1%}",
        np.sum(converged & (scores.max(axis=1) > 5)),
        np.sum(~converged),
        sum(fit.p_value < 0.05 for fit in fits),
    )


def statistics():
    runs = [(4, 1000, 100), (6, 1000, 50), *((4, shots, 25) for shots in (100, 10**5))]
    print_table(HEADER, (sweep(*run) for run in runs))


def twin():
    print_table(HEADER, [sweep(4, 1024, 30, "fake_brisbane", random_line)])


def speed():
    def row(n, graphs):
        seconds = []
        for _ in range(graphs):
            experiment = measured(random_graph(n), "native", 1000)
            start = time.process_time()
            assert learn_from_counts(experiment).converged
            seconds.append(time.process_time() - start)
        return n, graphs, duration(np.median(seconds)), duration(max(seconds))

    row(2, 1)
    runs = (4, 20), (6, 20), (8, 10)
    print_table(
        ["Nodes", "Graphs", "Median processor time", "Slowest"], (row(*run) for run in runs)
    )


if __name__ == "__main__":
    for part in statistics, twin, speed:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
