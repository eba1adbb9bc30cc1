"""Measured grids, and the layer that answers from one in place of a circuit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qgcore.backends import Backend, Gradient, Request
from qgcore.execution import run_all
from qgcore.execution.gradients import GradientEstimator, Probes
from qgcore.execution.reuse import Grid, grid_scales
from qgcore.ir import Circuit
from qgcore.learning.model import GraphModel

REACH = 0.5
"""In radians, how far one round may turn a weight's gates. Further out, the shifts mislead."""


class MeasuredGrid(NamedTuple):
    """A circuit's answers at the points of its `Grid`, for one choice of the weights."""

    weights: np.ndarray
    answers: np.ndarray
    """(points, outputs)"""
    shifted: np.ndarray
    """(points, gates, 2, outputs): with each weighted gate a quarter turn on, and one back."""
    turns: np.ndarray
    """(gates, weights): how far one unit of each weight turns each of those gates."""


def measure_grids(
    circuit: Circuit,
    weights: Sequence[np.ndarray],
    backend: Backend,
    *,
    shifts: bool = False,
    repeats: int = 1,
) -> list[MeasuredGrid]:
    """A grid for each choice of the weights, all in one call.

    Its answers are the mean of ``repeats`` measurements, and ``shifts`` let the weights train.
    """
    centres = [_grid(circuit, np.empty((0, len(circuit.inputs))), own).request for own in weights]
    probes = [_probes(centre, backend) for centre in centres] if shifts else []
    repeated = [centre.take(np.tile(np.arange(centre.rows), repeats)) for centre in centres]
    answers = run_all([*repeated, *(each.displaced() for each in probes)], backend, reuse=False)
    backend.usage.reuse = Grid.name
    grids = []
    for index, centre in enumerate(centres):
        plain = answers[index].reshape(repeats, centre.rows, -1).mean(axis=0)
        shifted, turns = np.empty(0), np.empty((0, len(circuit.weights)))
        if shifts:
            shifted = answers[len(centres) + index]
            turns = 2 * probes[index].credit[:, len(circuit.inputs) :]
        by_gate = shifted.reshape(centre.rows, len(turns), 2, plain.shape[1])
        grids.append(MeasuredGrid(centre.weights, plain, by_gate, turns))
    return grids


class MeasuredLayer(nn.Module):
    """Stands in for a `QuantumLayer`, and runs no circuit.

    It answers for any inputs from the grid. If the grid has shifts, the weights train too, within
    `REACH`: the answers are exact in the turn of any one gate, and the gates' effects are added.
    """

    answers: Tensor
    slopes: Tensor
    bends: Tensor
    turns: Tensor
    reach: Tensor

    def __init__(self, circuit: Circuit, grid: MeasuredGrid) -> None:
        super().__init__()
        self.circuit, self.centre = circuit, grid.weights
        on, back = grid.shifted.transpose(2, 0, 3, 1)
        spans = np.abs(grid.turns).sum(axis=0)
        tables = {
            "answers": grid.answers,
            "slopes": (on - back) / 2,
            "bends": (on + back) / 2 - grid.answers[..., None],
            "turns": grid.turns,
            "reach": np.divide(REACH, spans, out=np.zeros_like(spans), where=spans > 0),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)
        self.steps = nn.Parameter(torch.zeros(len(spans)), requires_grad=bool(spans.any()))

    @property
    def moves(self) -> Tensor:
        """How far each weight is from where the grid was measured."""
        return self.reach * torch.tanh(self.steps / REACH)

    def forward(self, x: Tensor) -> Tensor:
        angles = self.turns @ self.moves
        answers = self.answers + self.slopes @ angles.sin() + self.bends @ (1 - angles.cos())
        return _Interpolation.apply(x, answers, self.circuit)


@contextmanager
def on_grid(model: GraphModel, grid: MeasuredGrid) -> Iterator[None]:
    """Inside the block the model embeds from the grid. It leaves with the weights found there."""
    (layer,) = model.circuits
    stand_in = MeasuredLayer(layer.circuit, grid).to(layer.weights)
    model.embedder.layer = stand_in
    try:
        yield
    finally:
        model.embedder.layer = layer
    set_weights(model, grid.weights + stand_in.moves.numpy(force=True))


def get_weights(model: GraphModel) -> np.ndarray:
    return model.circuits[0].weights.numpy(force=True).astype(float).ravel()


@torch.no_grad()
def set_weights(model: GraphModel, weights: np.ndarray) -> None:
    own = model.circuits[0].weights
    own.copy_(torch.tensor(weights).view_as(own))


class _Interpolation(torch.autograd.Function):
    """`Grid`, differentiable in the inputs and in the answers at its points."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, answers: Tensor, circuit: Circuit) -> Tensor:
        ctx.grid, ctx.answers = _grid(circuit, x.numpy(force=True)), answers.numpy(force=True)
        return x.new_tensor(ctx.grid.expand(ctx.answers))

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        (cotangent,) = cotangents
        # The answers are all that lies behind this grid, so they take the place of its weights.
        slopes = ctx.grid.pull_back(
            cotangent.numpy(force=True), ctx.answers, lambda at_grid: Gradient(np.empty(0), at_grid)
        )
        return *map(cotangent.new_tensor, slopes), None


def _grid(circuit: Circuit, inputs: np.ndarray, weights: np.ndarray | None = None) -> Grid:
    scales = grid_scales(circuit)
    assert scales is not None
    return Grid(Request(circuit, inputs, np.empty(0) if weights is None else weights), scales)


def _probes(centre: Request, backend: Backend) -> Probes:
    return GradientEstimator(replace(centre, wrt=frozenset({"weights"})), backend, "shift").probes(
        centre
    )
