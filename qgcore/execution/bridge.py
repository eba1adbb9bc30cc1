"""Circuits inside torch's autograd."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from qgcore.backends import Backend, Gradient
from qgcore.errors import InputError
from qgcore.execution.api import differentiate, run
from qgcore.execution.gradients import GradientMethod
from qgcore.ir import Circuit

_ONLY_FIRST_DERIVATIVES = (
    "A circuit has only first derivatives, in reverse mode. For a second derivative, take "
    "differences of the gradient; for a Jacobian, use reverse mode."
)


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
    if unpack_dual(inputs).tangent is not None or unpack_dual(weights).tangent is not None:
        raise InputError(_ONLY_FIRST_DERIVATIVES)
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
        if torch.is_grad_enabled():
            return *_GradientFunction.apply(ctx, cotangent, *ctx.saved_tensors), None
        return *_pull_back(ctx, cotangent), None


class _GradientFunction(torch.autograd.Function):
    """Ties a gradient to all that it depends on. Left loose, torch would take it for a constant."""

    @staticmethod
    def forward(ctx: Any, first: Any, cotangent: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        return _pull_back(first, cotangent)

    @staticmethod
    def backward(ctx: Any, *_: Any) -> NoReturn:
        raise InputError(_ONLY_FIRST_DERIVATIVES)


def _pull_back(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
    # Reading the saved tensors first lets torch object if they have changed in place.
    tensors = ctx.saved_tensors
    slopes = ctx.pullback(cotangent.numpy(force=True))
    gradients = [
        _beside(tensor, slope.reshape(tensor.shape)) if needed else None
        for tensor, slope, needed in zip(tensors, slopes, ctx.needs_input_grad, strict=False)
    ]
    return tuple(gradients)


def _beside(tensor: Tensor, values: np.ndarray) -> Tensor:
    result = torch.from_numpy(values)
    return result if tensor.is_cpu else result.to(tensor.device)
