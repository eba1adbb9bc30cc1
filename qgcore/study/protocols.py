"""The two protocols: what each searches, how it scores a trial and which trials it keeps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, NSGAIISampler, TPESampler

from qgcore.data import GraphSet
from qgcore.learning.recipe import Recipe
from qgcore.learning.splits import Split, hold_out, make_folds
from qgcore.study.arms import FINGERPRINT, FOURIER, FROZEN, NO_EDGES
from qgcore.study.records import Trial
from qgcore.study.statistics import pareto_front
from qgcore.summaries import counted

Direction = Literal["minimize", "maximize"]

PAPER_EMBEDDERS = ("qfe-exp", "qfe-probs", "mlp-d", "mlp-2d", "none")
SWEPT_EMBEDDERS = ("qfe-probs", "none")


class Usual(NamedTuple):
    """A protocol's defaults for some graphs."""

    embedders: tuple[str, ...]
    folds: int
    trials: int
    ensemble: int
    settings: dict[str, Any]
    """Where the study departs from the protocol's `Recipe`."""


@dataclass(frozen=True)
class StudyProtocol(ABC):
    higher_is_better: bool
    """Of the study's metric."""

    seed: ClassVar[int]
    has_ensembles: ClassVar[bool]
    resamples_folds: ClassVar[bool]
    """Whether an arm's own interval is a bootstrap over the folds."""
    starts_from_recipe: ClassVar[bool]
    generation: ClassVar[int]
    """So many trials are proposed together, from the results of all before them."""
    trial_cost: ClassVar[float]
    """About how many retrainings take as long as a trial."""

    @property
    @abstractmethod
    def objectives(self) -> dict[str, Direction]:
        """Attributes of a `Trial`, each with its direction. The first one chooses among arms."""

    @abstractmethod
    def usual(self, graphs: GraphSet) -> Usual: ...

    @abstractmethod
    def space(self, recipe: Recipe) -> dict[str, BaseDistribution]:
        """``circuit_layers`` comes last, so that arms without it draw the same other values."""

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

    def cautions(self, trials: int) -> list[str]:
        """What a reader must know of a search with so many trials."""
        return []

    def gains(self, trials: list[Trial]) -> np.ndarray:
        """(trials, objectives), signed so that larger is better."""
        signs = [1 if way == "maximize" else -1 for way in self.objectives.values()]
        return np.array([self.values(trial) for trial in trials]) * signs

    def values(self, trial: Trial) -> list[float]:
        """A score that the validation graphs leave undefined is so for every trial, and is 0."""
        return np.nan_to_num([getattr(trial, name) for name in self.objectives]).tolist()


class DefaultProtocol(StudyProtocol):
    """Short trials around `Recipe`, and ten folds, since their number limits the verdict."""

    seed, has_ensembles, resamples_folds = 0, True, False
    starts_from_recipe = True
    generation = 10
    trial_cost = 1 / 3

    @property
    def objectives(self) -> dict[str, Direction]:
        """On a hundred graphs the loss is far steadier than a metric that counts them."""
        return {"loss": "minimize"}

    def usual(self, graphs: GraphSet) -> Usual:
        embedders = (*PAPER_EMBEDDERS, FROZEN, FOURIER, NO_EDGES)
        # Device noise would handicap a circuit, whose outputs cannot outgrow it as an MLP's can.
        # One network will do, since a study averages its own best trials.
        settings = {"embedding_noise": 0.0, "networks": 1}
        if graphs.all_smiles is None:
            return Usual(embedders, 10, 4, 2, settings)
        # Sets of molecules are large, and the recipe needs little tuning on them.
        return Usual((*embedders, FINGERPRINT), 10, 2, 1, settings)

    def space(self, recipe: Recipe) -> dict[str, BaseDistribution]:
        """Close around the recipe, since a few trials cannot explore more."""
        return {
            "layers": IntDistribution(max(1, recipe.layers - 1), recipe.layers + 1),
            "hidden": IntDistribution(recipe.hidden - 16, recipe.hidden + 16, step=16),
            "dropout": FloatDistribution(0, recipe.dropout + 0.05),
            "lr": FloatDistribution(recipe.lr / 2, recipe.lr * 1.5, log=True),
            "feature_noise": FloatDistribution(
                recipe.feature_noise / 2, recipe.feature_noise * 1.5
            ),
            "circuit_layers": IntDistribution(1, recipe.circuit_layers + 1),
        }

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

    seed, has_ensembles, resamples_folds = 42, False, True
    starts_from_recipe = False
    generation = 50
    inner_folds, trials = 5, 200
    utilities: ClassVar = {
        "Best Accuracy": (1, 0, 0),
        "Best All": (1, 1, 1),
        "Low Parameters": (1, 0, 3),
    }
    trial_cost = 3

    @property
    def objectives(self) -> dict[str, Direction]:
        way: Direction = "maximize" if self.higher_is_better else "minimize"
        return {"score": way, "half_width": "minimize", "parameters": "minimize"}

    def usual(self, graphs: GraphSet) -> Usual:
        return Usual(PAPER_EMBEDDERS, folds=5, trials=self.trials, ensemble=1, settings={})

    def space(self, recipe: Recipe) -> dict[str, BaseDistribution]:
        return {
            "conv": CategoricalDistribution(["gcn", "graphconv", "sage", "gat"]),
            "pooling": CategoricalDistribution(["sum", "mean", "max"]),
            "layers": IntDistribution(1, 16),
            "hidden": IntDistribution(16, 256),
            "dropout": FloatDistribution(0, 0.5),
            "lr": FloatDistribution(1e-5, 1e-2, log=True),
            "weight_decay": FloatDistribution(1e-5, 1e-3, log=True),
            "circuit_layers": IntDistribution(1, 4),
        }

    def cautions(self, trials: int) -> list[str]:
        if trials > self.generation:
            return []
        return [
            f"This search was random: NSGA-II evolves nothing until it has a population of "
            f"{self.generation}, and each embedder had {counted(trials, 'trial')} in each fold. "
            f"The paper ran {self.trials}."
        ]

    def sampler(self, seed: int) -> BaseSampler:
        return NSGAIISampler(population_size=self.generation, seed=seed)

    def inner_splits(self, graphs: GraphSet, seed: int) -> list[Split]:
        return make_folds(graphs, self.inner_folds, seed)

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


PROTOCOLS: dict[str, type[StudyProtocol]] = {"default": DefaultProtocol, "paper": PaperProtocol}
