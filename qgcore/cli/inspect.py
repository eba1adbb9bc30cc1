"""``qg inspect``"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, Seed, check_folder
from qgcore.cli.output import progress_bars, show
from qgcore.errors import InputError


def inspect(
    circuit: Annotated[
        str, Argument(help="An ansatz's name, a .qasm or .json file, or module:name.")
    ],
    qubits: Annotated[
        int | None, Option(help="For an ansatz or a function.", show_default="4")
    ] = None,
    layers: Annotated[
        int | None, Option(help="For an ansatz or a function.", show_default="2")
    ] = None,
    measure: Annotated[
        Literal["exp", "probs"] | None,
        Option(help="The outputs.", show_default="the circuit's own, or exp"),
    ] = None,
    shots: Annotated[int, Option(help="The shots whose noise stands beside the spread.")] = 1024,
    samples: Annotated[int, Option(help="The most random draws for each estimate.")] = 5_000,
    seconds: Annotated[float, Option(help="Roughly the time allowed for each estimate.")] = 10,
    seed: Seed = 0,
    out: Annotated[
        Path | None, Option(help="A .html page, a .json file, or a folder for both and the plots.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Draw a circuit, and measure its signal, gradients, expressibility and entanglement."""
    check_folder(out, force=force, or_file=(".html", ".json"))
    if out and Path(circuit).resolve() == out.resolve():
        raise InputError(f"{out} is the circuit. Write the result somewhere else.")
    from qgcore.inspection.inspecting import inspect_circuit
    from qgcore.reports import save_report

    with progress_bars():
        inspection = inspect_circuit(
            circuit,
            qubits=qubits,
            layers=layers,
            measure=measure,
            shots=shots,
            samples=samples,
            seconds=seconds,
            seed=seed,
        )
    if out:
        save_report(inspection, out, force=force)
    show(inspection, inspection.summary(), out, as_json=as_json)
