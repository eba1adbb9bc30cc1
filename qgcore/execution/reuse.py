"""Row reuse: two exact ways to answer many rows with few circuits."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from math import inf, pi, prod

import numpy as np

from qgcore.backends import Backend, Gradient, Pullback, Request
from qgcore.execution.checks import answer_shape
from qgcore.execution.plan import Evaluation, Plan
from qgcore.ir import GATES, Circuit, Counts, Parameter, State
from qgcore.simulation import NoisySimulator

# Rough costs, to weigh against a backend's `seconds_per_row`.
SECONDS_TO_REUSE = 1e-4
SECONDS_TO_SORT_A_ROW = 3e-7
SECONDS_PER_GRID_WEIGHT = 2e-9
SECONDS_PER_MULTIPLICATION = 5e-11

CHUNK_WEIGHTS = 2**17
ALL = slice(None)
_GRID_ANGLES = np.array([0, 2 * pi / 3, 4 * pi / 3])


class Reuse(ABC):
    """Runs ``request`` in place of the caller's rows."""

    name: str
    request: Request

    @abstractmethod
    def expand(self, answer: np.ndarray, rows: slice = ALL) -> np.ndarray:
        """The answer for these of the caller's rows, from that to ``request``."""

    @abstractmethod
    def pull_back(self, cotangent: np.ndarray, answer: np.ndarray, inner: Pullback) -> Gradient: ...

    def finish(self, evaluations: Iterator[Evaluation]) -> Evaluation:
        answer, inner = next(evaluations)
        return self.expand(answer), lambda cotangent: self.pull_back(cotangent, answer, inner)


class DistinctRows(Reuse):
    """Runs equal rows once."""

    name = "distinct"

    def __init__(self, request: Request) -> None:
        rows = np.ascontiguousarray(request.inputs)
        keys = rows.view(f"V{rows[0].nbytes}").ravel() if rows.size else np.zeros(len(rows))
        _, first, self._source = np.unique(keys, return_index=True, return_inverse=True)
        self.request = request.take(first)

    def expand(self, answer: np.ndarray, rows: slice = ALL) -> np.ndarray:
        return answer[self._source[rows]]

    def pull_back(self, cotangent: np.ndarray, answer: np.ndarray, inner: Pullback) -> Gradient:
        summed = np.zeros_like(answer)
        np.add.at(summed, self._source, cotangent)
        by_inputs = np.zeros((len(cotangent), self.request.inputs.shape[1]))
        if "inputs" in self.request.wrt:
            # Equal rows differ in their cotangents, so they need the whole Jacobian.
            for column in range(answer.shape[1]):
                unit = np.zeros_like(answer)
                unit[:, column] = 1
                by_inputs += cotangent[:, column, None] * inner(unit).inputs[self._source]
        return Gradient(by_inputs, inner(summed).weights)


class Grid(Reuse):
    """Interpolates from 3**n rows, which is exact if each input turns one Pauli rotation.

    Every answer is then a + b·cos θ + c·sin θ in each angle θ, which three points fix. The weight
    of the grid point g is the product of (1 + 2·cos(θ − g)) / 3 over the angles.
    """

    name = "grid"

    def __init__(self, request: Request, scales: np.ndarray) -> None:
        self._scales = scales
        self._angles = request.inputs.T * scales[:, None]
        digits = np.indices([3] * len(scales)).reshape(len(scales), -1).T
        points = (_GRID_ANGLES[digits] / scales).astype(request.inputs.dtype)
        self.request = replace(request, inputs=points, wrt=request.wrt - {"inputs"})
        self._needs_inputs = "inputs" in request.wrt

    def expand(self, answer: np.ndarray, rows: slice = ALL) -> np.ndarray:
        angles = self._angles[:, rows]
        values = np.empty((angles.shape[1], *answer.shape[1:]), answer.dtype)
        for own, *_, products in self._chunks(angles):
            np.matmul(products[-1].T, answer, out=values[own])
        return values

    def pull_back(self, cotangent: np.ndarray, answer: np.ndarray, inner: Pullback) -> Gradient:
        at_grid = np.zeros_like(answer)
        by_angle = np.zeros(self._angles.shape)
        for rows, offsets, factors, products in self._chunks(self._angles):
            at_grid += products[-1] @ cotangent[rows]
            if self._needs_inputs:
                remaining = answer @ cotangent[rows].T
                for axis in reversed(range(len(factors))):
                    remaining = remaining.reshape(3**axis, 3, -1)
                    by_factor = np.einsum("gkr,gr->kr", remaining, products[axis])
                    by_angle[axis, rows] = -2 / 3 * (by_factor * np.sin(offsets[axis])).sum(axis=0)
                    remaining = np.einsum("gkr,kr->gr", remaining, factors[axis])
        return Gradient(by_angle.T * self._scales, inner(at_grid).weights)

    def _chunks(
        self, every_angle: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray, list[np.ndarray]]]:
        """For some rows: θ − g, each angle's three weights, and their running outer products."""
        size = max(64, CHUNK_WEIGHTS // self.request.rows)
        dtype = self.request.inputs.dtype
        for start in range(0, every_angle.shape[1], size):
            rows = slice(start, start + size)
            # Large angles are wrapped before they lose digits to single precision.
            angles = every_angle[:, None, rows]
            wrapped = angles - 2 * pi * np.rint(angles / (2 * pi))
            offsets = (wrapped - _GRID_ANGLES[:, None]).astype(dtype)
            factors = (1 + 2 * np.cos(offsets)) / 3
            products = [np.ones((1, offsets.shape[2]), dtype)]
            for factor in factors:
                products.append((products[-1][:, None] * factor).reshape(-1, factor.shape[1]))
            yield rows, offsets, factors, products


def plan_reuse(
    request: Request, backend: Backend, reuse: bool | None, *, for_gradient: bool
) -> Plan:
    """The quickest way to answer the rows or, where reuse is asked for, the fewest circuits."""
    reuse = backend.reuse if reuse is None else reuse
    if not (reuse or (reuse is None and not backend.shots)) or not can_share(request):
        return Plan([request])
    chosen = cheapest_reuse(
        request,
        1e6 if reuse else backend.seconds_per_row(request.circuit),
        prod(answer_shape(request)[1:]),
        allows_grid=reuse or keeps_to_grid(backend),
        needs_inputs=for_gradient and "inputs" in request.wrt,
    )
    if chosen is None:
        return Plan([request])
    backend.usage.reuse = chosen.name
    return Plan([chosen.request], chosen.finish)


def can_share(request: Request) -> bool:
    is_estimate = type(request.circuit.measurement) not in (Counts, State)
    return request.rows > 1 and is_estimate and not request.states


def keeps_to_grid(backend: Backend) -> bool:
    """Whether its answers are the sums of sines that `Grid` assumes. Other noise may not be."""
    has_plain_noise = isinstance(backend, NoisySimulator) and bool(backend.noise)
    return has_plain_noise or not backend.capabilities.noisy


def cheapest_reuse(
    request: Request, per_row: float, outputs: int, *, allows_grid: bool, needs_inputs: bool = False
) -> Reuse | None:
    """For rows that each take ``per_row`` seconds and give so many values. None runs them all."""
    best = request.rows * per_row
    if best < SECONDS_TO_REUSE:
        return None
    scales = grid_scales(request.circuit) if allows_grid else None
    chosen: Reuse | None = None
    grid_cost = inf
    if scales is not None and 3 ** len(scales) < request.rows:
        per_point = SECONDS_PER_GRID_WEIGHT + outputs * SECONDS_PER_MULTIPLICATION
        grid_cost = SECONDS_TO_REUSE + 3 ** len(scales) * (per_row + request.rows * per_point)
    if min(best, grid_cost) > 5 * request.rows * SECONDS_TO_SORT_A_ROW:
        distinct = DistinctRows(request)
        passes = 1 + outputs if needs_inputs else 1
        if (cost := distinct.request.rows * passes * per_row) < best:
            chosen, best = distinct, cost
    return Grid(request, scales) if scales is not None and grid_cost < best else chosen


@lru_cache(maxsize=64)
def grid_scales(circuit: Circuit) -> np.ndarray | None:
    """Each input's scale in its one Pauli rotation, or None unless every input has just that."""
    scales: dict[str, float] = {}
    for gate, count in circuit.gate_counts.items():
        if isinstance(gate.angle, Parameter) and gate.angle.name in circuit.inputs:
            if count != 1 or gate.angle.name in scales or not GATES[gate.name].is_pauli_rotation:
                return None
            scales[gate.angle.name] = gate.angle.scale
    if not scales or not all(scales.get(name) for name in circuit.inputs):
        return None
    return np.array([scales[name] for name in circuit.inputs])
