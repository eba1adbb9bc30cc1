"""Whole state vectors of the circuits that are built from a graph, for tests."""

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Data

from dense import apply, matrix


def as_data(graph, **attributes):
    """A NetworkX graph on the nodes 0, 1, … in PyG's form, with any weights."""
    edges = [*graph.to_directed().edges(data="weight")]
    edge_index = torch.tensor([edge[:2] for edge in edges], dtype=torch.long).reshape(-1, 2).T
    if edges and nx.is_weighted(graph):
        attributes["edge_weight"] = torch.tensor([edge[2] for edge in edges], dtype=torch.float64)
    return Data(edge_index=edge_index, num_nodes=len(graph), **attributes)


def renumbered(data, seed=0):
    """A copy in which node ``i`` is node ``numbers[i]``, and those numbers."""
    numbers, copy = (
        torch.tensor(np.random.default_rng(seed).permutation(data.num_nodes)),
        data.clone(),
    )
    copy.edge_index = numbers[data.edge_index]
    if data.pos is not None:
        copy.pos = data.pos[numbers.argsort()]
    return copy, numbers


def spins(n_nodes):
    """(nodes, 2**nodes): each node's Z in each basis state."""
    return 1 - 2 * np.indices([2] * n_nodes).reshape(n_nodes, -1)


def read_out(states, data):
    z, odds = spins(data.num_nodes), np.abs(np.reshape(states, (len(states), -1)).T) ** 2
    sources, targets = data.edge_index.numpy()
    return z @ odds, (z[sources] * z[targets]) @ odds


def ising_features(data, steps):
    n, z = data.num_nodes, spins(data.num_nodes)
    sources, targets = data.edge_index.numpy()
    weights = np.ones(len(sources)) if data.edge_weight is None else data.edge_weight.numpy()
    energies = (weights @ (z[sources] * z[targets]) / 2).reshape([2] * n)
    state, states = np.eye(1, 2**n).reshape([2] * n), []
    for qubit in range(n):
        state = apply(matrix("ry", 1.1), [qubit], state)
    for _ in range(steps):
        state = state * np.exp(-0.5j * 0.6 * energies)
        for qubit in range(n):
            state = apply(matrix("rx", 0.8), [qubit], state)
        states.append(state)
    return read_out(states, data)
