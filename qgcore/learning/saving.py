"""The model file: safetensors, with everything else as JSON in its metadata."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from qgcore import ir, registry
from qgcore.errors import InputError
from qgcore.learning.recipe import Recipe, make_recipe
from qgcore.learning.tasks import classification
from qgcore.storage import PathLike, check_format, reading, staged, stamp

FORMAT, VERSION = "qgcore model", 2
MODEL_FILE = "model.safetensors"
"""The model's name in the folder that `qg train` writes."""


def write_model(
    path: PathLike,
    recipe: Recipe,
    ansatz: ir.Circuit | None,
    header: dict[str, Any],
    tensors: dict[str, Tensor],
    *,
    force: bool,
) -> None:
    """The ansatz is kept as a circuit, so that the file outlives the code that built it."""
    layered = not isinstance(recipe.ansatz, ir.Circuit)
    header = stamp(FORMAT, "torch", version=VERSION) | header
    header["recipe"] = recipe.settings()
    header["ansatz"] = ansatz and {"circuit": ir.to_dict(ansatz), "layered": layered}
    tensors = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
    with staged(path, force=force) as draft:
        draft.write_bytes(save(tensors, {"qgcore": json.dumps(header)}))


@contextmanager
def open_model(
    path: PathLike, **code: Any
) -> Iterator[tuple[Recipe, dict[str, Any], dict[str, Tensor]]]:
    """The recipe, header and tensors. An error inside the block is taken for a damaged file."""
    if (path := Path(path).expanduser()).is_dir():
        path /= MODEL_FILE
    if not path.is_file():
        raise InputError(f"There is no model at {path}. Give the path that `qg train` printed.")
    with reading(path, FORMAT, "Copy it again, or train another."), safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {}).get("qgcore", "{}"))
        check_format(header, FORMAT, VERSION, path)
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["version"] == 1:
            _upgrade(header, tensors)
        yield _recipe(header, path, **code), header, tensors


def _upgrade(header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """Turn version 1 into version 2, with the same answers."""
    header["task"] = classification(header["class_names"]).settings()
    header["recipe"]["networks"] = 1
    endless = torch.full_like(tensors["preprocessing.low"], torch.inf)
    tensors |= {"preprocessing.usual_low": -endless, "preprocessing.usual_high": endless}
    if header["recipe"]["protocol"] == "paper":
        return
    if (width := len(tensors["projection.weight"])) < Recipe.fewest_qubits:
        header["recipe"]["qubits"] = width  # Its default was one a feature, however few.
    # Its head began with a batch norm, which at prediction is a gain and a shift.
    names = [name for name in tensors if name.startswith("network.head.")]
    head = {name.removeprefix("network.head."): tensors.pop(name) for name in names}
    gain = head["0.weight"] * (head["0.running_var"] + 1e-5).rsqrt()
    tensors["network.gain"] = gain
    tensors["network.shift"] = head["0.bias"] - head["0.running_mean"] * gain
    tensors["network.size_range"] = torch.tensor([0, torch.inf])
    for old, new in (2, 0), (5, 2):
        tensors |= {
            f"network.head.{new}.{kind}": head[f"{old}.{kind}"] for kind in ("weight", "bias")
        }


def _recipe(header: dict[str, Any], path: Path, **code: Any) -> Recipe:
    settings = header["recipe"] | {name: given for name, given in code.items() if given}
    for name in code:
        if settings[name] is None:
            raise InputError(
                f"{path} was trained with a custom {name}, and a model file holds no code. "
                f"Load it from Python with qgcore.load_model(path, {name}=...)."
            )
    if settings.get("circuit") is not None:
        # Only as data: `make_recipe` would take a text for a module to import.
        settings["circuit"] = ir.from_dict(settings["circuit"])
    elif stored := header["ansatz"]:
        circuit = ir.from_dict(stored["circuit"])
        settings["ansatz"] = _StoredAnsatz(circuit) if stored["layered"] else circuit
    elif settings["ansatz"] not in registry.installed("ansatz"):
        del settings["ansatz"]  # No circuit runs, so its plugin is not needed.
    return make_recipe(**settings)


class _StoredAnsatz(ir.Ansatz):
    def __init__(self, circuit: ir.Circuit) -> None:
        self.circuit = circuit

    def build(self, n_qubits: int, layers: int) -> ir.Circuit:
        return self.circuit
