"""``qg reconstruct``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, Protocol, Seed, check_file, check_folder
from qgcore.cli.output import progress_bars, show
from qgcore.cli.running import Running, runs_circuits, usage
from qgcore.errors import RunError
from qgcore.summaries import counted


@runs_circuits
def reconstruct(
    data: Annotated[str, Argument(help="iris, mnist, or a CSV file of numbers.")],
    label: Annotated[
        str | None, Option(help="The column of classes.", show_default="label, if there is one")
    ] = None,
    pca: Annotated[
        int | None, Option(help="Keep this many principal components.", show_default="6 for mnist")
    ] = None,
    rows: Annotated[
        int | None, Option(help="Only the first so many rows.", show_default="all")
    ] = None,
    protocol: Protocol = "default",
    out: Annotated[
        Path | None, Option(help="A folder for the recovered rows and plots; or a .csv file.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Embed each row in an Ising graph, evolve it, and recover the row with QGRNN."""
    from qgcore.qgrnn.features.reconstruction import embed
    from qgcore.reports import save_report

    if out and out.suffix.lower() == ".csv":
        check_file(out, force=force, inputs=[Path(data)])
    check_folder(out, force=force, or_file=(".csv",))
    with progress_bars():
        embedding = embed(data, label=label, pca=pca, rows=rows, seed=seed)
    with running.start(lambda backend: embedding.rehearse(backend, protocol)) as backend:
        result = embedding.recover(backend, protocol)
        if out:
            save_report(result, out, force=force)
    by_row = {"columns": result.columns, "indices": result.indices, "recovered": result.recovered}
    by_row["row_mse"] = result.row_metrics()["mse"]
    show(result, result.summary() | by_row | usage(backend), out, as_json=as_json)
    pairs = zip(result.indices, result.fits, strict=True)
    if failed := [(row, fit) for row, fit in pairs if not fit.converged]:
        row, fit = failed[0]
        raise RunError(f"{counted(len(failed), 'row')} did not converge. Row {row}: {fit.message}")
