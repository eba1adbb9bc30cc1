"""Circuits inside torch's autograd, and under the transforms of ``torch.func``."""

import inspect
from collections.abc import Mapping
from itertools import compress
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from qgcore.backends import Backend, Gradient, Pullback
from qgcore.errors import InputError
from qgcore.execution.api import differentiate, run
from qgcore.execution.gradients import GradientMethod
from qgcore.ir import Circuit


class CircuitCall:
    """One call of `qgcore.run` on tensors, differentiable once in the inputs and the weights."""

    def __init__(
        self,
        circuit: Circuit,
        backend: Backend,
        gradient: GradientMethod = "auto",
        states: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if states and any(getattr(state, "requires_grad", False) for state in states.values()):
            raise InputError("Named states have no gradient. Prepare that state from inputs.")
        self.circuit, self.backend, self.gradient, self.states = circuit, backend, gradient, states
        self.wrt: list[str] = []
        self.pullback: Pullback | None = None
        self._values: tuple[np.ndarray, ...] = ()

    def __call__(self, inputs: Tensor, weights: Tensor) -> Tensor:
        """The result is on the inputs' device."""
        if inputs.dtype != weights.dtype or inputs.dtype not in (torch.float32, torch.float64):
            dtype = torch.promote_types(inputs.dtype, weights.dtype)
            working = torch.promote_types(dtype, torch.float32)
            if working.is_floating_point:
                values = self(inputs.to(working), weights.to(working))
                return values if values.is_complex() else values.to(dtype)
        if torch.is_grad_enabled():
            self.wrt = [*compress(Gradient._fields, (inputs.requires_grad, weights.requires_grad))]
        return _Forwards.apply(self, inputs, weights)

    def fresh(self) -> "CircuitCall":
        return CircuitCall(self.circuit, self.backend, self.gradient, self.states)

    def forwards(self, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if not self.wrt:
            return run(self.circuit, inputs, weights, states=self.states, backend=self.backend)
        values, self.pullback = differentiate(
            self.circuit,
            inputs,
            weights,
            states=self.states,
            backend=self.backend,
            gradient=self.gradient,
            wrt=self.wrt,
        )
        self._values = inputs, weights
        return values

    def backwards(self, cotangent: np.ndarray, inputs: np.ndarray, weights: np.ndarray) -> Gradient:
        # Under vmap, the way forward ran for the whole batch, and this is one of its members.
        if not self.pullback or not all(map(np.array_equal, self._values, (inputs, weights))):
            self.forwards(inputs, weights)
        assert self.pullback is not None
        return self.pullback(cotangent)


class _FirstOrder(torch.autograd.Function):
    @staticmethod
    def setup_context(ctx: Any, arguments: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *_: Any) -> Any:
        _refuse()

    @staticmethod
    def jvp(ctx: Any, *_: Any) -> Any:
        _refuse()


class _Forwards(_FirstOrder):
    @staticmethod
    def forward(*arguments: Any) -> Tensor:
        call, inputs, weights = arguments
        return _beside(inputs, call.forwards(inputs.numpy(force=True), weights.numpy(force=True)))

    @staticmethod
    def setup_context(ctx: Any, arguments: Any, output: Any) -> None:
        ctx.call, *tensors = arguments
        ctx.save_for_backward(*tensors)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        call, needs = ctx.call, ctx.needs_input_grad[1:]
        # Reading the saved tensors lets torch object if they have changed in place.
        tensors = *cotangents, *ctx.saved_tensors
        if call.pullback and not torch.is_grad_enabled() and all(map(_is_plain, tensors)):
            slopes = _as_tensors(call.pullback(tensors[0].numpy(force=True)), *tensors[1:])
        else:
            if not set(wrt := [*compress(Gradient._fields, needs)]).issubset(call.wrt):
                call = call.fresh()  # A transform hid from the way forward what needs a gradient.
                call.wrt = wrt
            slopes = _Backwards.apply(call, *tensors)
        return None, *(own if needed else None for own, needed in zip(slopes, needs, strict=True))

    @staticmethod
    def vmap(info: Any, axes: Any, *arguments: Any) -> tuple[Tensor, int]:
        call, inputs, weights = arguments
        if axes[2] is None and not call.states:  # The batch is only more rows.
            rows = inputs.movedim(axes[1], 0)
            return call.fresh()(rows.flatten(0, 1), weights).unflatten(0, rows.shape[:2]), 0
        members = _members(info.batch_size, axes[1:], (inputs, weights))
        return torch.stack([call.fresh()(*member) for member in members]), 0


class _Backwards(_FirstOrder):
    """Ties a gradient to all that it depends on. Left loose, torch would take it for a constant."""

    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, ...]:
        call, _, inputs, weights = arguments
        gradient = call.backwards(*(tensor.numpy(force=True) for tensor in arguments[1:]))
        return _as_tensors(gradient, inputs, weights)

    @staticmethod
    def vmap(info: Any, axes: Any, *arguments: Any) -> tuple[tuple[Tensor, ...], tuple[int, int]]:
        call, *tensors = arguments
        slopes = [_Backwards.apply(call, *m) for m in _members(info.batch_size, axes[1:], tensors)]
        return tuple(map(torch.stack, zip(*slopes, strict=True))), (0, 0)


# torch asks for this signature at each call, and working it out takes a tenth of a small one.
_Forwards.forward.__signature__ = inspect.signature(_Forwards.forward)  # type: ignore[attr-defined]


def _members(size: int, axes: Any, tensors: Any) -> list[list[Tensor]]:
    return [
        [
            t if axis is None else t.select(axis, member)
            for t, axis in zip(tensors, axes, strict=True)
        ]
        for member in range(size)
    ]


def _is_plain(tensor: Tensor) -> bool:
    return torch.func.debug_unwrap(tensor, recurse=False) is tensor


def _as_tensors(gradient: Gradient, inputs: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    by_inputs, by_weights = gradient
    if len(by_inputs) != inputs.shape[0]:  # One row of inputs served each of several states.
        by_inputs = by_inputs.sum(axis=0, keepdims=True)
    by_weights = by_weights.reshape(weights.shape) if by_weights.size else by_weights
    return _beside(inputs, by_inputs), _beside(weights, by_weights)


def _refuse() -> NoReturn:
    raise InputError(
        "A circuit has only first derivatives, in reverse mode. For a second derivative, take "
        "differences of the gradient; for a Jacobian, use reverse mode."
    )


def _beside(tensor: Tensor, values: np.ndarray) -> Tensor:
    result = torch.from_numpy(values)
    return result if tensor.is_cpu else result.to(tensor.device)
