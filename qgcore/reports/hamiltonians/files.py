"""The folders that hold a fit or a reconstruction. A single file needs no Matplotlib."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from qgcore import data, qgrnn
from qgcore.storage import PathLike, staged, stamp

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROWS_DRAWN = 6


def save_fit(fit: qgrnn.HamiltonianFit, out: PathLike, *, force: bool = False) -> None:
    """A .json file, or a folder with that, ``report.html``, ``terms.csv``, two plots and, for an
    Ising model, the edge list ``graph.csv``."""
    if Path(out).suffix.lower() == ".json":
        fit.save(out, force=force)
        return
    from qgcore.reports.hamiltonians.figures import plot_costs, plot_graph
    from qgcore.reports.hamiltonians.page import fit_page

    with staged(out, force=force) as draft:
        fit.save(draft / "fit.json")
        fit_page(fit).save(draft / "report.html")
        errors = {term.string: term.error for term in fit.terms}
        qgrnn.write_terms(fit.hamiltonian, draft / "terms.csv", errors=errors)
        if fit.is_ising:
            qgrnn.write_ising_graph(fit.graph, draft / "graph.csv")
        _save(draft, graph=plot_graph(fit), cost=plot_costs({"": fit}))


def save_reconstruction(
    result: "qgrnn.Reconstruction", out: PathLike, *, force: bool = False
) -> None:
    """A .csv file, or a folder with that, ``errors.csv``, ``result.json`` and two plots."""
    if Path(out).suffix.lower() == ".csv":
        result.save(out, force=force)
        return
    from qgcore.reports.hamiltonians.figures import plot_costs, plot_hamiltonians

    header = stamp("qgcore reconstruction", "scikit-learn")
    names = [f"Row {index}" for index in result.indices[:ROWS_DRAWN]]
    statuses = {"status": [fit.status for fit in result.fits]}
    errors = {name: values.tolist() for name, values in result.row_metrics().items()}
    with staged(out, force=force) as draft:
        result.save(draft / "recovered.csv")
        data.write_table(draft / "errors.csv", {"row": result.indices.tolist()} | errors | statuses)
        (draft / "result.json").write_text(json.dumps(header | result.summary(), indent=1) + "\n")
        pairs = zip(result.targets, result.fits, strict=True)
        _save(
            draft,
            cost=plot_costs(dict(zip(names, result.fits, strict=False))),
            hamiltonians=plot_hamiltonians(dict(zip(names, pairs, strict=False))),
        )


def _save(folder: Path, **figures: "Figure") -> None:
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=120)
