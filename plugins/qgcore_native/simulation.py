"""One program on a few blocks of rows: evolve, measure, and sweep back for the gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qgcore.backends import Gradient, Request
from qgcore.ir import Expectation, Probabilities
from qgcore_native import readout
from qgcore_native.lanes import collect, spread
from qgcore_native.program import Program, Segment, combinations
from qgcore_native.sweeps import Angles, Tiles, sweep_backwards, sweep_forwards
from qgcore_native.threads import parallel_map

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

        self._tables = layout.packs(len(program.tables), *self._shape)
        for index, segments in enumerate(program.tables):
            self._tables[index, :, :, 0] = 1
            self._forwards(segments, self._tables[index])

        self._states = layout.packs(*self._shape)
        if request.circuit.preparations:
            initial = np.require(request.initial_states(), complex, ["C", "W"])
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
        overlaps = layout.packs(len(program.tables), *self._shape)
        slopes = np.zeros((self._parts, len(self._angles.sines)), layout.dtype)
        self._backwards(program.segments, self._states, self._adjoints(cotangent), slopes, overlaps)
        for index, segments in enumerate(program.tables):
            # Diagonal rotations see only conj(λ)·ψ, so λ = 1 with ψ = the overlap stands in.
            self._states[:] = [[1], [0]]
            self._backwards(segments, overlaps[index], self._states, slopes, overlaps)
        return self._gradient(slopes.sum(axis=0) if self._parts > 1 else slopes[0])

    def _adjoints(self, cotangent: np.ndarray) -> np.ndarray:
        """λ = ∂loss/∂Re ψ + i·∂loss/∂Im ψ at the end of the circuit."""
        program, states = self._program, self._states
        adjoints = self._layout.packs(*self._shape)
        match self._request.circuit.measurement:
            case Expectation():
                factors = self._vectors(len(program.observables))
                spread(program.answer_columns, _plain(cotangent), self._layout.lane_bits, factors)
                self._in_parts(
                    lambda first, last: readout.add_pauli_products(
                        program.observables, states, first, last, factors, adjoints
                    )
                )
            case Probabilities():
                readout.scale_by_outcome(program.final, states, _plain(cotangent), adjoints)
            case _:
                amplitudes = np.require(cotangent, complex, ["C", "W"])
                readout.pack_amplitudes(program.final, amplitudes, adjoints)
        return adjoints

    def _bind_angles(self) -> Angles:
        program, layout, request = self._program, self._layout, self._request
        vectors = len(program.shared) + len(program.varying) * self._shape[0]
        halves = np.zeros(vectors * layout.lanes, layout.dtype)
        same, own = self._by_angle(halves)
        spread(program.shared, _plain(request.weights[None]), layout.all_lane_bits, same)
        spread(program.varying, _plain(request.inputs), layout.lane_bits, own)
        return Angles(np.cos(halves), np.sin(halves), len(same))

    def _gradient(self, slopes: np.ndarray) -> Gradient:
        """The transpose of `_bind_angles`."""
        program, layout, request = self._program, self._layout, self._request
        same, own = self._by_angle(slopes)
        by_inputs = np.zeros(request.inputs.shape, layout.dtype)
        by_weights = np.zeros((1, len(request.weights)))
        if "inputs" in request.wrt:
            collect(program.varying, own, layout.lane_bits, by_inputs)
        collect(program.shared, same, layout.all_lane_bits, by_weights)
        return Gradient(by_inputs, by_weights[0])

    def _by_angle(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each shared angle, and a row of all the blocks for each varying one."""
        lanes = self._layout.lanes
        split = len(self._program.shared) * lanes
        same, own = vectors[:split], vectors[split:]
        return same.reshape(-1, lanes), own.reshape(-1, self._shape[0] * lanes)

    def _vectors(self, count: int) -> np.ndarray:
        return np.zeros((count, self._shape[0] * self._layout.lanes), self._layout.dtype)

    def _forwards(self, segments: list[Segment], states: np.ndarray) -> None:
        def sweep(steps: np.ndarray, tiles: Tiles, part: int, buffered: int) -> None:
            buffer = self._layout.packs(buffered)
            sweep_forwards(steps, tiles, self._angles, self._tables, states, buffer)

        for segment in segments:
            self._over_tiles(segment, sweep)

    def _backwards(
        self,
        segments: list[Segment],
        states: np.ndarray,
        adjoints: np.ndarray,
        slopes: np.ndarray,
        overlaps: np.ndarray,
    ) -> None:
        def sweep(steps: np.ndarray, tiles: Tiles, part: int, buffered: int) -> None:
            buffers = self._layout.packs(2, buffered)
            sweep_backwards(
                steps,
                tiles,
                self._angles,
                self._tables,
                states,
                adjoints,
                buffers,
                slopes[part],
                overlaps,
            )

        for segment in reversed(segments):
            self._over_tiles(segment, sweep)

    def _over_tiles(
        self, segment: Segment, sweep: Callable[[np.ndarray, Tiles, int, int], None]
    ) -> None:
        starts, offsets = combinations(segment.start_basis), combinations(segment.tile_basis)
        if not self._layout.is_tiled:
            sweep(segment.steps, Tiles(starts, offsets), 0, 0)
            return
        shares = starts.reshape(min(self._parts, len(starts)), -1)
        parallel_map(
            lambda part: sweep(segment.steps, Tiles(shares[part], offsets), part, len(offsets)),
            range(len(shares)),
            self._threads,
        )

    def _in_parts(self, function: Callable[[int, int], Any]) -> list[Any]:
        size = self._shape[1] // self._parts
        firsts = range(0, self._shape[1], size)
        return parallel_map(lambda first: function(first, first + size), firsts, self._threads)


def _plain(array: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel again for an array that has gaps or is read-only."""
    return array if array.flags.carray else array.copy()
