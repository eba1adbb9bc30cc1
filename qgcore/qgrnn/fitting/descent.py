"""Optimisers that move many independent problems at once, so that a step is one batch of circuits.

SciPy's take one problem at a time, and no first guess at the curvature.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qgcore.progress import report
from qgcore.qgrnn.fitting.curvature import ROUNDING, Bounds, LearnedCurvature, MeasuredCurvature

Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From points (some, size) and the problems that they belong to, to losses and gradients."""


class Descent(NamedTuple):
    points: np.ndarray
    losses: np.ndarray
    history: np.ndarray
    """(evaluations, problems): the loss so far, or NaN once a problem has finished."""


def minimize(
    objective: Objective,
    start: np.ndarray,
    curvature: np.ndarray | Callable[[np.ndarray], Any],
    *,
    tolerance: float | np.ndarray,
    stride: float | np.ndarray,
    iterations: int,
    bounds: Bounds | None = None,
) -> Descent:
    """Damped BFGS, from ``start`` (problems, size) and a positive estimate of each Hessian.

    A problem is finished when its next step is within ``tolerance``. No step moves a coordinate
    further than ``stride``, or outside ``bounds``.

    One problem that is too large for BFGS takes Gauss-Newton steps instead. Its ``curvature`` is a
    function from a point to a sparse matrix.

    >>> def bowl(points, _):
    ...     return ((points - 2) ** 2).sum(axis=1), 2 * (points - 2)
    >>> found = minimize(bowl, np.zeros((1, 2)), np.eye(2), tolerance=1e-9, stride=1, iterations=20)
    >>> found.points.round(6).tolist()
    [[2.0, 2.0]]
    """
    points, active = start.astype(float), np.arange(len(start))
    model = (
        MeasuredCurvature(curvature, points[0], stride)
        if callable(curvature)
        else LearnedCurvature(np.broadcast_to(curvature, (*points.shape, points.shape[1])))
    )
    lower, upper = bounds or (-np.inf, np.inf)
    losses, gradients = objective(points, active)
    history, caution = [losses.copy()], np.ones(len(points))
    for iteration in range(iterations):
        report("Fitting", iteration, iterations, f"loss {losses.max():.3g}")
        here, slopes = points[active], gradients[active]
        room = bounds and (np.maximum(lower - here, -stride), np.minimum(upper - here, stride))
        steps = model.steps(active, here, slopes, room)
        steps *= (caution[active] / np.abs(steps / stride).max(axis=1).clip(min=1))[:, None]
        trials = np.clip(here + steps, lower, upper)
        is_done = (np.abs(steps) <= tolerance).all(axis=1)
        points[active[is_done]] = trials[is_done]
        active, trials = active[~is_done], trials[~is_done]
        if not len(active):
            break

        new_losses, new_gradients = objective(trials, active)
        model.update(active, trials - points[active], new_gradients - gradients[active])
        is_better = new_losses <= losses[active] + ROUNDING * (1 + np.abs(new_losses))
        caution[active] = np.minimum(1, caution[active] * np.where(is_better, 4, 0.25))
        moved = active[is_better]
        points[moved], losses[moved] = trials[is_better], new_losses[is_better]
        gradients[moved] = new_gradients[is_better]
        history.append(np.full(len(points), np.nan))
        history[-1][active] = losses[active]
    report("Fitting", iterations, iterations)
    return Descent(points, losses, np.array(history))


def adam(objective: Objective, start: np.ndarray, *, rate: float, epochs: int) -> Descent:
    """Adam with its usual decay rates, for a fixed number of steps."""
    points, everyone = start.astype(float), np.arange(len(start))
    mean, square, history = np.zeros_like(points), np.zeros_like(points), []
    for epoch in range(1, epochs + 1):
        losses, gradients = objective(points, everyone)
        history.append(losses)
        report("Adam's epochs", epoch, epochs, f"loss {losses.max():.3g}")
        mean += 0.1 * (gradients - mean)
        square += 0.001 * (gradients**2 - square)
        points -= rate * mean / (1 - 0.9**epoch) / (np.sqrt(square / (1 - 0.999**epoch)) + 1e-8)
    return Descent(points, history[-1], np.array(history))
