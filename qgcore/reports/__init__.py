"""Plots, HTML pages, and the folders that hold them. Matplotlib loads when something is drawn."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from qgcore.errors import InputError
from qgcore.storage import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# By name, since importing every kind of result would load torch and Optuna for each.
_WRITERS = {
    "CrossValidation": "curves:save_training",
    "Study": "study.files:save_study",
    "HamiltonianFit": "hamiltonians.files:save_fit",
    "Reconstruction": "hamiltonians.files:save_reconstruction",
    "Characterization": "chips:save_characterization",
    "Comparison": "comparison:save_comparison",
    "Inspection": "inspection:save_inspection",
}
_FIGURES = {
    "CrossValidation": "predictions:plot_held_out",
    "Study": "study.figures:plot_study",
    "HamiltonianFit": "hamiltonians.figures:plot_graph",
    "Reconstruction": "hamiltonians.figures:plot_reconstruction",
    "Characterization": "chips:plot_chip",
    "Comparison": "comparison:plot_comparison",
    "Inspection": "inspection:plot_inspection",
}


def save_report(result: Any, out: PathLike | None = None, *, force: bool = False) -> Path:
    """Write what the command's ``--out`` would, and return the path of the main thing written.

    Args:
        result: What `train`, `run_study`, `learn_hamiltonian`, `learn_from_counts`, `reconstruct`,
            `characterize`, `compare_backends` or `inspect_circuit` returned.
        out: A folder, or a file where the command takes one. A study needs none: its own folder
            is used, and an earlier report there is replaced.
    """
    if not (write := _find(_WRITERS, result)):
        raise InputError(
            f"There is no report of a {type(result).__name__}. Give one of: {', '.join(_WRITERS)}."
        )
    if out is None and not hasattr(result, "folder"):
        kind = type(result).__name__
        raise InputError(f"The report of a {kind} needs a place. Give a folder as out.")
    return write(result, out, force=force) or Path(out or "")


def main_figure(result: Any) -> "Figure | None":
    """What ``result.plot()`` returns."""
    return plot(result) if (plot := _find(_FIGURES, result)) else None


def _find(functions: dict[str, str], result: Any) -> Callable[..., Any] | None:
    for kind in type(result).__mro__:
        if kind.__name__ in functions and kind.__module__.startswith("qgcore."):
            return resolve_name(f"{__name__}.{functions[kind.__name__]}")
    return None
