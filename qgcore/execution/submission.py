"""The only place that calls a backend: counts what is spent, and checks what comes back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qgcore.backends import Backend, Gradient, Request
from qgcore.errors import RunError
from qgcore.execution.checks import answer_dtype, answer_shape
from qgcore.execution.counts import raw
from qgcore.execution.plan import Evaluation, no_pullback
from qgcore.ir import Counts


def submit(requests: Sequence[Request], backend: Backend) -> list[Evaluation]:
    """Run the requests as one job."""
    answers = list(backend.run(requests))
    _count(requests, backend)
    if len(answers) != len(requests):
        raise _faulty(backend, f"{len(answers)} answers to {len(requests)} requests")
    return [
        (_checked(answer, request, backend), no_pullback)
        for answer, request in zip(answers, requests, strict=True)
    ]


def submit_for_gradient(request: Request, backend: Backend) -> Evaluation:
    """Run the request through the backend's own differentiation."""
    answer, pullback = backend.differentiate(request)
    _count([request], backend)

    def checked_pullback(cotangent: np.ndarray) -> Gradient:
        gradient = Gradient(
            *map(np.asarray, pullback(np.asarray(cotangent, answer_dtype(request))))
        )
        shapes = gradient.inputs.shape, gradient.weights.shape
        if shapes != (expected := (request.inputs.shape, request.weights.shape)):
            raise _faulty(backend, f"gradients of shapes {shapes} in place of {expected}")
        return gradient

    return _checked(answer, request, backend), checked_pullback


def _count(requests: Sequence[Request], backend: Backend) -> None:
    backend.usage.jobs += 1
    for request in requests:
        backend.usage.circuits += request.rows
        if isinstance(request.circuit.measurement, Counts):
            backend.usage.shots += request.rows * (backend.shots or 0)


def _checked(answer: Any, request: Request, backend: Backend) -> Any:
    if isinstance(request.circuit.measurement, Counts):
        _check_counts(raw(answer), request.rows, len(request.circuit.measurement.qubits), backend)
        return answer
    values = np.asarray(answer)
    if values.shape != answer_shape(request):
        raise _faulty(backend, f"shape {values.shape} in place of {answer_shape(request)}")
    if not np.can_cast(values.dtype, answer_dtype(request), "same_kind"):
        raise _faulty(backend, f"{values.dtype} values in place of {answer_dtype(request)}")
    if not np.isfinite(values).all():
        raise _faulty(backend, "values that are not finite")
    return values


def _check_counts(counts: Any, rows: int, width: int, backend: Backend) -> None:
    if len(counts) != rows or not all(hasattr(row, "values") for row in counts):
        raise _faulty(backend, f"something other than a mapping of counts for each of {rows} rows")
    for outcome in set().union(*counts):
        if not isinstance(outcome, str) or len(outcome) != width or outcome.strip("01"):
            raise _faulty(backend, f"the outcome {outcome!r} in place of a string of {width} bits")
    for row in counts:
        if sum(row.values()) != backend.shots:
            raise _faulty(backend, f"{sum(row.values())} shots in place of {backend.shots}")


def _faulty(backend: Backend, returned: str) -> RunError:
    return RunError(
        f"Backend {backend.name!r} returned {returned}. That is a fault in "
        f"{type(backend).__name__}; `qg plugin check` helps its author to find it."
    )
