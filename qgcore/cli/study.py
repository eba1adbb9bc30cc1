"""``qg study``"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from qgcore.cli.options import (
    AsJson,
    Device,
    Force,
    Graphs,
    Protocol,
    check_folder,
    folder_name,
    seed_option,
)
from qgcore.cli.output import progress_bars, say
from qgcore.cli.problem import ModelOptions, Reading, Scoring
from qgcore.cli.report import show_report
from qgcore.cli.running import Running, runs_circuits
from qgcore.errors import InputError


@runs_circuits
def study(
    data: Graphs,
    *,
    reading: Reading,
    scoring: Scoring,
    settings: ModelOptions,
    protocol: Protocol = "default",
    embedders: Annotated[
        str | None,
        Option(
            help="Names, with commas between them.",
            show_default="the paper's five and the controls; paper: its five",
        ),
    ] = None,
    arm: Annotated[
        list[str] | None,
        Option(
            metavar="EMBEDDER:NAME=VALUE,…",
            help="An embedder with its own circuit, qubits, shots, backend, share of the training "
            "graphs or other settings. Repeat it for more.",
        ),
    ] = None,
    structure: Annotated[
        str | None,
        Option(
            help="Test features from the edges (quantum, quench, walk or none) against random "
            "walks, and against going without.",
            show_default="none",
        ),
    ] = None,
    sweep: Annotated[
        str | None,
        Option(metavar="NAME=VALUE,…", help="Run the embedders at each value of one setting."),
    ] = None,
    trials: Annotated[
        int | None,
        Option(help="For each arm and fold.", show_default="4; molecules: 2; paper: 200"),
    ] = None,
    ensemble: Annotated[
        int | None,
        Option(
            help="Best trials to retrain and average.", show_default="2; molecules and paper: 1"
        ),
    ] = None,
    seed: Annotated[int | None, seed_option("0; paper: 42")] = None,
    workers: Annotated[
        int | None, Option(help="Trials to run at once.", show_default="one a core")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    ] = None,
    device: Device = "cpu",
    out: Annotated[
        Path | None, Option(help="The study's folder.", show_default="runs/DATA-PROTOCOL-study")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
    running: Running,
) -> None:
    """Find out whether a quantum embedding helps on your graphs. Repeat the command to resume.

    A setting of the model that you give is fixed for every trial. The study searches some of the
    others, and the rest keep their defaults.
    """
    from qgcore.study import run_study

    if running.dry_run:
        raise InputError(
            "A study runs on free simulators, so it has no QPU cost and no dry run. To gauge its "
            "time, start with --trials 1: more --trials extend it."
        )
    out = out or Path("runs", f"{folder_name(data)}-{protocol}-study")
    check_folder(out, force=True)  # A study that is there may be the one to resume.
    with _resumable(out), progress_bars():
        finished = run_study(
            data,
            out,
            **vars(reading) | vars(scoring) | vars(settings),
            protocol=protocol,
            embedders=embedders,
            arms=arm,
            sweep=sweep,
            structure=structure,
            trials=trials,
            ensemble=ensemble,
            seed=seed,
            backend=running.backend,
            shots=running.shots,
            reuse=running.reuse,
            backend_options=running.backend_options,
            workers=workers,
            scheduler=scheduler,
            device=device,
            force=force,
        )
    show_report(finished, None, force=force, as_json=as_json)


@contextmanager
def _resumable(out: Path) -> Iterator[None]:
    """Stop as tidily for SIGTERM, which batch systems send at their time limit, as for Ctrl-C."""

    def terminate(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    before = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        say(f"Interrupted. The same command resumes the study in {out}.", stderr=True)
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
