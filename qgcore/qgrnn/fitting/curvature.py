"""The quadratic models from which `minimize` takes its steps."""

from collections.abc import Callable
from typing import Any

import numpy as np

Bounds = tuple[np.ndarray, np.ndarray]

ROUNDING = 1e-12

STALE_STRIDES = 0.3
ACTIVE_SET_ROUNDS = 6
LEAST_GAIN = 0.05


class LearnedCurvature:
    """A dense Hessian for each problem, which BFGS learns from the steps."""

    def __init__(self, estimates: np.ndarray) -> None:
        self._matrices = _stiffened(estimates)

    def steps(
        self, active: np.ndarray, _: np.ndarray, slopes: np.ndarray, room: Bounds | None
    ) -> np.ndarray:
        return _newton_steps(self._matrices[active], slopes, room)

    def update(self, active: np.ndarray, steps: np.ndarray, changes: np.ndarray) -> None:
        self._matrices[active] = _updated(self._matrices[active], steps, changes)


class MeasuredCurvature:
    """One problem's sparse Hessian, which is worked out afresh once the point has moved far."""

    def __init__(
        self, measure: Callable[[np.ndarray], Any], point: np.ndarray, stride: float | np.ndarray
    ) -> None:
        self._measure, self._stride = measure, stride
        self._point, self._matrix = point.copy(), measure(point)

    def steps(
        self, _: np.ndarray, points: np.ndarray, slopes: np.ndarray, room: Bounds | None
    ) -> np.ndarray:
        if np.abs((points[0] - self._point) / self._stride).max() > STALE_STRIDES:
            self._point, self._matrix = points[0].copy(), self._measure(points[0])
        reach = self._stride * np.ones(points.shape[1])
        least, most = (room[0][0], room[1][0]) if room else (-reach, reach)
        step, gain = sparse_step(self._matrix, slopes[0], least, most)
        return step[None] * (abs(gain) > LEAST_GAIN)

    def update(self, *_: np.ndarray) -> None:
        pass


def sparse_step(
    matrix: Any, slope: np.ndarray, least: np.ndarray, most: np.ndarray
) -> tuple[np.ndarray, float]:
    """The step to about the lowest point of a quadratic within a box, and how far it falls."""
    step, pull, diagonal = np.zeros(len(slope)), slope, matrix.diagonal()
    best, held = (step, 0.0), None
    for _ in range(ACTIVE_SET_ROUNDS):
        wanted = step - pull / diagonal
        sides = (wanted >= most).astype(int) - (wanted <= least)
        if np.array_equal(sides, held):  # type: ignore[arg-type]
            break
        held, free = sides, np.flatnonzero(sides == 0)
        step = np.select([sides > 0, sides < 0], [most, least])
        if len(free):
            step[free] = -solver(matrix[free][:, free])((slope + matrix @ step)[free])
        pull, inside = slope + matrix @ step, step.clip(least, most)
        if (gain := -inside @ (slope + matrix @ inside / 2)) > best[1]:
            best = inside, float(gain)
    if best[1] > 0:
        return best
    # The active set has not settled. The steepest way down is slow, but sure.
    step = (-slope / diagonal).clip(least, most)
    step *= min(1, -(slope @ step) / max(step @ (matrix @ step), 1e-300))
    return step, float(-step @ (slope + matrix @ step / 2))


def solver(matrix: Any) -> Callable[[np.ndarray], np.ndarray]:
    """Multiplies by the inverse of a sparse, positive matrix."""
    from scipy.sparse.linalg import splu

    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve


def _newton_steps(curvature: np.ndarray, slopes: np.ndarray, room: Bounds | None) -> np.ndarray:
    """To the lowest point of each quadratic model within ``room``.

    Clipping a free step could lead uphill, and scaling it would let a flat direction stall all.
    """
    if room is None:
        return -np.linalg.solve(curvature, slopes[..., None])[..., 0]
    from scipy.optimize import lsq_linear

    steps = []
    for matrix, slope, least, most in zip(curvature, slopes, *room, strict=True):
        units = np.sqrt(matrix.diagonal())
        values, vectors = np.linalg.eigh(matrix / np.outer(units, units))
        roots = np.sqrt(values.clip(min=ROUNDING))
        system = roots[:, None] * vectors.T, -(slope / units) @ vectors / roots
        steps.append(lsq_linear(*system, (least * units, most * units), method="bvls").x / units)
    return np.array(steps)


def _updated(curvature: np.ndarray, steps: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """The BFGS update, with Powell's damping to keep it positive where the loss is concave."""
    expected = np.vecdot(curvature, steps[:, None])
    promised, seen = np.vecdot(steps, expected).clip(min=1e-300), np.vecdot(steps, changes)
    trust = 0.8 * promised / np.maximum(promised - seen, 0.8 * promised)
    changes = expected + trust[:, None] * (changes - expected)
    added = changes / np.sqrt(np.vecdot(steps, changes).clip(min=1e-300))[:, None]
    removed = expected / np.sqrt(promised)[:, None]
    change = added[:, None] * added[:, :, None] - removed[:, None] * removed[:, :, None]
    return _stiffened(_stiffened(curvature) + change)


def _stiffened(curvature: np.ndarray) -> np.ndarray:
    """Slightly more positive, so that rounding cannot wear a soft direction down to nothing."""
    return curvature * (1 + ROUNDING * np.eye(curvature.shape[-1]))
