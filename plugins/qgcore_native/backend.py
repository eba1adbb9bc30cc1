"""The `native` backend: cuts a request into chunks of rows, and shares them among threads."""

from collections.abc import Callable, Sequence
from math import ceil
from threading import get_ident
from typing import Any

import numpy as np

from qgcore.backends import Backend, Capabilities, Gradient, Pullback, Request, check_memory
from qgcore.errors import check_count
from qgcore.ir import Circuit, Expectation, Probabilities, State
from qgcore.progress import report
from qgcore.simulation import default_threads, parallel_map
from qgcore_native.layout import choose_layout
from qgcore_native.program import Program, compile_circuit
from qgcore_native.simulation import SHARED_STATE_BYTES, Simulation

# A chunk is large enough to hide Python's share, and small enough to leave work for other cores.
CHUNK_BYTES = 2**21
CHUNK_PACK_VISITS = 2**18
READOUT_PASSES = 8

# Final states up to this size are kept for the backward pass; larger ones are computed again.
KEPT_BYTES = 2**26


class NativeBackend(Backend):
    """qgcore's own state-vector simulator, with adjoint gradients.

    ``threads`` defaults to torch's count, or ``OMP_NUM_THREADS``. Results do not depend on it.
    """

    computed_by = "qgcore"
    capabilities = Capabilities(
        measurements={Expectation, Probabilities, State},
        repeats=True,
        preparations=True,
        pauli_rotations=True,
        splits_rows=True,
        copyable=True,
    )

    def __init__(
        self,
        *,
        shots: int | None = None,
        seed: int | None = None,
        reuse: bool | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(shots=shots, seed=seed, reuse=reuse)
        if threads is not None:
            check_count("threads", threads)
        self.threads = threads

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [_Batch(request, self.threads, for_gradient=False).answer() for request in requests]

    def can_differentiate(self, circuit: Circuit) -> bool:
        return True

    def differentiate(self, request: Request) -> tuple[np.ndarray, Pullback]:
        batch = _Batch(request, self.threads, for_gradient=True)
        return batch.answer(), batch.pull_back

    def seconds_per_row(self, circuit: Circuit) -> float:
        return _seconds_per_row(circuit)


class _Batch:
    def __init__(self, request: Request, threads: int | None, *, for_gradient: bool) -> None:
        layout = choose_layout(request.circuit.n_qubits, request.rows, request.inputs.dtype)
        self._request = request
        self._program = program = compile_circuit(request.circuit, layout)
        self._chunks = _cut(program, request.rows)

        state_bytes = layout.block_bytes * (1 + len(program.tables))
        check_memory(
            state_bytes * (2 if for_gradient else 1),
            f"Simulating {layout.n_qubits} qubits",
            "Use fewer qubits, or single precision.",
        )
        self._keeps = for_gradient and (
            len(self._chunks) == 1 or state_bytes * layout.blocks(request.rows) <= KEPT_BYTES
        )
        self._kept: dict[int, Simulation] = {}

        threads = threads or default_threads()
        is_large = layout.block_bytes >= SHARED_STATE_BYTES
        self._across_chunks, self._within_chunk = (1, threads) if is_large else (threads, 1)

    def answer(self) -> np.ndarray:
        out = _blank_answer(self._request)

        def measure(rows: slice) -> None:
            simulation = self._simulate(rows)
            simulation.measure(out[rows])
            if self._keeps:
                self._kept[rows.start] = simulation

        self._map(measure, "Simulating")
        return out

    def pull_back(self, cotangent: np.ndarray) -> Gradient:
        def sweep(rows: slice) -> Gradient:
            simulation = self._kept.pop(rows.start, None) or self._simulate(rows)
            return simulation.pull_back(cotangent[rows])

        return Gradient.of_chunks(self._map(sweep, "Simulating backwards"))

    def _map(self, function: Callable[[slice], Any], task: str) -> list[Any]:
        """The function of each chunk. Only the caller's own thread reports how far it has come."""
        total = self._request.rows
        if len(self._chunks) == 1 or total * _seconds_per_row(self._request.circuit) < 1:
            return parallel_map(function, self._chunks, self._across_chunks)
        caller = get_ident()

        def reporting(rows: slice) -> Any:
            if get_ident() == caller:
                report(task, rows.start, total)
            return function(rows)

        try:
            return parallel_map(reporting, self._chunks, self._across_chunks)
        finally:
            report(task, total, total)

    def _simulate(self, rows: slice) -> Simulation:
        request = self._request.take(rows) if len(self._chunks) > 1 else self._request
        return Simulation(self._program, request, self._within_chunk)


def _seconds_per_row(circuit: Circuit) -> float:
    return 2e-8 + 1e-10 * circuit.n_gates * 2.0 ** min(circuit.n_qubits, 60)


def _cut(program: Program, rows: int) -> list[slice]:
    layout = program.layout
    visits = program.pack_visits + (READOUT_PASSES << layout.pack_bits)
    most = max(1, min(CHUNK_BYTES // layout.block_bytes, CHUNK_PACK_VISITS // visits))
    blocks = max(1, layout.blocks(rows))
    size = layout.rows_per_block * ceil(blocks / ceil(blocks / most))
    return [slice(start, start + size) for start in range(0, rows, size)]


def _blank_answer(request: Request) -> np.ndarray:
    n_qubits, dtype = request.circuit.n_qubits, request.inputs.dtype
    match request.circuit.measurement:
        case Expectation(paulis):
            return np.zeros((request.rows, len(paulis)), dtype)
        case Probabilities(qubits):
            # Sums over unmeasured qubits are too long for single precision.
            is_summed = len(qubits) < n_qubits
            return np.zeros((request.rows, 2 ** len(qubits)), float if is_summed else dtype)
    return np.zeros((request.rows, 2**n_qubits), np.promote_types(dtype, np.complex64))
