"""Compiles a circuit into the arrays that the kernels read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from qgcore.ir import Angle, Circuit, Expectation, Parameter, Probabilities
from qgcore_native.growth import order_for_growth
from qgcore_native.lanes import affine_terms
from qgcore_native.layout import Layout
from qgcore_native.readout import OBSERVABLE, STRIPE_BITS, Outcomes
from qgcore_native.rotations import (
    Frame,
    Operation,
    Pauli,
    Rotation,
    grow_table,
    keeps_callers_order,
    reduce_circuit,
)
from qgcore_native.schedule import schedule
from qgcore_native.steps import encode, pack_visits, split
from qgcore_native.sweeps import Tiles


class Segment(NamedTuple):
    """A `Group` as steps. The bases stay folded, since a long circuit has many segments."""

    steps: np.ndarray
    bundles: np.ndarray
    tile_basis: tuple[int, ...]
    start_basis: tuple[int, ...]


@dataclass(frozen=True)
class Program:
    layout: Layout
    segments: list[Segment]
    tables: list[list[Segment]]
    """For each table, the segments that multiply by it."""
    table_growth: list[list[Segment]]
    """For each table, the segments of `grow_table`."""
    shared: np.ndarray
    """The half angles that are constant, or terms in the weights."""
    varying: np.ndarray
    """Those that are terms in the inputs."""
    initial: Outcomes
    final: Outcomes
    observables: np.ndarray
    answer_columns: np.ndarray
    """The terms that take each observable to its own column."""

    @cached_property
    def pack_visits(self) -> int:
        """The work of evolving one block."""
        return sum(pack_visits(s.steps, s.bundles) << len(s.start_basis) for s in self.segments)


@lru_cache(maxsize=256)
def compile_circuit(circuit: Circuit, layout: Layout) -> Program:
    reduced = reduce_circuit(circuit)
    is_free = not circuit.preparations and not keeps_callers_order(circuit)
    operations, tables, frame = order_for_growth(reduced) if is_free else reduced
    growth = [grow_table(table, circuit.n_qubits) for table in tables]
    rotations = [r for r in chain(operations, *growth) if isinstance(r, Rotation)]
    distinct = dict.fromkeys(rotation.angle for rotation in rotations)
    inputs = set(circuit.inputs)
    varying = [a for a in distinct if isinstance(a, Parameter) and a.name in inputs]
    shared = [a for a in distinct if not isinstance(a, Parameter) or a.name not in inputs]
    angles = shared + varying
    slots = {angle: slot for slot, angle in enumerate(angles)}

    def segments(run: Sequence[Operation], starts_at_zero: bool = False) -> list[Segment]:
        return [
            Segment(*encode(g, layout, angles, slots), tuple(g.tile.basis), tuple(g.start_basis))
            for g in schedule(run, layout, starts_at_zero=starts_at_zero)
        ]

    measurement, qubits = circuit.measurement, range(circuit.n_qubits)
    paulis = measurement.paulis if isinstance(measurement, Expectation) else ()
    read = measurement.qubits if isinstance(measurement, Probabilities) else qubits
    return Program(
        layout,
        segments(operations, starts_at_zero=not circuit.preparations),
        [segments(table) for table in tables],
        [segments(steps, starts_at_zero=True) for steps in growth],
        _half_angles(shared, circuit.weights),
        _half_angles(varying, circuit.inputs),
        _outcomes(Frame(circuit).outcome_basis(qubits), layout),
        _outcomes(frame.outcome_basis(read), layout),
        *_observables([frame.pauli(letters, qubits) for letters in paulis], layout),
    )


@lru_cache(maxsize=256)
def share_tiles(
    tile_basis: tuple[int, ...], start_basis: tuple[int, ...], parts: int
) -> list[Tiles]:
    """A segment's tiles, in up to ``parts`` equal shares."""
    starts, offsets = _combinations(start_basis), _combinations(tile_basis)
    return [Tiles(share, offsets) for share in starts.reshape(min(parts, len(starts)), -1)]


def _combinations(basis: tuple[int, ...]) -> np.ndarray:
    """Entry k is the XOR of the basis vectors that the bits of k select."""
    entries = np.zeros(1, np.int64)
    for vector in basis:
        entries = np.concatenate([entries, entries ^ vector])
    return entries


def _half_angles(angles: Sequence[Angle], names: Sequence[str]) -> np.ndarray:
    columns = {name: column for column, name in enumerate(names)}
    return affine_terms(
        (columns[a.name], a.scale / 2, a.offset / 2) if isinstance(a, Parameter) else (0, 0, a / 2)
        for a in angles
    )


def _observables(paulis: Sequence[Pauli], layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The records, family by family, and the terms that take each to its column."""
    families = defaultdict(list)
    for column, pauli in enumerate(paulis):
        families[pauli.flips, pauli.turns % 2].append(column)
    stripe = 2 ** min(STRIPE_BITS, layout.pack_bits)
    records = []
    for family in families.values():
        width = max(1, stripe >> len(family).bit_length() - 1)
        records += [(*split(paulis[k], layout), k == family[0], width) for k in family]
    columns = chain.from_iterable(families.values())
    return np.array(records, OBSERVABLE), affine_terms((column, 1, 0) for column in columns)


def _outcomes(basis: Sequence[int], layout: Layout) -> Outcomes:
    of_lanes, of_packs = tuple(basis[: layout.lane_bits]), tuple(basis[layout.lane_bits :])
    return Outcomes(
        np.tile(_combinations(of_lanes), layout.rows_per_block).astype(np.uintp),
        _combinations(of_packs[:STRIPE_BITS]).astype(np.uintp),
        np.array(of_packs[STRIPE_BITS:], np.uintp),
        layout.lane_bits,
    )
