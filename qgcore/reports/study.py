"""A study as one page that opens with the verdict."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low
from typing import Any

from matplotlib.figure import Figure

from qgcore.reports import study_figures as figures
from qgcore.reports.html import Badge, Page, Tone
from qgcore.reports.published import CITATION, published
from qgcore.reports.study_tables import write_tables
from qgcore.storage import PathLike, staged
from qgcore.study import Score, Study
from qgcore.study.importance import importances
from qgcore.study.protocols import PAPER_EMBEDDERS
from qgcore.study.verdict import points

PAGE_FILE, SPLITS_FILE = "report.html", "splits.json"

_OCCASIONAL_FILES = (
    "comparisons.csv", "differences.svg", "importances.csv", "importances.svg",
    "accuracy-lowest-loss.svg", "accuracy-best-accuracy.svg", "accuracy-best-all.svg",
    "accuracy-low-parameters.svg",
)  # fmt: skip
"""What an earlier report may have left that a new one would not replace."""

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


def save_report(study: Study, out: PathLike | None = None, *, force: bool = False) -> Path:
    """Write the page, its figures as SVG and its tables as CSV. Returns the page's path.

    By default they go to the study's own folder, where they replace an earlier report.
    """
    folder = study.folder if out is None else Path(out)
    with staged(folder, force=force or out is None) as draft:
        draft.mkdir()
        _Report(study, draft).write()
        if out is None:
            for name in _OCCASIONAL_FILES:
                (folder / name).unlink(missing_ok=True)
    return folder / PAGE_FILE


def score_cells(score: Score) -> tuple[str, str, str]:
    """The accuracy, its interval and the parameters, as text."""
    low, high = score.interval
    return f"{score.accuracy:.3f}", f"{low:.3f} to {high:.3f}", f"{score.parameters:,.0f}"


def cautions(study: Study) -> list[str]:
    """What a reader must know before quoting the figures."""
    design, notes = study.design, []
    population = design.rules.generation
    if design.protocol == "paper" and design.trials <= population:
        notes.append(
            f"This search was random: NSGA-II evolves nothing until it has a population of "
            f"{population}, and each embedder had {_count(design.trials, 'trial')} in each fold. "
            f"The paper ran {design.rules.trials}."
        )
    if study.diverged:
        notes.append(f"{_count(study.diverged, 'fit')} diverged, and counted as guessing.")
    return notes


class _Report:
    def __init__(self, study: Study, folder: Path) -> None:
        self.study, self.design, self.folder = study, study.design, folder
        data = self.design.data
        self.paper = published(data)
        self.shares = {n: row for n in self.design.embedders if (row := importances(study, n))}
        self.page = Page(
            f"Does the embedding help on {data['name']}?",
            f"{data['graphs']:,} graphs in {len(data['classes'])} classes · "
            f"{self.design.protocol} protocol · {_count(len(self.design.splits), 'fold')} · "
            f"{_count(self.design.trials, 'trial')} for each embedder and fold",
        )

    def write(self) -> None:
        verdict = self.study.verdict
        self.page.verdict(str(verdict), _TONES[verdict.outcome])
        for note in cautions(self.study):
            self.page.paragraph(note)
        self.scores()
        if verdict.comparisons:
            self.differences()
        self.sizes()
        if self.paper:
            self.beside_the_paper()
        self.search()
        self.settings()
        self.method()
        self.page.save(self.folder / PAGE_FILE)
        write_tables(self.study, self.shares, self.folder)
        (self.folder / SPLITS_FILE).write_text(json.dumps(self.design.splits))

    def scores(self) -> None:
        chosen = self.study.chosen
        tally = Counter(fold.embedder for fold in chosen.folds).most_common()
        rows = [
            (n, _KINDS.get(n, "A plugin"), *score_cells(s)) for n, s in self.study.scores.items()
        ]
        choices = ", ".join(f"{name} in {count}" for name, count in tally)
        guess = max(Counter(self.design.labels).values()) / len(self.design.labels)
        self.page.heading("Test accuracy")
        self.page.table(
            ["Embedder", "What it is", "Accuracy", "95% interval", "Parameters"],
            [*rows, ("Chosen on validation", choices, *score_cells(chosen))],
            numeric=[2, 3, 4],
            caption="Means over the outer test folds. The last row takes, in each fold, the "
            "embedder that did best on validation graphs: quote that, not the highest row. "
            f"Always naming the largest class scores {guess:.3f}.",
        )

    def differences(self) -> None:
        comparisons = self.study.verdict.comparisons
        baselines = {comparison.baseline for comparison in comparisons}
        self.page.heading("Paired differences")
        caption = (
            "Both models of a pair were tested on the same graphs. The intervals allow for "
            "overlapping training sets (Nadeau and Bengio) and for "
            f"{_count(len(comparisons), 'comparison')} (Bonferroni), so they hold together with "
            "95% confidence. One that spans zero leaves room for any difference inside it."
        )
        with self.figure("differences", caption, 1.1 + 0.3 * len(baselines)) as figure:
            figures.draw_differences(figure, comparisons)
        self.page.table(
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
        self.page.heading("Accuracy against size")
        for utility, scores in self.study.utilities.items():
            caption = f"The models selected by {utility}: means over folds, with 95% intervals."
            if paper := self.paper.get(utility):
                caption += f" The box spans the five means in the paper's Figure {paper.figure}."
            name = f"accuracy-{utility.lower().replace(' ', '-')}"
            with self.figure(name, caption, 3.2) as figure:
                figures.draw_scores(figure, scores, paper)

    def beside_the_paper(self) -> None:
        rows: list[tuple[str, ...]] = []
        # The default protocol's one utility stands beside the paper's first.
        pairs = zip(self.paper.items(), self.study.utilities.values(), strict=False)
        for (utility, paper), scores in pairs:
            ours = {name: s for name, s in scores.items() if name in PAPER_EMBEDDERS}
            accuracies = [score.accuracy for score in ours.values()]
            sizes = [score.parameters for score in ours.values()]
            rows.append((
                f"{utility} (Figure {paper.figure})",
                _span(paper.accuracy, ".2f"),
                _span(accuracies, ".2f"),
                _span(paper.parameters, ",.0f"),
                _span(sizes, ",.0f"),
            ))  # fmt: skip
            rows += [
                (f"↳ {name}", f"{accuracy:.2f}", f"{ours[name].accuracy:.2f}", "", "")
                for name, accuracy in paper.stated.items()
                if name in ours
            ]
        other = "" if self.design.protocol == "paper" else " This study has another protocol."
        self.page.heading("Beside the paper")
        self.page.table(
            ["Utility", "Accuracy there", "Accuracy here", "Parameters there", "Parameters here"],
            rows,
            numeric=[1, 2, 3, 4],
            caption=f"The range over the paper's five embedders, and the single values that its "
            f"text gives. {CITATION}.{other}",
        )

    def search(self) -> None:
        self.page.heading("The search")
        caption = "Every trial, and in colour each fold's Pareto front of accuracy against size."
        with self.figure("pareto", caption, 0.6 + 2 * figures.front_rows(self.study)) as figure:
            figures.draw_fronts(figure, self.study)
        if not self.shares:
            self.page.paragraph(
                "No setting has an importance, since no two trials of a fold differ."
            )
            return
        trials = self.design.trials * len(self.design.splits)
        caption = (
            f"Each setting's share of the variation in validation "
            f"{next(iter(self.design.rules.objectives))}, by fANOVA over the {trials:,} trials of "
            "each embedder. With few trials this is only a hint."
        )
        with self.figure("importances", caption, 0.5 + 0.32 * len(self.shares)) as figure:
            figures.draw_importances(figure, self.shares)

    def settings(self) -> None:
        self.page.heading("Chosen settings")
        names = list(self.design.space)
        for utility, scores in self.study.utilities.items():
            rows = []
            for embedder, score in scores.items():
                chosen = [trial.settings for fold in score.folds for trial in fold.trials]
                values = ([c[name] for c in chosen if name in c] for name in names)
                rows.append([embedder, *map(_typical, values)])
            self.page.table(
                ["Embedder", *names],
                rows,
                caption=f"{utility}: the median or commonest value over the folds. "
                "selected.csv has each fold's.",
            )

    def method(self) -> None:
        design = self.design
        self.page.heading("How to run it again")
        self.page.code(design.command("NEW_FOLDER", str(self.study.folder / SPLITS_FILE)))
        self.page.paragraph(_METHODS[design.protocol].format(ensemble=design.ensemble))
        unsearched = {k: v for k, v in design.recipe.items() if k not in design.space}
        self.page.facts({
            "Data": "{graphs:,} graphs, {nodes:,} nodes, {features} features".format(**design.data),
            "Fingerprint": design.fingerprint[:16],
            "Backend": design.backend + (f", {design.shots:,} shots" if design.shots else ""),
            "Not searched": ", ".join(f"{k} {v}" for k, v in unsearched.items() if v is not None),
            "Work": f"{self.study.trials_completed:,} trials, "
            f"{self.study.core_seconds / 60:,.1f} core-minutes with the retraining",
            "Versions": ", ".join(f"{name} {version}" for name, version in design.versions.items()),
        })  # fmt: skip

    @contextmanager
    def figure(self, name: str, caption: str, height: float) -> Iterator[Figure]:
        """A figure for the page that also becomes an SVG file."""
        with self.page.figure(caption, height=height) as figure:
            yield figure
            figure.savefig(self.folder / f"{name}.svg", metadata={"Date": None})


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


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _span(values: Any, spec: str) -> str:
    return f"{min(values):{spec}} to {max(values):{spec}}" if values else ""


def _typical(values: list[Any]) -> str:
    if not values:
        return ""
    if isinstance(values[0], str):
        return Counter(values).most_common(1)[0][0]
    middle = median_low(values)
    return f"{middle:.2g}" if isinstance(middle, float) else str(middle)
