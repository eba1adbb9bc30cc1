"""One epoch of the paper's protocol on PROTEINS, against PennyLane and PyG written the usual way.

Both sides train on the same 712 graphs and validate on 178, with 4 qubits, 2 layers and `exp`.
The target is 3×. Name convolutions as arguments to time only those. With ``--cpu``, both sides get
one thread and the time is the processor's, which other work on the machine hardly changes.
"""

import argparse
import time
from functools import partial
from statistics import median
from timeit import repeat

import pennylane as qml
import torch
from torch.nn.functional import nll_loss
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GAT, GCN, GraphConv, GraphSAGE, global_mean_pool
from torch_geometric.nn.models.basic_gnn import BasicGNN

from qgcore.data import load_graphs
from qgcore.learning.epochs import EpochLoop
from qgcore.learning.fit_plan import new_model
from qgcore.learning.recipe import make_recipe
from qgcore.learning.splits import hold_out, make_folds
from timing import duration, median_seconds, print_table, ratio

SIZES = [(2, 32), (4, 64), (8, 136)]


class GraphConvNet(BasicGNN):
    supports_edge_weight, supports_edge_attr = True, False

    def init_conv(self, in_channels, out_channels, **options):
        return GraphConv(in_channels, out_channels, **options)


NETWORKS = {"gcn": GCN, "graphconv": GraphConvNet, "sage": GraphSAGE, "gat": GAT}


def peer_epoch(recipe, training, validation):
    wires = range(training.n_features)

    @qml.qnode(qml.device("default.qubit", wires=wires), interface="torch", diff_method="backprop")
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, wires, rotation="Y")
        qml.BasicEntanglerLayers(weights, wires)
        return [qml.expval(qml.PauliZ(wire)) for wire in wires]

    embedder = qml.qnn.TorchLayer(circuit, {"weights": (recipe.circuit_layers, len(wires))})
    network = NETWORKS[recipe.conv](len(wires), recipe.hidden, recipe.layers, 2, recipe.dropout)
    model = torch.nn.ModuleList([embedder, network])
    optimiser = torch.optim.Adam(model.parameters(), recipe.lr, weight_decay=recipe.weight_decay)
    # A user's own graphs would not carry these names, so the peer is spared collating them.
    names = ["graph_id", "qgcore_names", "qgcore_checksums"]
    loader = partial(DataLoader, batch_size=recipe.batch_size, exclude_keys=names)
    training_batches = loader(training.to_pyg(), shuffle=True)
    validation_batches = loader(validation.to_pyg())

    def loss(batch):
        nodes = network(embedder(batch.x), batch.edge_index)
        return nll_loss(global_mean_pool(nodes, batch.batch).log_softmax(dim=1), batch.y)

    def epoch():
        model.train()
        for batch in training_batches:
            optimiser.zero_grad()
            loss(batch).backward()
            optimiser.step()
        model.eval()
        with torch.no_grad():
            return [loss(batch).item() for batch in validation_batches]

    return epoch


def cpu_seconds(epoch):
    return median(repeat(epoch, timer=time.process_time, number=1, repeat=4)[1:])


def rows(convs, seconds):
    graphs = load_graphs("PROTEINS")
    outer = graphs.subset(make_folds(graphs, 5, seed=42)[0].train)
    training, validation = map(outer.subset, hold_out(outer, seed=42)[:2])
    for conv in convs:
        for layers, hidden in SIZES:
            recipe = make_recipe("paper", conv=conv, layers=layers, hidden=hidden, lr=1e-3)
            loop = EpochLoop(new_model(training, recipe, "native"), training, validation)
            ours = seconds(loop.epoch)
            peer = seconds(peer_epoch(recipe, training, validation))
            yield conv, f"{layers} × {hidden}", duration(peer), duration(ours), ratio(peer, ours)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("convs", nargs="*", default=list(NETWORKS))
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    if options.cpu:
        torch.set_num_threads(1)
    torch.manual_seed(0)
    header = ["Convolution", "Layers × width", "PennyLane + PyG", "qgcore", "Speed-up"]
    print_table(header, rows(options.convs, cpu_seconds if options.cpu else median_seconds))
