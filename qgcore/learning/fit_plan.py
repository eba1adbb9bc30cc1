"""One model's training, from its first weights to its record of where it came from."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from qgcore.backends import Backend
from qgcore.data import GraphSet
from qgcore.learning.epochs import EpochLoop
from qgcore.learning.model import GraphModel
from qgcore.learning.recipe import Recipe
from qgcore.learning.signal import check_signal
from qgcore.learning.splits import check_targets
from qgcore.learning.tasks import Task, make_task

SHORTEST_SOUND_RUN = 60
"""The paper takes an early stop before this epoch for a failed start."""


@dataclass(frozen=True, eq=False)
class FitPlan:
    """A checked fit that has yet to run. Its graphs bring any features of structure."""

    recipe: Recipe
    graphs: GraphSet
    validation: GraphSet | None
    task: Task
    seed: int
    device: torch.device

    def start(self, backend: Backend) -> GraphModel:
        """The untrained model that `run` begins with."""
        with seeded(self.seed, self.device):
            return self._untrained(backend)

    def run(
        self,
        backend: Backend,
        around: Callable[[GraphModel], AbstractContextManager[Any]] = nullcontext,
    ) -> GraphModel:
        """Each try's epochs run inside ``around(model)``."""
        recipe, graphs = self.recipe, self.graphs
        with seeded(self.seed, self.device):
            for _ in range(recipe.tries):
                model = self._untrained(backend)
                with around(model):
                    EpochLoop(model, graphs, self.validation).run()
                if len(model.history) >= min(SHORTEST_SOUND_RUN, recipe.epochs_for(len(graphs))):
                    break
        model.remember(graphs)
        model.remember(self.validation if recipe.patience else None)
        model.origin = {"data": graphs.name, "seed": int(self.seed)}
        model.origin |= {"backend": backend.name, "shots": backend.shots}
        return model.eval()

    def _untrained(self, backend: Backend) -> GraphModel:
        model = new_model(self.graphs, self.recipe, backend, self.task).to(self.device)
        check_signal(model, self.graphs)
        return model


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


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    is_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if is_cpu else [device], device_type=device.type):
        # torch.manual_seed reaches every GPU too, which a fit on the CPU should leave alone.
        (torch.default_generator if is_cpu else torch).manual_seed(int(seed))
        with torch.enable_grad():
            yield
