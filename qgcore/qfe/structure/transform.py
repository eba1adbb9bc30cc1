"""The features of a graph's structure as a PyG transform."""

import logging
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError
from qgcore.qfe.structure.adjacency import ABSENT, Adjacency
from qgcore.qfe.structure.features import Probe
from qgcore.qfe.structure.kinds import USUAL_STEPS, WALK, approximations


class AddQuantumPE(BaseTransform):
    """Appends ``steps`` columns to a graph's ``x`` and ``edge_attr``, or creates them.

    A node gets ⟨Z_i⟩ and an edge ⟨Z_i Z_j⟩, from a circuit with a qubit for each node. Any
    ``edge_weight`` scales the couplings. A ``Batch`` of graphs is quicker than each on its own.

    Args:
        kind: ``quantum`` gives the values after each Ising step, and ``quench`` after each 0.2 µs
            of a Rydberg quench, which uses ``pos`` if the graph has it. ``walk`` is the classical
            control: the odds of random walks of 3 hops, 4 hops and so on.
        backend: A name, or what `get_backend` returned.
        max_qubits: The widest circuit. What needs more is computed in a smaller neighbourhood.

    Attributes:
        approximate_nodes, approximate_edges: For how many that has been so, over all calls.

    >>> path = Data(edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), num_nodes=3)
    >>> AddQuantumPE(steps=2)(path)
    Data(edge_index=[2, 4], num_nodes=3, x=[3, 2], edge_attr=[4, 2])
    """

    def __init__(
        self,
        steps: int = USUAL_STEPS,
        *,
        kind: str = "quantum",
        backend: str | Backend = "native",
        max_qubits: int | None = None,
    ) -> None:
        self.probe, self.backend = Probe(kind, steps, max_qubits), get_backend(backend)
        self.approximate_nodes = self.approximate_edges = 0

    def forward(self, data: Data) -> Data:
        if not isinstance(data, Data) or {"adj", "adj_t"}.intersection(data.keys()):
            raise InputError(
                f"AddQuantumPE takes one PyG Data or Batch with an edge_index, not this "
                f"{type(data).__name__}. Use Batch.from_data_list for several graphs."
            )
        n_nodes, edges = data.num_nodes or 0, _array(data.edge_index)
        graph = Adjacency.of([] if edges is None else edges, n_nodes, _array(data.edge_weight))
        positions = self._positions(data, n_nodes)
        columns = self.probe.measure(graph, self.backend, _array(data.batch), positions)
        self._count(*np.split(columns.is_approximate, [n_nodes]))

        lacking = [name for name in ("x", "edge_attr") if name not in data]
        data.x = _appended("x", data.x, columns.values[:n_nodes], data.edge_index)
        if edges is not None:
            sources, targets = edges.reshape(2, -1).astype(int)
            places = graph.places(sources, targets)
            values = columns.values[np.where(places == ABSENT, sources, n_nodes + places)]
            if self.probe.kind != WALK:
                values[places == ABSENT] = 1  # On a self-loop, Z_i Z_i is the identity.
            data.edge_attr = _appended("edge_attr", data.edge_attr, values, data.edge_index)
        created = [name for name in lacking if name in data]
        return _separable(data, created) if created and isinstance(data, Batch) else data

    def __repr__(self) -> str:
        # PyG compares this text to tell whether a stored data set had the same transform.
        probe, backend = self.probe, self.backend
        return (
            f"AddQuantumPE(steps={probe.steps}, kind={probe.kind!r}, backend={backend!r}, "
            f"max_qubits={probe.max_qubits})"
        )

    def _positions(self, data: Data, n_nodes: int) -> np.ndarray | None:
        if self.probe.kind != "quench" or (given := _array(data.pos)) is None:
            return None
        if data.edge_weight is not None:
            raise InputError(
                "A quench takes its couplings from pos or from edge_weight, and this graph has "
                "both. Remove one."
            )
        if len(given) != n_nodes or given.ndim > 2 or not np.isfinite(given).all():
            raise InputError(f"pos needs a row of finite coordinates for each of {n_nodes} nodes.")
        return (given[:, None] if given.ndim == 1 else given).astype(float)

    def _count(self, nodes: np.ndarray, edges: np.ndarray) -> None:
        is_first = not self.approximate_nodes + self.approximate_edges
        self.approximate_nodes += int(nodes.sum())
        self.approximate_edges += int(edges.sum()) // 2
        if is_first and self.approximate_nodes + self.approximate_edges:
            logging.getLogger("qgcore").warning(
                "%s. The transform's approximate_nodes and approximate_edges keep count. To allow "
                "wider circuits, raise max_qubits.",
                approximations(self.approximate_nodes, self.approximate_edges),
            )


def _array(tensor: Tensor | None) -> np.ndarray | None:
    if tensor is None:
        return None
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True)


def _appended(name: str, old: Tensor | None, values: np.ndarray, beside: Tensor | None) -> Tensor:
    """Whole numbers become floats, since the new columns would otherwise be rounded away."""
    new = torch.from_numpy(values)
    if old is None:
        return new.to(None if beside is None else beside.device, torch.get_default_dtype())
    if old.ndim not in (1, 2) or len(old) != len(new):
        raise InputError(f"{name} needs {len(new):,} rows of features, not {tuple(old.shape)}.")
    old = (
        old.to_dense() if old.is_floating_point() else old.to_dense().to(torch.get_default_dtype())
    )
    return torch.cat([old[:, None] if old.ndim == 1 else old, new.to(old)], dim=1)


def _separable(batch: Batch, created: list[str]) -> Batch:
    """A batch can be taken apart only in the attributes that it was put together with."""
    graphs = batch.to_data_list()
    for graph, name in product(graphs, created):
        graph[name] = torch.empty(graph.num_nodes if name == "x" else graph.num_edges, 0)
    return Batch.from_data_list(graphs).update(batch)
