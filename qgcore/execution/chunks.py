"""Cuts a request's rows into chunks that bound memory and show progress, and joins the answers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from qgcore.backends import Backend, Request
from qgcore.execution.checks import answer_dtype, answer_shape
from qgcore.execution.counts import raw
from qgcore.execution.measuring import is_direct, widest_circuit
from qgcore.ir import Counts
from qgcore.progress import report

CHUNK_AMPLITUDES = 2**22


def rows_at_once(request: Request, backend: Backend) -> int:
    circuit, able, rows = widest_circuit(request.circuit), backend.capabilities, request.rows
    rows = min(rows, backend.rows_per_call(circuit) or rows)
    if able.dense and not able.costs_money and not is_direct(request.circuit, backend):
        # The measurement is built from the backend's states or probabilities, which must fit too.
        rows = min(rows, CHUNK_AMPLITUDES >> circuit.n_qubits)
    return max(1, rows)


def split(request: Request, size: int, task: str) -> Iterator[Request]:
    if 0 < request.rows <= size:
        yield request
        return
    try:
        for start in range(0, request.rows, size):
            report(task, start, request.rows)
            yield request.take(slice(start, start + size))
    finally:
        report(task, request.rows, request.rows)


def join(answers: Sequence[Any], request: Request) -> Any:
    """The request's answer from its chunks', in the precision that it asks for."""
    if isinstance(request.circuit.measurement, Counts):
        return [dict(row) for answer in answers for row in raw(answer)]
    if not answers:
        return np.empty(answer_shape(request), answer_dtype(request))
    joined = answers[0] if len(answers) == 1 else np.concatenate(answers)
    return joined.astype(answer_dtype(request), "C", copy=not joined.flags.writeable)
