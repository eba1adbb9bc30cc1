"""Fits that share a device's jobs: rounds on the circuit's weights, then the rest, then tests."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from hashlib import sha256
from math import ceil
from typing import Any

import numpy as np

from qgcore.backends import Backend
from qgcore.data import GraphSet
from qgcore.learning.device.grids import (
    MeasuredGrid,
    get_weights,
    measure_grids,
    on_grid,
    set_weights,
)
from qgcore.learning.device.pricing import DeviceWork, Effort
from qgcore.learning.fit_plan import FitPlan
from qgcore.learning.model import GraphModel
from qgcore.learning.prediction import Prediction
from qgcore.progress import report
from qgcore.spending.state import append_lines, folder, read_lines

ROUND_SHARE = 0.25
"""Of the recipe's epochs. It is the same for any number of rounds, so a rerun retraces its jobs."""
WIDEST_START = 0.1
"""The spread of weights that a recipe wants small. A round undoes only part of a large rotation."""


def fit_in_rounds(fits: Sequence[FitPlan], work: DeviceWork) -> list[GraphModel]:
    """Each round is one call of the backend for all the fits, which learn nothing of each other."""
    backend, budget = work.backend, work.backend.budget
    models = [_start(fit, backend) for fit in fits]
    grids = _measure(models, work, is_shared=True, shifts=work.effort.rounds > 0)
    causes = *grids[0], len(fits), budget.seconds, budget.shots
    rounds, repeats = _first_choice(work.effort, causes, backend)
    for number in range(1, rounds + 1):
        stage = f"Training the circuit's weights, round {number} of {rounds}"
        models = [_round(*each) for each in _in_turn(stage, fits, models, grids)]
        is_last = number == rounds
        grids = _measure(models, work, shifts=not is_last, repeats=repeats if is_last else 1)
    models = [
        fit.run(backend, partial(on_grid, grid=grid))
        for fit, grid in _in_turn("Training on the measured grids", fits, grids)
    ]
    for model in models:
        model.origin |= {"rounds": rounds, "repeats": repeats}
    return models


def predict_afresh(
    models: Sequence[GraphModel], graphs: Sequence[GraphSet], work: DeviceWork
) -> list[Prediction]:
    """Each model's prediction for its own graphs, from a measurement that no training has seen."""
    rounds, repeats = (models[0].origin[name] for name in Effort._fields)
    grids, predictions = _measure(models, work, is_shared=not rounds, repeats=repeats), []
    for model, own, grid in zip(models, graphs, grids, strict=True):
        with on_grid(model, grid):
            predictions.append(model.predict(own))
    return predictions


def _start(fit: FitPlan, backend: Backend) -> GraphModel:
    model, spread = fit.start(backend), fit.recipe.circuit_weight_spread
    if spread and model.circuits[0].weights.requires_grad:
        set_weights(model, min(1, WIDEST_START / spread) * get_weights(model))
    return model


def _measure(
    models: Sequence[GraphModel], work: DeviceWork, *, is_shared: bool = False, **how: Any
) -> list[MeasuredGrid]:
    weights = [get_weights(model) for model in (models[:1] if is_shared else models)]
    grids = measure_grids(models[0].circuits[0].circuit, weights, work.backend, **how)
    return grids * len(models) if is_shared else grids


def _in_turn(stage: str, *of_fits: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    """`zip`, which reports its progress."""
    count = len(of_fits[0])
    for index, items in enumerate(zip(*of_fits, strict=True)):
        report(stage, index, count, f"model {index + 1} of {count}")
        yield items
    report(stage, count, count)


def _round(fit: FitPlan, before: GraphModel, grid: MeasuredGrid) -> GraphModel:
    """The model after a short training of all its parts, from where it was."""

    @contextmanager
    def carrying_on(model: GraphModel) -> Iterator[None]:
        model.load_state_dict(before.state_dict())
        with on_grid(model, grid):
            yield

    epochs = ceil(ROUND_SHARE * fit.recipe.epochs_for(len(fit.graphs)))
    short = replace(fit, recipe=replace(fit.recipe, epochs=epochs, tries=1))
    model = short.run(before.backend, carrying_on)
    parts = [part for part in (fit.graphs, fit.validation) if part]
    settings = fit.recipe.settings(), fit.task.settings(), fit.seed
    causes = *grid, *(part.digests for part in parts), *map(fit.task.truth, parts), settings
    set_weights(model, np.array(_first_choice(get_weights(model).tolist(), causes, model.backend)))
    return model


def _first_choice(choice: Any, causes: Iterable[Any], backend: Backend) -> Any:
    """What was chosen when these very causes first arose. They include a job's shots.

    The journal knows a job by its circuits, so a rerun must ask for the same ones, although prices
    change with each calibration and training on a GPU does not repeat itself exactly.
    """
    if not backend.journals_jobs or backend.rehearsal:
        return choice
    digest = sha256()
    for cause in causes:
        digest.update(cause.tobytes() if isinstance(cause, np.ndarray) else repr(cause).encode())
    append_lines(path := folder("choices") / digest.hexdigest()[:32], choice)
    return read_lines(path)[0]
