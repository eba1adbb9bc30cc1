"""Differentiable graph operations: Numba kernels on a CPU, plain torch on any other device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from qgcore.gnn import kernels


class Links(NamedTuple):
    """A sparse matrix with ``rows`` rows, holding ``weights`` at (``targets``, ``sources``)."""

    sources: Tensor
    targets: Tensor
    weights: Tensor
    rows: int


def aggregate(x: Tensor, links: Links) -> Tensor:
    """The product ``links @ x``, differentiable in ``x`` and in the weights."""
    sources, targets, weights, rows = links
    if has_kernels(x):
        return _Aggregate.apply(x, weights, sources, targets, rows)
    return x.new_zeros(rows, x.shape[1]).index_add(0, targets, x[sources] * weights[:, None])


def add_messages(x: Tensor, terms: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    """At each node, the sum over its incoming edges of ReLU(``x`` of the source + ``terms``)."""
    if has_kernels(x):
        return _AddMessages.apply(x, terms, sources, targets)
    return torch.zeros_like(x).index_add(0, targets, (x[sources] + terms).relu())


def graph_maxima(x: Tensor, offsets: Tensor) -> Tensor:
    """Each column's maximum over the rows ``offsets[i]:offsets[i + 1]``."""
    if has_kernels(x):
        nodes = offsets.new_empty(len(offsets) - 1, x.shape[1])
        kernels.highest_nodes(*_arrays(x, offsets, nodes))
        return x.gather(0, nodes)
    owners = torch.repeat_interleave(offsets.diff(), output_size=len(x))[:, None].expand_as(x)
    lowest = x.new_full((len(offsets) - 1, x.shape[1]), -torch.inf)
    return lowest.scatter_reduce(0, owners, x, "amax")


def convolve(
    x: Tensor, links: Links, weight: Tensor, bias: Tensor, root: Tensor | None = None
) -> Tensor:
    """``links @ x @ weight.T + bias``, plus ``x @ root.T`` if there is a root weight."""
    # Aggregating on the narrower side moves less memory.
    if x.shape[1] <= len(weight):
        out = torch.addmm(bias, aggregate(x, links), weight.T)
    else:
        out = aggregate(x @ weight.T, links) + bias
    return out if root is None else out.addmm_(x, root.T)


def relu_dropout(x: Tensor, rate: float) -> Tensor:
    """ReLU and then dropout in one pass, seeded from torch's own stream."""
    if not rate:
        return x.relu()
    if has_kernels(x):
        return _ReluDropout.apply(x, rate, int(torch.randint(2**32, ())))
    return x.relu() * torch.empty_like(x).bernoulli_(1 - rate) / (1 - rate)


def has_kernels(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in (torch.float32, torch.float64)


def _arrays(*tensors: Tensor) -> list[ndarray]:
    return [np.ascontiguousarray(tensor.numpy(force=True)) for tensor in tensors]


class _Aggregate(Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weights: Tensor, sources: Tensor, targets: Tensor, rows: int
    ) -> Tensor:
        ctx.columns = len(x)
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weights, sources, targets)
        out = x.new_zeros(rows, x.shape[1])
        kernels.add_along_edges(*_arrays(x, sources, targets, weights, out))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weights, sources, targets = ctx.saved_tensors
        for_x = for_weights = None
        if ctx.needs_input_grad[0]:
            for_x = gradient.new_zeros(ctx.columns, gradient.shape[1])
            kernels.add_along_edges(*_arrays(gradient, targets, sources, weights, for_x))
        if ctx.needs_input_grad[1]:
            for_weights = weights.new_empty(len(weights))
            kernels.dot_along_edges(*_arrays(x, gradient, sources, targets, for_weights))
        return for_x, for_weights, None, None, None


class _AddMessages(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, terms: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
        ctx.save_for_backward(x, terms, sources, targets)
        out = x.new_zeros(x.shape)
        kernels.add_messages(*_arrays(x, terms, sources, targets, out))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, terms, *_ = ctx.saved_tensors
        for_x, for_terms = x.new_zeros(x.shape), terms.new_empty(terms.shape)
        kernels.add_messages_gradient(*_arrays(*ctx.saved_tensors, gradient, for_x, for_terms))
        return for_x, for_terms, None, None


class _ReluDropout(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, seed: int) -> Tensor:
        out = x.new_empty(x.shape)
        flat, flat_out = _arrays(x.flatten(), out.flatten())
        kernels.relu_dropout(flat, rate, seed, flat_out)
        ctx.rate = rate
        ctx.save_for_backward(out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        out = gradient.new_empty(gradient.shape)
        *flat, flat_out = _arrays(ctx.saved_tensors[0].flatten(), gradient.flatten(), out.flatten())
        kernels.relu_dropout_gradient(*flat, ctx.rate, flat_out)
        return out, None, None
