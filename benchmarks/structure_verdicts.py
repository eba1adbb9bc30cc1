"""Studies of structure: structure_verdicts.py [beyond] [within] [MUTAG] [ESOL] [--out FOLDER]

Both planted tasks hide a regular graph beside a random tree, so message passing cannot solve them.

beyond  The rook's graph or Shrikhande's, on which random walks of every length agree.
within  Two triangles or a hexagon, which a walk of three hops tells apart.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np

import qgcore

SIZE = {"folds": 10, "trials": 1, "ensemble": 1, "seed": 1}
ARMS = ["none:structure=quantum", "none:structure=quench", "qfe-graph", "none"]
ESOL_TARGET = "measured log solubility in mols per litre"


def planted(motifs, count=120):
    rng, labels = np.random.default_rng(0), np.arange(count) % 2
    trees = (nx.random_labeled_tree(int(rng.integers(4, 12)), seed=seed) for seed in range(count))
    graphs = [nx.disjoint_union(motifs[k], tree) for k, tree in zip(labels, trees, strict=True)]
    return qgcore.load_graphs(graphs, labels=labels)


def beyond():
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    shrikhande = nx.grid_2d_graph(4, 4, periodic=True)
    shrikhande.add_edges_from(((a, b), ((a + 1) % 4, (b + 1) % 4)) for a, b in np.ndindex(4, 4))
    return planted([rook, shrikhande]), {"structure": "quantum", "epochs": 60}


def within():
    triangles = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    return planted([triangles, nx.cycle_graph(6)]), {"structure": "quantum", "epochs": 60}


def esol():
    path = Path(os.environ.get("QGCORE_DATA", "."), "molecules", "ESOL.csv")
    return path, {"target": ESOL_TARGET, "arms": ARMS, "folds": 5, "epochs": 40}


TASKS = {
    "beyond": beyond,
    "within": within,
    "MUTAG": lambda: ("MUTAG", {"arms": ARMS, "folds": 5}),
    "ESOL": esol,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--out", help="Where to keep the studies, so that they can be resumed.")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for name in options.tasks:
            data, settings = TASKS[name]()
            folder = Path(options.out or scratch, name)
            study = qgcore.run_study(data, folder, workers=options.workers, **SIZE | settings)
            print(f"## {name}: {study.core_seconds:.0f} core-seconds\n\n{study}\n", flush=True)
