"""The files of a study's report."""

import json
from pathlib import Path

from qgcore.reports.study.page import SPLITS_FILE, StudyPage
from qgcore.reports.study.tables import write_tables
from qgcore.storage import PathLike, staged
from qgcore.study import Study
from qgcore.study.importance import importances

PAGE_FILE = "report.html"

_OCCASIONAL_FILES = (
    "comparisons.csv", "differences.svg", "importances.csv", "importances.svg",
    "accuracy-lowest-loss.svg", "accuracy-best-accuracy.svg", "accuracy-best-all.svg",
    "accuracy-low-parameters.svg",
)  # fmt: skip
"""What an earlier report may have left that a new one would not replace."""


def save_study(study: Study, out: PathLike | None = None, *, force: bool = False) -> Path:
    """Write the page, its figures as SVG and its tables as CSV. Returns the page's path.

    By default they go to the study's own folder, where they replace an earlier report.
    """
    folder = study.folder if out is None else Path(out)
    with staged(folder, force=force or out is None) as draft:
        draft.mkdir()
        shares = {name: row for name in study.design.embedders if (row := importances(study, name))}
        page = StudyPage(study, shares)
        page.save(draft / PAGE_FILE)
        for name, svg in page.named_figures.items():
            (draft / f"{name}.svg").write_text(svg, encoding="utf-8")
        write_tables(study, shares, draft)
        (draft / SPLITS_FILE).write_text(json.dumps(study.design.splits))
        if out is None:
            for name in _OCCASIONAL_FILES:
                (folder / name).unlink(missing_ok=True)
    return folder / PAGE_FILE
