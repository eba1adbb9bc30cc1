"""The way of a checked request, step by step:

    expressions → reuse → narrowing → gradients → measuring → lowering → submission

Each step turns a request into others, and runs nothing. This module alone calls them, and cuts the
rows into chunks where a step would otherwise take too much memory or time. Where qgcore draws
the shots itself, `sampling` lets the rows share the exact probabilities beneath them.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from qgcore.backends import Backend, Gradient, Pullback, Request
from qgcore.errors import InputError
from qgcore.execution import chunks
from qgcore.execution.amplitudes import slopes_by_amplitudes
from qgcore.execution.checks import check_width
from qgcore.execution.expressions import Binding
from qgcore.execution.gradients import GradientEstimator, GradientMethod, Probes
from qgcore.execution.lowering import plan_lowering
from qgcore.execution.measuring import plan_measurement, widest_circuit
from qgcore.execution.narrowing import Narrowing, choose_narrowing
from qgcore.execution.plan import Evaluation, Plan, Planning, no_pullback, requests_of
from qgcore.execution.reuse import Reuse, plan_reuse
from qgcore.execution.sampling import choose_sharing, sample_shared
from qgcore.execution.submission import submit, submit_for_gradient


class Shortcuts(NamedTuple):
    """Whether rows share circuits, and whether circuits are narrowed. None leaves it open."""

    reuse: bool | None
    narrow: bool | None


def answer(requests: Sequence[Request], backend: Backend, shortcuts: Shortcuts) -> list[Any]:
    plain = [Binding(r).request if r.circuit.has_expressions else r for r in requests]
    plans = [plan_reuse(each, backend, shortcuts.reuse, for_gradient=False) for each in plain]
    return _finish(plans, _run_narrowed(requests_of(plans), backend, shortcuts))


def answer_with_pullback(
    request: Request, backend: Backend, shortcuts: Shortcuts, method: GradientMethod
) -> Evaluation:
    binding = Binding(request) if request.circuit.has_expressions else None
    plain = binding.request if binding else request
    plan = plan_reuse(plain, backend, shortcuts.reuse, for_gradient=True)
    values, inner = plan.finish(
        _differentiate_narrowed(part, backend, shortcuts, method) for part in plan.requests
    )
    if binding is None:
        return values, inner

    def run(further: Request) -> np.ndarray:
        return _run_narrowed([further], backend, shortcuts)[0]

    def pullback(cotangent: np.ndarray) -> Gradient:
        by_states = {
            name: slopes_by_amplitudes(plain, name, moving, cotangent, backend, run)
            for name, moving in binding.moving.items()
        }
        return binding.pull_back(inner(cotangent) if plain.wrt else None, by_states)

    return values, pullback


def translate(request: Request, backend: Backend) -> Plan:
    """The request in the measurements and operations that the backend offers."""
    check_width(widest_circuit(request.circuit), request.inputs.itemsize, backend)
    return plan_measurement(request, backend).through(plan_lowering, backend)


def _run_narrowed(requests: Sequence[Request], backend: Backend, shortcuts: Shortcuts) -> list[Any]:
    narrowings = [choose_narrowing(request, backend, shortcuts.narrow) for request in requests]
    if not any(narrowings):
        return _run_whole(requests, backend, shortcuts.reuse)
    return [
        _run_cones(request, narrowing, backend)
        if narrowing
        else _run_whole([request], backend, shortcuts.reuse)[0]
        for request, narrowing in zip(requests, narrowings, strict=True)
    ]


def _run_cones(request: Request, narrowing: Narrowing, backend: Backend) -> Any:
    plans = map(narrowing.plan, chunks.split(request, narrowing.rows_at_once, "Light cones"))
    return chunks.join([_finish([p], _run(p.requests, backend))[0] for p in plans], request)


def _differentiate_narrowed(
    request: Request, backend: Backend, shortcuts: Shortcuts, method: GradientMethod
) -> Evaluation:
    narrowing = choose_narrowing(request, backend, shortcuts.narrow)
    if narrowing is None:
        return _differentiate(request, backend, shortcuts.reuse, method)

    def evaluate(chunk: Request) -> Evaluation:
        plan = narrowing.plan(chunk)
        return plan.finish(_differentiate(part, backend, False, method) for part in plan.requests)

    if request.rows <= (size := narrowing.rows_at_once):
        values, pullback = evaluate(request)
        return chunks.join([values], request), pullback

    def pullback_by_chunks(cotangent: np.ndarray) -> Gradient:
        # Each chunk runs again, so that only one chunk's cones are ever held.
        parts = enumerate(chunks.split(request, size, "Light cones, backwards"))
        return Gradient.of_chunks([evaluate(c)[1](cotangent[k * size :][:size]) for k, c in parts])

    return _run_cones(request, narrowing, backend), pullback_by_chunks


def _differentiate(
    request: Request, backend: Backend, reuse: bool | None, method: GradientMethod
) -> Evaluation:
    if method in ("auto", "backend") and (evaluation := _own_gradient(request, backend)):
        return evaluation
    if method == "backend" and request.rows:
        raise InputError(f"{backend!r} cannot differentiate this circuit. Use gradient='auto'.")
    estimator = GradientEstimator(request, backend, method)
    pullback = _estimated_pullback(request, estimator, backend, reuse)
    return _run_whole([request], backend, reuse)[0], pullback


def _own_gradient(request: Request, backend: Backend) -> Evaluation | None:
    """The answer and the backend's own pullback, or None if it has none for this request."""
    if backend.shots or not request.rows:
        return None
    evaluations = []
    for chunk in chunks.split(request, chunks.rows_at_once(request, backend), _task(backend)):
        plan = translate(chunk, backend)
        if not all(backend.can_differentiate(part.circuit) for part in plan.requests):
            return None
        evaluations.append(
            plan.finish(submit_for_gradient(part, backend) for part in plan.requests)
        )
    answers, pullbacks = zip(*evaluations, strict=True)
    if len(answers) == 1:
        return chunks.join(answers, request), pullbacks[0]

    def pullback(cotangent: np.ndarray) -> Gradient:
        parts = np.split(cotangent, np.cumsum([len(answer) for answer in answers[:-1]]))
        return Gradient.of_chunks([back(own) for back, own in zip(pullbacks, parts, strict=True)])

    return chunks.join(answers, request), pullback


def _estimated_pullback(
    request: Request, estimator: GradientEstimator, backend: Backend, reuse: bool | None
) -> Pullback:
    """It runs the displaced circuits only when it is called."""
    size = estimator.rows_at_once

    # A second call, with another cotangent, must not pay for the same circuits again.
    @lru_cache(maxsize=1)
    def measure(start: int) -> tuple[Probes, np.ndarray]:
        chunk = request.take(slice(start, start + size))
        if sharing := choose_sharing(chunk, backend, reuse, 2 * estimator.n_probes):
            probes = estimator.probes(sharing.request)
            return probes, _sample(chunk, sharing, probes.displaced(), backend)
        probes = estimator.probes(chunk)
        return probes, _run([probes.displaced()], backend)[0]

    def pullback(cotangent: np.ndarray) -> Gradient:
        by_row = np.zeros((request.rows, request.inputs.shape[1] + len(request.weights)))
        for start in range(0, request.rows if estimator.n_probes else 0, size):
            probes, values = measure(start)
            by_row[start : start + size] = probes.slopes(values, cotangent[start : start + size])
        by_inputs, by_weights = np.split(by_row, [request.inputs.shape[1]], axis=1)
        return Gradient(by_inputs, by_weights.sum(axis=0))

    return pullback


def _run_whole(requests: Sequence[Request], backend: Backend, reuse: bool | None) -> list[Any]:
    pairs = [(request, choose_sharing(request, backend, reuse)) for request in requests]
    direct = iter(_run([request for request, sharing in pairs if not sharing], backend))
    return [
        _sample(request, sharing, sharing.request, backend) if sharing else next(direct)
        for request, sharing in pairs
    ]


def _sample(request: Request, sharing: Reuse, runs: Request, backend: Backend) -> np.ndarray:
    run_exactly = partial(_run, backend=backend, step=plan_lowering)
    return sample_shared(request, sharing, runs, backend, run_exactly)


def _run(requests: Sequence[Request], backend: Backend, step: Planning = translate) -> list[Any]:
    """Each request's answer. Those that need no chunking share one job."""
    sizes = [chunks.rows_at_once(request, backend) for request in requests]
    whole = [request for request, size in zip(requests, sizes, strict=True) if request.rows == size]
    together = iter(_run_job(whole, backend, step) if whole else ())
    return [
        chunks.join(
            [next(together)]
            if request.rows == size
            else [
                _run_job([part], backend, step)[0]
                for part in chunks.split(request, size, _task(backend))
            ],
            request,
        )
        for request, size in zip(requests, sizes, strict=True)
    ]


def _finish(plans: Sequence[Plan], answers: Sequence[Any]) -> list[Any]:
    evaluations = ((values, no_pullback) for values in answers)
    return [plan.finish(evaluations)[0] for plan in plans]


def _run_job(requests: Sequence[Request], backend: Backend, step: Planning) -> list[Any]:
    plans = [step(request, backend) for request in requests]
    evaluations = iter(submit(requests_of(plans), backend))
    return [plan.finish(evaluations)[0] for plan in plans]


def _task(backend: Backend) -> str:
    return f"Circuits on {backend.name}"
