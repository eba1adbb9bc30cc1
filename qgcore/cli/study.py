"""``qg study``"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from qgcore.cli.options import AsJson, BackendName, Reuse, Shots
from qgcore.cli.output import progress_bars, say
from qgcore.cli.report import show_study
from qgcore.cli.train import Graphs, folder_name


def _fixed(summary: str) -> Any:
    return Option(help=summary, rich_help_panel="Settings to fix for every trial")


def study(
    data: Graphs,
    protocol: Annotated[str, Option(help="default, or paper for the QFE paper's own.")] = "default",
    embedders: Annotated[
        str | None,
        Option(
            help="Names with commas between them.",
            show_default="the paper's five, qfe-frozen, fourier, no-edges; paper: its five",
        ),
    ] = None,
    trials: Annotated[
        int | None, Option(help="For each embedder and fold.", show_default="4; paper: 200")
    ] = None,
    folds: Annotated[
        int | None, Option(help="Stratified outer folds.", show_default="10; paper: 5")
    ] = None,
    splits: Annotated[
        Path | None, Option(help="A JSON list of your own train and test graph indices.")
    ] = None,
    ensemble: Annotated[
        int | None, Option(help="Best trials to retrain and average.", show_default="2; paper: 1")
    ] = None,
    seed: Annotated[
        int | None, Option(help="The same seed gives the same result.", show_default="0; paper: 42")
    ] = None,
    workers: Annotated[
        int | None, Option(help="Trials to run at once.", show_default="one a core")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    ] = None,
    device: Annotated[str, Option(help="Where the network runs: cpu or cuda.")] = "cpu",
    backend: BackendName = "native",
    shots: Shots = None,
    reuse: Reuse = None,
    qubits: Annotated[int | None, _fixed("The embedders' width.")] = None,
    ansatz: Annotated[str | None, _fixed("An installed ansatz.")] = None,
    layers: Annotated[int | None, _fixed("Graph convolutions.")] = None,
    hidden: Annotated[int | None, _fixed("Their width.")] = None,
    epochs: Annotated[int | None, _fixed("The most epochs.")] = None,
    out: Annotated[
        Path | None, Option(help="The study's folder.", show_default="runs/DATA-PROTOCOL-study")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Discard a different study in that folder.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find out whether a quantum embedding helps on your graphs. Repeat the command to resume."""
    from qgcore.study import run_study

    name = folder_name(data) or "graphs"
    out = out or Path("runs", f"{name}-{protocol}-study")
    try:
        with progress_bars():
            finished = run_study(
                data,
                out,
                protocol=protocol,
                embedders=embedders,
                trials=trials,
                folds=folds,
                splits=splits,
                ensemble=ensemble,
                seed=seed,
                backend=backend,
                shots=shots,
                reuse=reuse,
                workers=workers,
                scheduler=scheduler,
                device=device,
                force=force,
                qubits=qubits,
                ansatz=ansatz,
                layers=layers,
                hidden=hidden,
                epochs=epochs,
            )
    except KeyboardInterrupt:
        say(f"Interrupted. The same command resumes the study in {out}.", stderr=True)
        raise

    from qgcore.reports.study import save_report

    show_study(finished, save_report(finished), as_json)
