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
    terms: Annotated[
        str,
        Option(
            help="The model: ising, diagonal, xy, xyz, rydberg or all; Pauli strings, as in "
            "IX,ZX or Z0Z1; or a file of terms."
        ),
    ] = "ising",
    edges: Annotated[
        str | None,
        Option(
            help="The only couplings: line, ring, pairs, an edge-list file, or as in 0-1,1-2.",
            show_default="found from the data",
        ),
    ] = None,
    tie: Annotated[
        str, Option(help="Letters whose terms all share one value, as in X or XX=YY.")
    ] = "",
    bit_order: Annotated[
        Literal["qgcore", "qiskit", "qiskit-outcomes"],
        Option(
            help="Counts: qubit 0 is leftmost (qgcore), rightmost in every string (qiskit), or "
            "rightmost in the outcomes alone."
        ),
    ] = "qgcore",
    nuisances: Annotated[
        str | None,
        Option(
            help="Counts: always fit these of offset, clock and decay; or none.",
            show_default="those that the counts call for",
        ),
    ] = None,
    marginals: Annotated[
        bool | None,
        Option(
            "--marginals/--no-marginals",
            help="Counts: fit each edge's own counts, not whole outcomes.",
            show_default="for large systems",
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
        Path | None, Option(help="A folder for the fit, its report and plots; or a .json file.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Learn a Hamiltonian's terms and edges from snapshots or from counts."""
    from qgcore import qgrnn
    from qgcore.reports import save_report

    check_folder(out, force=force, or_file=(".json",))
    fit: qgrnn.HamiltonianFit
    with running.start(refuse_fit) as backend:
        if file.suffix.lower() in (".npz", ".npy") or is_zipfile(file):
            if transverse:
                raise InputError(
                    "--transverse is for counts. Use --terms rydberg, which learns X too."
                )
            if bit_order != "qgcore" or nuisances or marginals is not None:
                raise InputError("--bit-order, --nuisances and --marginals are for counts only.")
            snapshots = qgrnn.Snapshots.load(file)
            fit = qgrnn.learn_hamiltonian(
                snapshots.initial,
                snapshots.evolved,
                snapshots.times,
                backend,
                terms=terms,
                edges=_edges(edges, snapshots.n_nodes),
                tie=tie,
                protocol=protocol,
                method=method,
                tolerance=tolerance,
                seed=seed,
            )
        else:
            if protocol != "default" or method or tolerance is not None:
                raise InputError("--protocol, --method and --tolerance are for snapshots only.")
            counts = qgrnn.Experiment.load(file, bit_order)
            fit = qgrnn.learn_from_counts(
                counts,
                backend,
                terms=terms,
                edges=_edges(edges, counts.n_nodes),
                tie=tie,
                transverse=transverse,
                nuisances=nuisances or (),
                marginals=marginals,
                seed=seed,
            )
        if out:
            save_report(fit, out, force=force)
    show(fit, fit.summary() | usage(backend), out, as_json=as_json)
    if not fit.converged:
        outcome = "is approximate" if fit.status == "approximate" else "did not converge"
        raise RunError(f"The fit {outcome}. {fit.message}")


def _edges(text: str | None, n_nodes: int) -> list[tuple[int, int]] | str | None:
    from qgcore.qgrnn.hamiltonians.models import LAYOUTS

    if text is None or (text.lower() in LAYOUTS and not Path(text).is_file()):
        return text
    if os.path.exists(text):  # noqa: PTH110 (Path raises for a list longer than a file's name)
        from qgcore.qgrnn import read_edges

        return read_edges(text, n_nodes)
    if not re.fullmatch(r"(\d{1,9}[-:]\d{1,9}([,; ]+|$))+", text.strip()):
        raise InputError(
            f"--edges {text} is neither a file nor pairs of qubit numbers, as in 0-1,1-2, "
            f"nor one of {', '.join(LAYOUTS)}."
        )
    return [(int(i), int(j)) for i, j in re.findall(r"(\d+)[-:](\d+)", text)]
