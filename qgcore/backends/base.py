"""The Backend interface."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np

from qgcore.backends.chips import ChipMap
from qgcore.backends.request import Answer, Pullback, Request
from qgcore.errors import InputError, check_count
from qgcore.ir import GATES, Circuit, Probabilities
from qgcore.seeds import random_stream
from qgcore.spending.budget import PROGRAM_BUDGET
from qgcore.spending.cost import Cost, two_qubit_depth
from qgcore.spending.job import Job
from qgcore.spending.journal import Journal
from qgcore.spending.rehearsal import Rehearsal

MAX_SHOTS = 10**9
AMPLITUDES_PER_CALL = 2**22
SECONDS_PER_CALL = 3


@dataclass(frozen=True)
class Capabilities:
    """What a backend takes as it is. `qgcore.execution` builds everything else from that."""

    measurements: Set[type] = frozenset({Probabilities})
    """At least `Probabilities` (exact) or `Counts` (sampled). Without `Counts`, shots are drawn
    from the probabilities."""
    gates: Set[str] = frozenset(GATES)
    """The names of the gates that it takes. Any other arrives built from these."""
    repeats: bool = False
    """Whether `Repeat` blocks arrive whole, not unrolled."""
    preparations: bool = False
    """Whether `Prepare` arrives whole, not as gates."""
    pauli_rotations: bool = False
    """Whether a rotation about any Pauli string, such as ``rxyz``, arrives whole."""
    delays: bool = False
    """Whether delays arrive. Otherwise they are left out if it is ideal, and refused if not."""
    max_qubits: int | None = None
    """The widest circuit that it takes, if it has a limit besides memory."""
    dense: bool = True
    """Whether it holds 2**n amplitudes in this machine's memory, which limits the width."""
    splits_rows: bool = False
    """Whether it takes any number of rows at once. Otherwise they come in bounded chunks."""
    noisy: bool = False
    """Whether its answers differ from the ideal circuit's by more than shot noise."""
    costs_money: bool = False
    """Whether every submission is charged to a budget, at what `Backend.estimate` says."""
    copyable: bool = False
    """Whether pickled copies may run exact circuits in other processes, to train side by side."""
    plain_sampler: bool = False
    """Whether its `Counts` are just samples of the exact `Probabilities` that it also gives. An
    estimate from very many shots is then drawn from those, which is far quicker."""

    @property
    def is_ideal(self) -> bool:
        """Whether it is neither noisy nor paid, so that a further circuit costs only time."""
        return not self.noisy and not self.costs_money


@dataclass
class Usage:
    """What has run on a backend so far."""

    circuits: int = 0
    """One for each row that was run or sampled, in each measurement basis."""
    shots: int = 0
    """Samples drawn, over all the circuits."""
    jobs: int = 0
    """Calls to `Backend.run` or `Backend.differentiate`, or the jobs that a device made of them."""
    reattached: int = 0
    """How many of those jobs an interrupted run had already submitted."""
    qpu_seconds: float = 0.0
    """The time on a quantum processor, as the backend estimates it."""
    reuse: str | None = None
    """The last way in which rows shared circuits: ``"distinct"``, ``"grid"`` or never."""

    def add(self, other: "Usage") -> None:
        for name, value in vars(other).items():
            own = getattr(self, name)
            setattr(self, name, value or own if name == "reuse" else own + value)


class Backend(ABC):
    """Runs circuits. A plugin writes `run`, and declares anything more in `capabilities`.

    Args:
        shots: Samples for each circuit, or None for exact answers.
        seed: Seeds `rng`, from which all the backend's randomness must come.
        reuse: Whether rows may share circuits. By default they do where the answer is exact and
            sharing is quicker. With True they always do, and with shots they then share noise.
            With False every row is a circuit of its own.

    ``with backend:`` makes the block one run. If it is interrupted, a backend that keeps a journal
    answers the same calls from the same jobs next time. Otherwise each call is a run of its own.

    A forked or pickled copy draws from a random stream of its own, which the seed determines.
    """

    capabilities = Capabilities()
    budget = PROGRAM_BUDGET
    on_free_plan = False
    """Whether its QPU seconds come from a free quota, so that the default budget applies."""
    journals_jobs = False
    """Whether `run` records each job through `journal`, and pays for it there."""
    min_signal = 0.1
    """A circuit is refused if `estimate` says that it would keep less of its signal."""
    computed_by = ""
    """Whose arithmetic gives its answers, in a few words, for the table of a comparison."""
    counterpart: str | None = None
    """If it runs qgcore's arithmetic on an SDK: the backend that is the SDK's own simulator."""
    rehearsal: Rehearsal | None = None
    """Set during a dry run."""

    def __init__(
        self, *, shots: int | None = None, seed: int | None = None, reuse: bool | None = None
    ) -> None:
        if shots is not None:
            check_count("shots", shots, most=MAX_SHOTS)
        if reuse not in (None, True, False):
            raise InputError(f"reuse must be True, False or None, not {reuse!r}.")
        self.name = type(self).__name__
        self.shots = shots
        self.reuse = reuse
        self.rng = random_stream(seed)
        self.usage = Usage()
        self.journal = Journal()
        self._is_seeded = seed is not None
        _LIVING[id(self)] = self

    @abstractmethod
    def run(self, requests: Sequence[Request]) -> Sequence[Answer]:
        """Answer each request's measurement for all its rows, as one job if that matters.

        `Counts` hold ``self.shots`` samples for each row. Every other measurement is exact.
        """

    def can_differentiate(self, circuit: Circuit) -> bool:
        """Whether `differentiate` takes this circuit, and beats parameter shift on it."""
        return False

    def differentiate(self, request: Request) -> tuple[np.ndarray, Pullback]:
        """The exact answer, and the function that turns ∂loss/∂answer into a gradient."""
        raise NotImplementedError

    def seconds_per_row(self, circuit: Circuit) -> float:
        """A rough cost of one row, to weigh against the cost of finding rows to reuse."""
        return circuit.n_gates * (1e-6 + 1e-9 * 2.0 ** min(circuit.n_qubits, 40))

    def rows_per_call(self, circuit: Circuit) -> int | None:
        """The most rows that one request may hold, or None for any number.

        By default it bounds a simulator's memory, and keeps calls short enough to show progress.
        """
        able = self.capabilities
        if able.splits_rows or able.costs_money:  # Each call to a paid backend is a job to pay for.
            return None
        by_time = int(SECONDS_PER_CALL / max(self.seconds_per_row(circuit), 1e-9))
        by_memory = AMPLITUDES_PER_CALL >> circuit.n_qubits if able.dense else by_time
        return max(1, min(by_time, by_memory))

    def estimate(self, requests: Sequence[Request]) -> Cost:
        """What `run` would take, worked out for free.

        A paid backend that gives no ``qpu_seconds`` is held to the user's limit in shots.
        """
        rows = sum(request.rows for request in requests)
        return Cost(
            circuits=rows,
            shots=rows * (self.shots or 0),
            jobs=1,
            two_qubit_depth=max(two_qubit_depth(request.circuit) for request in requests),
        )

    def chip_map(self) -> ChipMap | None:
        """Its physical qubits and couplers, if it has such and takes delays."""
        return None

    def refresh(self, job: Job) -> None:
        """Bring a job's status, charge and result in the journal up to date."""
        raise NotImplementedError

    def cancel(self, job: Job) -> None:
        """Stop a pending job, and record that."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        if self.journals_jobs:
            self.journal.begin()
        return self

    def __exit__(self, _: object, error: BaseException | None, *__: object) -> None:
        if self.journals_jobs:
            is_clean_exit = isinstance(error, SystemExit) and not error.code
            has_no_fault = error is None or isinstance(error, GeneratorExit)
            self.journal.end(is_finished=has_no_fault or is_clean_exit)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A backend is a handle: copies of a model must share its account, usage and random stream.
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"rng": self.rng.spawn(1)[0] if self._is_seeded else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, rng=np.random.default_rng(state["rng"]))
        _LIVING[id(self)] = self

    def __repr__(self) -> str:
        return f"<backend {self.name}, {f'{self.shots} shots' if self.shots else 'exact'}>"


_LIVING: WeakValueDictionary[int, Backend] = WeakValueDictionary()


def _branch_streams(*, in_child: bool) -> None:
    """A forked child takes each stream's next branch, and its parent passes over that branch."""
    for backend in list(_LIVING.values()):
        (branch,) = backend.rng.spawn(1)
        if in_child:
            backend.rng = branch


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        after_in_parent=lambda: _branch_streams(in_child=False),
        after_in_child=lambda: _branch_streams(in_child=True),
    )
