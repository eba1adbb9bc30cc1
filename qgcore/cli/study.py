"""``qg study``"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from qgcore.cli.circuits import circuit_option
from qgcore.cli.options import (
    AsJson,
    Device,
    Force,
    Graphs,
    Protocol,
    Splits,
    check_folder,
    folder_name,
    seed_option,
)
from qgcore.cli.output import progress_bars, say
from qgcore.cli.problem import Features, MetricName, Neighbours, Smiles, SplitKind, Target, TaskName
from qgcore.cli.report import show_report
from qgcore.cli.running import Running, runs_circuits
from qgcore.errors import InputError

_FIXED = "Settings to fix for every trial"


def _fixed(summary: str) -> Any:
    return Option(help=summary, rich_help_panel=_FIXED)


@runs_circuits
def study(
    data: Graphs,
    target: Target = None,
    task: TaskName = None,
    metric: MetricName = None,
    split: SplitKind = None,
    smiles: Smiles = None,
    features: Features = None,
    neighbours: Neighbours = None,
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
    folds: Annotated[int | None, Option(help="Outer folds.", show_default="10; paper: 5")] = None,
    splits: Splits = None,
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
    qubits: Annotated[int | None, _fixed("The embedders' width.")] = None,
    ansatz: Annotated[str | None, _fixed("An installed ansatz.")] = None,
    circuit: Annotated[str | None, circuit_option(_FIXED)] = None,
    structure_steps: Annotated[int | None, _fixed("How many features of structure.")] = None,
    layers: Annotated[int | None, _fixed("Graph convolutions.")] = None,
    hidden: Annotated[int | None, _fixed("Their width.")] = None,
    epochs: Annotated[int | None, _fixed("The most epochs.")] = None,
    out: Annotated[
        Path | None, Option(help="The study's folder.", show_default="runs/DATA-PROTOCOL-study")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Find out whether a quantum embedding helps on your graphs. Repeat the command to resume."""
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
            target=target,
            task=task,
            metric=metric,
            split=split,
            smiles=smiles,
            features=features,
            neighbours=neighbours,
            protocol=protocol,
            embedders=embedders,
            arms=arm,
            sweep=sweep,
            structure=structure,
            trials=trials,
            folds=folds,
            splits=splits,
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
            qubits=qubits,
            ansatz=ansatz,
            circuit=circuit,
            structure_steps=structure_steps,
            layers=layers,
            hidden=hidden,
            epochs=epochs,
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
