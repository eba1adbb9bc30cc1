"""``qg report``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, check_folder
from qgcore.cli.output import progress_bars, show

if TYPE_CHECKING:
    from qgcore.study import Study


def report(
    folder: Annotated[Path, Argument(help="The folder of a finished study.")],
    out: Annotated[
        Path | None, Option(help="A folder for the report.", show_default="the study's own")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a study as one HTML page, with figures as SVG and PDF, and tables as CSV and LaTeX."""
    from qgcore.study import load_study

    check_folder(out, force=force)
    show_report(load_study(folder), out, force=force, as_json=as_json)


def show_report(study: "Study", out: Path | None, *, force: bool, as_json: bool) -> None:
    from qgcore.reports import save_report

    with progress_bars():
        page = save_report(study, out, force=force)
    summary = study.summary() | {"report": page}
    show(study, summary, page.parent if as_json else page, as_json=as_json)
