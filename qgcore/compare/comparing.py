"""Runs a workload on each backend in turn, so that none can spoil another's row."""

import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from math import inf
from numbers import Real
from time import perf_counter
from typing import Any

from qgcore import registry
from qgcore.backends import Backend, Provider, Usage, get_backend
from qgcore.compare.choosing import make_workload
from qgcore.compare.results import BackendResult, Comparison, Status
from qgcore.compare.workload import Workload
from qgcore.errors import InputError, QGError, check_count
from qgcore.execution import check_worst_case
from qgcore.progress import report
from qgcore.spending import Budget

SIMULATORS = ("native", "qiskit", "pennylane", "cirq")
"""The backends that are compared by default."""

REPEAT_WITHIN_SECONDS = 10
"""A simulator that was this quick runs again, to be timed without translation or compilation."""


def compare_backends(
    workload: Any = "qfe",
    backends: str | Iterable[str | Backend | BackendResult] = SIMULATORS,
    *,
    circuit: Any = None,
    tolerance: float = 0.0,
    seed: int = 0,
    **settings: Any,
) -> Comparison:
    """Run one workload on several backends, and judge each against the exact answer.

    Args:
        workload: A `Workload`, or what `make_workload` takes: ``"qfe"``, ``"qgrnn"``, a circuit…
        backends: Names, or backends that you have configured. A bare SDK name, which runs qgcore's
            arithmetic, also brings in that SDK's own simulator.
        circuit: For ``"qfe"``: your own, as `train` takes it.
        tolerance: An error to accept on top of the usual, as for a simulator in single precision.
        settings: For `get_backend`, such as ``shots`` and ``budget``. They apply to the names.

    A backend that cannot run gets a row that says why. Only on one that costs money does an error
    end the comparison, so that repeating the call reattaches to its jobs.

    >>> from qgcore.ir import Circuit, Gate
    >>> compare_backends(Circuit(1, [Gate("h", 0)]), ["native", "abacuss"]).verdict
    'native agrees with the exact answer. abacuss is unavailable.'
    """
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < inf:
        raise InputError(f"The tolerance must be a number of at least 0, not {tolerance!r}.")
    workload = make_workload(workload, seed=seed, circuit=circuit)
    entries = open_backends(backends, seed=seed, **settings)
    opened = [entry for entry in entries if isinstance(entry, Backend)]
    check_worst_case(workload.worst_case, *opened)
    rows, seen = [], Counter[str]()
    with ExitStack() as one_run:
        for done, entry in enumerate(entries):
            report("Comparing", done, len(entries), entry.name)
            if isinstance(entry, Backend):
                entry = _measure(workload, one_run.enter_context(entry), tolerance)
            # Rows are looked up by name, and two backends of one kind may have the same.
            seen[entry.name] += 1
            number = f" ({seen[entry.name]})" if seen[entry.name] > 1 else ""
            rows.append(replace(entry, name=entry.name + number))
    report("Comparing", len(entries), len(entries))
    return Comparison(workload, tuple(rows))


def open_backends(
    backends: str | Iterable[str | Backend | BackendResult], **settings: Any
) -> list[Backend | BackendResult]:
    """Each backend or, where it cannot start, a result that says why. All share one budget."""
    if isinstance(backends, str):
        backends = dict.fromkeys(backends.replace(",", " ").split())
    if settings.get("shots") is not None:
        check_count("shots", settings["shots"])
    if not isinstance(settings.get("budget"), Budget | None):
        settings["budget"] = Budget(settings["budget"])
    entries: list[Backend | BackendResult] = []
    for given in (named := list(backends)):
        entries.append(entry := _open(given, settings))
        counterpart = isinstance(given, str) and isinstance(entry, Backend) and entry.counterpart
        if counterpart and counterpart not in named:
            entries.append(_open(counterpart, settings))
    if not entries:
        raise InputError(f"Name at least one backend, as in {','.join(SIMULATORS)}.")
    return entries


def _open(given: Any, settings: dict[str, Any]) -> Backend | BackendResult:
    try:
        return (
            given if isinstance(given, Backend | BackendResult) else get_backend(given, **settings)
        )
    except QGError as error:
        return BackendResult(str(given), "unavailable", str(error))


def _measure(workload: Workload, backend: Backend, tolerance: float) -> BackendResult:
    able = backend.capabilities
    try:
        answer, first_seconds, usage = _timed(workload, backend)
        seconds = first_seconds
        if able.is_ideal and first_seconds < REPEAT_WITHIN_SECONDS:
            seconds = _timed(workload, backend)[1]
    except Exception as error:
        if able.costs_money:
            raise
        problem = str(error) if isinstance(error, QGError) else f"{type(error).__name__}: {error}"
        return BackendResult(
            backend.name, "unavailable" if isinstance(error, InputError) else "failed", problem
        )
    score = workload.score(answer, backend)
    status: Status = "noisy" if able.noisy else "differs"
    if score.holds(tolerance):
        status = "reference" if score.is_circular else "agrees"
    return BackendResult(
        backend.name,
        status,
        computed_by=backend.computed_by,
        score=score,
        seconds=seconds,
        first_seconds=first_seconds,
        usage=usage,
        shots_per_circuit=backend.shots,
        versions=_versions(backend),
    )


def _timed(workload: Workload, backend: Backend) -> tuple[Any, float, Usage]:
    before, start = dict(vars(backend.usage)), perf_counter()
    answer = workload.run(backend)
    seconds = perf_counter() - start
    del before["reuse"]
    used = {name: getattr(backend.usage, name) - count for name, count in before.items()}
    return answer, seconds, Usage(**used, reuse=None if backend.shots else backend.usage.reuse)


def _versions(backend: Backend) -> dict[str, str]:
    """Of the plugin's distribution, and of the modules that its `Provider` requires."""
    known = registry.installed("backend")
    plugin = max(filter(backend.name.startswith, known), key=len, default="")
    try:
        provider = registry.load("backend", plugin)
    except QGError:
        return {}  # It was not made by name.
    modules = provider.requires if isinstance(provider, Provider) else ()
    return {owner: version(owner) for owner in known[plugin]} | {
        name: str(getattr(sys.modules.get(name), "__version__", "unknown")) for name in modules
    }
