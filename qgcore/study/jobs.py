"""What runs on a worker. A job brings its own graphs, so workers need no shared disk.

Torch is imported inside the functions, since the coordinator and a Dask scheduler do without it.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.data import GraphSet
from qgcore.learning.recipe import Recipe
from qgcore.learning.splits import Split
from qgcore.study.records import Proposal, Retraining, Trial
from qgcore.study.statistics import bootstrap

LEAST_PROBABILITY = 1e-6

# A fit seeds torch's one generator, so two threads of a Dask worker must take turns.
_TORCH = Lock()


class Traits(NamedTuple):
    has_circuits: bool
    is_quantum: bool
    idle_settings: list[str]


class Fitted(NamedTuple):
    probabilities: np.ndarray
    parameters: int
    diverged: bool


@dataclass(frozen=True)
class BackendChoice:
    """A backend by its name and settings, so that each fit can open its own."""

    name: str
    shots: int | None
    reuse: bool | None
    options: dict[str, Any] = field(repr=False)

    def open(self, seed: int) -> Backend:
        return get_backend(
            self.name, shots=self.shots, seed=seed, reuse=self.reuse, budget=0, **self.options
        )


@dataclass(frozen=True)
class Fitter:
    """One way to train a model. Its methods are the jobs."""

    recipe: Recipe
    seed: int
    backend: BackendChoice
    device: str

    def survey(self, graphs: GraphSet) -> Traits:
        """Also raises whatever would keep this model from being built on this worker."""
        from qgcore.learning.fitting import get_device, new_model

        get_device(self.device)
        with _turn():
            model = new_model(graphs, self.recipe, self.backend.open(self.seed))
        return Traits(bool(model.circuits), model.embedder.is_quantum, model.idle_settings)

    def try_out(self, proposal: Proposal, graphs: GraphSet, splits: list[Split]) -> Trial:
        """Score the recipe on inner ``splits`` of an outer training fold."""
        accuracies, losses, diverged = [], [], 0
        with _turn():
            start = time.process_time()
            for split in splits:
                training, held = graphs.subset(split.train), graphs.subset(split.test)
                fitted = self._fit(training, held, held if self.recipe.patience else None)
                of_truth = fitted.probabilities[np.arange(len(held)), held.labels]
                accuracies.append(float(np.mean(fitted.probabilities.argmax(1) == held.labels)))
                losses.append(-np.log(of_truth.clip(LEAST_PROBABILITY)).mean())
                diverged += fitted.diverged
        _, low, high = bootstrap(accuracies)
        return Trial(
            **vars(proposal),
            accuracies=accuracies,
            half_width=(high - low) / 2,
            loss=float(np.mean(losses)),
            parameters=fitted.parameters,
            diverged=diverged,
            seconds=time.process_time() - start,
        )

    def retrain(self, number: int, graphs: GraphSet, unlabelled: GraphSet) -> Retraining:
        """Train on an outer training fold, and classify its test graphs."""
        with _turn():
            start = time.process_time()
            probabilities, _, diverged = self._fit(graphs, unlabelled)
        return Retraining(
            number, probabilities.round(8), int(diverged), time.process_time() - start
        )

    def _fit(self, graphs: GraphSet, asked: GraphSet, validation: GraphSet | None = None) -> Fitted:
        from qgcore.learning.fitting import fit, new_model
        from qgcore.learning.model import DivergedError

        backend = self.backend.open(self.seed)
        try:
            model = fit(
                graphs,
                self.recipe,
                validation=validation,
                backend=backend,
                seed=self.seed,
                device=self.device,
            )
            probabilities = model.predict(asked).probabilities.astype(float)
            return Fitted(probabilities, model.n_parameters, diverged=False)
        except DivergedError:
            model = new_model(graphs, self.recipe, backend)
        n_classes = len(graphs.class_names)
        guesses = np.full((len(asked), n_classes), 1 / n_classes)
        return Fitted(guesses, model.n_parameters, diverged=True)


@contextmanager
def _turn() -> Iterator[None]:
    """One thread suits these small models best, and gives the same sums on any number of cores."""
    from qgcore.learning.epochs import one_thread

    with _TORCH, one_thread():
        yield
