"""Runs the checks on a backend, in as few jobs as they allow."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from qgcore.backends import Backend, Budget, Cost, Request, get_backend
from qgcore.errors import InputError, check_count
from qgcore.execution import check_worst_case, differentiate, dry_run, run_all
from qgcore.ir import Counts
from qgcore.progress import report
from qgcore.testing import cases, judging, reference
from qgcore.testing.cases import Case, Cases, Subject

DEFAULT_SHOTS = 4096
FEWEST_SHOTS = 256
"""With fewer, shot noise would hide the faults that the kit looks for."""


class Check(NamedTuple):
    rule: str
    """What the backend must do, as advice to its author."""
    values: Cases | None = None
    gradients: Cases | None = None


CHECKS: Mapping[str, Check] = {
    "qubit order": Check("Qubit 0 is the leftmost, most significant bit.", cases.qubit_order),
    "idle qubits": Check("A qubit that no gate touches keeps its place.", cases.idle_qubits),
    "high qubits": Check("Undo any layout, and order qubits as numbers.", cases.high_qubits),
    "measured qubits": Check("Read the qubits in the order given.", cases.measured_qubits),
    "prepared qubits": Check(
        "A preparation's first qubit is most significant, and rows may differ.",
        cases.prepared_qubits,
    ),
    "rotation sign": Check("Rotations are exp(−iθP/2).", cases.rotation_sign),
    "angle units": Check("Angles are in radians, and are never wrapped.", cases.angle_units),
    "affine angles": Check("An angle is scale × value + offset.", cases.affine_angles),
    "every gate": Check(
        "Match `gate_matrix`, controls first, or leave the gate out of `capabilities.gates`.",
        cases.every_gate,
    ),
    "repeated blocks": Check("A block runs `times` times, even zero.", cases.repeated_blocks),
    "parameter order": Check(
        "Columns follow `circuit.inputs` and `circuit.weights`, not the alphabet.",
        cases.parameter_order,
    ),
    "shared parameters": Check("A parameter may turn many gates.", cases.shared_parameters),
    "batch sizes": Check("The first axis is the rows, however many there are.", cases.batch_sizes),
    "new weights": Check("Cache a circuit's translation, never its weights.", cases.new_weights),
    "Pauli bases": Check("A string's first letter belongs to qubit 0.", cases.pauli_bases),
    "counts": Check("An outcome's bits follow the measured qubits, in order.", cases.counts),
    "states": Check("Amplitudes keep their order and their global phase.", cases.states),
    "fidelities": Check("Each row has its own target state.", cases.fidelities),
    "single precision": Check("Inputs and weights may be float32.", cases.single_precision),
    "random circuits": Check("Compute float64 inputs in double precision.", cases.random_circuits),
    "input gradients": Check("Each row has its own gradient.", gradients=cases.input_gradients),
    "weight gradients": Check(
        "A weight's gradient is summed over the rows.", gradients=cases.weight_gradients
    ),
    "shared gradients": Check(
        "A parameter's gradient is summed over its gates, each times its scale.",
        gradients=cases.shared_gradients,
    ),
    "requests unchanged": Check("A request's arrays are the caller's own: never write to them."),
    "shot noise": Check("Draw `self.shots` fresh, independent samples for every row."),
    "seeds": Check("Take all randomness from `self.rng`, anew for each job."),
}

# A check's name, and what is wrong if anything.
Finding = tuple[str, str | None]


@dataclass(frozen=True)
class CheckResult:
    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


@dataclass(frozen=True)
class Conformance:
    """What `check_backend` found. As a string, it lists the failures."""

    backend: str
    results: tuple[CheckResult, ...]

    @property
    def failures(self) -> list[CheckResult]:
        return [result for result in self.results if result.status == "failed"]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def summary(self) -> str:
        ran = sum(result.status != "skipped" for result in self.results)
        return f"{self.backend} passed {ran - len(self.failures)} of {ran} checks."

    def __str__(self) -> str:
        return "\n".join([self.summary, *(f"{f.name}: {f.detail}" for f in self.failures)])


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
            checked only as it is configured, and not for its use of seeds.
        shots: For the sampled checks. By default the backend's own number, or else 4,096.
        tolerance: How far a probability may be out, beyond shot noise. By default 1e-9, or 0.12
            on a backend that declares itself noisy.
        spend: Must be true for a backend that costs money. Its budget still applies.
        options: Passed on whenever the backend is made.

    >>> print(check_backend(reference.ReferenceBackend))
    ReferenceBackend passed 26 of 26 checks.
    """
    if tolerance is not None and not 0 < tolerance < 0.5:
        raise InputError(f"The tolerance must lie between 0 and 0.5, not {tolerance}.")
    if isinstance(options.get("budget"), Real):
        options["budget"] = Budget(options["budget"])
    make = partial(backend if callable(backend) else partial(get_backend, backend), **options)
    is_instance = isinstance(backend, Backend)
    first = make(shots=shots) if is_instance else make(shots=None, seed=seed)
    able = first.capabilities
    shots = shots or first.shots or DEFAULT_SHOTS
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
        raise InputError(
            f"Checking {first.name!r} costs money: {cost.circuits:,} circuits, and about "
            f"{cost.qpu_seconds:,.0f} QPU seconds. Check a simulated twin, or allow it with "
            "--spend (spend=True)."
        )
    check_worst_case(examine, *modes)
    findings, task = [], f"Checking {first.name}"
    with ExitStack() as one_run:
        for done, mode in enumerate(modes):
            report(task, done, len(modes))
            findings += examine(one_run.enter_context(mode))
    report(task, len(modes), len(modes))
    return Conformance(first.name, tuple(_result(name, findings) for name in CHECKS))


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
    answers = _attempt(backend, run_all, requests, backend, reuse=False)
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
    return run_all([request], backend, reuse=False)[0]


def _attempt(backend: Backend, action: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """The action's result, or its error. On a backend that costs money, an error ends the run."""
    try:
        return action(*arguments, **options)
    except Exception as error:
        if backend.capabilities.costs_money:
            raise
        return error


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _snapshot(request: Request) -> list[bytes]:
    return [
        array.tobytes() for array in (request.inputs, request.weights, *request.states.values())
    ]
