"""Cuts a wide circuit into its light cones, and says how their answers make its own."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from textwrap import shorten
from typing import NamedTuple

import numpy as np

from qgcore.execution.formulas import Formulas
from qgcore.execution.observables import distinct_strings
from qgcore.execution.shapes import Patch, Shape, group_by_shape
from qgcore.execution.sparse import SparseMatrix
from qgcore.execution.tracing import Cone, Tracer, connected
from qgcore.ir import (
    Circuit,
    Counts,
    Expectation,
    PauliString,
    Probabilities,
)

MAX_PICKS = 2**22
SEARCH_STEPS = 200_000
"""Once a cone is too wide, how much longer to look for the widest, which the refusal names."""


class Cut(NamedTuple):
    """A circuit as its cones. Side by side, their answers are the *factors* of its own."""

    shapes: list[Shape]
    inputs: Formulas
    picks: np.ndarray
    """(terms, most factors): each term is the product of these factors, where −1 stands for 1.
    For counts, it is each measured qubit's place among the cones' bits."""
    shares: SparseMatrix | None = None
    """(terms, outputs), unless the terms are the outputs."""


class TooWide(NamedTuple):
    n_qubits: int
    observed: str


@lru_cache(maxsize=32)
def cut(circuit: Circuit, most_qubits: int, is_sampled: bool) -> Cut | TooWide:
    """The circuit in cones of at most so many qubits, or else its widest cone.

    Sampled cones stay apart only where their samples can be joined as one run's would be.
    """
    measurement = circuit.measurement
    if isinstance(measurement, Expectation):
        return _cut_expectation(circuit, measurement, most_qubits, is_sampled)
    assert isinstance(measurement, Probabilities | Counts)
    read, whole = measurement.qubits, TooWide(circuit.n_qubits, "the measured qubits")
    links = [p.qubits for p in circuit.preparations]
    links += [gate.qubits for gate in circuit.gate_counts if gate.is_entangling]
    if len(read) == circuit.n_qubits > most_qubits and len(connected(read, links)) == 1:
        return whole
    tracer = Tracer(circuit)
    cones = tracer.trace(PauliString("Z" * len(read), read))
    is_counts = isinstance(measurement, Counts)
    if not is_counts and (is_sampled or len(cones) << len(read) > MAX_PICKS):
        cones = [_united(cones)]
    if (widest := max(len(cone.qubits) for cone in cones)) > most_qubits:
        return whole._replace(n_qubits=widest)

    patches = [Patch(cone.qubits) for cone in cones]
    places = [[place for place, q in enumerate(read) if q in cone.qubits] for cone in cones]
    for patch, cone, own in zip(patches, cones, places, strict=True):
        patch.take(cone, PauliString("Z" * len(own), tuple(read[place] for place in own)))
    shapes, inputs = group_by_shape(patches, tracer, circuit, is_sampled)
    if is_counts:
        picks = np.empty(len(read), int)
        for patch, own in zip(patches, places, strict=True):
            picks[own] = patch.start + np.arange(len(own))
        return Cut(shapes, inputs, picks)
    picks, outcomes = np.zeros((len(patches), 2 ** len(read)), int), np.arange(2 ** len(read))
    for pick, patch, own in zip(picks, patches, places, strict=True):
        for place in own:
            pick[:] = 2 * pick + (outcomes >> len(read) - 1 - place & 1)
        pick += patch.start
    return Cut(shapes, inputs, picks.T)


def _cut_expectation(
    circuit: Circuit, measurement: Expectation, most_qubits: int, is_sampled: bool
) -> Cut | TooWide:
    strings, shares = distinct_strings(measurement)
    tracer, widest, patience = Tracer(circuit), TooWide(0, ""), SEARCH_STEPS
    pieces: list[tuple[int, Cone]] = []
    for term, string in enumerate(strings):
        cones = tracer.trace(string)
        for cone in [_united(cones)] if is_sampled and cones else cones:
            if len(cone.qubits) > widest.n_qubits:
                widest = TooWide(
                    len(cone.qubits), f"⟨{shorten(str(string), 40, placeholder=' …')}⟩"
                )
            pieces.append((term, cone))
            patience -= len(cone.steps) * (widest.n_qubits > most_qubits)
        if patience < 0 or most_qubits < widest.n_qubits == circuit.n_qubits:
            break
    if widest.n_qubits > most_qubits:
        return widest

    # A cone runs inside any wider one that has all its qubits.
    patches: list[Patch] = []
    patches_on: dict[int, list[Patch]] = defaultdict(list)
    factors: list[list[tuple[Patch, int]]] = [[] for _ in strings]
    for term, cone in sorted(pieces, key=lambda piece: -len(piece[1].qubits)):
        hosts = min((patches_on[qubit] for qubit in cone.qubits), key=len)
        if not (patch := next((host for host in hosts if cone.qubits <= host.qubits), None)):
            patches.append(patch := Patch(cone.qubits))
            for qubit in cone.qubits:
                patches_on[qubit].append(patch)
        inside = [pair for pair in zip(*strings[term], strict=True) if pair[1] in cone.qubits]
        letters, qubits = zip(*inside, strict=True)
        factors[term].append(patch.take(cone, PauliString("".join(letters), qubits)))

    shapes, inputs = group_by_shape(patches, tracer, circuit, is_sampled)
    picks = np.full((len(strings), max(1, *map(len, factors))), -1)
    for pick, own in zip(picks, factors, strict=True):
        pick[: len(own)] = [patch.start + column for patch, column in own]
    return Cut(shapes, inputs, picks, shares)


def _united(cones: Sequence[Cone]) -> Cone:
    qubits = frozenset().union(*(cone.qubits for cone in cones))
    return Cone(qubits, tuple(step for cone in cones for step in cone.steps))
