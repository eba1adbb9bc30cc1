"""A study as one page that opens with the verdict."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import median_low
from typing import Any

from qgcore.learning import scores as scoring
from qgcore.learning.metrics import METRICS
from qgcore.reports.html import Badge, Page, Tone
from qgcore.reports.study import figures
from qgcore.reports.study.latex import tabular
from qgcore.reports.study.sweeps import draw_sweep, swept_settings
from qgcore.study import Study
from qgcore.study.arms import FINGERPRINT, Arm
from qgcore.study.importance import trials_needed
from qgcore.summaries import counted

SPLITS_FILE = "splits.json"
MOST_REASONS_IN_THE_BOX = 2

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "not distinguishable": "neutral"}
_KINDS = {
    "qfe-exp": "A trained circuit's expectations",
    "qfe-probs": "A trained circuit's probabilities",
    "qfe-graph": "A trained circuit along the edges",
    "mlp-d": "An MLP with about the circuit's parameters",
    "mlp-2d": "An MLP as wide as the circuit's state",
    "none": "No embedder",
    "qfe-frozen": "Control: a random circuit, never trained",
    "fourier": "Control: classical Fourier features",
    "no-edges": "Control: no embedder and no edges",
    "fingerprint": "Control: a random forest on Morgan fingerprints",
}
_STRUCTURES = {
    "quantum": ", with features from Ising steps",
    "quench": ", with features from a quench",
    "walk": ", with features from random walks",
}


class StudyPage(Page):
    """Each method adds a section. ``shares`` are the `importances` of each arm's settings."""

    def __init__(self, study: Study, shares: Mapping[str, Mapping[str, float]]) -> None:
        self.study, self.design, self.shares = study, study.design, shares
        self.metric, design = study.metric_title, study.design
        split = design.problem.get("split", "random")
        super().__init__(
            f"Does the embedding help on {design.data['name']}?",
            f"{design.data['graphs']:,} graphs · {design.task} · {design.protocol} protocol · "
            f"{counted(len(design.splits), 'fold')}, "
            f"{'as given' if design.has_own_splits else split} · "
            f"{counted(design.trials, 'trial')} for each arm and fold",
        )
        verdict, is_brief = study.verdict, len(study.verdict.reasons) <= MOST_REASONS_IN_THE_BOX
        self.verdict(str(verdict) if is_brief else verdict.headline, _TONES[verdict.outcome])
        for note in study.cautions if is_brief else [*verdict.reasons, *study.cautions]:
            self.paragraph(note)
        self.scores()
        for setting in swept_settings(design.arms):
            self.sweep(setting)
        if study.verdict.comparisons:
            self.differences()
        self.sizes()
        self.circuits()
        self.search()
        self.settings()
        self.method()

    def scores(self) -> None:
        study, chosen = self.study, self.study.chosen
        scores = study.scores | {"Chosen on validation": chosen, "Guessing": study.guessing}
        tally = Counter(fold.embedder for fold in chosen.folds).most_common()
        kinds = [
            *map(_kind, self.design.arms),
            ", ".join(f"{name} in {count}" for name, count in tally),
            "From the training targets alone",
        ]
        header = [self.metric, "95% interval", "Parameters"]
        rows: list[tuple[str, ...]] = [(name, *score.cells()) for name, score in scores.items()]
        self.heading(f"{self.metric} on test graphs")
        self.table(
            ["Arm", "What it is", *header],
            [(name, kind, *cells) for (name, *cells), kind in zip(rows, kinds, strict=True)],
            numeric=[2, 3, 4],
            caption=f"Means over the outer test folds; "
            f"{'higher' if self.design.examiner.sign > 0 else 'lower'} is better. “Chosen” takes, "
            "in each fold, the arm that did best on validation graphs: quote that, not the best "
            "row.",
        )
        self.files["scores.tex"] = tabular(["Arm", *header], rows, range(1, 4)).encode()

        others = list(chosen.metrics)[1:]
        header = ["Arm", *(METRICS[name].title for name in others)]
        rows, stacked = [], []
        for name, score in scores.items():
            cells = [scoring.figures(*score.metrics[metric]) for metric in others]
            means, spans = [cell[0] for cell in cells], ["({1} to {2})".format(*c) for c in cells]
            rows.append((name, *map("{} {}".format, means, spans)))
            stacked += [(name, *means), ("", *spans)]  # Side by side, they would overrun a page.
        caption = "The other metrics, with 95% intervals. The verdict does not rest on them."
        self.table(header, rows, numeric=range(1, len(header)), caption=caption)
        self.files["metrics.tex"] = tabular(header, stacked, range(1, len(header))).encode()

    def sweep(self, setting: str) -> None:
        self.heading(f"{self.metric} against {setting}")
        caption = "Means over the folds, with 95% intervals. The values are evenly spaced."
        with self.figure(caption, name="sweep-" + re.sub(r"\W", "-", setting)) as figure:
            draw_sweep(figure, self.study, setting)

    def differences(self) -> None:
        comparisons = self.study.verdict.comparisons
        self.heading("Paired differences")
        how = "overlapping training sets (Nadeau and Bengio)"
        if len(self.design.examiner.defined) == 1:
            how = "the luck of the test graphs, though not for that of training,"
        caption = (
            f"Both models of a pair were tested on the same graphs. The intervals allow for {how} "
            f"and for {counted(len(comparisons), 'comparison')} (Bonferroni), so they hold "
            "together with 95% confidence. One that spans zero leaves room for any "
            "difference inside it."
        )
        height = figures.differences_height(self.study)
        with self.figure(caption, height=height, name="differences") as figure:
            figures.draw_differences(figure, self.study)
        header = ["Arm", "Against", f"Difference in {comparisons[0].unit}", "Interval", "Outcome"]
        rows = [(c.embedder, c.baseline, *c.cells(), c.outcome) for c in comparisons]
        badged = [(*row[:-1], Badge(row[-1], _TONES[row[-1]])) for row in rows]
        self.table(header, badged, numeric=[2, 3])
        self.files["comparisons.tex"] = tabular(header, rows, [2, 3]).encode()

    def sizes(self) -> None:
        self.heading(f"{self.metric} against size")
        for utility, scores in self.study.utilities.items():
            caption = f"The models selected by {utility}: means over folds, with 95% intervals."
            caption += " A forest's size is its number of nodes." * (FINGERPRINT in scores)
            name = f"{self.design.task.metric}-{utility.lower().replace(' ', '-')}"
            height = max(3.2, 0.5 + 0.22 * len(scores))
            with self.figure(caption, height=height, name=name) as figure:
                figures.draw_scores(figure, self.study, scores)

    def circuits(self) -> None:
        users: dict[str, list[Arm]] = defaultdict(list)
        for arm in self.design.arms:
            if arm.drawing:
                users[arm.drawing].append(arm)
        if users:
            self.heading("The circuits")
        for drawing, arms in users.items():
            caption = ", ".join(arm.name for arm in arms)
            caption += f": {counted(arms[0].circuit_weights, 'parameter')} in the circuit."
            if "circuit_layers" in self.design.space_for(arms[0]):
                caption += (
                    f" It is drawn with {counted(self.design.recipe['circuit_layers'], 'layer')}; "
                    "the chosen settings below give the depth that was tested."
                )
            self.drawing(drawing, caption)

    def search(self) -> None:
        self.heading("The search")
        caption = "Every trial, and in colour each fold's Pareto front of score against size."
        caption += " The dashed line is guessing, on the test graphs."
        height = 0.6 + 2 * figures.front_rows(self.study)
        with self.figure(caption, height=height, name="pareto") as figure:
            figures.draw_fronts(figure, self.study)
        if not self.shares:
            needed = trials_needed(self.study)
            reason = "no two trials of a fold differ"
            if self.design.trials < needed:
                reason = f"they would be mostly noise with fewer than {needed} trials a fold"
            self.paragraph(f"The settings' importances are not shown, since {reason}.")
            return
        trials = self.design.trials * len(self.design.splits)
        caption = (
            f"Each setting's share of the variation in validation "
            f"{next(iter(self.design.rules.objectives))}, by fANOVA over the {trials:,} trials of "
            "each arm."
        )
        with self.figure(
            caption, height=0.5 + 0.32 * len(self.shares), name="importances"
        ) as figure:
            figures.draw_importances(figure, self.shares)

    def settings(self) -> None:
        self.heading("Chosen settings")
        names = list({name: 0 for arm in self.design.arms for name in self.design.space_for(arm)})
        for utility, scores in self.study.utilities.items():
            rows = []
            for embedder, score in scores.items():
                chosen = [trial.settings for fold in score.folds for trial in fold.trials]
                values = ([c[name] for c in chosen if name in c] for name in names)
                rows.append([embedder, *map(_typical, values)])
            self.table(
                ["Arm", *names],
                rows,
                caption=f"{utility}: the median or commonest value over the folds. "
                "selected.csv has each fold's.",
            )

    def method(self) -> None:
        design = self.design
        self.heading("How to run it again")
        self.code(design.command("NEW_FOLDER", str(self.study.folder / SPLITS_FILE)))
        self.paragraph(_METHODS[design.protocol].format(ensemble=design.ensemble))
        if any(fold.valid is not None for fold in design.folds):
            self.paragraph(
                "Where a split has a valid list, that alone decided tuning and stopping."
            )
        own = ({"shots": design.shots} if design.shots else {}) | design.backend_options
        unsearched = {k: v for k, v in design.recipe.items() if k not in design.space}
        self.facts({
            "Data": "{graphs:,} graphs, {nodes:,} nodes, {features} features".format(**design.data),
            **self.study.inputs,
            "Hash of the data": design.fingerprint[:16],
            "Backend": ", ".join([design.backend, *(f"{k} {v}" for k, v in own.items())]),
            "Not searched": ", ".join(f"{k} {v}" for k, v in unsearched.items() if v is not None),
            "Work": f"{self.study.trials_completed:,} trials, "
            f"{self.study.core_seconds / 60:,.1f} core-minutes with the retraining",
            "Versions": ", ".join(f"{name} {version}" for name, version in design.versions.items()),
        })  # fmt: skip


_METHODS = {
    "default": "Every arm had the same outer folds, validation graphs and number of trials. "
    "A trial trained for a third of the usual steps on four fifths of the training fold, and was "
    "scored by its loss on the rest. The best trials, up to {ensemble}, were retrained on the "
    "whole training fold, and the mean of their outputs was scored on the test fold.",
    "paper": "Every arm had the same outer folds, five inner folds and number of trials. "
    "NSGA-II sought a good score, a narrow bootstrap interval and few parameters. Each utility "
    "selected a trial from the Pareto front, which was retrained with early stopping and then "
    "tested. The verdict rests on Best Accuracy. Each arm's own interval is the paper's "
    "bootstrap over folds, which ignores their overlap and so runs narrow.",
}


def _kind(arm: Arm) -> str:
    plugin = f"A {'quantum' if arm.is_quantum else 'classical'} plugin"
    return _KINDS.get(arm.embedder, plugin) + _STRUCTURES.get(arm.settings.get("structure", ""), "")


def _typical(values: list[Any]) -> str:
    if not values:
        return ""
    if isinstance(values[0], str):
        return Counter(values).most_common(1)[0][0]
    middle = median_low(values)
    return f"{middle:.2g}" if isinstance(middle, float) else str(middle)
