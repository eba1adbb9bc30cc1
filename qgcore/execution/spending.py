"""What work would cost, and the refusals that keep a run within its budget."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from threading import Lock

import numpy as np

from qgcore.backends import Backend, Request, Usage, get_backend
from qgcore.errors import InputError
from qgcore.execution.pipeline import translate
from qgcore.execution.submission import IN_DRY_RUN, refusal
from qgcore.ir import Circuit, Counts
from qgcore.progress import watching
from qgcore.spending import Cost
from qgcore.spending.rehearsal import Rehearsal

Work = Callable[[Backend], object]
"""A function that runs circuits on the backend that it is given, as `dry_run` takes it."""
Advice = Callable[[Backend], str]
"""What to add to a refusal of some work: how that work in particular could be made to fit."""

_STARTING = Lock()


def dry_run(work: Work, backend: str | Backend) -> Cost:
    """What ``work(backend)`` would cost. Nothing is submitted, so its answers are placeholders.

    Work that adapts to its answers, such as a fit, should return its worst case as a `Cost`
    instead: ``lambda backend: steps * dry_run(one_step, backend)``.

    >>> from qgcore import run
    >>> circuit = Circuit(2, measurement=Counts([0, 1]))
    >>> dry_run(lambda backend: run(circuit, backend=backend), get_backend(shots=100)).shots
    100
    """
    backend = get_backend(backend)
    rehearsal = Rehearsal()
    with _STARTING:
        if backend.rehearsal:
            backend.rehearsal.check_thread(backend.name)
        before = backend.rehearsal, backend.usage, backend.rng
        backend.rehearsal, backend.usage, backend.rng = rehearsal, Usage(), deepcopy(backend.rng)
    token = IN_DRY_RUN.set(True)
    try:
        with watching(lambda task, done, total, detail: None):
            stated = work(backend)
    finally:
        IN_DRY_RUN.reset(token)
        backend.rehearsal, backend.usage, backend.rng = before
    return stated if isinstance(stated, Cost) else sum(rehearsal.costs, Cost())


def check_worst_case(work: Work, *backends: Backend, advice: Advice | None = None) -> None:
    """Rehearse ``work`` with `dry_run`, and raise `InputError` if a paid backend would refuse it.

    A backend refuses work that passes its budget, or whose answers its errors would erase.

    On a free backend it does nothing, and ``work`` is not called.
    """
    if IN_DRY_RUN.get():
        return
    paid = [backend for backend in backends if backend.capabilities.costs_money]
    if reason := refusal({backend: dry_run(work, backend) for backend in paid}):
        raise InputError(advised(reason, paid, advice))


def advised(reason: str, backends: Iterable[Backend], advice: Advice | None) -> str:
    """The reason for a refusal, and then any advice for those backends."""
    return " ".join(filter(None, [reason, *(map(advice, backends) if advice else ())]))


def surviving_signal(circuit: Circuit, backend: str | Backend) -> float:
    """Estimate how much of an ideal answer, such as ⟨Z⟩, the backend's errors would leave.

    The result is 1 for a backend that knows of no errors, and near 0 if only noise would remain.

    It costs nothing, and needs no values. A circuit without a measurement is read on every qubit.

    >>> surviving_signal(Circuit(2), "native")
    1.0
    """
    backend = get_backend(backend)
    if backend.capabilities.is_ideal:
        return 1.0
    if circuit.measurement is None:
        circuit = circuit.replace(measurement=Counts(range(circuit.n_qubits)))
    states = {name: np.eye(1, 2**n, dtype=complex) for name, n in circuit.state_widths.items()}
    row = Request(circuit, np.ones((1, len(circuit.inputs))), np.ones(len(circuit.weights)), states)
    return backend.estimate(translate(row, backend).requests).signal
