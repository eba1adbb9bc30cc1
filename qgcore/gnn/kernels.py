"""The loops that torch runs slowly on a CPU. `qgcore.gnn.ops` makes them differentiable.

Arrays are C-contiguous with a row for each node, and results go into ``out``.
"""

import numpy as np
from numpy import ndarray

from qgcore.compiling import compiled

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
def add_messages(
    x: ndarray, terms: ndarray, sources: ndarray, targets: ndarray, out: ndarray
) -> None:
    zero = x.dtype.type(0)
    for edge in range(len(sources)):
        source, term, target = x[sources[edge]], terms[edge], out[targets[edge]]
        for column in range(len(source)):
            message = source[column] + term[column]
            target[column] += zero if message <= 0 else message


@_kernel
def add_messages_gradient(
    x: ndarray,
    terms: ndarray,
    sources: ndarray,
    targets: ndarray,
    gradient: ndarray,
    for_x: ndarray,
    for_terms: ndarray,
) -> None:
    zero = x.dtype.type(0)
    for edge in range(len(sources)):
        source, term, slope = x[sources[edge]], terms[edge], gradient[targets[edge]]
        for_source, for_term = for_x[sources[edge]], for_terms[edge]
        for column in range(len(source)):
            passed = slope[column]
            for_term[column] = passed if source[column] + term[column] > 0 else zero
        for column in range(len(source)):
            for_source[column] += for_term[column]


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
def highest_nodes(x: ndarray, offsets: ndarray, out: ndarray) -> None:
    """For each graph and column, the row of the first maximum, or of a NaN."""
    best = np.empty(x.shape[1], x.dtype)
    for graph in range(len(out)):
        chosen = out[graph]
        best[:], chosen[:] = -np.inf, offsets[graph]
        for node in range(offsets[graph], offsets[graph + 1]):
            row = x[node]
            for column in range(len(row)):
                if (row[column] > best[column]) | np.isnan(row[column]):
                    best[column], chosen[column] = row[column], node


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
