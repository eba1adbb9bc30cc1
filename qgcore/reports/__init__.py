"""Plots, HTML pages, and the folders that hold them. Matplotlib loads when something is drawn."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from qgcore.errors import InputError
from qgcore.storage import PathLike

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


def save_report(result: Any, out: PathLike | None = None, *, force: bool = False) -> Path:
    """Write what the command's ``--out`` would, and return the path of the main thing written.

    Args:
        result: What `train`, `run_study`, `learn_hamiltonian`, `learn_from_counts`, `reconstruct`,
            `characterize`, `compare_backends` or `inspect_circuit` returned.
        out: A folder, or a file where the command takes one. A study needs none: its own folder
            is used, and an earlier report there is replaced.
    """
    kinds = [kind.__name__ for kind in type(result).__mro__ if kind.__name__ in _WRITERS]
    if not kinds or not hasattr(result, "summary"):
        raise InputError(
            f"There is no report of a {type(result).__name__}. Give one of: {', '.join(_WRITERS)}."
        )
    if out is None and kinds != ["Study"]:
        raise InputError(f"The report of a {kinds[0]} needs a place. Give a folder as out.")
    write = resolve_name(f"{__name__}.{_WRITERS[kinds[0]]}")
    return write(result, out, force=force) or Path(out or "")
