"""``qg train``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from qgcore.cli.options import (
    AsJson,
    Device,
    Force,
    Graphs,
    Protocol,
    Seed,
    check_folder,
    folder_name,
)
from qgcore.cli.output import progress_bars, show
from qgcore.cli.problem import ModelOptions, Reading, Scoring, setting
from qgcore.cli.running import Running, runs_circuits, usage
from qgcore.storage import new_folder

RUNS = Path("runs")


@runs_circuits
def train(
    data: Graphs,
    *,
    reading: Reading,
    scoring: Scoring,
    embedder: Annotated[
        str | None,
        setting(
            "qfe-probs, qfe-exp, qfe-graph, mlp-d, mlp-2d, none or a plugin.",
            "qfe-probs; paper: qfe-exp",
        ),
    ] = None,
    structure: Annotated[
        str | None, setting("Features from the edges: quantum, quench, walk or none.", "none")
    ] = None,
    settings: ModelOptions,
    protocol: Protocol = "default",
    seed: Seed = 0,
    device: Device = "cpu",
    out: Annotated[
        Path | None,
        Option(
            help="A folder for the model, predictions and plots.", show_default="a new one in runs/"
        ),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
    running: Running,
) -> None:
    """Cross-validate a model of graphs, and save one fitted on all the training graphs."""
    check_folder(out or RUNS, force=force or not out)
    from qgcore.learning.recipe import make_recipe

    recipe = make_recipe(protocol, embedder=embedder, structure=structure, **vars(settings))
    from qgcore.data import load_graphs
    from qgcore.learning.cross_validation import plan_folds
    from qgcore.reports.curves import result_files, save_training

    with progress_bars():
        graphs = load_graphs(data, **vars(reading))
        plan = plan_folds(graphs, recipe, seed=seed, device=device, **vars(scoring))
    with running.start(worst_case=plan.cost, advice=plan.advice) as backend:
        result = plan.run(backend)
        model = save_training(result, out or new_folder(RUNS / folder_name(data)), force=force)
    files = result_files(result, model.parent)
    show(result, result.summary() | files | usage(backend), model.parent, as_json=as_json)
