"""Graphs whose dynamics resemble a given one's: where false minima lie, and where true twins do."""

from itertools import product

import numpy as np

from qgcore.ir import PauliString
from qgcore.qgrnn.hamiltonians.terms import Terms

# Half turns of two fields and of their coupling that move every energy level by whole turns.
_HALF_TURNS = np.array([*product([-1, 1], repeat=3), *product([-2, 0, 2], repeat=3)])


def aliases(terms: Terms, point: np.ndarray, time: float) -> np.ndarray:
    """The graphs whose diagonal terms turn one whole turn more or less in ``time``.

    Half a turn of a coupling leaves Z on both its nodes, which their fields make up for. Two such
    halves towards zero are offered at once, since the graph between may fit worse than either.
    """
    turn = np.pi / time
    diagonal = np.flatnonzero(~has_off_diagonal(terms))
    shifts, repairs = np.zeros((2, len(diagonal), terms.size))
    is_halved = np.zeros(len(diagonal), bool)
    for row, place in enumerate(diagonal):
        string, *others = terms.unknowns[place]
        ends = [terms.lone.get(PauliString("Z", (qubit,)), -1) for qubit in string.qubits]
        is_halved[row] = not others and len(ends) == 2 and min(ends) >= 0
        shifts[row, place] = turn / (1 + is_halved[row])
        if is_halved[row]:
            repairs[row, ends] = np.where(point[ends] > 0, -turn, turn) / 2
    inwards = repairs - np.sign(point) * shifts
    return point + np.vstack([repairs + shifts, repairs - shifts, 2 * inwards[is_halved]])


def spun(terms: Terms, point: np.ndarray, time: float) -> tuple[np.ndarray, np.ndarray]:
    """The graphs in which one node turns about its own field once more or less in ``time``, and
    that node for each. Only nodes whose whole field is free have them."""
    fields: dict[int, list[int]] = {}
    for string in terms.strings:
        if len(string.qubits) == 1:
            fields.setdefault(string.qubits[0], []).append(terms.lone.get(string, -1))
    nodes = [node for node, places in fields.items() if min(places) >= 0]
    turns = np.zeros((len(nodes), terms.size))
    for turn, node in zip(turns, nodes, strict=True):
        field = point[fields[node]] + 1e-100
        turn[fields[node]] = np.pi / time * field / np.linalg.norm(field)
    return point + np.vstack([turns, -turns]), np.array(nodes * 2, np.intp)


def rewound(terms: Terms, point: np.ndarray, nodes: list[int], time: float) -> np.ndarray:
    """The graphs in which one node, or two with their coupling, turn more or less in ``time``."""
    directions = np.zeros((3, terms.size))
    for direction, node in zip(directions, nodes, strict=False):
        places = [terms.lone.get(PauliString(letter, (node,)), -1) for letter in "XYZ"]
        field = point[places := [place for place in places if place >= 0]] + 1e-100
        direction[places] = field / np.linalg.norm(field)
    if (coupling := PauliString("ZZ", tuple(nodes))) in terms.lone:
        directions[2, terms.lone[coupling]] = 1
    moves = np.unique(_HALF_TURNS * directions.any(axis=1), axis=0)
    return point + np.pi / (2 * time) * moves[moves.any(axis=1)] @ directions


def has_off_diagonal(terms: Terms) -> np.ndarray:
    """For each coefficient, whether any of its strings has an X or a Y."""
    return np.bincount(terms.owners, ~terms.is_diagonal[: len(terms.owners)], terms.size) > 0
