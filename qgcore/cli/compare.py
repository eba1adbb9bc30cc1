"""``qg compare``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from qgcore.cli.options import AsJson, Force, Seed
from qgcore.cli.output import print_json, say
from qgcore.cli.running import Running, runs_circuits
from qgcore.storage import check_writable


@runs_circuits
def compare(
    workload: Annotated[
        str, Argument(help="qfe, qgrnn, a model that `qg train` saved, or a circuit's .json file.")
    ] = "qfe",
    data: Annotated[str | None, Argument(help="For a model: the graphs to run it on.")] = None,
    backends: Annotated[
        str, Option(help="Names, with commas between them.")
    ] = "native,qiskit,pennylane,cirq",
    qubits: Annotated[
        int | None, Option(help="For qfe or qgrnn.", show_default="4; qgrnn: 3")
    ] = None,
    layers: Annotated[int | None, Option(help="For qfe.", show_default="2")] = None,
    measure: Annotated[
        str | None, Option(help="For qfe: exp or probs.", show_default="exp")
    ] = None,
    rows: Annotated[
        int | None, Option(help="Rows of inputs to run.", show_default="16; a model: up to 128")
    ] = None,
    gradient_rows: Annotated[
        int | None, Option(help="How many of them to differentiate.", show_default="3")
    ] = None,
    tolerance: Annotated[
        float, Option(min=0, help="Accept errors up to this, as from single precision.")
    ] = 0.0,
    seed: Seed = 0,
    out: Annotated[
        Path | None, Option(help="A .html page, a .json file, or a folder for both.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Run one workload on several backends, and give each one's error, time and cost."""
    from qgcore.backends import Backend
    from qgcore.compare import compare_backends, make_workload, open_backends

    if out:
        check_writable(out, force=force)
    work = make_workload(
        workload,
        data=data,
        qubits=qubits,
        layers=layers,
        measure=measure,
        rows=rows,
        gradient_rows=gradient_rows,
        seed=seed,
    )
    entries = open_backends(backends, **running.settings)
    if running.dry_run:
        for entry in entries:
            if not isinstance(entry, Backend):
                say(f"{entry.name}: {entry.problem}", stderr=True)
    with running.start_all([e for e in entries if isinstance(e, Backend)], work.worst_case):
        comparison = compare_backends(work, entries, tolerance=tolerance)
        if out:
            from qgcore.reports.comparison import save_comparison

            save_comparison(comparison, out, force=force)
    if as_json:
        print_json(comparison.summary() | {"out": out})
    else:
        say(f"{comparison}\nWrote {out}" if out else str(comparison))
    if not comparison.passed:
        raise Exit(1)
