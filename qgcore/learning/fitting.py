"""Fitting one model to one set of graphs."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch

from qgcore.backends import Backend, get_backend
from qgcore.data import GraphSet, load_graphs
from qgcore.errors import InputError
from qgcore.execution import check_worst_case
from qgcore.learning.cost import fit_cost
from qgcore.learning.device.pricing import DeviceWork
from qgcore.learning.device.rounds import fit_in_rounds
from qgcore.learning.epochs import EpochLoop
from qgcore.learning.fit_plan import FitPlan, seeded
from qgcore.learning.model import GraphModel
from qgcore.learning.recipe import Recipe
from qgcore.learning.splits import check_targets, hold_out
from qgcore.learning.tasks import Task, make_task
from qgcore.seeds import check_seed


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
    n_graphs = len(graphs)
    if validation is None:
        graphs, validation = with_validation(graphs, recipe, seed)
    else:
        validation = load_graphs(validation, encoding=graphs.encoding)
    work = DeviceWork(recipe, [graphs, *filter(None, [validation])], backend)
    check_worst_case(
        lambda paid: (
            work.cost
            if work.uses_grids
            else work.besides + fit_cost(recipe, graphs, validation, paid)
        ),
        backend,
        advice=lambda _: work.advice(),
    )
    work.settle()
    with backend:
        graphs = recipe.with_structure(graphs, backend)
        validation = validation and recipe.with_structure(validation, backend)
        plan = FitPlan(recipe, graphs, validation, task, seed, device)
        model = fit_in_rounds([plan], work)[0] if work.uses_grids else plan.run(backend)
    model.origin["graphs"] = n_graphs
    return model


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
    if not model.task.guess:  # A file of version 1 does not record the class shares.
        tuned.task = model.task.fitted(model.task.truth(graphs))
    graphs = model.prepare(graphs, embeddings)
    tuned.network.requires_grad_()
    tuned.recipe = model.recipe.retrained(**settings)
    with seeded(seed, model.preprocessing.axes.device):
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
