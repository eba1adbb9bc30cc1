"""``qg reconstruct``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from qgcore.cli.learn import Protocol
from qgcore.cli.options import AsJson, Force, Seed
from qgcore.cli.output import print_json, print_table, say
from qgcore.cli.running import Running, runs_circuits
from qgcore.errors import RunError
from qgcore.storage import check_writable

if TYPE_CHECKING:
    from qgcore.qgrnn import Reconstruction

MOST_ROWS_SHOWN = 10


@runs_circuits
def reconstruct(
    data: Annotated[str, Argument(help="iris, mnist, or a CSV file of numbers.")],
    label: Annotated[str | None, Option(help="The column of classes.")] = None,
    pca: Annotated[
        int | None, Option(help="Keep this many principal components.", show_default="6 for mnist")
    ] = None,
    rows: Annotated[int | None, Option(min=1, help="Only the first so many rows.")] = None,
    protocol: Protocol = "default",
    out: Annotated[Path | None, Option(help="A folder for the recovered rows and plots.")] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Embed each row in an Ising graph, evolve it, and recover the row with QGRNN."""
    from qgcore.qgrnn.reconstruction import embed

    if out:
        check_writable(out, force=force)
    embedding = embed(data, label=label, pca=pca, rows=rows, seed=seed)
    with running.start(lambda backend: embedding.rehearse(backend, protocol)) as backend:
        result = embedding.recover(backend, protocol)
        if out:
            from qgcore.reports.hamiltonians import save_reconstruction

            save_reconstruction(result, out, force=force)
    if as_json:
        rows_as_json = {"columns": result.columns, "indices": result.indices}
        rows_as_json |= {"recovered": result.recovered, "row_mse": result.row_metrics()["mse"]}
        print_json(result.summary() | rows_as_json | {"circuits": backend.usage.circuits})
    else:
        _show(result)
        if out:
            say(f"Wrote {out}")
    if failed := [
        (i, f) for i, f in zip(result.indices, result.fits, strict=True) if not f.converged
    ]:
        row, fit = failed[0]
        raise RunError(f"{len(failed):,} row(s) did not converge. Row {row}: {fit.message}")


def _show(result: "Reconstruction") -> None:
    if len(result.fits) <= MOST_ROWS_SHOWN:
        rows = zip(result.indices, result.original, result.recovered, strict=True)
        print_table(
            ["Row", "Original", "Recovered"],
            [
                (index, *(", ".join(f"{x:.4g}" for x in row) for row in pair))
                for index, *pair in rows
            ],
        )
    figures = result.summary()
    say(f"Recovered {figures['rows']:,} row(s) of {result.name}. On the scale of 0 to 5:")
    errors = [f"{figures[key]:.2g}" for key in ("mse", "worst_row_mse", "rmse", "mae")]
    print_table(
        ["MSE", "Worst row's", "RMSE", "MAE", "Cosine similarity"],
        [[*errors, f"{figures['cosine']:.9f}"]],
    )
    if result.accuracies:
        print_table(
            [f"Accuracy on {result.held_out:,} held-out row(s)", "Original", "Recovered"],
            [(name, f"{a:.3f}", f"{b:.3f}") for name, (a, b) in result.accuracies.items()],
        )
