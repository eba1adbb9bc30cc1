"""Running a large batch as pieces that fit the processor's cache, one piece to a thread."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from math import ceil
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from qgcore.data import GraphSet
from qgcore.gnn.batch import Batch, cut_evenly

T = TypeVar("T")

VALUES_IN_A_PIECE = 2**19
"""In one layer's activations. It alone decides the pieces, so more threads change no result."""


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps each torch operation on its caller's thread, which is quickest when they are small."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class SplitBatch(Batch):
    """A batch on the CPU, in runs of whole graphs, for a network with no batch norm."""

    def __init__(self, graphs: GraphSet, dtype: torch.dtype, width: int, threads: int) -> None:
        super().__init__(graphs, dtype=dtype)
        # Once it has freed a block this large, glibc stops handing each piece's memory back to
        # the system, only to fault it in again for the next.
        np.empty(31 * 2**20, np.uint8)
        self.threads = threads
        count = ceil(graphs.n_nodes * width / VALUES_IN_A_PIECE)
        if count > 1:
            count += count % 2
        bounds = cut_evenly(graphs.node_offsets, count)
        self.pieces = [Batch(graphs.subset(slice(*span)), dtype=dtype) for span in pairwise(bounds)]

    def predict(self, classify: Callable[[Tensor, Batch], Tensor], x: Tensor) -> Tensor:
        """``classify(x, self)``, with no gradients."""
        return torch.cat(self._map(torch.no_grad()(classify), x))

    def backward(
        self,
        classify: Callable[[Tensor, Batch], Tensor],
        x: Tensor,
        loss: Callable[[Tensor, Batch], Tensor],
        weights: Sequence[Tensor],
    ) -> Tensor:
        """Backpropagate the pieces' total ``loss`` to ``weights`` and through ``x``.

        Returns what ``classify`` did. A piece's activations are freed before the next begins.
        """

        def differentiate(nodes: Tensor, piece: Batch) -> tuple[Tensor, ...]:
            predicted = classify(nodes.requires_grad_(), piece)
            gradients = torch.autograd.grad(loss(predicted, piece), [nodes, *weights])
            return predicted.detach(), *gradients

        for piece in self.pieces:
            piece.generator = torch.Generator().manual_seed(int(torch.randint(2**32, ())))
        predicted, for_x, *for_weights = zip(*self._map(differentiate, x), strict=True)
        for weight, parts in zip(weights, for_weights, strict=True):
            weight.grad = torch.stack(parts).sum(dim=0)
        if x.requires_grad:
            x.backward(torch.cat(for_x))
        return torch.cat(predicted)

    def _map(self, function: Callable[[Tensor, Batch], T], x: Tensor) -> list[T]:
        threads = min(self.threads, len(self.pieces))
        parts = x.detach().split([piece.graphs.n_nodes for piece in self.pieces])
        with one_thread(), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, parts, self.pieces))
