"""What runs on a worker. A job brings its own graphs, so workers need no shared disk.

Torch is imported inside the functions, since the coordinator and a Dask scheduler do without it.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.data import GraphSet
from qgcore.errors import InputError
from qgcore.ir import Circuit
from qgcore.learning.recipe import Recipe
from qgcore.learning.splits import Split
from qgcore.learning.tasks import Task
from qgcore.study.arms import CIRCUIT_SETTINGS, OPTION, Arm
from qgcore.study.records import Proposal, Retraining, Trial
from qgcore.study.statistics import bootstrap

if TYPE_CHECKING:
    from qgcore.learning.model import GraphModel

MOST_LINES_DRAWN, MOST_COLUMNS_DRAWN = 24, 600

# A fit seeds torch's one generator, so two threads of a Dask worker must take turns.
_TORCH = Lock()


class Fitted(NamedTuple):
    outputs: np.ndarray
    parameters: int
    diverged: bool


@dataclass(frozen=True)
class BackendChoice:
    """A backend by its name and settings, so that each fit can open its own."""

    name: str
    shots: int | None
    reuse: bool | None
    options: dict[str, Any] = field(repr=False)

    def of(self, arm: Arm) -> "BackendChoice":
        """With the arm's own settings. The study's options belong to the study's backend."""
        own = arm.backend_settings
        name, shots = own.pop("backend", self.name), own.pop("shots", self.shots)
        options = {key.removeprefix(OPTION): value for key, value in own.items()}
        shared = self.options if name == self.name else {}
        return BackendChoice(name, shots, self.reuse, shared | options)

    def open(self, seed: int) -> Backend:
        return get_backend(
            self.name, shots=self.shots, seed=seed, reuse=self.reuse, budget=0, **self.options
        )


@dataclass(frozen=True)
class Fitter(ABC):
    """One way to train a model. `survey`, `try_out` and `retrain` are the jobs."""

    task: Task
    seed: int

    @abstractmethod
    def fit(self, graphs: GraphSet, asked: GraphSet, validation: GraphSet | None) -> Fitted:
        """Train on ``graphs``, and give the outputs for ``asked``."""

    def survey(
        self, arm: Arm, training: GraphSet, graphs: GraphSet
    ) -> tuple[Arm, list[str] | None]:
        """The arm with all that its model tells, and the settings that have no effect on it.

        It also raises whatever would keep that model from being built on this worker.
        """
        return arm, None

    def keeping_best_epoch(self, n_graphs: int) -> Self:
        """For graphs that the user set aside to choose it, as `train` does."""
        return self

    def try_out(self, proposal: Proposal, graphs: GraphSet, splits: list[Split]) -> Trial:
        """Score the settings on inner ``splits`` of an outer training fold."""
        scores, losses, diverged = [], [], 0
        with _turn():
            start = time.process_time()
            for split in splits:
                training, held = graphs.subset(split.train), graphs.subset(split.test)
                fitted = self.fit(training, held.without_targets(), held)
                task, truth = self.task.fitted(self.task.truth(training)), self.task.truth(held)
                scores.append(task.score(truth, fitted.outputs))
                losses.append(np.nanmean(task.graph_losses(truth, fitted.outputs)))
                diverged += fitted.diverged
        scores = [score for score in scores if np.isfinite(score)]
        _, low, high = bootstrap(scores or [0])
        return Trial(
            **vars(proposal),
            scores=scores,
            half_width=(high - low) / 2,
            loss=float(np.mean(losses)),
            parameters=fitted.parameters,
            diverged=diverged,
            seconds=time.process_time() - start,
        )

    def retrain(
        self, number: int, graphs: GraphSet, asked: GraphSet, validation: GraphSet | None
    ) -> Retraining:
        """Train on an outer training fold, and predict its test graphs, which have no targets."""
        with _turn():
            start = time.process_time()
            outputs, _, diverged = self.fit(graphs, asked, validation)
        return Retraining(number, outputs, int(diverged), time.process_time() - start)


@dataclass(frozen=True)
class NetworkFitter(Fitter):
    """An embedder and a graph network."""

    recipe: Recipe
    backend: BackendChoice
    device: str

    def fit(self, graphs: GraphSet, asked: GraphSet, validation: GraphSet | None) -> Fitted:
        from qgcore.learning.fitting import fit
        from qgcore.learning.model import DivergedError
        from qgcore.learning.signal import DeadCircuitError

        try:
            model = fit(
                graphs,
                self.recipe,
                task=self.task,
                validation=validation if self.recipe.patience else None,
                backend=self.backend.open(self.seed),
                seed=self.seed,
                device=self.device,
            )
            return Fitted(model.predict(asked).outputs.astype(float), model.n_parameters, False)
        except (DivergedError, DeadCircuitError):  # The search may draw a depth that is dead.
            model = self._new_model(graphs, self.recipe)
            return Fitted(np.tile(model.task.guess, (len(asked), 1)), model.n_parameters, True)

    def survey(
        self, arm: Arm, training: GraphSet, graphs: GraphSet
    ) -> tuple[Arm, list[str] | None]:
        from qgcore.learning.fitting import get_device
        from qgcore.learning.signal import check_signal

        get_device(self.device)
        with _turn():
            try:
                model = self._new_model(training, self.recipe)
            except InputError:
                # A classical plugin refuses the study's circuit, and takes only its width.
                if not self.recipe.circuit:
                    raise
                width = len(self.recipe.circuit.inputs)
                model = self._new_model(training, replace(self.recipe, circuit=None, qubits=width))
                if model.embedder.follows_ansatz:
                    raise
                arm = replace(arm, circuit=None)
            try:
                check_signal(model, training)
            except InputError as error:
                raise InputError(f"{arm.name}: {error}") from error
        idle = [] if model.is_quantum else list(arm.backend_settings)
        if not model.embedder.follows_ansatz:
            idle += [name for name in CIRCUIT_SETTINGS if name in arm.settings]
        if idle:
            raise InputError(
                f"{arm.embedder} runs no circuit, so {idle[0]} would not change it. Give it as an "
                "arm without that setting."
            )
        circuits = [layer.circuit for layer in model.circuits]
        is_finished = arm.circuit or "circuit_layers" in self.recipe.idle()
        approximate_nodes, approximate_edges = model.count_approximate(graphs)
        return replace(
            arm,
            approximate_nodes=approximate_nodes,
            approximate_edges=approximate_edges,
            is_quantum=model.is_quantum,
            has_layers=bool(circuits) and not is_finished,
            drawing="\n\n".join(map(_drawing, circuits)),
            circuit_weights=sum(len(circuit.weights) for circuit in circuits),
        ), model.idle_settings

    def keeping_best_epoch(self, n_graphs: int) -> Self:
        patience = self.recipe.patience or self.recipe.epochs_for(n_graphs)
        return replace(self, recipe=replace(self.recipe, patience=patience))

    def _new_model(self, graphs: GraphSet, recipe: Recipe) -> "GraphModel":
        from qgcore.learning.fit_plan import new_model

        return new_model(graphs, recipe, self.backend.open(self.seed), self.task)


def _drawing(circuit: Circuit) -> str:
    """As much of it as a page can show."""
    lines = str(circuit).splitlines()
    if len(lines) > MOST_LINES_DRAWN:
        lines[MOST_LINES_DRAWN:] = [f"… of {circuit.n_qubits} qubits"]
    return "\n".join(
        line[:MOST_COLUMNS_DRAWN] + " …" * (len(line) > MOST_COLUMNS_DRAWN) for line in lines
    )


@contextmanager
def _turn() -> Iterator[None]:
    """One thread suits these small models best, and gives the same sums on any number of cores."""
    from qgcore.learning.epochs import one_thread

    with _TORCH, one_thread():
        yield
