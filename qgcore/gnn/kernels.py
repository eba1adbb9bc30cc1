"""The loops that torch runs slowly on a CPU. `qgcore.gnn.ops` makes them differentiable.

Arrays are C-contiguous with a row for each node, and results go into ``out``.
"""

import numpy as np
from numpy import ndarray

from qgcore.compiling import compiled
from qgcore.gnn.matmul import multiply_add

Edges = tuple[ndarray, ndarray, ndarray]
"""Sources in rising order, targets and weights."""

_kernel = compiled(fastmath={"contract", "reassoc"}, error_model="numpy")


@_kernel
def add_along_edges(
    x: ndarray, sources: ndarray, targets: ndarray, weights: ndarray, out: ndarray
) -> None:
    for edge in range(len(sources)):
        source, target, weight = x[sources[edge]], out[targets[edge]], weights[edge]
        for column in range(len(source)):
            target[column] += weight * source[column]


@_kernel
def convolve(
    x: ndarray, matrices: ndarray, bias: ndarray, edges: Edges, blocks: ndarray, out: ndarray
) -> None:
    """``bias + A @ x @ matrices[0]``, plus ``x @ matrices[1]`` if there are two.

    No edge leaves a block of nodes, so each block is finished while it is in the cache.
    """
    sources, targets, weights = edges
    scratch = np.empty((np.diff(blocks).max(), x.shape[1]), x.dtype)
    edge_blocks = np.searchsorted(sources, blocks)
    for block in range(len(blocks) - 1):
        first, last = blocks[block], blocks[block + 1]
        own = slice(edge_blocks[block], edge_blocks[block + 1])
        nodes, result, received = x[first:last], out[first:last], scratch[: last - first]
        received.fill(0)
        add_along_edges(nodes, sources[own] - first, targets[own] - first, weights[own], received)
        multiply_add(np.broadcast_to(bias, result.shape), received, matrices[0], result)
        if len(matrices) > 1:
            multiply_add(result, nodes, matrices[1], result)


@_kernel
def convolve_gradient(
    x: ndarray, matrices: ndarray, gradient: ndarray, edges: Edges, blocks: ndarray, out: ndarray
) -> tuple[ndarray, ndarray]:
    """For ``x`` in ``out``, and returned for the bias and ``matrices``, here transposed."""
    sources, targets, weights = edges
    scratch = np.empty((np.diff(blocks).max(), gradient.shape[1]), x.dtype)
    edge_blocks = np.searchsorted(sources, blocks)
    for_matrices, for_bias = np.zeros_like(matrices), np.zeros((1, gradient.shape[1]), x.dtype)
    zeros, ones = np.zeros(x.shape[1], x.dtype), np.ones((1, len(scratch)), x.dtype)
    for block in range(len(blocks) - 1):
        first, last = blocks[block], blocks[block + 1]
        own = slice(edge_blocks[block], edge_blocks[block + 1])
        nodes, result, slopes = x[first:last], out[first:last], gradient[first:last]
        returned = scratch[: last - first]
        returned.fill(0)
        add_along_edges(slopes, targets[own] - first, sources[own] - first, weights[own], returned)
        multiply_add(for_bias, ones[:, : last - first], slopes, for_bias)
        multiply_add(np.broadcast_to(zeros, result.shape), returned, matrices[0], result)
        multiply_add(for_matrices[0], returned.T, nodes, for_matrices[0])
        if len(matrices) > 1:
            multiply_add(result, slopes, matrices[1], result)
            multiply_add(for_matrices[1], slopes.T, nodes, for_matrices[1])
    return for_matrices, for_bias[0]


@_kernel
def dot_along_edges(
    x: ndarray, y: ndarray, sources: ndarray, targets: ndarray, out: ndarray
) -> None:
    for edge in range(len(sources)):
        source, target = x[sources[edge]], y[targets[edge]]
        total = out.dtype.type(0)
        for column in range(len(source)):
            total += source[column] * target[column]
        out[edge] = total


@_kernel
def graph_maxima(x: ndarray, offsets: ndarray, out: ndarray) -> None:
    for graph in range(len(out)):
        best = out[graph]
        best[:] = -np.inf if offsets[graph] < offsets[graph + 1] else 0
        for node in range(offsets[graph], offsets[graph + 1]):
            row = x[node]
            for column in range(len(row)):
                value = row[column]
                best[column] = value if (value > best[column]) | np.isnan(value) else best[column]


@_kernel
def graph_maxima_gradient(
    x: ndarray, offsets: ndarray, maxima: ndarray, gradient: ndarray, out: ndarray
) -> None:
    """Nodes that tie for a maximum share its gradient equally."""
    zero, one = x.dtype.type(0), x.dtype.type(1)
    share = np.empty(x.shape[1], x.dtype)
    for graph in range(len(maxima)):
        best = maxima[graph]
        share[:] = 0
        for node in range(offsets[graph], offsets[graph + 1]):
            row = x[node]
            for column in range(len(row)):
                share[column] += one if row[column] == best[column] else zero
        np.divide(gradient[graph], share, share)
        for node in range(offsets[graph], offsets[graph + 1]):
            row, result = x[node], out[node]
            for column in range(len(row)):
                result[column] = share[column] if row[column] == best[column] else zero


@_kernel
def relu_dropout(x: ndarray, rate: float, seed: int, out: ndarray) -> None:
    """Flat arrays. Each draw is a hash of the seed and the position, so the loop vectorises."""
    word = np.uint32
    threshold, key = word(rate * 2**32), word(seed)
    zero, scale = x.dtype.type(0), x.dtype.type(1 / (1 - rate))
    for i in range(len(x)):
        draw = word(word(word(i) * word(0x9E3779B1)) ^ key)
        draw = word(word(draw ^ (draw >> word(16))) * word(0x85EBCA6B))
        draw = word(word(draw ^ (draw >> word(13))) * word(0xC2B2AE35))
        out[i] = zero if (x[i] <= 0) | (draw < threshold) else x[i] * scale


@_kernel
def relu_dropout_gradient(result: ndarray, gradient: ndarray, rate: float, out: ndarray) -> None:
    zero, scale = out.dtype.type(0), out.dtype.type(1 / (1 - rate))
    for i in range(len(out)):
        out[i] = gradient[i] * (scale if result[i] > 0 else zero)
