"""Compiles a circuit into the arrays that the kernels read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qgcore.ir import Angle, Circuit, Expectation, Parameter, Probabilities
from qgcore_native.layout import Layout
from qgcore_native.readout import STRIPE_BITS, Outcomes
from qgcore_native.rotations import Frame, Pauli, Rotation, reduce_circuit
from qgcore_native.sweeps import combinations

_PAULI_FIELDS = ["flips", "signs", "lane_flips", "lane_signs", "turns"]
_STEP_FIELDS = ["angle", "table", "reach", "tile_signs", "below_pivot", *_PAULI_FIELDS]
PAULI = np.dtype([(name, np.int64) for name in _PAULI_FIELDS])
STEP = np.dtype([(name, np.int64) for name in _STEP_FIELDS])


class Segment(NamedTuple):
    """Steps that all stay within the same tiles."""

    steps: np.ndarray
    tile_basis: np.ndarray
    """The pack indices whose XORs make up one tile."""
    start_basis: np.ndarray
    """Those whose XORs lead from one tile to the others."""


class AngleMap(NamedTuple):
    """Half angle k is ``scales[k] * values[columns[k]] + offsets[k]``."""

    columns: np.ndarray
    scales: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class Program:
    layout: Layout
    segments: list[Segment]
    tables: list[list[Segment]]
    """For each table, the segments that build it from a vector of ones."""
    shared: AngleMap
    """Angles of the weights. A constant takes the column after the last weight."""
    varying: AngleMap
    """Angles of the inputs."""
    initial: Outcomes
    final: Outcomes
    observables: np.ndarray
    n_steps: int


@lru_cache(maxsize=64)
def compile_circuit(circuit: Circuit, layout: Layout) -> Program:
    operations, tables, frame = reduce_circuit(circuit)
    rotations = [r for run in (operations, *tables) for r in run if isinstance(r, Rotation)]
    angles = dict.fromkeys(rotation.angle for rotation in rotations)
    inputs = set(circuit.inputs)
    varying = [angle for angle in angles if isinstance(angle, Parameter) and angle.name in inputs]
    shared = [a for a in angles if not isinstance(a, Parameter) or a.name not in inputs]
    slots = {angle: slot for slot, angle in enumerate(shared + varying)}

    measurement, qubits = circuit.measurement, range(circuit.n_qubits)
    paulis = measurement.paulis if isinstance(measurement, Expectation) else ()
    read = measurement.qubits if isinstance(measurement, Probabilities) else qubits
    return Program(
        layout,
        _schedule(operations, slots, layout, starts_at_zero=not circuit.preparations),
        [_schedule(table, slots, layout, starts_at_zero=False) for table in tables],
        _angle_map(shared, circuit.weights),
        _angle_map(varying, circuit.inputs),
        _outcomes(Frame(circuit).outcome_basis(qubits), layout),
        _outcomes(frame.outcome_basis(read), layout),
        np.array([_split(frame.pauli(letters, qubits), layout) for letters in paulis], PAULI),
        len(operations),
    )


class _Span:
    """The vectors that XORs of some pack indices reach, with a basis in echelon form."""

    def __init__(self) -> None:
        self.basis: list[int] = []

    def decompose(self, vector: int) -> tuple[int, int]:
        """Which basis vectors make up ``vector``, as bits, and the remainder outside the span."""
        coordinates = 0
        for place, member in enumerate(self.basis):
            if vector ^ member < vector:
                vector ^= member
                coordinates |= 1 << place
        return coordinates, vector

    def include(self, vector: int, most: int) -> bool:
        """Grow to hold ``vector``, unless that takes more than ``most`` dimensions."""
        remainder = self.decompose(vector)[1]
        if remainder and len(self.basis) == most:
            return False
        self.basis += [remainder] if remainder else []
        return True


def _schedule(
    operations: Sequence[Rotation | int],
    slots: Mapping[Angle, int],
    layout: Layout,
    *,
    starts_at_zero: bool,
) -> list[Segment]:
    units = [1 << bit for bit in range(layout.pack_bits)]
    groups: list[tuple[_Span, list[Rotation | int]]] = [(_Span(), [])]
    if not layout.is_tiled:
        groups[0][0].basis = units
    for operation in operations:
        flips = operation.pauli.flips >> layout.lane_bits if isinstance(operation, Rotation) else 0
        while not groups[-1][0].include(flips, layout.tile_bits):
            groups.append((_Span(), []))
        groups[-1][1].append(operation)

    segments: list[Segment] = []
    for span, members in groups:
        for unit in units:
            span.include(unit, layout.tile_bits)
        pivots = {1 << (member.bit_length() - 1) for member in span.basis}
        # From |0…0⟩, amplitudes are zero wherever no flip has reached yet, and can be skipped.
        is_sparse = starts_at_zero and not segments
        starts = [] if is_sparse else [unit for unit in units if unit not in pivots]
        steps = _steps(members, span, slots, layout, reach=1 if is_sparse else 2**layout.tile_bits)
        segments.append(Segment(steps, np.array(span.basis, np.int64), np.array(starts, np.int64)))
    return segments


def _steps(
    operations: Sequence[Rotation | int],
    span: _Span,
    slots: Mapping[Angle, int],
    layout: Layout,
    reach: int,
) -> np.ndarray:
    """The operations in a tile's own coordinates, each over its first ``reach`` packs."""
    steps = []
    for operation in operations:
        if isinstance(operation, int):
            steps.append((0, operation, reach, *[0] * 7))
            continue
        pack_flips, pack_signs, lane_flips, lane_signs, turns = _split(operation.pauli, layout)
        flips = span.decompose(pack_flips)[0]
        signs = sum((v & pack_signs).bit_count() % 2 << place for place, v in enumerate(span.basis))
        generator = flips, signs, lane_flips, lane_signs, (turns + 1) % 4
        below_pivot = (1 << flips.bit_length() >> 1) - 1
        reach = max(reach, 1 << flips.bit_length())
        steps.append((slots[operation.angle], -1, reach, pack_signs, below_pivot, *generator))
    return np.array(steps, STEP)


def _split(pauli: Pauli, layout: Layout) -> tuple[int, int, int, int, int]:
    """The fields of `PAULI`: what the string does between packs, and what within one."""
    flips, lane_flips = divmod(pauli.flips, 2**layout.lane_bits)
    signs, lane_signs = divmod(pauli.signs, 2**layout.lane_bits)
    return flips, signs, lane_flips, lane_signs, pauli.turns


def _angle_map(angles: Sequence[Angle], names: Sequence[str]) -> AngleMap:
    columns = {name: column for column, name in enumerate(names)}
    terms = [
        (columns[a.name], a.scale, a.offset) if isinstance(a, Parameter) else (len(names), 0, a)
        for a in angles
    ]
    table = np.array(terms, float).reshape(-1, 3)
    return AngleMap(table[:, 0].astype(np.intp), table[:, 1:2] / 2, table[:, 2:] / 2)


def _outcomes(basis: list[int], layout: Layout) -> Outcomes:
    of_lanes, of_stripe, rest = np.split(basis, layout.lane_bits + np.array([0, STRIPE_BITS]))
    return Outcomes(
        np.tile(combinations(of_lanes), layout.rows_per_block).astype(np.uintp),
        combinations(of_stripe).astype(np.uintp),
        rest.astype(np.uintp),
        layout.lane_bits,
    )
