"""The way of a checked request: reuse → gradients → chunks → measuring → lowering → submission.

Each step turns a request into a `Plan` of others, and runs nothing. This module alone calls them.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from qgcore.backends import Backend, Gradient, Pullback, Request, join_pullbacks
from qgcore.errors import InputError
from qgcore.execution import chunks
from qgcore.execution.gradients import Estimator, GradientMethod, Probes
from qgcore.execution.lowering import plan_lowering
from qgcore.execution.measuring import plan_measurement
from qgcore.execution.plan import Evaluation, Plan, no_pullback, requests_of
from qgcore.execution.reuse import plan_reuse
from qgcore.execution.submission import submit, submit_for_gradient


def answer(requests: Sequence[Request], backend: Backend, reuse: bool | None) -> list[Any]:
    plans = [plan_reuse(request, backend, reuse, for_gradient=False) for request in requests]
    evaluations = ((values, no_pullback) for values in _run(requests_of(plans), backend))
    return [plan.finish(evaluations)[0] for plan in plans]


def answer_with_pullback(
    request: Request, backend: Backend, reuse: bool | None, method: GradientMethod
) -> Evaluation:
    plan = plan_reuse(request, backend, reuse, for_gradient=True)
    return plan.finish(_differentiate(part, backend, method) for part in plan.requests)


def translate(request: Request, backend: Backend) -> Plan:
    """The request in the measurements and operations that the backend offers."""
    return plan_measurement(request, backend).through(plan_lowering, backend)


def _differentiate(request: Request, backend: Backend, method: GradientMethod) -> Evaluation:
    if method in ("auto", "backend") and (evaluation := _own_gradient(request, backend)):
        return evaluation
    if method == "backend" and request.rows:
        raise InputError(f"{backend!r} cannot differentiate this circuit. Use gradient='auto'.")
    pullback = _estimated_pullback(request, Estimator(request, backend, method), backend)
    return _run([request], backend)[0], pullback


def _own_gradient(request: Request, backend: Backend) -> Evaluation | None:
    """The answer and the backend's own pullback, or None if it has none for this request."""
    if backend.shots or not request.rows:
        return None
    evaluations = []
    for chunk in chunks.split(request, chunks.rows_at_once(request, backend), backend):
        plan = translate(chunk, backend)
        if not all(backend.can_differentiate(part.circuit) for part in plan.requests):
            return None
        evaluations.append(
            plan.finish(submit_for_gradient(part, backend) for part in plan.requests)
        )
    answers, pullbacks = zip(*evaluations, strict=True)
    return chunks.join(answers, request), join_pullbacks(
        zip(map(len, answers), pullbacks, strict=True)
    )


def _estimated_pullback(request: Request, estimator: Estimator, backend: Backend) -> Pullback:
    """It runs the displaced circuits only when it is called."""
    size = estimator.rows_at_once

    # A second call, with another cotangent, must not pay for the same circuits again.
    @lru_cache(maxsize=1)
    def measure(start: int) -> tuple[Probes, np.ndarray]:
        probes = estimator.probes(request.take(slice(start, start + size)))
        return probes, _run([probes.displaced()], backend)[0]

    def pullback(cotangent: np.ndarray) -> Gradient:
        by_row = np.zeros((request.rows, request.inputs.shape[1] + len(request.weights)))
        for start in range(0, request.rows if estimator.n_probes else 0, size):
            probes, values = measure(start)
            by_row[start : start + size] = probes.slopes(values, cotangent[start : start + size])
        by_inputs, by_weights = np.split(by_row, [request.inputs.shape[1]], axis=1)
        return Gradient(by_inputs, by_weights.sum(axis=0))

    return pullback


def _run(requests: Sequence[Request], backend: Backend) -> list[Any]:
    """Each request's answer. Those that need no chunking share one job."""
    sizes = [chunks.rows_at_once(request, backend) for request in requests]
    whole = [request for request, size in zip(requests, sizes, strict=True) if request.rows == size]
    together = iter(_run_job(whole, backend) if whole else ())
    return [
        chunks.join(
            [next(together)]
            if request.rows == size
            else [_run_job([part], backend)[0] for part in chunks.split(request, size, backend)],
            request,
        )
        for request, size in zip(requests, sizes, strict=True)
    ]


def _run_job(requests: Sequence[Request], backend: Backend) -> list[Any]:
    plans = [translate(request, backend) for request in requests]
    evaluations = iter(submit(requests_of(plans), backend))
    return [plan.finish(evaluations)[0] for plan in plans]
