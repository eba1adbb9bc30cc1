"""``qg train``"""

import re
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from qgcore.cli.options import AsJson, Force, Seed
from qgcore.cli.output import print_json, progress_bars, say
from qgcore.cli.running import Running, runs_circuits
from qgcore.errors import InputError
from qgcore.storage import check_writable

Graphs = Annotated[
    str, Argument(help="`digits`, a TU name, folder or zip, or a folder of node and edge tables.")
]


def _setting(summary: str, default: str) -> Any:
    """An option whose default the protocol decides."""
    return Option(help=summary, show_default=default, rich_help_panel="Model and training")


@runs_circuits
def train(
    data: Graphs,
    embedder: Annotated[
        str | None,
        _setting(
            "qfe-probs, qfe-exp, mlp-d, mlp-2d, none or a plugin.", "qfe-probs; paper: qfe-exp"
        ),
    ] = None,
    qubits: Annotated[
        int | None, _setting("The embedder's width.", "one a feature, up to 6; paper: 4")
    ] = None,
    circuit_layers: Annotated[int | None, _setting("Layers of the ansatz.", "2")] = None,
    ansatz: Annotated[str | None, _setting("An installed ansatz.", "entangler")] = None,
    conv: Annotated[
        str | None, _setting("gcn, graphconv, sage, gat or a PyG class.", "sage; paper: gcn")
    ] = None,
    layers: Annotated[int | None, _setting("Graph convolutions.", "2; paper: 3")] = None,
    hidden: Annotated[int | None, _setting("Their width.", "64")] = None,
    pooling: Annotated[
        str | None, _setting("sum, mean, max, or several joined by +.", "mean+max; paper: mean")
    ] = None,
    dropout: Annotated[float | None, _setting("The dropout rate.", "0.1")] = None,
    lr: Annotated[float | None, _setting("The highest learning rate.", "0.01")] = None,
    weight_decay: Annotated[float | None, _setting("Weight decay.", "0.05; paper: 0.0001")] = None,
    batch_size: Annotated[int | None, _setting("Graphs in a step.", "32; paper: 1024")] = None,
    epochs: Annotated[
        int | None, _setting("The most epochs.", "about 1,500 steps; paper: 200")
    ] = None,
    patience: Annotated[
        int | None, _setting("Stop after so many epochs with no gain.", "never; paper: 30")
    ] = None,
    protocol: Annotated[str, Option(help="default, or paper for the QFE paper's own.")] = "default",
    folds: Annotated[int | None, Option(help="Stratified folds.", show_default="5")] = None,
    splits: Annotated[
        Path | None, Option(help="A JSON list of your own train and test graph indices.")
    ] = None,
    seed: Seed = 0,
    device: Annotated[str, Option(help="Where the network runs: cpu or cuda.")] = "cpu",
    out: Annotated[
        Path | None,
        Option(help="A folder for the model and the curves.", show_default="a new one in runs/"),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
    *,
    running: Running,
) -> None:
    """Cross-validate a graph classifier, and save a model fitted on all the training graphs."""
    check_writable(out or _new_folder(data), force=force)
    if out and out.is_file():
        raise InputError(f"{out} is a file, and --out names a folder. Choose another path.")
    from qgcore.qfe.recipe import make_recipe

    recipe = make_recipe(
        protocol,
        embedder=embedder,
        qubits=qubits,
        circuit_layers=circuit_layers,
        ansatz=ansatz,
        conv=conv,
        layers=layers,
        hidden=hidden,
        pooling=pooling,
        dropout=dropout,
        lr=lr,
        weight_decay=weight_decay,
        batch_size=batch_size,
        epochs=epochs,
        patience=patience,
    )
    from qgcore.qfe.training import plan_training
    from qgcore.reports.curves import CURVES_FILE, save_training

    with progress_bars():
        plan = plan_training(data, recipe, folds=folds, splits=splits, seed=seed, device=device)
    with running.start(worst_case=plan.cost) as backend:
        result = plan.run(backend)
        model = save_training(result, out or _new_folder(data), force=force)
    curves = model.with_name(CURVES_FILE)
    summary = result.summary() | {"model": model, "curves": curves, "reuse": backend.usage.reuse}
    if as_json:
        print_json(summary)
        return
    low, high = result.interval
    width = "qubits" if result.model.circuits else "inputs"
    say(
        f"{summary['data']}: {summary['graphs']:,} graphs, {summary['nodes']:,} nodes, "
        f"{summary['features']} features, {len(result.graphs.class_names)} classes\n"
        f"Embedder  {result.model.recipe.embedder} on {summary['qubits']} {width}, "
        f"{summary['parameters']:,} parameters in all\n"
        f"Accuracy  {result.accuracy:.3f} (95% interval {low:.3f} to {high:.3f})\n"
        f"Folds     {'  '.join(f'{accuracy:.3f}' for accuracy in result.fold_accuracies)}\n"
        f"Model     {model}\n"
        f"Curves    {curves}"
    )


def folder_name(data: str) -> str:
    """The data's name as part of a folder's. It is empty if nothing of it is usable."""
    return re.sub(r"[^\w-]+", "-", Path(data).stem).strip("-")


def _new_folder(data: str) -> Path:
    name = folder_name(data) or "run"
    candidates = (Path("runs", f"{name}-{number}") for number in count(1))
    return next(folder for folder in candidates if not folder.exists())
