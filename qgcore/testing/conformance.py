"""Runs the checks on a backend, in as few jobs as they allow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np

from qgcore.backends import Backend, Request, get_backend
from qgcore.errors import InputError, RunError, check_count
from qgcore.execution import check_worst_case, differentiate, dry_run, run_all
from qgcore.ir import Counts
from qgcore.progress import report
from qgcore.spending import Budget, Cost
from qgcore.testing import cases, judging, reference
from qgcore.testing.cases import Case, Subject
from qgcore.testing.checks import CHECKS, CheckResult, Conformance

DEFAULT_SHOTS = 4096
FEWEST_SHOTS = 256
"""With fewer, shot noise would hide the faults that the kit looks for."""

# A check's name, and what is wrong if anything.
Finding = tuple[str, str | None]


def check_backend(
    backend: str | Callable[..., Backend] | Backend,
    *,
    shots: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    spend: bool = False,
    **options: Any,
) -> Conformance:
    """Run `CHECKS` on a backend: exactly if it can be exact, and then with shots.

    Args:
        backend: A name, or a class or function that takes ``shots`` and ``seed``. An instance is
            checked only as it is configured, and not for its use of seeds. A bare SDK name
            covers that SDK's own simulator too.
        shots: For the sampled checks. By default the backend's own number, or else 4,096.
        tolerance: How far a probability may be out, beyond shot noise. By default 1e-9, or 0.12
            on a backend that declares itself noisy.
        spend: Must be true for a backend that costs money. Its budget still applies.
        options: Passed on whenever the backend is made.

    >>> check_backend(reference.ReferenceBackend).verdict
    'ReferenceBackend passed 26 of 26 checks.'
    """
    if tolerance is not None and not 0 < tolerance < 0.5:
        raise InputError(f"The tolerance must lie between 0 and 0.5, not {tolerance}.")
    if isinstance(options.get("budget"), Real):
        options["budget"] = Budget(options["budget"])
    make = partial(backend if callable(backend) else partial(get_backend, backend), **options)
    is_instance = isinstance(backend, Backend)
    first = make(shots=shots) if is_instance else make(shots=None, seed=seed)
    able = first.capabilities
    shots = (first.shots or DEFAULT_SHOTS) if shots is None else shots
    check_count("For the checks, shots", shots, least=FEWEST_SHOTS)
    allowed = tolerance or (judging.NOISE_TOLERANCE if able.noisy else judging.EXACT_TOLERANCE)

    modes = [first]
    if not is_instance and first.shots != shots:
        is_exact = first.shots is None and able.measurements != {Counts}
        modes = [first] * is_exact + [make(shots=shots, seed=seed)]
    # A device's randomness is physical, and no seed repeats it.
    remake = None if is_instance or able.costs_money else partial(make, shots=shots)

    def examine(mode: Backend) -> list[Finding]:
        findings = list(_check_randomness(mode, remake, seed)) if mode.shots else []
        findings += _check_values(mode, allowed)
        # Sampled gradients use nothing but `run`, so they are checked only if there are no others.
        return findings + list(_check_gradients(mode, allowed) if mode is modes[0] else ())

    if able.costs_money and not spend:
        cost = sum((dry_run(examine, mode) for mode in modes), Cost())
        time = f", about {cost.qpu_seconds:,.0f} QPU seconds" if cost.qpu_seconds else ""
        raise InputError(
            f"Checking {first.name!r} costs money: {cost.circuits:,} circuits and {cost.shots:,} "
            f"shots{time}. Check a simulated twin, or allow it with --spend (spend=True)."
        )
    check_worst_case(examine, *modes)
    findings, task = [], f"Checking {first.name}"
    with ExitStack() as one_run:
        for done, mode in enumerate(modes):
            report(task, done, len(modes))
            findings += examine(one_run.enter_context(mode))
    report(task, len(modes), len(modes))
    counterpart = None
    if isinstance(backend, str) and first.counterpart:
        counterpart = check_backend(
            first.counterpart, shots=shots, tolerance=tolerance, seed=seed, **options
        )
    return Conformance(first.name, tuple(_result(name, findings) for name in CHECKS), counterpart)


def _result(name: str, findings: Sequence[Finding]) -> CheckResult:
    outcomes = [fault for check, fault in findings if check == name]
    if not outcomes:
        return CheckResult(name, "skipped", "Does not apply to this backend.")
    if faults := list(filter(None, outcomes)):
        more = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        return CheckResult(name, "failed", f"{faults[0].rstrip('.')}{more}. {CHECKS[name].rule}")
    return CheckResult(name, "passed")


def _cases(backend: Backend, kind: Literal["values", "gradients"]) -> list[tuple[str, Case]]:
    able = backend.capabilities
    return [
        (name, case)
        for name, check in CHECKS.items()
        if (build := getattr(check, kind))
        for case in build(Subject(able, backend.shots))
        if case.n_qubits <= (able.max_qubits or case.n_qubits)
    ]


def _check_values(backend: Backend, tolerance: float) -> Iterator[Finding]:
    named = _cases(backend, "values")
    requests = [case.request for _, case in named]
    before = [_snapshot(request) for request in requests]
    answers = _attempt(backend, run_all, requests, backend, reuse=False, narrow=False)
    if isinstance(answers, Exception):
        # One job held them all. Run each alone, to learn which are at fault.
        together, answers = answers, [_attempt(backend, _run, r, backend) for r in requests]
        if not any(isinstance(answer, Exception) for answer in answers):
            yield "batch sizes", f"many requests in one job: {_describe(together)}"
    for (name, case), answer in zip(named, answers, strict=True):
        if isinstance(answer, Exception):
            fault: str | None = f"{case.label}: {_describe(answer)}"
        else:
            fault = judging.judge_values(case, answer, backend.shots, tolerance)
        yield name, fault and (f"with shots, {fault}" if backend.shots else fault)
    is_intact = before == [_snapshot(request) for request in requests]
    yield "requests unchanged", None if is_intact else "the values in a request changed"


def _check_gradients(backend: Backend, tolerance: float) -> Iterator[Finding]:
    def judge(case: Case) -> str | None:
        request = case.request
        cotangent = np.random.default_rng(0).choice([-1.0, 1.0], case.expected.shape)
        expected = reference.differentiate(request, cotangent)
        values, pullback = differentiate(
            request.circuit,
            request.inputs,
            request.weights,
            states=request.states,
            backend=backend,
            reuse=False,
            narrow=False,
        )
        return judging.judge_values(
            case, values, backend.shots, tolerance
        ) or judging.judge_gradient(case, pullback(cotangent), expected, backend.shots, tolerance)

    for name, case in _cases(backend, "gradients"):
        fault = _attempt(backend, judge, case)
        yield name, f"{case.label}: {_describe(fault)}" if isinstance(fault, Exception) else fault


def _check_randomness(
    backend: Backend, remake: Callable[..., Backend] | None, seed: int
) -> Iterator[Finding]:
    coins = cases.coins(min(4, backend.capabilities.max_qubits or 4))
    first = _attempt(backend, _run, coins, backend)
    if isinstance(first, Exception):
        yield "shot noise", _describe(first)
        return
    assert backend.shots is not None
    yield "shot noise", judging.judge_spread(first, backend.shots)
    if remake:
        again, same, other = (
            _attempt(backend, _run, coins, sampler)
            for sampler in (backend, remake(seed=seed), remake(seed=seed + 1))
        )
        yield "seeds", None if same == first else "the same seed gave different counts"
        yield "seeds", None if other != first else "another seed gave the same counts"
        yield "seeds", None if again != first else "a second job repeated the first one's counts"


def _run(request: Request, backend: Backend) -> Any:
    return run_all([request], backend, reuse=False, narrow=False)[0]


def _attempt(backend: Backend, action: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """The action's result, or its error. On a backend that costs money, an error ends the run."""
    try:
        return action(*arguments, **options)
    except Exception as error:
        if backend.capabilities.costs_money:
            raise
        return error


def _describe(error: Exception) -> str:
    """An author needs the plugin's own error, not the advice that users get with it."""
    own = error.__cause__ if isinstance(error, RunError) and error.__cause__ else error
    return f"{type(own).__name__}: {own}"


def _snapshot(request: Request) -> list[bytes]:
    return [
        array.tobytes() for array in (request.inputs, request.weights, *request.states.values())
    ]
