"""A finished study, and the figures that follow from it."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np

from qgcore.errors import InputError
from qgcore.storage import PathLike
from qgcore.study.design import Design
from qgcore.study.folder import Folder
from qgcore.study.protocols import CONTROLS
from qgcore.study.records import Retraining, Trial, Tuning
from qgcore.study.statistics import bootstrap, corrected
from qgcore.study.verdict import Verdict, judge
from qgcore.summaries import counted, plain, table


@dataclass(frozen=True, eq=False)
class Tested:
    """The model that a utility selected in one fold, on that fold's test graphs."""

    embedder: str
    trials: list[Trial]
    """Those that were retrained and averaged."""
    correct: np.ndarray = field(repr=False)

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def parameters(self) -> int:
        return sum(trial.parameters for trial in self.trials)


@dataclass(frozen=True, eq=False)
class Performance:
    """Means over the outer test folds, with 95% intervals."""

    accuracy: float
    interval: tuple[float, float]
    parameters: float
    parameters_interval: tuple[float, float] = field(repr=False)
    folds: list[Tested] = field(repr=False)

    def summary(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "interval": list(self.interval),
            "parameters": self.parameters,
            "fold_accuracies": [fold.accuracy for fold in self.folds],
        }

    def cells(self) -> tuple[str, str, str]:
        """The accuracy, its interval and the parameters, as text."""
        low, high = self.interval
        return f"{self.accuracy:.3f}", f"{low:.3f} to {high:.3f}", f"{self.parameters:,.0f}"


@dataclass(frozen=True, eq=False)
class Study:
    """What `run_study` and `load_study` return."""

    folder: Path
    design: Design = field(repr=False)
    searches: list[Tuning] = field(repr=False)
    """Fold by fold, one for each embedder."""

    @cached_property
    def utilities(self) -> dict[str, dict[str, Performance]]:
        """For each way of selecting trials, each embedder's score."""
        selected = {search: self.design.selected(search) for search in self.searches}
        return {
            utility: {
                name: self._score([self._test(s, selected[s][utility]) for s in self.of(name)])
                for name in self.design.embedders
            }
            for utility in selected[self.searches[0]]
        }

    @property
    def scores(self) -> dict[str, Performance]:
        """Each embedder's score under the first utility, on which the verdict rests."""
        return next(iter(self.utilities.values()))

    @cached_property
    def chosen(self) -> Performance:
        """The score of taking, in each fold, the embedder that did best on validation graphs.

        Unlike the highest of `scores`, this is an honest estimate for new graphs.
        """
        names = [name for name in self.scores if name not in CONTROLS] or list(self.scores)
        by_fold = zip(*(self.scores[name].folds for name in names), strict=True)
        gains = self.design.rules.gains
        return self._score([max(f, key=lambda t: gains(t.trials)[:, 0].mean()) for f in by_fold])

    @cached_property
    def verdict(self) -> Verdict:
        correct = {name: [f.correct for f in score.folds] for name, score in self.scores.items()}
        guessed = [fold.correct for fold in self.guessing.folds]
        return judge(correct, guessed, self.design.quantum, self.design.overlap)

    @cached_property
    def guessing(self) -> Performance:
        """The score of always naming the largest class of the training fold."""
        labels, folds = np.array(self.design.labels), self.design.folds
        correct = [labels[f.test] == np.bincount(labels[f.train]).argmax() for f in folds]
        return self._score([Tested("guessing", [], fold.astype(int)) for fold in correct])

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before quoting the figures."""
        design, notes = self.design, []
        population = design.rules.generation
        if design.protocol == "paper" and design.trials <= population:
            notes.append(
                f"This search was random: NSGA-II evolves nothing until it has a population of "
                f"{population}, and each embedder had {counted(design.trials, 'trial')} in each "
                f"fold. The paper ran {design.rules.trials}."
            )
        if copies := design.data["crossing_copies"]:
            notes.append(
                f"These folds leave {counted(copies, 'test graph')} with an identical graph in "
                "training, which flatters every model."
            )
        if self.diverged:
            notes.append(f"{counted(self.diverged, 'fit')} diverged, and counted as guessing.")
        return notes

    @property
    def inputs(self) -> dict[str, str]:
        """The features that the models saw, and whatever the study was given and did not use."""
        data = self.design.data
        features = shorten(", ".join(data["feature_names"]), 400, placeholder=" …")
        texts = {"Features": features, "Unused": "; ".join(data["unused"])}
        return {name: text for name, text in texts.items() if text}

    @property
    def trials_completed(self) -> int:
        return sum(len(search.trials) for search in self.searches)

    @property
    def core_seconds(self) -> float:
        return sum(work.seconds for work in self._work)

    @property
    def diverged(self) -> int:
        """How many fits diverged, and so count as guessing."""
        return sum(work.diverged for work in self._work)

    def of(self, embedder: str) -> list[Tuning]:
        return [search for search in self.searches if search.embedder == embedder]

    def summary(self) -> dict[str, Any]:
        """The figures and the main settings, as JSON data."""
        design, verdict = self.design, self.verdict
        utilities = {
            utility: {name: score.summary() for name, score in scores.items()}
            for utility, scores in self.utilities.items()
        }
        return {
            "data": design.data["name"],
            **{key: design.data[key] for key in ("feature_names", "unused", "crossing_copies")},
            "protocol": design.protocol,
            "seed": design.seed,
            "backend": design.backend,
            "backend_options": design.backend_options,
            "shots_per_circuit": design.shots,
            "folds": len(design.splits),
            "trials": design.trials,
            "trials_completed": self.trials_completed,
            "diverged": self.diverged,
            "core_seconds": self.core_seconds,
            "verdict": verdict.outcome,
            "baseline": self.guessing.accuracy,
            "beats_guessing": verdict.beats_guessing,
            "explanation": str(verdict),
            "cautions": self.cautions,
            "comparisons": plain([asdict(pair) for pair in verdict.comparisons]),
            "embedders": next(iter(utilities.values())),
            "chosen": self.chosen.summary()
            | {"embedders": [fold.embedder for fold in self.chosen.folds]},
            "utilities": utilities,
        }

    def __str__(self) -> str:
        scores = self.scores | {"chosen on validation": self.chosen, "guessing": self.guessing}
        rows = [(name, *score.cells()) for name, score in scores.items()]
        lines = [self.verdict.headline, *self.verdict.reasons, *self.cautions, ""]
        lines += [table(["Embedder", "Accuracy", "95% interval", "Parameters"], rows)]
        return "\n".join([*lines, "", *(f"{name}: {text}" for name, text in self.inputs.items())])

    @property
    def _work(self) -> list[Trial | Retraining]:
        trials = [trial for search in self.searches for trial in search.trials.values()]
        return [*trials, *(r for search in self.searches for r in search.retrainings.values())]

    def _test(self, search: Tuning, trials: list[Trial]) -> Tested:
        votes = np.sum([search.retrainings[t.number].probabilities for t in trials], axis=0)
        labels = np.take(self.design.labels, self.design.folds[search.fold].test)
        return Tested(search.embedder, trials, (votes.argmax(axis=1) == labels).astype(int))

    def _score(self, folds: list[Tested]) -> Performance:
        if self.design.protocol == "paper" and len(folds) > 1:
            accuracy = bootstrap([fold.accuracy for fold in folds])
        else:
            accuracy = corrected([f.correct for f in folds], self.design.overlap).clipped(0, 1)
        size = bootstrap([fold.parameters for fold in folds])
        return Performance(accuracy.mean, accuracy[1:], size.mean, size[1:], folds)


def load_study(path: PathLike) -> Study:
    """The finished study in a folder. It needs neither the graphs nor torch."""
    folder = Folder(path)
    design = folder.read_design()
    searches = folder.read_searches(design)
    if any(len(s.trials) < design.trials or design.lacks_retraining(s) for s in searches):
        done = sum(len(search.trials) for search in searches)
        raise InputError(
            f"The study in {folder.path} is unfinished, with {done:,} of "
            f"{design.trials * len(searches):,} trials on record. Resume it with: "
            f"{design.command(str(folder.path), 'SPLITS.json')}"
        )
    return Study(folder.path, design, searches)
