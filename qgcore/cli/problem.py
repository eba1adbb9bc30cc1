"""The options that ``train`` and ``study`` share: what to predict, and with what model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from qgcore.cli.circuits import circuit_option

PROBLEM, MODEL = "The problem", "Model and training"


def _problem(summary: str, default: str | bool, **details: Any) -> Any:
    return Option(help=summary, show_default=default, rich_help_panel=PROBLEM, **details)


def setting(summary: str, default: str) -> Any:
    """An option whose default the protocol decides."""
    return Option(help=summary, show_default=default, rich_help_panel=MODEL)


@dataclass
class Reading:
    """The keywords of `load_graphs`."""

    target: Annotated[
        str | None,
        _problem("The column to predict, or several.", "the only one", metavar="COLUMN[,…]"),
    ] = None
    task: Annotated[
        str | None,
        _problem(
            "regression, classification, binary, multiclass or multilabel.", "from the targets"
        ),
    ] = None
    smiles: Annotated[
        str | None,
        _problem("The column of a table that holds the molecules.", "found", metavar="COLUMN"),
    ] = None
    features: Annotated[
        str | None,
        _problem(
            "Columns to add to a molecule's atoms, or the only node and edge columns to use.",
            "usual",
            metavar="COLUMN[,…]",
        ),
    ] = None
    neighbours: Annotated[
        int | None, _problem("How many nearest points each point of a cloud is joined to.", "8")
    ] = None


@dataclass
class Scoring:
    """How models are tested."""

    metric: Annotated[
        str | None,
        _problem(
            "The headline: accuracy, balanced-accuracy, f1, roc-auc, pr-auc, rmse, mae or r2.",
            "from the targets",
        ),
    ] = None
    folds: Annotated[int | None, _problem("How many folds.", "5; the default study: 10")] = None
    split: Annotated[
        str | None,
        _problem("What stays on one side of a fold: random, scaffold or group:COLUMN.", "random"),
    ] = None
    splits: Annotated[
        Path | None,
        _problem("Your own folds: a JSON list of graph indices, or an OGB split folder.", False),
    ] = None


@dataclass
class ModelOptions:
    """Fields of `Recipe`. A study fixes those that are given, and searches some of the others."""

    qubits: Annotated[
        int | None, setting("The embedder's width.", "one a feature, 3 to 6; paper: up to 4")
    ] = None
    circuit_layers: Annotated[int | None, setting("Layers of the ansatz.", "2")] = None
    ansatz: Annotated[str | None, setting("An installed ansatz.", "entangler")] = None
    circuit: Annotated[str | None, circuit_option(MODEL)] = None
    structure_steps: Annotated[int | None, setting("How many features of --structure.", "2")] = None
    conv: Annotated[
        str | None,
        setting(
            "edgesum, gcn, graphconv, sage, gat, gin, gine or a PyG class.", "edgesum; paper: gcn"
        ),
    ] = None
    layers: Annotated[int | None, setting("Graph convolutions.", "4; paper: 3")] = None
    hidden: Annotated[int | None, setting("Their width.", "64")] = None
    networks: Annotated[
        int | None, setting("Graph networks whose answers are averaged.", "2; paper and study: 1")
    ] = None
    pooling: Annotated[
        str | None, setting("sum, mean, max, or several joined by +.", "sum+mean+max; paper: mean")
    ] = None
    dropout: Annotated[float | None, setting("The dropout rate.", "0.05; paper: 0.1")] = None
    lr: Annotated[float | None, setting("The highest learning rate.", "0.01")] = None
    weight_decay: Annotated[
        float | None, setting("Weight decay.", "480 / steps; paper: 0.0001")
    ] = None
    batch_size: Annotated[int | None, setting("Graphs in a step.", "32 to 64; paper: 1024")] = None
    epochs: Annotated[
        int | None, setting("The most epochs.", "fewer for more graphs; paper: 200")
    ] = None
    patience: Annotated[
        int | None, setting("Stop after so many epochs with no gain.", "never; paper: 30")
    ] = None
