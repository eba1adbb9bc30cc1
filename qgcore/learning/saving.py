"""The model file: safetensors, with everything else as JSON in its metadata."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save

from qgcore import ir, registry
from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError
from qgcore.learning.classifier import Epoch, GraphClassifier
from qgcore.learning.recipe import Recipe, make_recipe
from qgcore.qfe.embedders import Embedder
from qgcore.storage import PathLike, check_format, reading, staged, stamp
from qgcore.summaries import plain

FORMAT, VERSION = "qgcore model", 2
MODEL_FILE = "model.safetensors"
"""The model's name in the folder that `qg train` writes."""


def save_model(model: GraphClassifier, path: PathLike, *, force: bool = False) -> None:
    header = stamp(FORMAT, "torch", version=VERSION) | {
        "recipe": model.recipe.settings(),
        "ansatz": _ansatz_data(model),
        "encoding": model.encoding,
        "class_names": model.class_names,
        "history": model.history,
        "origin": model.origin,
        "guess": plain(model.guess),
    }
    tensors = {name: value.cpu().contiguous().clone() for name, value in model.state_dict().items()}
    if model.trained_on is not None:
        tensors["trained_on"] = torch.tensor(model.trained_on)
    with staged(path, force=force) as draft:
        draft.write_bytes(save(tensors, {"qgcore": json.dumps(header)}))


def load_model(
    path: PathLike,
    backend: str | Backend = "native",
    *,
    conv: Callable[[int, int], torch.nn.Module] | None = None,
    embedder: type[Embedder] | None = None,
) -> GraphClassifier:
    """The classifier in a model file, or in the folder that `qg train` wrote.

    It runs on ``backend``, whichever trained it. A file holds no code, so a model made with your
    own ``conv`` function or unregistered ``embedder`` class needs it again here.
    """
    path, backend = Path(path).expanduser(), get_backend(backend)
    if path.is_dir():
        path /= MODEL_FILE
    if not path.is_file():
        raise InputError(f"There is no model at {path}. Give the path that `qg train` printed.")
    with reading(path, FORMAT, "Copy it again, or train another."), safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {}).get("qgcore", "{}"))
        check_format(header, FORMAT, VERSION, path)
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        recipe = _recipe(header, path, conv=conv, embedder=embedder)
        with torch.random.fork_rng([]):
            model = GraphClassifier(recipe, header["encoding"], header["class_names"], backend)
        model.trained_on = tensors.pop("trained_on").numpy() if "trained_on" in tensors else None
        model.guess = np.array(header["guess"]) if header.get("guess") else None
        if header["version"] == 1:
            tensors = {name: model.get_buffer(name) for name in _newer_buffers(model)} | tensors
        model.to(tensors["preprocessing.axes"].dtype).load_state_dict(tensors)
        model.history = [Epoch(*epoch) for epoch in header["history"]]
        model.origin = header["origin"]
    return model.eval()


def _newer_buffers(model: GraphClassifier) -> list[str]:
    """Those that version 1 lacks. Until they are fitted they change nothing."""
    newer = ("preprocessing.usual_low", "preprocessing.usual_high", "network.size_range")
    return [name for name in newer if name in model.state_dict()]


def _recipe(header: dict[str, Any], path: Path, **code: Any) -> Recipe:
    settings = header["recipe"] | {name: given for name, given in code.items() if given}
    for name in code:
        if settings[name] is None:
            raise InputError(
                f"{path} was trained with a custom {name}, and a model file holds no code. "
                f"Load it from Python with qgcore.load_model(path, {name}=...)."
            )
    if stored := header["ansatz"]:
        circuit = ir.from_dict(stored["circuit"])
        settings["ansatz"] = _StoredAnsatz(circuit) if stored["layered"] else circuit
    elif settings["ansatz"] not in registry.installed("ansatz"):
        del settings["ansatz"]  # No circuit runs, so its plugin is not needed.
    return make_recipe(**settings)


def _ansatz_data(model: GraphClassifier) -> dict[str, Any] | None:
    """The ansatz as a circuit, so that the file outlives the plugin or script that built it."""
    if not model.circuits:
        return None
    layered = not isinstance(model.recipe.ansatz, ir.Circuit)
    return {"circuit": ir.to_dict(model.circuits[0].ansatz), "layered": layered}


class _StoredAnsatz(ir.Ansatz):
    def __init__(self, circuit: ir.Circuit) -> None:
        self.circuit = circuit

    def build(self, n_qubits: int, layers: int) -> ir.Circuit:
        return self.circuit
