"""One program on a few blocks of rows: evolve, measure, and sweep back for the gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qgcore.backends import Gradient, Request
from qgcore.ir import Expectation, Probabilities
from qgcore_native import readout
from qgcore_native.program import Program, Segment
from qgcore_native.sweeps import Angles, Tiles, combinations, sweep_backwards, sweep_forwards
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
        for table, segments in zip(self._tables, program.tables, strict=True):
            table[:, :, 0] = 1
            self._forwards(segments, table)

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
            case Expectation(paulis):

                def expect(first: int, last: int) -> np.ndarray:
                    sums = np.zeros((len(paulis), len(states) * self._layout.lanes), states.dtype)
                    readout.add_expectations(program.observables, states, first, last, sums)
                    return sums

                sums = self._in_parts(expect, states.shape[1])
                out[:] = self._layout.collect(sum(sums[1:], sums[0]), len(out)).T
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
        for overlap, segments in zip(overlaps, program.tables, strict=True):
            # Diagonal rotations see only conj(λ)·ψ, so λ = 1 with ψ = the overlap stands in.
            self._states[:] = [[1], [0]]
            self._backwards(segments, overlap, self._states, slopes, overlaps)
        return self._gradient(slopes.sum(axis=0) if self._parts > 1 else slopes[0])

    def _adjoints(self, cotangent: np.ndarray) -> np.ndarray:
        """λ = ∂loss/∂Re ψ + i·∂loss/∂Im ψ at the end of the circuit."""
        program, states = self._program, self._states
        adjoints = self._layout.packs(*self._shape)
        match self._request.circuit.measurement:
            case Expectation():
                factors = 2 * self._layout.spread(cotangent.T)
                self._in_parts(
                    lambda first, last: readout.add_pauli_products(
                        program.observables, states, first, last, factors, adjoints
                    ),
                    states.shape[1],
                )
            case Probabilities():
                factors = np.multiply(2, cotangent, order="C")
                readout.scale_by_outcome(program.final, states, factors, adjoints)
            case _:
                amplitudes = np.require(cotangent, complex, ["C", "W"])
                readout.pack_amplitudes(program.final, amplitudes, adjoints)
        return adjoints

    def _bind_angles(self) -> Angles:
        shared, varying, request = self._program.shared, self._program.varying, self._request
        weights = np.concatenate([request.weights, [0.0]])
        same = weights[shared.columns, None] * shared.scales + shared.offsets
        own = request.inputs.T[varying.columns] * varying.scales + varying.offsets
        halves = np.concatenate(
            [same.repeat(self._layout.lanes), self._layout.spread(own).ravel()],
            dtype=self._layout.dtype,
        )
        return Angles(np.cos(halves), np.sin(halves), len(same))

    def _gradient(self, slopes: np.ndarray) -> Gradient:
        """The transpose of `_bind_angles`."""
        shared, varying, request = self._program.shared, self._program.varying, self._request
        lanes, split = self._layout.lanes, len(shared.columns) * self._layout.lanes
        same = slopes[:split].reshape(-1, lanes).sum(axis=1, dtype=float) * shared.scales[:, 0]
        by_weights = np.bincount(shared.columns, same, len(request.weights) + 1)[:-1]
        own = self._layout.collect(slopes[split:].reshape(-1, self._shape[0] * lanes), request.rows)
        by_inputs = np.zeros(request.inputs.shape, slopes.dtype)
        readout.add_to_columns(
            np.ascontiguousarray(own), varying.columns, varying.scales, by_inputs
        )
        return Gradient(by_inputs, by_weights)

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
        buffered = len(offsets) if self._layout.is_tiled else 0
        shares = starts.reshape(min(self._parts, len(starts)), -1)
        parallel_map(
            lambda part: sweep(segment.steps, Tiles(shares[part], offsets), part, buffered),
            range(len(shares)),
            self._threads,
        )

    def _in_parts(self, function: Callable[[int, int], Any], packs: int) -> list[Any]:
        size = packs // self._parts
        firsts = range(0, packs, size)
        return parallel_map(lambda first: function(first, first + size), firsts, self._threads)
