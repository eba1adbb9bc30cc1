"""``qg characterize``"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from qgcore.cli.options import AsJson, Force, Seed, check_folder
from qgcore.cli.output import show
from qgcore.cli.running import Running, runs_circuits, usage


@runs_circuits
def characterize(
    out: Annotated[
        Path | None, Option(help="A folder for the tables and a drawing; or a .json file.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Measure a chip's static ZZ, detunings and dephasing in one job, of 256 shots a circuit."""
    from qgcore.qgrnn.chips import characterizing
    from qgcore.qgrnn.chips.design import measure_idling
    from qgcore.reports import save_report

    check_folder(out, force=force, or_file=(".json",))
    if running.shots is None:
        running = replace(running, shots=characterizing.SHOTS)
    with running.start(lambda b: measure_idling(characterizing.chip_of(b), b)) as backend:
        result = characterizing.characterize(backend)
        if out:
            save_report(result, out, force=force)
    show(result, result.summary() | usage(backend), out, as_json=as_json)
