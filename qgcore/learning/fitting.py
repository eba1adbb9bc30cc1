"""Fitting one model to one set of graphs."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import nn

from qgcore.backends import Backend, get_backend
from qgcore.data import GraphSet, load_graphs
from qgcore.errors import InputError
from qgcore.execution import check_worst_case
from qgcore.learning.cost import fit_cost, structure_cost
from qgcore.learning.epochs import EpochLoop
from qgcore.learning.model import GraphModel
from qgcore.learning.recipe import Recipe
from qgcore.learning.signal import check_signal
from qgcore.learning.splits import check_targets, hold_out
from qgcore.learning.tasks import Task, make_task
from qgcore.seeds import check_seed

SHORTEST_SOUND_RUN = 60
"""The paper takes an early stop before this epoch for a failed start."""


def fit(
    data: Any,
    recipe: Recipe | None = None,
    *,
    task: Task | None = None,
    validation: Any = None,
    backend: str | Backend = "native",
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> GraphModel:
    """A model trained on ``data``, which is anything that `load_graphs` takes.

    The same seed gives the same model on a CPU, and torch's own random state is left as it was.

    Args:
        task: From `make_task`. By default it is that of the graphs, as `load_graphs` read them.
        validation: Graphs to score after each epoch. With a ``patience`` they decide when to stop
            and which epoch's weights to keep; if there are none, a fifth of ``data`` is held back.
    """
    if not isinstance(recipe, Recipe | None):
        raise InputError(f"fit takes a Recipe, not {recipe!r}. Make one with qgcore.make_recipe.")
    recipe, graphs = recipe or Recipe(), load_graphs(data)
    if not isinstance(task, Task | None):
        raise InputError(
            f"To set the task, give fit the graphs of load_graphs(data, task={task!r})."
        )
    task = task or make_task(graphs)
    check_seed(seed)
    device, backend = get_device(device), seeded_backend(backend, seed)
    origin = {"data": graphs.name, "graphs": len(graphs), "seed": int(seed)}
    if validation is None:
        graphs, validation = with_validation(graphs, recipe, seed)
    else:
        validation = load_graphs(validation, encoding=graphs.encoding)
    check_worst_case(
        lambda paid: sum(
            (structure_cost(recipe, part, paid) for part in (graphs, validation)),
            fit_cost(recipe, graphs, validation, paid),
        ),
        backend,
    )
    with backend, _seeded(seed, device):
        graphs = recipe.with_structure(graphs, backend)
        validation = validation and recipe.with_structure(validation, backend)
        for _ in range(recipe.tries):
            model = new_model(graphs, recipe, backend, task).to(device)
            check_signal(model, graphs)
            EpochLoop(model, graphs, validation).run()
            if len(model.history) >= min(SHORTEST_SOUND_RUN, recipe.epochs_for(len(graphs))):
                break
    model.remember(graphs)
    model.remember(validation if recipe.patience else None)
    model.origin = origin | {"backend": backend.name, "shots": backend.shots}
    return model.eval()


def refit(
    model: GraphModel, data: Any, embeddings: np.ndarray, *, seed: int = 0, **settings: Any
) -> GraphModel:
    """A copy of ``model`` whose network has gone on training on fixed ``embeddings``.

    No circuit runs. ``embeddings`` are `GraphModel.embed` of ``data``, as a device measured
    them. ``settings`` change the training, as in ``epochs=20, lr=1e-3``.
    """
    check_seed(seed)
    graphs, tuned = model.read(data), deepcopy(model)
    tuned.remember(graphs)
    graphs = model.prepare(graphs, embeddings)
    tuned.network.requires_grad_()
    tuned.recipe = model.recipe.retrained(**settings)
    with _seeded(seed, model.preprocessing.axes.device):
        EpochLoop(tuned, *with_validation(graphs, tuned.recipe, seed), embedded=True).run()
    tuned.origin["refit_seed"] = int(seed)
    return tuned.eval()


def with_validation(
    graphs: GraphSet, recipe: Recipe, seed: int
) -> tuple[GraphSet, GraphSet | None]:
    """The graphs to train on, and those held back if the recipe stops early."""
    check_targets(graphs)
    if not recipe.patience:
        return graphs, None
    split = hold_out(graphs, seed)
    return graphs.subset(split.train), graphs.subset(split.test)


def new_model(
    graphs: GraphSet, recipe: Recipe, backend: str | Backend, task: Task | None = None
) -> GraphModel:
    """An untrained model, with its preprocessing and its task fitted to ``graphs``."""
    check_targets(graphs)
    task = task or make_task(graphs)
    model = GraphModel(recipe, graphs.encoding, task.fitted(task.truth(graphs)), backend)
    model.fit_preprocessing(graphs)
    model.network.fit(graphs)
    for layer in model.circuits:
        if recipe.circuit_weight_spread and layer.weights.requires_grad:
            nn.init.normal_(layer.weights, std=recipe.circuit_weight_spread)
    return model


def seeded_backend(backend: str | Backend, seed: int) -> Backend:
    """A backend given by name follows the run's seed; a configured one keeps its own."""
    return get_backend(backend, seed=seed if isinstance(backend, str) else None)


def get_device(device: str | torch.device) -> torch.device:
    """The torch device of that name, if this machine has it."""
    try:
        found = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"Unknown device {device!r}. Use cpu, cuda or cuda:N.") from error
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    is_known = accelerator and accelerator.type == found.type
    present = torch.accelerator.device_count() if is_known else 0
    if found.type == "cpu" or (found.index or 0) < present:
        return found
    raise InputError(
        f"Device {str(device)!r} is not available: torch {torch.__version__} finds no such GPU. "
        "Use --device cpu, or install a build of torch for your GPU."
    )


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    is_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if is_cpu else [device], device_type=device.type):
        # torch.manual_seed reaches every GPU too, which a fit on the CPU should leave alone.
        (torch.default_generator if is_cpu else torch).manual_seed(int(seed))
        with torch.enable_grad():
            yield
