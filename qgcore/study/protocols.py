"""The two protocols: what each searches, how it scores a trial and which trials it keeps."""

from abc import ABC, abstractmethod
from dataclasses import replace
from math import ceil
from typing import Any, ClassVar, Literal

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, NSGAIISampler, TPESampler

from qgcore.data import GraphSet
from qgcore.gnn.architecture import PAPER_CONVOLUTIONS, POOLINGS
from qgcore.learning.recipe import Recipe
from qgcore.learning.splits import Split, hold_out, stratified_folds
from qgcore.study.records import Trial
from qgcore.study.statistics import pareto_front

PAPER_EMBEDDERS = ("qfe-exp", "qfe-probs", "mlp-d", "mlp-2d", "none")
FROZEN, NO_EDGES = "qfe-frozen", "no-edges"
CONTROLS = (FROZEN, "fourier", NO_EDGES)


class StudyProtocol(ABC):
    embedders: ClassVar[tuple[str, ...]]
    folds: ClassVar[int]
    trials: ClassVar[int]
    ensemble: ClassVar[int]
    seed: ClassVar[int]

    settings: ClassVar[dict[str, Any]] = {}
    """Where the study departs from the protocol's `Recipe`."""
    space: ClassVar[dict[str, BaseDistribution]]
    """``circuit_layers`` comes last, so that embedders without it draw the same other values."""
    starts_from_recipe: ClassVar[bool]
    generation: ClassVar[int]
    """So many trials are proposed together, from the results of all before them."""
    objectives: ClassVar[dict[str, Literal["minimize", "maximize"]]]
    """Attributes of a `Trial`, each with its direction. The first one chooses among embedders."""
    trial_cost: ClassVar[float]
    """About how many retrainings take as long as a trial."""

    @abstractmethod
    def sampler(self, seed: int) -> BaseSampler: ...

    @abstractmethod
    def inner_splits(self, graphs: GraphSet, seed: int) -> list[Split]:
        """How a trial divides an outer training fold."""

    @abstractmethod
    def trial_recipe(self, recipe: Recipe, n_graphs: int) -> Recipe:
        """How a trial trains."""

    @abstractmethod
    def select(self, trials: list[Trial], ensemble: int) -> dict[str, list[Trial]]:
        """For each utility, the trials to retrain and average. The first gives the verdict."""

    def gains(self, trials: list[Trial]) -> np.ndarray:
        """(trials, objectives), signed so that larger is better."""
        signs = [1 if way == "maximize" else -1 for way in self.objectives.values()]
        return np.array([self.values(trial) for trial in trials]) * signs

    def values(self, trial: Trial) -> list[float]:
        return [float(getattr(trial, name)) for name in self.objectives]


class DefaultProtocol(StudyProtocol):
    """Short trials around `Recipe`, and ten folds, since their number limits the verdict."""

    embedders = (*PAPER_EMBEDDERS, *CONTROLS)
    folds, trials, ensemble, seed = 10, 4, 2, 0

    # Device noise would handicap a circuit, whose outputs cannot outgrow it as an MLP's can.
    settings: ClassVar = {"embedding_noise": 0.0}
    space: ClassVar = {
        "conv": CategoricalDistribution(["sage", "graphconv"]),
        "layers": IntDistribution(1, 3),
        "hidden": IntDistribution(48, 80, step=16),
        "dropout": FloatDistribution(0, 0.15),
        "lr": FloatDistribution(5e-3, 1.5e-2, log=True),
        "feature_noise": FloatDistribution(0.1, 0.3),
        "circuit_layers": IntDistribution(1, 3),
    }
    starts_from_recipe = True
    generation = 10
    # On a hundred graphs the loss is far steadier than the accuracy.
    objectives: ClassVar = {"loss": "minimize"}
    trial_cost = 1 / 3

    def sampler(self, seed: int) -> BaseSampler:
        return TPESampler(n_startup_trials=self.generation, seed=seed)

    def inner_splits(self, graphs: GraphSet, seed: int) -> list[Split]:
        return [hold_out(graphs, seed)]

    def trial_recipe(self, recipe: Recipe, n_graphs: int) -> Recipe:
        return replace(recipe, epochs=ceil(recipe.epochs_for(n_graphs) * self.trial_cost))

    def select(self, trials: list[Trial], ensemble: int) -> dict[str, list[Trial]]:
        ranked = sorted(trials, key=lambda trial: (trial.diverged, trial.loss))
        return {"Lowest Loss": ranked[:ensemble]}


class PaperProtocol(StudyProtocol):
    """The experiment of Richard (2024)."""

    embedders = PAPER_EMBEDDERS
    folds, trials, ensemble, seed = 5, 200, 1, 42
    inner_folds = 5

    space: ClassVar = {
        "conv": CategoricalDistribution(PAPER_CONVOLUTIONS),
        "pooling": CategoricalDistribution(POOLINGS),
        "layers": IntDistribution(1, 16),
        "hidden": IntDistribution(16, 256),
        "dropout": FloatDistribution(0, 0.5),
        "lr": FloatDistribution(1e-5, 1e-2, log=True),
        "weight_decay": FloatDistribution(1e-5, 1e-3, log=True),
        "circuit_layers": IntDistribution(1, 4),
    }
    starts_from_recipe = False
    generation = 50
    objectives: ClassVar = {
        "accuracy": "maximize",
        "half_width": "minimize",
        "parameters": "minimize",
    }
    utilities: ClassVar = {
        "Best Accuracy": (1, 0, 0),
        "Best All": (1, 1, 1),
        "Low Parameters": (1, 0, 3),
    }
    trial_cost = 3

    def sampler(self, seed: int) -> BaseSampler:
        return NSGAIISampler(population_size=self.generation, seed=seed)

    def inner_splits(self, graphs: GraphSet, seed: int) -> list[Split]:
        return stratified_folds(graphs, self.inner_folds, seed)

    def trial_recipe(self, recipe: Recipe, n_graphs: int) -> Recipe:
        return replace(recipe, tries=1)

    def select(self, trials: list[Trial], ensemble: int) -> dict[str, list[Trial]]:
        # Rounding keeps the last bit of a mean from deciding between trials that scored alike.
        gains = self.gains(trials).round(12)
        front = pareto_front(gains)
        spread = gains[front].std(axis=0).round(12)
        z_scores = (gains[front] - gains[front].mean(axis=0)) / np.where(spread, spread, np.inf)
        return {
            utility: [trials[front[np.argmax(z_scores @ weights)]]]
            for utility, weights in self.utilities.items()
        }


PROTOCOLS: dict[str, StudyProtocol] = {"default": DefaultProtocol(), "paper": PaperProtocol()}
