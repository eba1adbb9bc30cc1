"""``qg learn``"""

import os
import re
from pathlib import Path
from typing import Annotated, Literal
from zipfile import is_zipfile

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, Protocol, Seed, check_folder
from qgcore.cli.output import show
from qgcore.cli.running import Running, refuse_fit, runs_circuits, usage
from qgcore.errors import InputError, RunError


@runs_circuits
def learn(
    file: Annotated[Path, Argument(help="Snapshots (.npz) or counts (.csv).")],
    edges: Annotated[
        str | None,
        Option(
            help="The only couplings: an edge-list file, or pairs as in 0-1,1-2.",
            show_default="every pair",
        ),
    ] = None,
    transverse: Annotated[
        bool, Option("--transverse", help="Counts: learn the transverse fields too.")
    ] = False,
    protocol: Protocol = "default",
    method: Annotated[
        Literal["overlap", "uncompute", "swap"] | None,
        Option(
            help="Snapshots: how fidelity is measured.", show_default="the cheapest; paper: swap"
        ),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(
            help="Snapshots: the largest error that counts as converged.",
            show_default="0.001; paper: 0.1",
        ),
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
    from qgcore import qgrnn
    from qgcore.reports import save_report

    check_folder(out, force=force, or_file=(".json",))
    fit: qgrnn.HamiltonianFit
    with running.start(refuse_fit) as backend:
        if file.suffix.lower() in (".npz", ".npy") or is_zipfile(file):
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
            known = _edges(edges, counts.n_nodes)
            fit = qgrnn.learn_from_counts(
                counts, backend, edges=known, transverse=transverse, seed=seed
            )
        if out:
            save_report(fit, out, force=force)
    show(fit, fit.summary() | usage(backend), out, as_json=as_json)
    if not fit.converged:
        raise RunError(f"The fit did not converge. {fit.message}")


def _edges(text: str | None, n_nodes: int) -> list[tuple[int, int]] | None:
    if text is None:
        return None
    if os.path.exists(text):  # noqa: PTH110 (Path raises for a list longer than a file's name)
        from qgcore.qgrnn import read_edges

        return read_edges(text, n_nodes)
    if not re.fullmatch(r"(\d{1,9}[-:]\d{1,9}([,; ]+|$))+", text.strip()):
        raise InputError(
            f"--edges {text} is neither a file nor pairs of qubit numbers, as in 0-1,1-2."
        )
    return [(int(i), int(j)) for i, j in re.findall(r"(\d+)[-:](\d+)", text)]
