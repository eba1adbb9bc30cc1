"""``qg learn``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, Seed
from qgcore.cli.output import print_json, print_table, say
from qgcore.cli.running import Running, runs_circuits
from qgcore.errors import InputError, RunError
from qgcore.storage import check_writable

if TYPE_CHECKING:
    from qgcore.backends import Backend
    from qgcore.qgrnn import HamiltonianFit

Protocol = Annotated[
    Literal["default", "paper"], Option(help="paper: Adam on the SWAP test, as in its Table 1.")
]


@runs_circuits
def learn(
    file: Annotated[Path, Argument(help="Snapshots (.npz) or counts (.csv).")],
    edges: Annotated[
        str | None, Option(help="The only couplings: an edge-list file, or pairs as in 0-1,1-2.")
    ] = None,
    transverse: Annotated[
        bool, Option("--transverse", help="Counts: learn the transverse fields too.")
    ] = False,
    protocol: Protocol = "default",
    method: Annotated[
        Literal["overlap", "uncompute", "swap"] | None,
        Option(help="Snapshots: how fidelity is measured."),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(help="Snapshots: the largest error that counts as converged.", show_default="0.001"),
    ] = None,
    out: Annotated[
        Path | None, Option(help="A folder for the fit, its graph and plots; or a .json file.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Learn an Ising graph's fields, couplings and edges from snapshots or from counts."""
    import zipfile

    from qgcore import qgrnn

    if out:
        check_writable(out, force=force)
    fit: HamiltonianFit
    with running.start(refuse_rehearsal) as backend:
        if file.suffix.lower() in (".npz", ".npy") or zipfile.is_zipfile(file):
            if transverse:
                raise InputError("Transverse fields are learned from counts. Drop --transverse.")
            snapshots = qgrnn.Snapshots.load(file)
            fit = qgrnn.learn_hamiltonian(
                snapshots.initial,
                snapshots.evolved,
                snapshots.times,
                backend,
                edges=_edges(edges, snapshots.n_nodes),
                protocol=protocol,
                method=method,
                tolerance=tolerance,
                seed=seed,
            )
        else:
            if protocol != "default" or method or tolerance is not None:
                raise InputError("--protocol, --method and --tolerance are for snapshots only.")
            counts = qgrnn.Experiment.load(file)
            fit = qgrnn.learn_from_counts(
                counts,
                backend,
                edges=_edges(edges, counts.n_nodes),
                transverse=transverse,
                seed=seed,
            )
    if out and out.suffix.lower() == ".json":
        fit.save(out, force=force)
    elif out:
        from qgcore.reports.hamiltonians import save_fit

        save_fit(fit, out, force=force)
    if as_json:
        print_json(fit.to_dict())
    else:
        _show(fit, with_transverse=transverse)
        if out:
            say(f"Wrote {out}")
    if not fit.converged:
        raise RunError(f"The fit did not converge. {fit.message}")


def refuse_rehearsal(backend: "Backend") -> NoReturn:
    """The worst case of a fit, which no paid backend is given."""
    raise InputError(
        "A fit runs on a free simulator until it converges, so it has no QPU cost and no dry run. "
        "To use a device, take counts with `qg evolve --backend`, and `qg learn` from those."
    )


def _edges(text: str | None, n_nodes: int) -> list[tuple[int, int]] | None:
    import re

    from qgcore.qgrnn import read_edges

    if text is None:
        return None
    if re.fullmatch(r"(\d{1,9}[-:]\d{1,9}([,; ]+|$))+", text.strip()) and not Path(text).exists():
        return [(int(i), int(j)) for i, j in re.findall(r"(\d+)[-:](\d+)", text)]
    return read_edges(text, n_nodes)


def _show(fit: "HamiltonianFit", *, with_transverse: bool) -> None:
    def cell(name: str, index: int | tuple[int, int]) -> str:
        value = getattr(fit, name)[index]
        errors = getattr(fit, f"{name.removesuffix('s')}_errors", None)
        return f"{value: .6f}" if errors is None else f"{value: .3f} ± {errors[index]:.3f}"

    names = ["fields", "transverse"] if with_transverse else ["fields"]
    print_table(
        ["Node", *(name.removesuffix("s").title() for name in names)],
        [(node, *(cell(name, node) for name in names)) for node in range(len(fit.fields))],
    )
    if fit.edges:
        rows = [(f"{i}–{j}", cell("couplings", (i, j))) for i, j in fit.edges]
        print_table(["Edge", "Coupling"], rows)
    else:
        say("No coupling is told from zero.")
    if fit.converged:
        say(f"Converged. {fit.message}")
