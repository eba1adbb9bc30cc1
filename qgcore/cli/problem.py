"""The options that say what to predict and how to score it, for ``train`` and ``study``."""

from typing import Annotated, Any

from typer import Option


def _option(summary: str, default: str, **details: Any) -> Any:
    return Option(help=summary, show_default=default, rich_help_panel="The problem", **details)


Target = Annotated[
    str | None,
    _option("The column to predict, or several.", "the only one", metavar="COLUMN[,…]"),
]
TaskName = Annotated[
    str | None,
    _option("regression, classification, binary, multiclass or multilabel.", "from the targets"),
]
MetricName = Annotated[
    str | None,
    _option(
        "The headline: accuracy, balanced-accuracy, f1, roc-auc, pr-auc, rmse, mae or r2.",
        "from the targets",
    ),
]
SplitKind = Annotated[
    str | None,
    _option("What stays on one side of a fold: random, scaffold or group:COLUMN.", "random"),
]
Smiles = Annotated[
    str | None,
    _option("The column of a table that holds the molecules.", "found", metavar="COLUMN"),
]
Features = Annotated[
    str | None,
    _option(
        "Columns to add to a molecule's atoms, or the only node and edge columns to use.",
        "usual",
        metavar="COLUMN[,…]",
    ),
]
Neighbours = Annotated[
    int | None, _option("How many nearest points each point of a cloud is joined to.", "8")
]
