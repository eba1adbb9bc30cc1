"""How often QGRNN is right: data sets, random graphs, and the paper's Table 10."""

from collections import Counter
from itertools import product

import numpy as np

from qgcore.qgrnn import IsingGraph, hide, learn_hamiltonian, reconstruct, reveal, take_snapshots
from timing import print_table

rng = np.random.default_rng(2027)


def data_set(name, rows, protocol):
    result = reconstruct(name, rows=rows, protocol=protocol, seed=1)
    figures, pairs = result.summary(), result.accuracies.values()
    changed = max(abs(original - recovered) for original, recovered in pairs)
    errors = (f"{figures[key]:.0e}" for key in ("mse", "worst_row_mse"))
    return name, figures["rows"], protocol, *errors, f"{changed:.3f}"


def random_graphs(name, graphs, **design):
    outcomes, largest = Counter(), 0
    for index in range(graphs):
        graph = IsingGraph.random(2 + index % 7, density=rng.choice([0.5, 1]), seed=rng)
        fit = learn_hamiltonian(*take_snapshots(graph, seed=rng.integers(2**32), **design))
        error = max(
            abs(fit.fields - graph.fields).max(), abs(fit.couplings - graph.couplings).max()
        )
        is_right = error <= 1e-3 and fit.edges == graph.edges
        outcomes["open" if not fit.converged else "right" if is_right else "wrong"] += 1
        largest = max(largest, error * fit.converged)
    return name, graphs, *(outcomes[key] for key in ("right", "wrong", "open")), f"{largest:.0e}"


def table_10(size, length):
    words = [f"word{number}" for number in range(size)]
    messages = [" ".join(words[k] for k in rng.integers(size, size=length)) for _ in range(100)]
    exact = sum(reveal(*hide(message, words), words) == message for message in messages)
    return size, length, f"{exact} of {len(messages)}"


if __name__ == "__main__":
    runs = ("iris", None, "default"), ("mnist", 1000, "default"), ("iris", 150, "paper")
    print_table(
        ["Data", "Rows", "Protocol", "MSE", "Worst row's", "Largest change in accuracy"],
        (data_set(*run) for run in runs),
    )
    designs = {
        "15 random states": (1000, {}),
        "15 product states": (200, {"states": "product"}),
        "15 low-energy states": (200, {"states": "low-energy"}),
        "15 random states, times up to 5": (200, {"max_time": 5}),
        "One snapshot": (200, {"count": 1}),
    }
    print_table(
        ["Data", "Graphs", "Right", "Wrong", "Not converged", "Largest error"],
        (random_graphs(name, graphs, **design) for name, (graphs, design) in designs.items()),
    )
    cells = product((10, 20, 40, 10_000), (3, 4, 5))
    print_table(["Dictionary", "Words", "Exact"], (table_10(*cell) for cell in cells))
