"""One program on a few blocks of rows: evolve, measure, and sweep back for the gradient."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from qgcore.backends import Gradient, Request
from qgcore.ir import Expectation, Probabilities
from qgcore.simulation import parallel_map
from qgcore_native import readout
from qgcore_native.lanes import collect, spread
from qgcore_native.program import Program, Segment, share_tiles
from qgcore_native.sweeps import Angles, Tiles, sweep_backwards, sweep_forwards

# Threads share a state from this size, in a fixed number of parts so that sums, and so results,
# do not depend on how many threads there are.
SHARED_STATE_BYTES = 2**21
PARTS = 8


class Simulation:
    """Holds the final states of ``request``'s rows."""

    def __init__(self, program: Program, request: Request, threads: int) -> None:
        self._program, self._request, self._threads = program, request, threads
        self._layout = layout = program.layout
        self._shape = layout.blocks(request.rows), 2**layout.pack_bits
        self._parts = PARTS if layout.block_bytes >= SHARED_STATE_BYTES else 1
        self._angles = self._bind_angles()

        self._tables = layout.tables(len(program.tables), self._shape[0])
        for index, segments in enumerate(program.table_growth):
            shrinkage = float(np.cos(layout.dtype.type(np.pi / 4))) ** layout.n_qubits
            self._tables[index, :, 0, 0, :: 2**layout.lane_bits] = 1 / shrinkage
            self._forwards(segments, self._tables[index])

        self._states = layout.zeros(*self._shape)
        if request.circuit.preparations:
            initial = _plain(request.initial_states(np.promote_types(layout.dtype, np.complex64)))
            readout.pack_amplitudes(program.initial, initial, self._states)
        else:
            self._states[:, 0, 0, :: 2**layout.lane_bits] = 1
        self._forwards(program.segments, self._states)

    def measure(self, out: np.ndarray) -> None:
        """Write the answer into ``out``, which holds zeros."""
        program, states = self._program, self._states
        match self._request.circuit.measurement:
            case Expectation():

                def expect(first: int, last: int) -> np.ndarray:
                    sums = self._vectors(len(program.observables))
                    readout.add_expectations(program.observables, states, first, last, sums)
                    return sums

                for sums in self._in_parts(expect):
                    collect(program.answer_columns, sums, self._layout.lane_bits, out)
            case Probabilities():
                readout.add_probabilities(program.final, states, out)
            case _:
                readout.unpack_amplitudes(program.final, states, out)

    def pull_back(self, cotangent: np.ndarray) -> Gradient:
        """The gradient by the adjoint method, which uses up the states."""
        program, layout = self._program, self._layout
        overlaps = layout.tables(len(program.tables), self._shape[0])
        slopes = np.zeros((self._parts, len(self._angles.sines)), layout.dtype)
        self._backwards(program.segments, self._states, self._adjoints(cotangent), slopes, overlaps)
        for index, segments in enumerate(program.tables):
            # Diagonal rotations see only conj(λ)·ψ, so λ = 1 with ψ = the overlap stands in.
            self._states[:] = [[1], [0]]
            self._backwards(segments, overlaps[index], self._states, slopes, overlaps)
        return self._gradient(slopes.sum(axis=0) if self._parts > 1 else slopes[0])

    def _adjoints(self, cotangent: np.ndarray) -> np.ndarray:
        """λ = ∂loss/∂Re ψ + i·∂loss/∂Im ψ at the end of the circuit."""
        program, layout, states = self._program, self._layout, self._states
        measurement = self._request.circuit.measurement
        # Only the kernel for expectations writes the lanes that hold no row.
        allocate = layout.empty if isinstance(measurement, Expectation) else layout.zeros
        adjoints = allocate(*self._shape)
        match measurement:
            case Expectation():
                factors = self._vectors(len(program.observables))
                spread(program.answer_columns, _plain(cotangent), layout.lane_bits, factors)
                self._in_parts(
                    lambda first, last: readout.set_pauli_products(
                        program.observables, states, first, last, factors, adjoints
                    )
                )
            case Probabilities():
                readout.scale_by_outcome(program.final, states, _plain(cotangent), adjoints)
            case _:
                readout.pack_amplitudes(program.final, _plain(cotangent), adjoints)
        return adjoints

    def _bind_angles(self) -> Angles:
        program, layout, request = self._program, self._layout, self._request
        n_shared = len(program.shared)
        split, halves = n_shared * layout.lanes, self._vectors(len(program.varying), n_shared)
        spread(program.shared, _plain(request.weights)[None], layout.all_lane_bits, halves[:split])
        spread(program.varying, _plain(request.inputs), layout.lane_bits, halves[split:])
        return Angles(*_cosines_and_sines(halves), n_shared)

    def _gradient(self, slopes: np.ndarray) -> Gradient:
        """The transpose of `_bind_angles`."""
        program, layout, request = self._program, self._layout, self._request
        split = self._angles.n_shared * layout.lanes
        by_inputs = np.zeros(request.inputs.shape, layout.dtype)
        by_weights = np.zeros(len(request.weights))
        if "inputs" in request.wrt:
            collect(program.varying, slopes[split:], layout.lane_bits, by_inputs)
        collect(program.shared, slopes[:split], layout.all_lane_bits, by_weights[None])
        return Gradient(by_inputs, by_weights)

    def _vectors(self, per_block: int, shared: int = 0) -> np.ndarray:
        layout = self._layout
        return np.zeros((shared + per_block * self._shape[0]) * layout.lanes, layout.dtype)

    def _forwards(self, segments: list[Segment], states: np.ndarray) -> None:
        def sweep(segment: Segment, tiles: Tiles) -> None:
            buffer = self._layout.tile_buffers(1, len(tiles.offsets))[0]
            steps, bundles = segment.steps, segment.bundles
            sweep_forwards(steps, bundles, tiles, self._angles, self._tables, states, buffer)

        for segment in segments:
            shares = share_tiles(segment.tile_basis, segment.start_basis, self._parts)
            parallel_map(partial(sweep, segment), shares, self._threads)

    def _backwards(
        self,
        segments: list[Segment],
        states: np.ndarray,
        adjoints: np.ndarray,
        slopes: np.ndarray,
        overlaps: np.ndarray,
    ) -> None:
        def sweep(segment: Segment, shares: list[Tiles], part: int) -> None:
            sweep_backwards(
                segment.steps,
                segment.bundles,
                shares[part],
                self._angles,
                self._tables,
                states,
                adjoints,
                self._layout.tile_buffers(2, len(shares[part].offsets)),
                slopes[part],
                overlaps,
            )

        for segment in reversed(segments):
            shares = share_tiles(segment.tile_basis, segment.start_basis, self._parts)
            parallel_map(partial(sweep, segment, shares), range(len(shares)), self._threads)

    def _in_parts(self, function: Callable[[int, int], Any]) -> list[Any]:
        size = self._shape[1] // self._parts
        firsts = range(0, self._shape[1], size)
        return parallel_map(lambda first: function(first, first + size), firsts, self._threads)


def _cosines_and_sines(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if angles.dtype == np.float32:
        return np.cos(angles), np.sin(angles)
    # In double precision NumPy vectorises only the tangent, which is up to twenty times as fast.
    tangents = np.tan(angles / 2)
    scales = 2 / (1 + tangents * tangents)
    return scales - 1, np.multiply(scales, tangents, out=tangents)


def _plain(array: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel again for an array that has gaps or is read-only."""
    return array if array.flags.carray else array.copy()
