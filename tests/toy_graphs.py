"""Small graph sets for the tests."""

import numpy as np
import pandas as pd


def make_tables(n_graphs=40, n_features=3, seed=0):
    """Random graphs, some edgeless. The first feature, on a wild scale, tells the classes apart."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 9, n_graphs)
    owners = np.repeat(np.arange(n_graphs), sizes)
    features = rng.normal(size=(len(owners), n_features))
    features[:, 0] = 500 + 100 * (features[:, 0] + 5 * (owners % 2))
    nodes = pd.DataFrame(features, columns=[f"f{column}" for column in range(n_features)])
    nodes.insert(0, "node", np.concatenate([np.arange(size) for size in sizes]))
    nodes.insert(0, "graph", owners)
    edges = [
        (graph, source, target)
        for graph, size in enumerate(sizes)
        for source in range(size)
        for target in range(source)
        if rng.random() < 0.4
    ]
    labels = np.array(["cold", "=hot"])[np.arange(n_graphs) % 2]
    return {
        "nodes": nodes,
        "edges": pd.DataFrame(edges, columns=["graph", "source", "target"]),
        "graphs": pd.DataFrame({"graph": range(n_graphs), "label": labels}),
    }
