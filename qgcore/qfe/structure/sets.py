"""The features of structure for a whole `GraphSet`, which then carries them into its subsets."""

import logging
from dataclasses import replace

import numpy as np

from qgcore.backends import Backend
from qgcore.data.graphs import GraphSet, Structure
from qgcore.errors import InputError
from qgcore.qfe.structure.adjacency import Adjacency
from qgcore.qfe.structure.features import Probe
from qgcore.qfe.structure.kinds import WALK, approximations
from qgcore.qfe.structure.quench import coincident


def with_structure(graphs: GraphSet, probe: Probe, backend: Backend) -> GraphSet:
    """The graphs with their ``structure``. Nothing runs if they have it from such a backend."""
    origin = probe.kind, probe.steps, "" if probe.kind == WALK else repr(backend)
    if graphs.structure and graphs.structure.origin == origin:
        return graphs
    try:
        graph = Adjacency.of(graphs.edges, graphs.n_nodes, _weights(graphs, probe.kind))
    except InputError as error:
        raise InputError(f"In {graphs.name}, with all nodes numbered from 0: {error}") from error
    values, is_approximate = probe.measure(graph, backend, graphs.graph_of_node)
    structure = Structure(
        origin, *np.split(values, [graphs.n_nodes]), *np.split(is_approximate, [graphs.n_nodes])
    )
    if is_approximate.any() and not backend.rehearsal:
        logging.getLogger("qgcore").warning(
            "%s: %s.", graphs.name, approximations(*structure.n_approximate)
        )
    return replace(graphs, structure=structure)


def _weights(graphs: GraphSet, kind: str) -> np.ndarray | None:
    """Failing weights, a quench takes the interaction of atoms as far apart as the edge is long."""
    names, roles = graphs.edge_feature_names, graphs.encoding.get("edge_roles", {})
    columns = {
        role: graphs.edge_features[:, names.index(name)].astype(float)
        for role, name in roles.items()
        if name in names
    }
    if "weight" in columns or "length" not in columns or kind != "quench":
        return columns.get("weight")
    if not (lengths := columns["length"]).all():
        raise coincident(*graphs.edges[:, np.abs(lengths).argmin()])
    return lengths**-6
