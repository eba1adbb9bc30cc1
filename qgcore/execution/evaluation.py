"""Evaluates requests as they are, in chunks of rows where memory or patience calls for that."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from qgcore.backends import Backend, Request, join_pullbacks
from qgcore.execution.checks import answer_dtype, answer_shape
from qgcore.execution.counts import raw
from qgcore.execution.measuring import is_direct, plan_measurement
from qgcore.execution.plan import Evaluation
from qgcore.execution.submission import submit, submit_for_gradient
from qgcore.ir import Counts, Fidelity
from qgcore.progress import report

CHUNK_AMPLITUDES = 2**22
CHUNK_SECONDS = 3


def evaluate(requests: Sequence[Request], backend: Backend) -> list[Any]:
    """Each request's answer. Requests that need no chunking share one job."""
    whole = [request for request in requests if 0 < request.rows <= _chunk_rows(request, backend)]
    answers = iter(_evaluate_together(whole, backend))
    return [
        _join([next(answers)], request)
        if request in whole
        else _join(
            [_evaluate_together([c], backend)[0] for c in _chunks(request, backend)], request
        )
        for request in requests
    ]


def evaluate_with_own_gradient(request: Request, backend: Backend) -> Evaluation | None:
    """The answer and the backend's own pullback, or None if it has none for this request."""
    if backend.shots or not request.rows:
        return None
    evaluations = []
    for chunk in _chunks(request, backend):
        plan = plan_measurement(chunk, backend)
        if not all(backend.can_differentiate(part.circuit) for part in plan.requests):
            return None
        evaluations.append(
            plan.finish(submit_for_gradient(part, backend) for part in plan.requests)
        )
    answers, pullbacks = zip(*evaluations, strict=True)
    return _join(answers, request), join_pullbacks(zip(map(len, answers), pullbacks, strict=True))


def _evaluate_together(requests: Sequence[Request], backend: Backend) -> list[Any]:
    if not requests:
        return []
    plans = [plan_measurement(request, backend) for request in requests]
    evaluations = iter(submit([part for plan in plans for part in plan.requests], backend))
    return [plan.finish(evaluations)[0] for plan in plans]


def _chunks(request: Request, backend: Backend) -> Iterator[Request]:
    size = _chunk_rows(request, backend)
    if request.rows == size:
        yield request
        return
    task = f"Circuits on {backend.name}"
    try:
        for index, chunk in enumerate(request.chunks(size)):
            report(task, index * size, request.rows)
            yield chunk
    finally:
        report(task, request.rows, request.rows)


def _chunk_rows(request: Request, backend: Backend) -> int:
    circuit, able = request.circuit, backend.capabilities
    limits = [request.rows]
    if able.dense and not (able.splits_rows and is_direct(circuit, backend)):
        is_doubled = (
            isinstance(circuit.measurement, Fidelity) and circuit.measurement.method == "swap"
        )
        limits.append(
            CHUNK_AMPLITUDES >> (2 * circuit.n_qubits + 1 if is_doubled else circuit.n_qubits)
        )
    if not able.splits_rows:
        limits.append(int(CHUNK_SECONDS / max(backend.seconds_per_row(circuit), 1e-9)))
    return max(1, min(limits))


def _join(answers: Sequence[Any], request: Request) -> Any:
    if isinstance(request.circuit.measurement, Counts):
        return [dict(row) for answer in answers for row in raw(answer)]
    if not answers:
        return np.empty(answer_shape(request), answer_dtype(request))
    joined = answers[0] if len(answers) == 1 else np.concatenate(answers)
    return joined.astype(answer_dtype(request), "C", copy=not joined.flags.writeable)
