"""A study as one page that opens with the verdict."""

from collections import Counter
from collections.abc import Mapping
from statistics import median_low
from typing import Any

from qgcore.reports.html import Badge, Page, Tone
from qgcore.reports.study import figures
from qgcore.study import Study
from qgcore.study.verdict import points
from qgcore.summaries import counted

SPLITS_FILE = "splits.json"

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "not distinguishable": "neutral"}
_KINDS = {
    "qfe-exp": "A trained circuit; ⟨Z⟩ on each qubit",
    "qfe-probs": "A trained circuit; every outcome's probability",
    "mlp-d": "An MLP with about the circuit's parameters",
    "mlp-2d": "An MLP as wide as the circuit's state",
    "none": "No embedder",
    "qfe-frozen": "Control: a random circuit, never trained",
    "fourier": "Control: classical Fourier features",
    "no-edges": "Control: no embedder and no edges",
}


class StudyPage(Page):
    """Each method adds a section. ``shares`` are the `importances` of each embedder's settings."""

    def __init__(self, study: Study, shares: Mapping[str, Mapping[str, float]]) -> None:
        self.study, self.design, self.shares = study, study.design, shares
        data = self.design.data
        super().__init__(
            f"Does the embedding help on {data['name']}?",
            f"{data['graphs']:,} graphs in {len(data['classes'])} classes · "
            f"{self.design.protocol} protocol · {counted(len(self.design.splits), 'fold')} · "
            f"{counted(self.design.trials, 'trial')} for each embedder and fold",
        )
        self.verdict(str(study.verdict), _TONES[study.verdict.outcome])
        for note in study.cautions:
            self.paragraph(note)
        self.scores()
        if study.verdict.comparisons:
            self.differences()
        self.sizes()
        self.search()
        self.settings()
        self.method()

    def scores(self) -> None:
        chosen = self.study.chosen
        tally = Counter(fold.embedder for fold in chosen.folds).most_common()
        rows = [(n, _KINDS.get(n, "A plugin"), *s.cells()) for n, s in self.study.scores.items()]
        choices = ", ".join(f"{name} in {count}" for name, count in tally)
        guess = ("Guessing", "The largest class, always", *self.study.guessing.cells())
        self.heading("Test accuracy")
        self.table(
            ["Embedder", "What it is", "Accuracy", "95% interval", "Parameters"],
            [*rows, ("Chosen on validation", choices, *chosen.cells()), guess],
            numeric=[2, 3, 4],
            caption="Means over the outer test folds. “Chosen” takes, in each fold, the "
            "embedder that did best on validation graphs: quote that, not the highest row.",
        )

    def differences(self) -> None:
        comparisons = self.study.verdict.comparisons
        baselines = {comparison.baseline for comparison in comparisons}
        self.heading("Paired differences")
        caption = (
            "Both models of a pair were tested on the same graphs. The intervals allow for "
            "overlapping training sets (Nadeau and Bengio) and for "
            f"{counted(len(comparisons), 'comparison')} (Bonferroni), so they hold together with "
            "95% confidence. One that spans zero leaves room for any difference inside it."
        )
        with self.figure(caption, height=1.1 + 0.3 * len(baselines), name="differences") as figure:
            figures.draw_differences(figure, comparisons)
        self.table(
            ["Embedder", "Baseline", "Difference, points", "Interval", "Outcome"],
            [
                (
                    c.embedder,
                    c.baseline,
                    points(c.difference),
                    " to ".join(map(points, c.interval)),
                    Badge(c.outcome, _TONES[c.outcome]),
                )
                for c in comparisons
            ],
            numeric=[2, 3],
        )

    def sizes(self) -> None:
        self.heading("Accuracy against size")
        for utility, scores in self.study.utilities.items():
            caption = f"The models selected by {utility}: means over folds, with 95% intervals."
            name = f"accuracy-{utility.lower().replace(' ', '-')}"
            with self.figure(caption, height=3.2, name=name) as figure:
                figures.draw_scores(figure, scores)

    def search(self) -> None:
        self.heading("The search")
        caption = "Every trial, and in colour each fold's Pareto front of accuracy against size."
        height = 0.6 + 2 * figures.front_rows(self.study)
        with self.figure(caption, height=height, name="pareto") as figure:
            figures.draw_fronts(figure, self.study)
        if not self.shares:
            self.paragraph("No setting has an importance, since no two trials of a fold differ.")
            return
        trials = self.design.trials * len(self.design.splits)
        caption = (
            f"Each setting's share of the variation in validation "
            f"{next(iter(self.design.rules.objectives))}, by fANOVA over the {trials:,} trials of "
            "each embedder. With few trials this is only a hint."
        )
        with self.figure(
            caption, height=0.5 + 0.32 * len(self.shares), name="importances"
        ) as figure:
            figures.draw_importances(figure, self.shares)

    def settings(self) -> None:
        self.heading("Chosen settings")
        names = list(self.design.space)
        for utility, scores in self.study.utilities.items():
            rows = []
            for embedder, score in scores.items():
                chosen = [trial.settings for fold in score.folds for trial in fold.trials]
                values = ([c[name] for c in chosen if name in c] for name in names)
                rows.append([embedder, *map(_typical, values)])
            self.table(
                ["Embedder", *names],
                rows,
                caption=f"{utility}: the median or commonest value over the folds. "
                "selected.csv has each fold's.",
            )

    def method(self) -> None:
        design = self.design
        self.heading("How to run it again")
        self.code(design.command("NEW_FOLDER", str(self.study.folder / SPLITS_FILE)))
        self.paragraph(_METHODS[design.protocol].format(ensemble=design.ensemble))
        own = ({"shots": design.shots} if design.shots else {}) | design.backend_options
        unsearched = {k: v for k, v in design.recipe.items() if k not in design.space}
        self.facts({
            "Data": "{graphs:,} graphs, {nodes:,} nodes, {features} features".format(**design.data),
            **self.study.inputs,
            "Fingerprint": design.fingerprint[:16],
            "Backend": ", ".join([design.backend, *(f"{k} {v}" for k, v in own.items())]),
            "Not searched": ", ".join(f"{k} {v}" for k, v in unsearched.items() if v is not None),
            "Work": f"{self.study.trials_completed:,} trials, "
            f"{self.study.core_seconds / 60:,.1f} core-minutes with the retraining",
            "Versions": ", ".join(f"{name} {version}" for name, version in design.versions.items()),
        })  # fmt: skip


_METHODS = {
    "default": "Every embedder had the same outer folds, validation graphs and number of trials. "
    "A trial trained for a third of the usual steps on four fifths of the training fold, and was "
    "scored by its loss on the rest. The best trials, up to {ensemble}, were retrained on the "
    "whole training fold, and the mean of their probabilities classified the test fold.",
    "paper": "Every embedder had the same outer folds, five inner folds and number of trials. "
    "NSGA-II sought a high accuracy, a narrow bootstrap interval and few parameters. Each utility "
    "selected a trial from the Pareto front, which was retrained with early stopping and then "
    "tested. The verdict rests on Best Accuracy. Each embedder's own interval is the paper's "
    "bootstrap over folds, which ignores their overlap and so runs narrow.",
}


def _typical(values: list[Any]) -> str:
    if not values:
        return ""
    if isinstance(values[0], str):
        return Counter(values).most_common(1)[0][0]
    middle = median_low(values)
    return f"{middle:.2g}" if isinstance(middle, float) else str(middle)
