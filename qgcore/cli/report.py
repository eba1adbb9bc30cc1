"""``qg report``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force
from qgcore.cli.output import print_json, print_table, say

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
    """Write a study as one HTML page, with its figures as SVG and its tables as CSV."""
    from qgcore.reports.study import save_report
    from qgcore.study import load_study

    study = load_study(folder)
    show_study(study, save_report(study, out, force=force), as_json)


def show_study(study: "Study", page: Path, as_json: bool) -> None:
    from qgcore.reports.study import cautions, score_cells

    if as_json:
        print_json(study.summary() | {"cautions": cautions(study), "report": page})
        return
    scores = study.scores | {"chosen on validation": study.chosen}
    print_table(
        ["Embedder", "Accuracy", "95% interval", "Parameters"],
        [(name, *score_cells(score)) for name, score in scores.items()],
    )
    verdict = study.verdict
    say("\n".join(["", verdict.headline, *verdict.reasons, *cautions(study), f"Report: {page}"]))
