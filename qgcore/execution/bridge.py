"""Circuits inside torch's autograd."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from qgcore.backends import Backend, Gradient
from qgcore.execution.api import differentiate, run
from qgcore.execution.gradients import GradientMethod
from qgcore.ir import Circuit


def apply_circuit(
    circuit: Circuit,
    inputs: Tensor,
    weights: Tensor,
    backend: Backend,
    gradient: GradientMethod = "auto",
) -> Tensor:
    """`qgcore.run` on tensors, differentiable once in both. The result is on the inputs' device."""
    if inputs.dtype != weights.dtype or inputs.dtype not in (torch.float32, torch.float64):
        dtype = torch.promote_types(inputs.dtype, weights.dtype)
        working = torch.promote_types(dtype, torch.float32)
        if working.is_floating_point:
            promoted = inputs.to(working), weights.to(working)
            values = apply_circuit(circuit, *promoted, backend, gradient)
            return values if values.is_complex() else values.to(dtype)
    needs = inputs.requires_grad, weights.requires_grad
    if torch.is_grad_enabled() and any(needs):
        wrt = compress(Gradient._fields, needs)
        evaluate = partial(differentiate, circuit, backend=backend, gradient=gradient, wrt=[*wrt])
        return _CircuitFunction.apply(inputs, weights, evaluate)
    values = run(circuit, inputs.numpy(force=True), weights.numpy(force=True), backend=backend)
    return _beside(inputs, values)


class _CircuitFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weights: Tensor, evaluate: Callable[..., Any]) -> Tensor:
        values, ctx.pullback = evaluate(inputs.numpy(force=True), weights.numpy(force=True))
        ctx.save_for_backward(inputs, weights)
        return _beside(inputs, values)

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        # The guard against a second derivative is dear, and only create_graph=True needs it.
        pull_back = once_differentiable(_pull_back) if torch.is_grad_enabled() else _pull_back
        return pull_back(ctx, cotangent)


def _pull_back(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
    # Reading the saved tensors first lets torch object if they have changed in place.
    tensors = ctx.saved_tensors
    slopes = ctx.pullback(cotangent.numpy(force=True))
    gradients = [
        _beside(tensor, slope.reshape(tensor.shape)) if needed else None
        for tensor, slope, needed in zip(tensors, slopes, ctx.needs_input_grad, strict=False)
    ]
    return *gradients, None


def _beside(tensor: Tensor, values: np.ndarray) -> Tensor:
    result = torch.from_numpy(values)
    return result if tensor.is_cpu else result.to(tensor.device)
