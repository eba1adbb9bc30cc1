"""The values that each of a recipe's numbers may take."""

from collections.abc import Mapping
from math import inf
from numbers import Real
from typing import Any

from qgcore.errors import InputError, check_count
from qgcore.qfe.structure.kinds import MAX_STEPS

_MOST = {
    "qubits": 1_000,
    "circuit_layers": 1_000,
    "structure_steps": MAX_STEPS,
    "networks": 100,
    "layers": 128,
    "hidden": 4_096,
    "batch_size": None,
    "epochs": 1_000_000,
    "patience": 1_000_000,
    "tries": 100,
}
_BELOW = {
    "dropout": 1,
    "label_smoothing": 1,
    "lr": inf,
    "weight_decay": inf,
    "feature_noise": inf,
    "embedding_noise": inf,
}
_OPTIONAL = ("qubits", "batch_size", "epochs", "patience", "weight_decay")


def check_ranges(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if value is None and name in _OPTIONAL:
            continue
        if name in _MOST:
            check_count(name, value, least=2 if name == "batch_size" else 1, most=_MOST[name])
        elif (limit := _BELOW.get(name)) and not (
            isinstance(value, Real) and 0 <= float(value) < limit
        ):
            allowed = "of at least 0" if limit == inf else f"from 0 to below {limit}"
            raise InputError(f"{name} must be a number {allowed}, not {value!r}.")
    if not settings["lr"]:
        raise InputError("With an lr of 0 nothing would be learned. Use one above 0.")
