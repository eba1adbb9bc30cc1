"""``qg train``"""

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
    Seed,
    Splits,
    check_folder,
    folder_name,
)
from qgcore.cli.output import progress_bars, show
from qgcore.cli.problem import Features, MetricName, Neighbours, Smiles, SplitKind, Target, TaskName
from qgcore.cli.running import Running, runs_circuits, usage
from qgcore.storage import new_folder

RUNS = Path("runs")


def _setting(summary: str, default: str) -> Any:
    """An option whose default the protocol decides."""
    return Option(help=summary, show_default=default, rich_help_panel="Model and training")


@runs_circuits
def train(
    data: Graphs,
    target: Target = None,
    task: TaskName = None,
    metric: MetricName = None,
    split: SplitKind = None,
    smiles: Smiles = None,
    features: Features = None,
    neighbours: Neighbours = None,
    embedder: Annotated[
        str | None,
        _setting(
            "qfe-probs, qfe-exp, qfe-graph, mlp-d, mlp-2d, none or a plugin.",
            "qfe-probs; paper: qfe-exp",
        ),
    ] = None,
    qubits: Annotated[
        int | None, _setting("The embedder's width.", "one a feature, 3 to 6; paper: up to 4")
    ] = None,
    circuit_layers: Annotated[int | None, _setting("Layers of the ansatz.", "2")] = None,
    ansatz: Annotated[str | None, _setting("An installed ansatz.", "entangler")] = None,
    circuit: Annotated[str | None, circuit_option("Model and training")] = None,
    structure: Annotated[
        str | None, _setting("Features from the edges: quantum, quench, walk or none.", "none")
    ] = None,
    structure_steps: Annotated[int | None, _setting("How many such features.", "2")] = None,
    conv: Annotated[
        str | None,
        _setting(
            "edgesum, gcn, graphconv, sage, gat, gin, gine or a PyG class.", "edgesum; paper: gcn"
        ),
    ] = None,
    layers: Annotated[int | None, _setting("Graph convolutions.", "3")] = None,
    hidden: Annotated[int | None, _setting("Their width.", "64")] = None,
    pooling: Annotated[
        str | None, _setting("sum, mean, max, or several joined by +.", "sum+mean+max; paper: mean")
    ] = None,
    dropout: Annotated[float | None, _setting("The dropout rate.", "0.05; paper: 0.1")] = None,
    lr: Annotated[float | None, _setting("The highest learning rate.", "0.01")] = None,
    weight_decay: Annotated[
        float | None, _setting("Weight decay.", "200 / steps; paper: 0.0001")
    ] = None,
    batch_size: Annotated[
        int | None, _setting("Graphs in a step.", "32 to 64; paper: 1024")
    ] = None,
    epochs: Annotated[
        int | None, _setting("The most epochs.", "fewer for more graphs; paper: 200")
    ] = None,
    patience: Annotated[
        int | None, _setting("Stop after so many epochs with no gain.", "never; paper: 30")
    ] = None,
    protocol: Protocol = "default",
    folds: Annotated[int | None, Option(help="How many folds.", show_default="5")] = None,
    splits: Splits = None,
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
    *,
    running: Running,
) -> None:
    """Cross-validate a model of graphs, and save one fitted on all the training graphs."""
    options = locals()
    check_folder(out or RUNS, force=force or not out)
    from qgcore.learning.recipe import SETTINGS, make_recipe

    recipe = make_recipe(protocol, **{name: options.get(name) for name in SETTINGS})
    from qgcore.data import load_graphs
    from qgcore.learning.cross_validation import plan_folds
    from qgcore.reports.curves import result_files, save_training

    with progress_bars():
        graphs = load_graphs(
            data, target=target, task=task, smiles=smiles, features=features, neighbours=neighbours
        )
        plan = plan_folds(
            graphs,
            recipe,
            metric=metric,
            folds=folds,
            split=split,
            splits=splits,
            seed=seed,
            device=device,
        )
    with running.start(worst_case=plan.cost, advice=plan.advice) as backend:
        result = plan.run(backend)
        model = save_training(result, out or new_folder(RUNS / folder_name(data)), force=force)
    files = result_files(result, model.parent)
    show(result, result.summary() | files | usage(backend), model.parent, as_json=as_json)
