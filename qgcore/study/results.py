"""A finished study, and the figures that follow from it."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data.encoding import by_column
from qgcore.errors import InputError
from qgcore.learning.metrics import METRICS
from qgcore.qfe.structure.kinds import approximations
from qgcore.storage import PathLike
from qgcore.study.arms import CONTROLS
from qgcore.study.design import RESUMED_WITH, Design
from qgcore.study.folder import Folder
from qgcore.study.performance import Finalist, Performance
from qgcore.study.records import Retraining, Trial, Tuning
from qgcore.study.scoring import Examiner
from qgcore.study.statistics import bootstrap
from qgcore.study.verdict import Verdict, judge
from qgcore.summaries import Displayed, counted, plain, table


@dataclass(frozen=True, eq=False)
class Study(Displayed):
    """What `run_study` and `load_study` return.

    `verdict` says whether the embedding helps, `scores` holds each arm's scores, and `chosen` the
    score to quote. All of it is worked out from the finished trials in ``folder``.
    """

    folder: Path
    design: Design = field(repr=False)
    searches: list[Tuning] = field(repr=False)
    """Fold by fold, one for each arm."""

    @cached_property
    def utilities(self) -> dict[str, dict[str, Performance]]:
        """For each way of selecting trials, each arm's scores."""
        selected = {search: self.design.selected(search) for search in self.searches}
        return {
            utility: {
                name: self._measure(
                    [self._ensemble(s, selected[s][utility]) for s in self.of(name)]
                )
                for name in self.design.embedders
            }
            for utility in selected[self.searches[0]]
        }

    @property
    def scores(self) -> dict[str, Performance]:
        """Each arm's under the first utility, on which the verdict rests."""
        return next(iter(self.utilities.values()))

    @cached_property
    def chosen(self) -> Performance:
        """The scores of taking, in each fold, the arm that did best on validation graphs.

        Unlike the best of `scores`, this is an honest estimate for new graphs.
        """
        arms = [arm for arm in self.design.arms if arm.embedder not in CONTROLS] or self.design.arms
        # Arms with less of the data were validated on other graphs.
        most = max(arm.share for arm in arms)
        by_fold = zip(*(self.scores[a.name].folds for a in arms if a.share == most), strict=True)
        gains = self.design.rules.gains
        return self._measure([max(f, key=lambda t: gains(t.trials)[:, 0].mean()) for f in by_fold])

    @cached_property
    def guessing(self) -> Performance:
        """The scores to expect from each fold's training targets alone."""
        examiners = {name: examiner.blind for name, examiner in self.design.examiners.items()}
        return self._measure(
            [Finalist("guessing", [], own) for own in self.design.examiner.guesses], examiners
        )

    @cached_property
    def verdict(self) -> Verdict:
        outputs = {name: [f.outputs for f in score.folds] for name, score in self.scores.items()}
        return judge(self.design.arms, outputs, self.design.examiner)

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before quoting the figures."""
        design = self.design
        notes = design.rules.cautions(design.trials)
        if undefined := len(design.folds) - len(design.examiner.defined):
            notes.append(
                f"The means leave out {counted(undefined, 'fold')} whose test graphs all have the "
                f"same target, since {self.metric_title} is undefined there."
            )
        if copies := design.data["crossing_copies"]:
            notes.append(
                f"These folds leave {counted(copies, 'test graph')} with an identical graph in "
                "training, which flatters every model."
            )
        if later := design.versions.get(RESUMED_WITH):
            notes.append(
                f"This study began with qgcore {design.versions['qgcore']} and went on with "
                f"{later}, which trained every model that was tested. Trials from both chose "
                "their settings."
            )
        if self.diverged:
            fits = counted(self.diverged, "fit")
            notes.append(f"{fits} diverged or had a dead circuit, and counted as guessing.")
        return notes

    @property
    def metric_title(self) -> str:
        return METRICS[self.design.task.metric].title

    @property
    def inputs(self) -> dict[str, str]:
        """The task, the features that the models saw, and what the study did not use."""
        data, task = self.design.data, self.design.task
        texts = {
            "Task": f"{task} ({', '.join(task.target_names)})".removesuffix(" ()"),
            "Features": by_column(data["feature_names"]),
            "Edge features": by_column(data["edge_feature_names"]),
        }
        texts = {name: shorten(text, 300, placeholder=" …") for name, text in texts.items()}
        texts["Skipped"] = shorten("; ".join(data["skipped"]), 600, placeholder=" …")
        if data["skipped"]:
            texts["Skipped"] = f"{counted(len(data['skipped']), 'row')}: {texts['Skipped']}"
        texts["Inexact"] = "; ".join(
            f"in {arm.name}, {approximations(arm.approximate_nodes, arm.approximate_edges)}"
            for arm in self.design.arms
            if arm.approximate_nodes or arm.approximate_edges
        )
        texts["Unused"] = "; ".join(data["unused"])
        return {name: text for name, text in texts.items() if text}

    @property
    def trials_completed(self) -> int:
        return sum(len(search.trials) for search in self.searches)

    @property
    def core_seconds(self) -> float:
        return sum(work.seconds for work in self._work)

    @property
    def diverged(self) -> int:
        """How many fits diverged or had a dead circuit, and so count as guessing."""
        return sum(work.diverged for work in self._work)

    def of(self, arm: str) -> list[Tuning]:
        return [search for search in self.searches if search.arm.name == arm]

    def summary(self) -> dict[str, Any]:
        """The figures and the main settings, as JSON data. ``score`` is that of `chosen`."""
        design, verdict, chosen = self.design, self.verdict, self.chosen.summary(self.guessing)
        utilities = {
            utility: {name: score.summary(self.guessing) for name, score in scores.items()}
            for utility, scores in self.utilities.items()
        }
        described = ("feature_names", "edge_feature_names", "unused", "skipped", "crossing_copies")
        return plain({
            "data": design.data["name"],
            **{key: value for key, value in design.data.items() if key in described},
            "task": design.task.name,
            "metric": design.task.metric,
            **{key: chosen[key] for key in ("score", "interval", "fold_scores", "baseline")},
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
            "beats_guessing": verdict.beats_guessing,
            "explanation": str(verdict),
            "cautions": self.cautions,
            "approximate_nodes": {arm.name: arm.approximate_nodes for arm in design.arms},
            "comparisons": [asdict(pair) for pair in verdict.comparisons],
            "embedders": next(iter(utilities.values())),
            "chosen": chosen | {"embedders": [fold.embedder for fold in self.chosen.folds]},
            "utilities": utilities,
        })  # fmt: skip

    def to_frame(self) -> pd.DataFrame:
        """A row for each arm, then for `chosen` and `guessing`, and columns for every metric."""
        rows = ({"embedder": name, **score.columns()} for name, score in self._rows.items())
        return pd.DataFrame(rows)

    def __str__(self) -> str:
        shown = self._shown()
        lines = [*self._findings, "", table(shown.columns.tolist(), shown.to_numpy().tolist()), ""]
        return "\n".join([*lines, *self._described_inputs])

    def _notes(self) -> list[str]:
        return self._findings + self._described_inputs

    def _shown(self) -> pd.DataFrame:
        header = ["Embedder", self.metric_title, "95% interval", "Parameters"]
        return pd.DataFrame([(name, *s.cells()) for name, s in self._rows.items()], columns=header)

    @property
    def _findings(self) -> list[str]:
        return [self.verdict.headline, *self.verdict.reasons, *self.cautions]

    @property
    def _described_inputs(self) -> list[str]:
        return [f"{name}: {text}" for name, text in self.inputs.items()]

    @property
    def _rows(self) -> dict[str, Performance]:
        return self.scores | {"chosen on validation": self.chosen, "guessing": self.guessing}

    @property
    def _work(self) -> list[Trial | Retraining]:
        trials = [trial for search in self.searches for trial in search.trials.values()]
        return [*trials, *(r for search in self.searches for r in search.retrainings.values())]

    def _ensemble(self, search: Tuning, trials: list[Trial]) -> Finalist:
        outputs = np.mean([search.retrainings[t.number].outputs for t in trials], axis=0)
        return Finalist(search.arm.name, trials, outputs)

    def _measure(
        self, folds: list[Finalist], examiners: dict[str, Examiner] | None = None
    ) -> Performance:
        metrics, scores, outputs = {}, {}, [fold.outputs for fold in folds]
        for name, examiner in (examiners or self.design.examiners).items():
            scores[name], samples = examiner.fold_scores(outputs), examiner.samples(outputs)
            is_resampled = self.design.rules.resamples_folds and len(examiner.defined) > 1
            estimate = bootstrap(samples) if is_resampled else examiner.estimate(samples)
            metrics[name] = estimate.clipped(*METRICS[name].bounds)
        folds = [
            replace(fold, scores={name: float(own[number]) for name, own in scores.items()})
            for number, fold in enumerate(folds)
        ]
        score, size = metrics[self.design.task.metric], bootstrap([f.parameters for f in folds])
        return Performance(
            self.design.task.metric, score.mean, score[1:], size.mean, size[1:], metrics, folds
        )


def load_study(path: PathLike) -> Study:
    """The finished study in a folder. It needs neither the graphs nor torch."""
    folder = Folder(path)
    design = folder.read_design()
    searches = folder.read_searches(design)
    if not design.is_finished(searches):
        done = sum(len(search.trials) for search in searches)
        raise InputError(
            f"The study in {folder.path} is unfinished, with {done:,} of "
            f"{design.trials * len(searches):,} trials on record. Resume it with: "
            f"{design.command(str(folder.path), 'SPLITS.json')}"
        )
    return Study(folder.path, design, searches)
