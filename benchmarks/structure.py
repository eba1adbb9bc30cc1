"""Circuits built from the graph: structure.py [pairs] [sets] [inexact] [scale] [epoch]

pairs   Which graphs of BREC and sr25 two steps tell apart. They are in QGCORE_DATA/structure.
sets    Two steps on NCI1 and PROTEINS.
inexact What the smaller neighbourhoods cost in accuracy.
scale   Two steps on one random graph of up to a million nodes.
epoch   An epoch of qfe-graph on ESOL, beside a PennyLane circuit for each molecule.

Times are those of the processor, so set OMP_NUM_THREADS=1.
"""

import logging
import os
import sys
import time
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pennylane as qml
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_networkx, to_undirected

import qgcore
from qgcore.learning.epochs import EpochLoop
from qgcore.learning.fit_plan import new_model
from qgcore.qfe.structure.embedder import GraphEmbedder
from timing import duration, print_table, ratio

DATA = Path(os.environ.get("QGCORE_DATA", "."))
ESOL_TARGET = "measured log solubility in mols per litre"
PEERS = {
    "lightning.qubit": {"diff_method": "adjoint", "device_vjp": True},
    "default.qubit": {"diff_method": "backprop"},
}
SAME = 1e-6
"""Graphs whose sorted values all lie this close are not told apart."""


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def pairs():
    def sorted_values(graph, transform, seed=None):
        data = from_networkx(graph)
        if seed is not None:
            numbers = torch.tensor(np.random.default_rng(seed).permutation(len(graph)))
            data.edge_index = numbers[data.edge_index]
        return transform(data).x.sort(dim=0).values

    def rows():
        for name in "brec-basic", "brec-regular", "sr25":
            graphs = nx.read_graph6(DATA / "structure" / f"{name}.g6")
            places = range(len(graphs))
            chosen = [*combinations(places, 2)] if name == "sr25" else np.reshape(places, (-1, 2))
            steps, walks = qgcore.AddQuantumPE(2), qgcore.AddQuantumPE(2, kind="walk")
            ours, theirs = ([sorted_values(g, each) for g in graphs] for each in (steps, walks))
            gaps, walk_gaps = (
                np.array([(values[a] - values[b]).abs().max() for a, b in chosen])
                for values in (ours, theirs)
            )
            copies = (sorted_values(graph, steps, seed) for seed, graph in enumerate(graphs))
            drift = max((a - b).abs().max() for a, b in zip(ours, copies, strict=True))
            told, walked = (gaps > SAME).sum(), (walk_gaps > SAME).sum()
            yield name, len(chosen), told, walked, f"{gaps.min():.1e}", f"{drift:.1e}"

    header = ["Graphs", "Pairs", "Told apart", "By walks", "Smallest gap", "Largest gap to a copy"]
    print_table(header, rows())


def sets():
    def rows():
        for name in "NCI1", "PROTEINS":
            graphs, transform = qgcore.load_graphs(name).to_pyg(), qgcore.AddQuantumPE(2)
            batch = Batch.from_data_list(graphs)
            together = timed(transform, batch)[1]
            nodes = f"{transform.approximate_nodes:,} of {batch.num_nodes:,}"
            edges = f"{transform.approximate_edges:,} of {batch.num_edges // 2:,}"
            singly = timed(list, map(transform, graphs))[1]
            yield name, duration(together), duration(singly), nodes, edges

    qgcore.AddQuantumPE(2)(from_networkx(nx.cycle_graph(30)))
    print_table(["Set", "As a batch", "One by one", "Inexact nodes", "Inexact edges"], rows())


def inexact():
    some = Batch.from_data_list(qgcore.load_graphs("PROTEINS").to_pyg()[::100])
    usual, wide = qgcore.AddQuantumPE(2), qgcore.AddQuantumPE(2, max_qubits=22)
    values, better = (transform(some).edge_attr[:, 1] for transform in (usual, wide))
    errors = (errors := (values - better).abs())[errors > SAME]
    print(
        f"In every 100th protein, {len(errors) // 2} edges change with 22 qubits: by a median of "
        f"{errors.median():.3f}, and at most {errors.max():.3f}. All edges have a deviation of "
        f"{better.std():.3f}.\n"
    )


def scale():
    def rows():
        for n_nodes in 10**4, 10**5, 10**6:
            # A ring with a random chord at each node, and weights that leave no two parts alike.
            rng, nodes = np.random.default_rng(0), np.arange(n_nodes)
            ends = np.hstack([[nodes, np.roll(nodes, 1)], rng.permutation(nodes).reshape(2, -1)])
            weights = torch.tensor(rng.uniform(0.5, 1.5, ends.shape[1]))
            edges, weights = to_undirected(torch.tensor(ends), weights, reduce="mean")
            graphs = (Data(None, edges, edge_weight=w, num_nodes=n_nodes) for w in (None, weights))
            yield f"{n_nodes:,}", *(duration(timed(qgcore.AddQuantumPE(2), g)[1]) for g in graphs)

    qgcore.AddQuantumPE(2)(from_networkx(nx.cycle_graph(30)))
    print_table(["Nodes of degree 3", "Without weights", "With random weights"], rows())


class WithPennyLane(GraphEmbedder):
    """The same circuit, built whole for each molecule."""

    device = "lightning.qubit"

    def forward(self, x, edge_index):
        edges = edge_index.numpy()
        matrix = coo_array((np.ones(edges.shape[1]), edges), (len(x), len(x)))
        count, owners = connected_components(matrix)
        values = x.new_empty(len(x), 3)
        for part in range(count):
            nodes = np.flatnonzero(owners == part)
            bonds = np.searchsorted(nodes, edges[:, (owners[edges[0]] == part) & np.less(*edges)])
            device = qml.device(self.device, wires=len(nodes))
            circuit = qml.QNode(self.circuit, device, interface="torch", **PEERS[self.device])
            values[nodes] = torch.stack(circuit(x[nodes], bonds.T.tolist())).view(-1, 3).to(x)
        return values

    def circuit(self, x, bonds):
        share, wires = -(-self.in_features // self.layers), range(len(x))
        for layer, (coupling, mixing) in enumerate(self.layer.weights):
            for wire, angles in zip(wires, x, strict=True):
                for turn in range(share):
                    (qml.RY, qml.RZ)[turn % 2](angles[(layer * share + turn) % len(angles)], wire)
            for bond in bonds:
                qml.IsingZZ(coupling, bond)
            for wire in wires:
                qml.RX(mixing, wire)
        return [qml.expval(pauli(wire)) for wire in wires for pauli in (qml.X, qml.Y, qml.Z)]


def epoch():
    graphs = qgcore.load_graphs(DATA / "molecules" / "ESOL.csv", target=ESOL_TARGET)
    graphs = graphs.subset(graphs.sizes <= 14)
    ours, theirs = (
        new_model(graphs, qgcore.Recipe(embedder=kind), "native")
        for kind in (GraphEmbedder, WithPennyLane)
    )
    theirs.load_state_dict(ours.state_dict())
    batch, found = ours.batch(graphs.subset(slice(32))), []
    for model in ours.eval(), theirs.eval():
        values = model.embed_nodes(batch.features, batch.edge_index)
        weights = [model.embedder.layer.weights, model.projection.weight]
        slopes = torch.autograd.grad(values.square().mean(), weights)
        found.append(torch.cat([each.flatten() for each in (values, *slopes)]).detach())
    torch.testing.assert_close(*found, atol=1e-5, rtol=0)

    def median_epoch(model):
        loop = EpochLoop(model, graphs)
        return np.median([timed(loop.epoch)[1] for _ in range(15)])

    def rows():
        seconds = median_epoch(ours)
        network = median_epoch(new_model(graphs, qgcore.Recipe(embedder="none"), "native"))
        yield "With no embedder", duration(network), "", ""
        yield "qgcore", duration(seconds), "", ""
        for device in PEERS:
            theirs.embedder.device = device
            peer = timed(EpochLoop(theirs, graphs).epoch)[1]
            own_parts = ratio(peer - network, seconds - network)
            yield f"`{device}`", duration(peer), ratio(peer, seconds), own_parts

    header = [f"An epoch of {len(graphs)} molecules", "Time", "qgcore's speed-up"]
    print_table([*header, "Speed-up of the circuits' part"], rows())


if __name__ == "__main__":
    torch.manual_seed(0)
    logging.getLogger("qgcore").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (pairs, sets, inexact, scale, epoch)}
    for name in sys.argv[1:] or parts:
        parts[name]()
