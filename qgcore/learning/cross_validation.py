"""Cross-validation: what it may cost, and its fits in turn or side by side."""

from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from contextvars import copy_context
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count as counter
from math import ceil
from multiprocessing import current_process
from typing import Any

import numpy as np
import torch
from torch import get_num_threads

from qgcore.backends import Backend, Usage
from qgcore.data import GraphSet, load_graphs
from qgcore.errors import InputError
from qgcore.execution import check_worst_case
from qgcore.learning.cost import embedding_cost, fit_cost
from qgcore.learning.epochs import PROGRESS, one_thread, suits_one_thread
from qgcore.learning.fitting import fit, get_device, seeded_backend
from qgcore.learning.folds import CrossValidation, Fold
from qgcore.learning.model import GraphClassifier
from qgcore.learning.processes import LocalWorkers, room_for_processes
from qgcore.learning.recipe import Recipe, make_recipe
from qgcore.learning.splits import Split, read_splits, stratified_folds, with_validation
from qgcore.progress import report, watching
from qgcore.seeds import check_seed
from qgcore.spending import Cost
from qgcore.storage import PathLike

FOLDS = 5
NODE_EPOCHS_FOR_PROCESSES = 500_000
"""A shorter fit takes little longer than a process does to import torch."""


@dataclass(frozen=True, eq=False)
class FoldPlan:
    """A checked cross-validation that has yet to run."""

    graphs: GraphSet
    recipe: Recipe
    splits: list[Split]
    seed: int
    device: torch.device

    @cached_property
    def training_sets(self) -> list[np.ndarray]:
        """Each fold's, and last the kept model's, unless one fold has trained on it all."""
        sets = [split.train for split in self.splits]
        union = np.unique(np.concatenate(sets))
        return sets if len(union) == len(sets[-1]) else [*sets, union]

    def cost(self, backend: Backend) -> Cost:
        """The most that `run` could use."""
        total = Cost()
        for indices in self.training_sets:
            parts = with_validation(self.graphs.subset(indices), self.recipe, self.seed)
            total += fit_cost(self.recipe, *parts, backend)
        for split in self.splits:
            total += embedding_cost(self.recipe, self.graphs.subset(split.test), backend)
        return total

    def run(self, backend: Backend) -> CrossValidation:
        models = self._fit_all(backend)
        folds = [
            Fold(split, model, model.predict(self.graphs.subset(split.test)))
            for split, model in zip(self.splits, models, strict=False)
        ]
        report(self._title, 1, 1)
        return CrossValidation(self.graphs, folds, models[-1])

    @property
    def _title(self) -> str:
        return f"Cross-validating on {self.graphs.name}"

    def _count_processes(self, backend: Backend) -> int:
        """More than one where a fit is long, takes one thread, and is the same anywhere."""
        recipe, graphs, fits = self.recipe, self.graphs, len(self.training_sets)
        is_long = graphs.n_nodes * recipe.epochs_for(len(graphs)) >= NODE_EPOCHS_FOR_PROCESSES
        is_small = suits_one_thread(recipe, graphs) and self.device.type == "cpu"
        is_named = all(isinstance(n, str) for n in (recipe.embedder, recipe.conv, recipe.ansatz))
        is_portable = is_named and backend.capabilities.copyable and not backend.shots
        # A fresh process starts in single precision, and a daemon may start none.
        can_start = torch.get_default_dtype() == torch.float32 and not current_process().daemon
        if not (is_long and is_small and is_portable and can_start):
            return 1
        rounds = ceil(fits / min(get_num_threads(), room_for_processes()))
        return ceil(fits / rounds)

    def _fit_all(self, backend: Backend) -> list[GraphClassifier]:
        """This process takes its share too, and its progress stands for that of any others."""
        fits, count, turns = len(self.training_sets), self._count_processes(backend), counter()

        def fit_here(index: int) -> GraphClassifier:
            is_fold = index < len(self.splits)
            stage = f"fold {index + 1} of {len(self.splits)}" if is_fold else "the model to keep"
            stage += f", {count} at a time" if count > 1 else ""
            share = ceil(fits / count)
            with _as_stage(self._title, min(next(turns), share - 1), share, stage):
                return self._fit(index, backend)

        # Another thread pickles these, so they must not change meanwhile.
        plan, unused = replace(self, graphs=copy(self.graphs)), copy(backend)
        unused.usage = Usage()
        with closing(LocalWorkers(count - 1)) as pool, one_thread() if count > 1 else nullcontext():
            pool.warm_up(__name__)
            jobs = pool.run(deque(range(fits)), lambda i: partial(plan._fit, i, unused), fit_here)
            models = [model for _, model in sorted(jobs)]
        for model in models:
            if model.backend is not backend:
                backend.usage.add(model.backend.usage)
                model.backend = backend
        return models

    def _fit(self, index: int, backend: Backend) -> GraphClassifier:
        indices = self.training_sets[index]
        part = self.graphs.subset(indices)
        model = fit(part, self.recipe, backend=backend, seed=self.seed, device=self.device)
        model.origin["held_out"] = np.delete(np.arange(len(self.graphs)), indices).tolist()
        return model


def plan_folds(
    data: Any,
    recipe: Recipe,
    *,
    folds: int | None = None,
    splits: PathLike | Iterable[Any] | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> FoldPlan:
    """Read and check all that `train` needs, so that no fault waits for the last fold."""
    check_seed(seed)
    device = get_device(device)
    if folds is not None and splits is not None:
        raise InputError("Splits decide the folds, so give either folds or splits, not both.")
    graphs = load_graphs(data)
    if splits is None:
        count = FOLDS if folds is None else folds
        chosen = stratified_folds(graphs, count, seed, together=recipe.keeps_copies_together)
    else:
        chosen = read_splits(splits, len(graphs))
    for split in chosen:
        with_validation(graphs.subset(split.train), recipe, seed)
    return FoldPlan(graphs, recipe, chosen, seed, device)


def train(
    data: Any,
    *,
    protocol: str = "default",
    folds: int | None = None,
    splits: PathLike | Iterable[Any] | None = None,
    backend: str | Backend = "native",
    seed: int = 0,
    device: str | torch.device = "cpu",
    **settings: Any,
) -> CrossValidation:
    """Cross-validate a classifier on ``data``, and fit the one to keep.

    Args:
        data: Anything that `load_graphs` takes, with labels.
        folds: How many stratified folds; five unless there are ``splits``.
        splits: Your own, as a JSON file or a list of ``{"train": [...], "test": [...]}``.
        seed: Decides the folds, the initial weights and all noise in training.
        settings: Any field of `Recipe`, such as ``embedder="mlp-d"`` or ``hidden=128``.
    """
    recipe = make_recipe(protocol, **settings)
    plan = plan_folds(data, recipe, folds=folds, splits=splits, seed=seed, device=device)
    backend = seeded_backend(backend, seed)
    check_worst_case(plan.cost, backend)
    with backend:
        return plan.run(backend)


def _as_stage(whole: str, index: int, count: int, stage: str) -> AbstractContextManager[None]:
    """Report one fit as part of ``whole``, so that the time left is that of the whole run."""
    outside = copy_context()

    def relay(title: str, done: float, total: float | None, detail: str) -> None:
        if title != PROGRESS or not total:
            outside.run(report, title, done, total, detail)
        elif done < total:
            outside.run(report, whole, index + done / total, count, f"{stage}, {detail}")

    return watching(relay)
