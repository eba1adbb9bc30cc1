"""Circuits inside torch's autograd."""

from typing import Any

import torch
from torch.autograd.function import once_differentiable

from qgcore.backends import Backend, Gradient
from qgcore.execution.api import differentiate, run
from qgcore.execution.gradients import GradientMethod
from qgcore.ir import Circuit


def apply_circuit(
    circuit: Circuit,
    inputs: torch.Tensor,
    weights: torch.Tensor,
    backend: Backend,
    gradient: GradientMethod = "auto",
) -> torch.Tensor:
    """`qgcore.run` on tensors, differentiable once in both. The result is on the inputs' device."""
    dtype = torch.promote_types(inputs.dtype, weights.dtype)
    working = torch.promote_types(dtype, torch.float32)
    if inputs.dtype != working or weights.dtype != working:
        values = apply_circuit(circuit, inputs.to(working), weights.to(working), backend, gradient)
        return values if values.is_complex() else values.to(dtype)
    if torch.is_grad_enabled() and (inputs.requires_grad or weights.requires_grad):
        return _CircuitFunction.apply(inputs, weights, circuit, backend, gradient)
    values = run(circuit, inputs.numpy(force=True), weights.numpy(force=True), backend=backend)
    return torch.from_numpy(values).to(inputs.device)


class _CircuitFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        inputs: torch.Tensor,
        weights: torch.Tensor,
        circuit: Circuit,
        backend: Backend,
        gradient: GradientMethod,
    ) -> torch.Tensor:
        values, ctx.pullback = differentiate(
            circuit,
            inputs.numpy(force=True),
            weights.numpy(force=True),
            backend=backend,
            gradient=gradient,
            wrt=[
                kind
                for kind, needed in zip(Gradient._fields, ctx.needs_input_grad, strict=False)
                if needed
            ],
        )
        ctx.save_for_backward(inputs, weights)
        return torch.from_numpy(values).to(inputs.device)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, cotangent: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        # Reading the saved tensors first lets torch object if they have changed in place.
        tensors = ctx.saved_tensors
        slopes = ctx.pullback(cotangent.numpy(force=True))
        gradients = [
            torch.from_numpy(slope.reshape(tensor.shape)).to(tensor.device) if needed else None
            for tensor, slope, needed in zip(tensors, slopes, ctx.needs_input_grad, strict=False)
        ]
        return *gradients, None, None, None
