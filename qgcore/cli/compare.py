"""``qg compare``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qgcore.cli.circuits import circuit_option
from qgcore.cli.options import AsJson, Force, Seed, check_folder
from qgcore.cli.output import say, show
from qgcore.cli.running import Running, runs_circuits
from qgcore.errors import InputError, RunError


@runs_circuits
def compare(
    workload: Annotated[
        str,
        Argument(help="qfe, qgrnn, a model that `qg train` saved, or a circuit to run as it is."),
    ] = "qfe",
    data: Annotated[str | None, Argument(help="For a model: the graphs to run it on.")] = None,
    backends: Annotated[
        list[str] | None,
        Option(
            help="Names, with commas between them.", show_default="native,qiskit,pennylane,cirq"
        ),
    ] = None,
    circuit: Annotated[str | None, circuit_option()] = None,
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
    from qgcore.compare import SIMULATORS, compare_backends, make_workload, open_backends
    from qgcore.reports import save_report

    check_folder(out, force=force, or_file=(".html", ".json"))
    work = make_workload(
        workload,
        data=data,
        circuit=circuit,
        qubits=qubits,
        layers=layers,
        measure=measure,
        rows=rows,
        gradient_rows=gradient_rows,
        seed=seed,
    )
    entries = open_backends(",".join(backends or SIMULATORS), **running.settings)
    opened = [entry for entry in entries if isinstance(entry, Backend)]
    problems = {entry.name: entry.problem for entry in entries if not isinstance(entry, Backend)}
    if not opened:
        raise InputError(" ".join(dict.fromkeys(map(str, problems.values()))))
    for name, problem in problems.items() if running.dry_run else ():
        say(f"{name}: {problem}", stderr=True)
    with running.start_all(opened, work.worst_case):
        comparison = compare_backends(work, entries, tolerance=tolerance)
        if out:
            save_report(comparison, out, force=force)
    show(comparison, comparison.summary(), out, as_json=as_json)
    if not comparison.passed:
        raise RunError(f"The comparison failed. {comparison.verdict}")
