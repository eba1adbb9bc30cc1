"""The qubits that a node's or an edge's value needs after several Ising steps.

After p steps it depends on the nodes within p hops. Those at exactly p hops, the outer shell, act
only as coins (see `log_dephasing`). One that touches several inner nodes needs its own qubit. All
that touch only one inner node share a single qubit, their stand-in, however many they are.
"""

from typing import Any, NamedTuple

import numpy as np

from qgcore.compiling import compiled
from qgcore.qfe.structure.adjacency import ABSENT, Adjacency, find_edge, is_among
from qgcore.qfe.structure.ising import TILT


class Neighbourhoods(NamedTuple):
    """Their qubits are the inner nodes, the shared outer nodes, and then the stand-ins."""

    members: np.ndarray
    """(neighbourhoods, most): the nodes among them, and then `ABSENT`."""
    sizes: np.ndarray
    """(neighbourhoods, steps): how many inner nodes lie within 0 hops, 1 hop, and so on."""
    widths: np.ndarray
    is_approximate: np.ndarray


def neighbourhoods(
    graph: Adjacency, centres: np.ndarray, steps: int, most: np.ndarray
) -> Neighbourhoods:
    """Around each row of ``centres``, all that fits in ``most`` qubits.

    What does not fit is given up in this order: that outer nodes are shared, the stand-ins, whose
    mean turn is kept, and whole shells of inner nodes.
    """
    members, sizes, is_cut = graph.balls(centres, steps - 1, most)
    widths = _add_shells(graph.offsets, graph.targets, members, sizes[:, -1].copy(), most, is_cut)
    return Neighbourhoods(members, sizes, widths, is_cut)


@compiled()
def _add_shells(
    offsets: Any, targets: Any, members: Any, n_inner: Any, most: Any, is_cut: Any
) -> Any:
    widths = np.empty_like(n_inner)
    for row in range(len(members)):
        own, inner = members[row], n_inner[row]
        count = most[row] + 1 if is_cut[row] else _add_shared(offsets, targets, own, inner)
        if count <= most[row]:
            count += _count_stand_ins(offsets, targets, own, inner, count)
        if count > most[row]:
            own[inner:], is_cut[row] = ABSENT, True
            count = inner + _count_stand_ins(offsets, targets, own, inner, inner)
        widths[row] = count if count <= most[row] else inner
    return widths


@compiled()
def _add_shared(offsets: Any, targets: Any, own: Any, inner: int) -> int:
    """How many members there are then, or one more than fit."""
    hub, count = own[0], inner
    for node in own[:inner]:
        if offsets[node + 1] - offsets[node] > offsets[hub + 1] - offsets[hub]:
            hub = node
    for node in own[:inner]:
        if node == hub:  # Whatever it shares is found from the other side.
            continue
        for outer in targets[offsets[node] : offsets[node + 1]]:
            if not is_among(outer, own, count) and _links(offsets, targets, outer, own, inner) > 1:
                if count == len(own):
                    return count + 1
                own[count] = outer
                count += 1
    return count


@compiled()
def _count_stand_ins(offsets: Any, targets: Any, own: Any, inner: int, count: int) -> int:
    stand_ins = 0
    for node in own[:inner]:
        stand_ins += _links(offsets, targets, node, own, count) < offsets[node + 1] - offsets[node]
    return stand_ins


@compiled()
def _links(offsets: Any, targets: Any, node: int, own: Any, count: int) -> int:
    links = 0
    for member in own[:count]:
        links += find_edge(offsets, targets, node, member) != ABSENT
    return links


@compiled()
def write_angles(
    offsets: Any,
    targets: Any,
    angles: Any,
    logs: Any,
    totals: Any,
    members: Any,
    n_inner: Any,
    widths: Any,
    tilts: Any,
    turns: Any,
    couplings: Any,
) -> None:
    """Each qubit's RY, each inner qubit's RZ, and each pair's RZZ, into arrays of zeros.

    A stand-in in |+⟩ shrinks its node's coherence by the cosine of their coupling, and the node's
    own RZ gives the phase.
    """
    for row in range(len(members)):
        own = members[row]
        count = stand_in = np.count_nonzero(own != ABSENT)
        tilts[row, :count] = TILT
        for a in range(n_inner[row]):
            rest = totals[own[a]]
            unseen = offsets[own[a] + 1] - offsets[own[a]]
            for b in range(count):
                edge = find_edge(offsets, targets, own[a], own[b])
                if edge != ABSENT:
                    couplings[row, a, b] = angles[edge]
                    rest -= logs[edge]
                    unseen -= 1
            if unseen:
                turns[row, a] = rest.imag
            if unseen and stand_in < widths[row]:
                tilts[row, stand_in] = np.pi / 2
                couplings[row, a, stand_in] = np.arccos(np.exp(min(rest.real, 0.0)))
                stand_in += 1
