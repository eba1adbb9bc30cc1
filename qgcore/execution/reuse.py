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

# Rough costs, to weigh against a backend's `seconds_per_row`.
SECONDS_TO_REUSE = 1e-4
SECONDS_TO_SORT_A_ROW = 3e-7
SECONDS_PER_GRID_WEIGHT = 2e-9
SECONDS_PER_MULTIPLICATION = 5e-11

CHUNK_WEIGHTS = 2**17
_GRID_ANGLES = np.array([0, 2 * pi / 3, 4 * pi / 3])


class Reuse(ABC):
    """Runs ``request`` in place of the caller's rows."""

    name: str
    request: Request

    @abstractmethod
    def expand(self, answer: np.ndarray) -> np.ndarray: ...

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

    def expand(self, answer: np.ndarray) -> np.ndarray:
        return answer[self._source]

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

    def expand(self, answer: np.ndarray) -> np.ndarray:
        return np.concatenate([products[-1].T @ answer for *_, products in self._chunks()])

    def pull_back(self, cotangent: np.ndarray, answer: np.ndarray, inner: Pullback) -> Gradient:
        at_grid = np.zeros_like(answer)
        by_angle = np.zeros(self._angles.shape)
        for rows, offsets, factors, products in self._chunks():
            at_grid += products[-1] @ cotangent[rows]
            if self._needs_inputs:
                remaining = answer @ cotangent[rows].T
                for axis in reversed(range(len(factors))):
                    remaining = remaining.reshape(3**axis, 3, -1)
                    by_factor = np.einsum("gkr,gr->kr", remaining, products[axis])
                    by_angle[axis, rows] = -2 / 3 * (by_factor * np.sin(offsets[axis])).sum(axis=0)
                    remaining = np.einsum("gkr,kr->gr", remaining, factors[axis])
        return Gradient(by_angle.T * self._scales, inner(at_grid).weights)

    def _chunks(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray, list[np.ndarray]]]:
        """For some rows: θ − g, each angle's three weights, and their running outer products."""
        size = max(64, CHUNK_WEIGHTS // self.request.rows)
        dtype = self.request.inputs.dtype
        for start in range(0, self._angles.shape[1], size):
            rows = slice(start, start + size)
            # Large angles are wrapped before they lose digits to single precision.
            angles = self._angles[:, None, rows]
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
    circuit = request.circuit
    reuse = backend.reuse if reuse is None else reuse
    is_allowed = not backend.shots if reuse is None else reuse
    if (
        not is_allowed
        or request.rows < 2
        or request.states
        or type(circuit.measurement) in (Counts, State)
    ):
        return Plan([request])

    per_row = 1e6 if reuse else backend.seconds_per_row(circuit)
    best = request.rows * per_row
    if best < SECONDS_TO_REUSE:
        return Plan([request])
    outputs = prod(answer_shape(request)[1:])
    scales = grid_scales(circuit)
    chosen: Reuse | None = None
    grid_cost = inf
    # A noisy answer is not the sum of sines that the grid assumes, so it is not chosen unasked.
    if (
        scales is not None
        and 3 ** len(scales) < request.rows
        and (reuse or not backend.capabilities.noisy)
    ):
        per_point = SECONDS_PER_GRID_WEIGHT + outputs * SECONDS_PER_MULTIPLICATION
        grid_cost = SECONDS_TO_REUSE + 3 ** len(scales) * (per_row + request.rows * per_point)
    if min(best, grid_cost) > 5 * request.rows * SECONDS_TO_SORT_A_ROW:
        distinct = DistinctRows(request)
        passes = 1 + outputs if for_gradient and "inputs" in request.wrt else 1
        if (cost := distinct.request.rows * passes * per_row) < best:
            chosen, best = distinct, cost
    if scales is not None and grid_cost < best:
        chosen = Grid(request, scales)
    if chosen is None:
        return Plan([request])
    backend.usage.reuse = chosen.name
    return Plan([chosen.request], chosen.finish)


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
