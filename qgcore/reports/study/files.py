"""The files of a study's report."""

import json
from contextlib import suppress
from pathlib import Path

from qgcore.reports.study.page import SPLITS_FILE, StudyPage
from qgcore.reports.study.tables import write_tables
from qgcore.storage import PathLike, staged
from qgcore.study import Study
from qgcore.study.importance import importances

PAGE_FILE, LIST_FILE = "report.html", ".report-files"

_UNLISTED_FILES = (
    "comparisons.csv", "differences.svg", "importances.csv", "importances.svg",
    "accuracy-lowest-loss.svg", "accuracy-best-accuracy.svg", "accuracy-best-all.svg",
    "accuracy-low-parameters.svg",
)  # fmt: skip
"""What the report of a study of version 1 may hold, since it kept no list."""


def save_study(study: Study, out: PathLike | None = None, *, force: bool = False) -> Path:
    """Write the page, its figures as SVG and PDF, and its tables as CSV and LaTeX.

    By default they go to the study's own folder, where they replace an earlier report. Returns the
    page's path.
    """
    folder = study.folder if out is None else Path(out).expanduser()
    with staged(folder, force=force or out is None) as draft:
        draft.mkdir()
        shares = {arm.name: row for arm in study.design.arms if (row := importances(study, arm))}
        page = StudyPage(study, shares)
        page.save(draft / PAGE_FILE)
        for name, content in page.files.items():
            (draft / name).write_bytes(content)
        write_tables(study, shares, draft)
        (draft / SPLITS_FILE).write_text(json.dumps(study.design.splits_by_row))
        written = {file.name for file in draft.iterdir()}
        (draft / LIST_FILE).write_text("\n".join(sorted(written)), encoding="utf-8")
        earlier = set(_UNLISTED_FILES if out is None else ())
        with suppress(OSError, ValueError):
            earlier = set((folder / LIST_FILE).read_text(encoding="utf-8").splitlines())
    for file in folder.iterdir():
        if file.name in earlier - written:
            file.unlink(missing_ok=True)
    return folder / PAGE_FILE
