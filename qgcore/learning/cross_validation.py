"""Cross-validation: what it may cost, and its fits in turn or side by side."""

from collections import deque
from collections.abc import Iterable, Sequence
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
from qgcore.execution import check_worst_case
from qgcore.learning.cost import embedding_cost, fit_cost
from qgcore.learning.device.pricing import DeviceWork
from qgcore.learning.device.rounds import fit_in_rounds, predict_afresh
from qgcore.learning.epochs import PROGRESS, is_light, one_thread, suits_one_thread
from qgcore.learning.fit_plan import FitPlan
from qgcore.learning.fitting import fit, get_device, seeded_backend, with_validation
from qgcore.learning.folds import CrossValidation, Fold
from qgcore.learning.model import GraphModel
from qgcore.learning.processes import LocalWorkers, room_for_processes
from qgcore.learning.recipe import Recipe, make_recipe
from qgcore.learning.splits import Split, check_targets, choose_folds
from qgcore.learning.tasks import Task, make_task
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
    task: Task
    splits: list[Split]
    seed: int
    device: torch.device

    @cached_property
    def fits(self) -> list[Split]:
        """Each fold's, and last the kept model's, unless one fold has trained on all its graphs."""
        train = np.unique(np.concatenate([split.train for split in self.splits]))
        if len(train) == len(self.splits[-1].train):
            return self.splits
        unseen = np.setdiff1d(np.arange(len(self.graphs)), train)
        lists = [split.valid for split in self.splits if split.valid is not None]
        valid = np.intersect1d(unseen, np.concatenate([unseen[:0], *lists]))
        return [
            *self.splits,
            Split(train, np.setdiff1d(unseen, valid), valid if valid.size else None),
        ]

    def parts(self, split: Split) -> tuple[GraphSet, GraphSet | None]:
        """The graphs that a fit trains on, and any that decide when it stops."""
        training = self.graphs.subset(split.train)
        if split.valid is None:
            return with_validation(training, self.recipe, self.seed)
        check_targets(training)
        return training, self.graphs.subset(split.valid)

    def cost(self, backend: Backend) -> Cost:
        """The most that `run` could use."""
        if (work := self._work(backend)).uses_grids:
            return work.cost
        total = work.besides
        for split in self.fits:
            total += fit_cost(self.recipe, *self.parts(split), backend)
        for split in self.splits:
            total += embedding_cost(self.recipe, self.graphs.subset(split.test), backend)
        return total

    def advice(self, backend: Backend) -> str:
        """What would fit, if the budget does not cover `cost`."""
        return self._work(backend).advice()

    def run(self, backend: Backend) -> CrossValidation:
        (work := self._work(backend)).settle()
        plan = replace(self, graphs=self.recipe.with_structure(self.graphs, backend))
        if work.uses_grids:
            return plan._run_on_grids(work)
        models = plan._fit_all(backend)
        folds = [plan._tested(*pair) for pair in zip(self.splits, models, strict=False)]
        report(self._title, 1, 1)
        return CrossValidation(plan.graphs, folds, models[-1])

    def fold(self, index: int, backend: Backend) -> Fold:
        """One fold of `run` on its own."""
        return self._tested(self.splits[index], self._fit(index, backend))

    def _work(self, backend: Backend) -> DeviceWork:
        return DeviceWork(self.recipe, [self.graphs], backend, len(self.fits), len(self.splits))

    def _run_on_grids(self, work: DeviceWork) -> CrossValidation:
        fits = [
            FitPlan(self._recipe_for(split), *self.parts(split), self.task, self.seed, self.device)
            for split in self.fits
        ]
        models = fit_in_rounds(fits, work)
        for split, model in zip(self.fits, models, strict=True):
            model.origin |= self._origin(split)
        tests = [self.graphs.subset(split.test) for split in self.splits]
        predictions = predict_afresh(models[: len(tests)], tests, work)
        folds = list(map(Fold, self.splits, models, predictions))
        return CrossValidation(self.graphs, folds, models[-1])

    def _tested(self, split: Split, model: GraphModel) -> Fold:
        return Fold(split, model, model.predict(self.graphs.subset(split.test)))

    @property
    def _title(self) -> str:
        return f"Cross-validating on {self.graphs.name}"

    def _count_processes(self, backend: Backend) -> int:
        """More than one where a fit is long, takes one thread, and is the same anywhere."""
        recipe, graphs, fits = self.recipe, self.graphs, len(self.fits)
        is_long = graphs.n_nodes * recipe.epochs_for(len(graphs)) >= NODE_EPOCHS_FOR_PROCESSES
        is_small = suits_one_thread(recipe, graphs) and self.device.type == "cpu"
        is_named = all(isinstance(n, str) for n in (recipe.embedder, recipe.conv, recipe.ansatz))
        is_portable = is_named and backend.capabilities.copyable and not backend.shots
        # A fresh process starts in single precision, and a daemon may start none.
        can_start = torch.get_default_dtype() == torch.float32 and not current_process().daemon
        if not (is_long and is_small and is_light(graphs) and is_portable and can_start):
            return 1
        rounds = ceil(fits / min(get_num_threads(), room_for_processes()))
        return ceil(fits / rounds)

    def _fit_all(self, backend: Backend) -> list[GraphModel]:
        """This process takes its share too, and its progress stands for that of any others."""
        fits, count, turns = len(self.fits), self._count_processes(backend), counter()

        def fit_here(index: int) -> GraphModel:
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

    def _fit(self, index: int, backend: Backend) -> GraphModel:
        split = self.fits[index]
        is_all = len(split.train) == len(self.graphs)
        model = fit(
            self.graphs if is_all else self.graphs.subset(split.train),
            self._recipe_for(split),
            task=self.task,
            validation=None if split.valid is None else self.graphs.subset(split.valid),
            backend=backend,
            seed=self.seed,
            device=self.device,
        )
        model.origin |= self._origin(split)
        return model

    def _recipe_for(self, split: Split) -> Recipe:
        if split.valid is None or self.recipe.patience:
            return self.recipe
        # Graphs that were set aside for the purpose choose the epoch to keep.
        return replace(self.recipe, patience=self.recipe.epochs_for(len(split.train)))

    def _origin(self, split: Split) -> dict[str, Any]:
        used = split.train if split.valid is None else np.hstack([split.train, split.valid])
        held_out = np.setdiff1d(range(len(self.graphs)), used).tolist()
        return {"graphs": len(split.train), "held_out": held_out}


def plan_folds(
    graphs: GraphSet,
    recipe: Recipe,
    *,
    metric: str | None = None,
    folds: int | None = None,
    split: str | None = None,
    splits: PathLike | Iterable[Any] | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> FoldPlan:
    """Check all that `train` needs, so that no fault waits for the last fold."""
    check_seed(seed)
    device, task = get_device(device), make_task(graphs, metric)
    graphs, chosen = choose_folds(
        graphs,
        task,
        folds=folds,
        split=split,
        splits=splits,
        usual=FOLDS,
        seed=seed,
        together=recipe.keeps_copies_together,
    )
    plan = FoldPlan(graphs, recipe, task, chosen, seed, device)
    for fold in chosen:
        task.fitted(task.truth(plan.parts(fold)[0]))
    return plan


def train(
    data: Any,
    *,
    target: str | Sequence[str] | None = None,
    task: str | None = None,
    metric: str | None = None,
    protocol: str = "default",
    folds: int | None = None,
    split: str | None = None,
    splits: PathLike | Iterable[Any] | None = None,
    backend: str | Backend = "native",
    seed: int = 0,
    device: str | torch.device = "cpu",
    **settings: Any,
) -> CrossValidation:
    """Cross-validate a model on ``data``, and fit the one to keep.

    Args:
        data: Anything that `load_graphs` takes, with targets.
        target, task: As for `load_graphs`: the columns to predict, and how to read them.
        metric: The headline, such as ``"roc-auc"``. Every metric of the task is reported.
        folds: How many; five unless there are ``splits``.
        split: What stays on one side of a fold: ``"scaffold"`` or ``"group:COLUMN"``.
        splits: Your own, as a JSON file or a list of ``{"train", "test"}`` with any ``"valid"``.
        seed: Decides the folds, the initial weights and all noise in training.
        settings: Any field of `Recipe`, such as ``embedder="mlp-d"`` or ``hidden=128``.
    """
    recipe, graphs = make_recipe(protocol, **settings), load_graphs(data, target=target, task=task)
    plan = plan_folds(
        graphs,
        recipe,
        metric=metric,
        folds=folds,
        split=split,
        splits=splits,
        seed=seed,
        device=device,
    )
    backend = seeded_backend(backend, seed)
    check_worst_case(plan.cost, backend, advice=plan.advice)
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
