"""The only place that calls a backend: pays from its budget, and checks what comes back."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np

from qgcore.backends import Backend, Gradient, Request
from qgcore.errors import InputError, QGError, RunError
from qgcore.execution.checks import answer_dtype, answer_shape
from qgcore.execution.counts import raw
from qgcore.execution.plan import Evaluation, no_pullback
from qgcore.ir import Counts, State
from qgcore.spending import Cost, Job

IN_DRY_RUN = ContextVar("in_dry_run", default=False)

SHOTS_FOR_AN_EXACT_ANSWER = 1024
"""What a row counts as against a limit in shots, on a paid backend that takes no shots."""


def submit(requests: Sequence[Request], backend: Backend) -> list[Evaluation]:
    """Run the requests as one job."""
    if backend.rehearsal is not None:
        return [(answer, no_pullback) for answer in _rehearse(requests, backend)]
    cost = _admit(requests, backend)
    answers = list(_ask(backend, backend.run, requests))
    _count(requests, backend, cost)
    if len(answers) != len(requests):
        raise _faulty(backend, f"{len(answers)} answers to {len(requests)} requests")
    answers = [_checked(*pair, backend) for pair in zip(answers, requests, strict=True)]
    _keep(answers, backend, cost)
    return [(answer, no_pullback) for answer in answers]


def submit_for_gradient(request: Request, backend: Backend) -> Evaluation:
    """Run the request through the backend's own differentiation."""
    if backend.rehearsal is not None:

        def rehearsed_pullback(cotangent: np.ndarray) -> Gradient:
            _rehearse([request], backend)
            return Gradient(np.zeros_like(request.inputs), np.zeros_like(request.weights))

        return _rehearse([request], backend)[0], rehearsed_pullback
    cost = _admit([request], backend)
    answer, pullback = _ask(backend, backend.differentiate, request)
    _count([request], backend, cost)

    def checked_pullback(cotangent: np.ndarray) -> Gradient:
        # The backend's own pullback may run circuits too, so it is priced like the way forward.
        _admit([request], backend)
        slopes = _ask(backend, pullback, np.asarray(cotangent, answer_dtype(request)))
        gradient = Gradient(*map(np.asarray, slopes))
        shapes = gradient.inputs.shape, gradient.weights.shape
        if shapes != (expected := (request.inputs.shape, request.weights.shape)):
            raise _faulty(backend, f"gradients of shapes {shapes} in place of {expected}")
        return gradient

    answer = _checked(answer, request, backend)
    _keep([answer], backend, cost)
    return answer, checked_pullback


def refusal(costs: Mapping[Backend, Cost]) -> str | None:
    """The message with which these backends would refuse work of these costs, or else None."""
    reasons = [_erased_signal(cost, backend) for backend, cost in costs.items()]
    paid = [backend for backend in costs if backend.capabilities.costs_money]
    for backend in paid:
        budget = backend.budget
        sharing = [other for other in paid if other.budget == budget]
        total = sum((costs[other] for other in sharing), Cost())
        names = " and ".join(other.name for other in sharing)
        is_free = all(other.on_free_plan for other in sharing if costs[other].qpu_seconds)
        reasons.append(budget.refusal(total, names, on_free_plan=is_free))
        # In the total, one backend's seconds would hide that another's tariff is unknown.
        reasons.append(budget.refusal(costs[backend], backend.name, on_free_plan=True))
    return next(filter(None, reasons), None)


def _ask(backend: Backend, method: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return method(argument)
    except (QGError, MemoryError, OSError):
        raise
    except Exception as error:
        raise RunError(
            f"Backend {backend.name!r} could not run the circuit ({type(error).__name__}: {error})."
            " Try another backend or device."
        ) from error


def _erased_signal(cost: Cost, backend: Backend) -> str | None:
    if cost.signal >= backend.min_signal:
        return None
    return (
        f"The errors of {backend.name} would erase this circuit's signal: at a two-qubit depth of "
        f"{cost.two_qubit_depth:,}, {cost.signal:.1%} of it survives, and {backend.min_signal:.0%} "
        "is needed. Use fewer qubits, layers or steps, learn a Hamiltonian from counts (qg evolve "
        "--shots) in place of states, or simulate it on 'native'. To run it anyway, pass "
        "--min-signal 0 (min_signal=0 in get_backend)."
    )


def _admit(requests: Sequence[Request], backend: Backend) -> Cost | None:
    """Refuse the submission, or pay for it. A free, noiseless backend needs no estimate."""
    able = backend.capabilities
    if able.is_ideal:
        return None
    cost = _estimate(requests, backend)
    if reason := _erased_signal(cost, backend):
        raise InputError(reason)
    if able.costs_money:
        if IN_DRY_RUN.get():
            raise InputError(
                f"A dry run tried to submit to {backend.name}. Use the backend that it hands over."
            )
        if not backend.journals_jobs:
            backend.budget.spend(cost, backend.name, on_free_plan=backend.on_free_plan)
    return cost


def _count(requests: Sequence[Request], backend: Backend, cost: Cost | None) -> None:
    usage, rows = backend.usage, sum(request.rows for request in requests)
    usage.jobs += cost.jobs if cost else 1
    usage.circuits += cost.circuits if cost else rows
    usage.qpu_seconds += cost.qpu_seconds if cost else 0
    # Shots that are drawn from probabilities are counted where they are drawn.
    if isinstance(requests[0].circuit.measurement, Counts):
        usage.shots += cost.shots if cost else rows * (backend.shots or 0)


def _keep(answers: Sequence[Any], backend: Backend, cost: Cost | None) -> None:
    """Enter what was paid for in the journal, for a backend that does not do so itself."""
    if not cost or not backend.capabilities.costs_money or backend.journals_jobs:
        return
    size = int(cost.circuits), int(cost.shots), float(cost.qpu_seconds)
    job = Job("answered", "", backend.name, *size, status="done", is_open=False)
    job.keep_answers(
        [
            answer.tolist()
            if isinstance(answer, np.ndarray)
            else [{bits: int(n) for bits, n in row.items()} for row in raw(answer)]
            for answer in answers
        ]
    )
    job.save()


def _estimate(requests: Sequence[Request], backend: Backend) -> Cost:
    cost = backend.estimate(requests)
    if not isinstance(cost, Cost) or not 0 <= cost.qpu_seconds < np.inf:
        raise _faulty(backend, f"the estimate {cost!r}")
    if backend.capabilities.costs_money and not cost.qpu_seconds:
        rows = sum(request.rows for request in requests)
        least = rows * (backend.shots or SHOTS_FOR_AN_EXACT_ANSWER)
        return replace(cost, shots=max(cost.shots, least))
    return cost


def _rehearse(requests: Sequence[Request], backend: Backend) -> list[Any]:
    """Note the cost, and answer with placeholders of the right kind."""
    assert backend.rehearsal is not None
    backend.rehearsal.check_thread(backend.name)
    backend.rehearsal.costs.append(_estimate(requests, backend))
    return [_placeholder(request, backend) for request in requests]


def _placeholder(request: Request, backend: Backend) -> Any:
    measurement = request.circuit.measurement
    if isinstance(measurement, Counts):
        return [{"0" * len(measurement.qubits): backend.shots}] * request.rows
    shape = answer_shape(request)
    share = 1 / shape[1] if len(shape) > 1 else 0.5
    value = share**0.5 if isinstance(measurement, State) else share
    return np.full(shape, value, answer_dtype(request))


def _checked(answer: Any, request: Request, backend: Backend) -> Any:
    if isinstance(request.circuit.measurement, Counts):
        _check_counts(raw(answer), request.rows, len(request.circuit.measurement.qubits), backend)
        return answer
    values = np.asarray(answer)
    shape, dtype = answer_shape(request), answer_dtype(request)
    if values.shape != shape:
        raise _faulty(backend, f"shape {values.shape} in place of {shape}")
    if values.dtype != dtype and not np.can_cast(values.dtype, dtype, "same_kind"):
        raise _faulty(backend, f"{values.dtype} values in place of {dtype}")
    if np.count_nonzero(np.isfinite(values)) < values.size:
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
