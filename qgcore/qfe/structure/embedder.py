"""``qfe-graph``: a trainable circuit with a qubit for each node and a coupling along each edge."""

from collections.abc import Iterator
from functools import lru_cache
from math import ceil
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from qgcore.backends import Backend
from qgcore.errors import InputError, check_count
from qgcore.execution.bridge import CircuitCall
from qgcore.ir import Circuit, Expectation, Gate, Parameter, parameters
from qgcore.qfe.embedders import CircuitSettings, Embedder
from qgcore.qfe.layer import QuantumLayer
from qgcore.qfe.structure.adjacency import ABSENT, Adjacency, Balls
from qgcore.qfe.structure.templates import (
    Pairs,
    by_wiring,
    equal_rows,
    pair_ends,
    possible_pairs,
    within_reach,
)

USUAL_QUBITS = 14
MAX_LAYERS = 32
NODES_AT_ONCE = 2**14
SHARED_WIDTHS = np.array([6, 9, *range(12, 64)])
"""Neighbourhoods up to each of these widths share a circuit, since a call costs more than they."""


class GraphEmbedder(Embedder):
    """``qfe-graph``: each node's ⟨X⟩, ⟨Y⟩ and ⟨Z⟩, after Verdon et al. and Mernyei et al.

    A layer turns each qubit by its share of the node's features, about Y, Z, Y and so on. Then
    comes RZZ on every edge and RX on every node, each with one weight for the whole graph.

    A node's values depend only on the nodes within ``layers`` hops, so they are exact on a graph of
    any size if those are at most ``max_qubits``. Otherwise the outermost shells are left out.

    Attributes:
        layer: The circuit of a single edge. It holds the backend, and the weights as (layers, 2):
            each layer's coupling, and its RX.

    >>> edge_index = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    >>> GraphEmbedder(4)(torch.rand(3, 4), edge_index).shape
    torch.Size([3, 3])
    """

    sees_edges = True

    def __init__(
        self,
        in_features: int,
        layers: int = 2,
        backend: str | Backend = "native",
        max_qubits: int = USUAL_QUBITS,
    ) -> None:
        check_count("in_features", in_features)
        check_count("layers", layers, most=MAX_LAYERS)
        check_count("max_qubits", max_qubits)
        super().__init__(in_features, out_features=3)
        self.layers, self.max_qubits = layers, max_qubits
        self.layer = QuantumLayer(_one_edge(in_features, layers), backend)
        self.layer.weights = torch.nn.Parameter(self.layer.weights.detach().view(layers, 2))

    @classmethod
    def from_recipe(cls, in_features: int, recipe: CircuitSettings, backend: Backend) -> Self:
        if recipe.ansatz != "entangler":
            raise InputError("qfe-graph takes its gates from the graph. Leave out the ansatz.")
        return cls(in_features, recipe.circuit_layers, backend)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:  # type: ignore[override]
        if x.ndim != 2 or x.shape[1] != self.in_features:
            raise InputError(
                f"This embedder takes {self.in_features} features for each node, not shape "
                f"{tuple(x.shape)}."
            )
        layer, width = self.layer, self.in_features
        couplings, mixing = layer.weights.unbind(dim=1)
        # Every input of every circuit is one of these. An absent node or edge takes the zeros.
        angles = torch.cat([x.new_zeros(width), x.flatten(), couplings])
        nodes, values = [np.empty(0, int)], [angles.new_empty(0, self.out_features)]
        for template, members, is_coupled in self._rows(Adjacency.of(edge_index.cpu(), len(x))):
            of_nodes = (members[:, template.qubits] + 1) * width + template.features
            of_edges = is_coupled[:, template.pairs] * (width + x.numel() + template.layers)
            places = torch.from_numpy(np.hstack([of_nodes, of_edges])).to(x.device)
            inputs = angles.index_select(0, places.flatten()).view(places.shape)
            values.append(
                CircuitCall(template.circuit, layer.backend, layer.gradient)(inputs, mixing)
            )
            nodes.append(members[:, 0])
        order = torch.from_numpy(np.concatenate(nodes).argsort()).to(x.device)
        return torch.cat(values).index_select(0, order)

    def is_approximate(self, edge_index: np.ndarray, n_nodes: int) -> np.ndarray:
        """For each node, whether it has more nodes within reach than there are qubits."""
        return np.hstack([balls.is_cut for balls in self._balls(Adjacency.of(edge_index, n_nodes))])

    def _balls(self, graph: Adjacency) -> Iterator[Balls]:
        most = within_reach(self.max_qubits, self.layer.backend)
        for start in range(0, graph.n_nodes, NODES_AT_ONCE):
            centres = np.arange(start, min(start + NODES_AT_ONCE, graph.n_nodes))
            yield graph.balls(centres[:, None], self.layers, most)

    def _rows(self, graph: Adjacency) -> Iterator[tuple["_Template", np.ndarray, np.ndarray]]:
        """Each template, with its rows' members and which of its pairs are edges in each."""
        backend = self.layer.backend
        for members, sizes, _ in self._balls(graph):
            widths = SHARED_WIDTHS.searchsorted(sizes[:, -1:])
            for _, rows in equal_rows(widths if backend.capabilities.is_ideal else sizes):
                shape, own = tuple(sizes[rows].max(axis=0).tolist()), members[rows]
                pairs = possible_pairs(*shape[-2:])
                first, second = pair_ends(pairs)
                is_coupled = graph.places(own[:, first], own[:, second]) != ABSENT
                for alike, kept, wired in by_wiring(is_coupled, pairs, backend):
                    template = _template(self.in_features, shape, wired)
                    yield template, own[alike], is_coupled[alike][:, kept]


class _Template(NamedTuple):
    """Its inputs are some ``features`` of some ``qubits``, and then ``pairs`` in ``layers``."""

    circuit: Circuit
    qubits: np.ndarray
    features: np.ndarray
    pairs: np.ndarray
    layers: np.ndarray


@lru_cache(maxsize=256)
def _template(n_features: int, sizes: tuple[int, ...], pairs: Pairs) -> _Template:
    """The gates that reach qubit 0, where ``sizes[k]`` qubits lie within k hops of it."""
    of_nodes: dict[tuple[int, int], Parameter] = {}
    of_edges: dict[tuple[int, int], Parameter] = {}
    n_layers = len(sizes) - 1
    gates, mixing, share = [], parameters("mixing", n_layers), ceil(n_features / n_layers)
    for layer in range(n_layers):
        inner, outer = sizes[n_layers - layer - 1 :][:2]
        for qubit, turn in np.ndindex(outer, share):
            feature = (layer * share + turn) % n_features
            angle = of_nodes.setdefault((qubit, feature), Parameter(f"x{qubit}_{feature}"))
            gates.append(Gate("rz" if turn % 2 else "ry", qubit, angle))
        for place, (a, b) in enumerate(pairs):
            if a < inner and b < outer:
                of_edges[place, layer] = Parameter(f"coupling{layer}_{place}")
                gates.append(Gate("rzz", (a, b), of_edges[place, layer]))
        gates += [Gate("rx", qubit, mixing[layer]) for qubit in range(inner)]
    measurement = Expectation(letter.ljust(sizes[-1], "I") for letter in "XYZ")
    inputs = [*of_nodes.values(), *of_edges.values()]
    circuit = Circuit(sizes[-1], gates, measurement, inputs=inputs, weights=mixing)
    columns = (np.array(list(keys), int).reshape(-1, 2).T for keys in (of_nodes, of_edges))
    return _Template(circuit, *(column for both in columns for column in both))


def _one_edge(n_features: int, n_layers: int) -> Circuit:
    circuit = _template(n_features, (2,) * (n_layers + 1), ((0, 1),)).circuit
    features, couplings = circuit.inputs[:-n_layers], circuit.inputs[-n_layers:]
    weights = [name for pair in zip(couplings, circuit.weights, strict=True) for name in pair]
    return circuit.replace(inputs=features, weights=weights)
