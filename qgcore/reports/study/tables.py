"""A study's numbers as CSV files, at full precision."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from qgcore.data import write_table
from qgcore.study import Study


def write_tables(study: Study, shares: Mapping[str, Mapping[str, float]], folder: Path) -> None:
    _write(folder / "scores.csv", _scores(study))
    _write(folder / "comparisons.csv", _comparisons(study))
    _write(folder / "selected.csv", _selected(study))
    _write(folder / "predictions.csv", _predictions(study))
    _write(folder / "trials.csv", _trials(study))
    _write(folder / "importances.csv", ({"embedder": name, **row} for name, row in shares.items()))


def _scores(study: Study) -> Iterator[dict[str, Any]]:
    for utility, scores in study.utilities.items():
        for name, score in scores.items():
            where = {"utility": utility, "embedder": name}
            yield {**where, **score.columns(), "baseline": study.guessing.score}


def _comparisons(study: Study) -> Iterator[dict[str, Any]]:
    for comparison in study.verdict.comparisons:
        yield {
            "embedder": comparison.embedder,
            "baseline": comparison.baseline,
            "difference": comparison.difference,
            "difference_low": comparison.interval[0],
            "difference_high": comparison.interval[1],
            "outcome": comparison.outcome,
        }


def _selected(study: Study) -> Iterator[dict[str, Any]]:
    """A row for each retrained trial. The test score is that of its whole ensemble."""
    for utility, scores in study.utilities.items():
        for name, score in scores.items():
            for fold, tested in enumerate(score.folds, start=1):
                where = {"utility": utility, "embedder": name, "fold": fold}
                for trial in tested.trials:
                    scored = {f"test_{score.metric}": tested.scores[score.metric]}
                    scored["parameters"] = trial.parameters
                    yield where | {"trial": trial.number} | scored | trial.settings


def _predictions(study: Study) -> Iterator[dict[str, Any]]:
    """Each test graph by its row in the source, from the arm that its fold chose."""
    design, task = study.design, study.design.task
    folds = zip(study.chosen.folds, design.folds, design.splits_by_row, strict=True)
    for number, (tested, fold, rows) in enumerate(folds, start=1):
        truth = design.examiner.truth[fold.test]
        columns = {"row": rows["test"], **task.tabulate(tested.outputs, truth)}
        for cells in zip(*columns.values(), strict=True):
            yield {"fold": number, "embedder": tested.embedder} | dict(
                zip(columns, cells, strict=True)
            )


def _trials(study: Study) -> Iterator[dict[str, Any]]:
    scores = ("half_width", "loss", "parameters", "diverged", "seconds")
    for search in study.searches:
        for trial in search.ordered:
            where: dict[str, Any] = {
                "embedder": search.arm.name,
                "fold": search.fold + 1,
                "trial": trial.number,
            }
            where[study.design.task.metric] = trial.score
            yield where | {name: getattr(trial, name) for name in scores} | trial.settings


def _write(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    if rows := list(rows):
        names = dict.fromkeys(name for row in rows for name in row)
        write_table(path, {name: [row.get(name, "") for row in rows] for name in names})
