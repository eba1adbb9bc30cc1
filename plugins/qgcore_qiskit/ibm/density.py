"""The exact outcome probabilities of a few noisy qubits, for many rows at once.

Aer takes milliseconds for each row on each tile. Here a state is its 4**n Pauli coefficients, the
rows are one more axis, and all that happens to a pair of qubits in one stretch is one matrix.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

CHUNK_COEFFICIENTS = 2**17

ZERO = np.array([1, 0, 0, 1], np.float32)
TO_OUTCOMES = np.array([[1, 0, 0, 1], [1, 0, 0, -1]]) / 2


class Transfer(NamedTuple):
    qubits: tuple[int, ...]
    matrix: np.ndarray
    """(1 or rows, 4**k, 4**k), with the first qubit most significant."""


def probabilities(channels: Iterable[Transfer], read: Sequence[int], rows: int) -> np.ndarray:
    """(rows, 2**len(read)), with the first read qubit most significant."""
    blocks, last = fused(channels)
    qubits = sorted({*last, *read, *(qubit for block in blocks for qubit in block.qubits)})
    size, chunks = max(1, CHUNK_COEFFICIENTS >> 2 * len(qubits)), []
    for start in range(0, rows, size):

        def of_chunk(matrix: np.ndarray, start: int = start) -> np.ndarray:
            return (matrix if len(matrix) == 1 else matrix[start : start + size]).astype(np.float32)

        # A qubit joins the state when it is first needed, and ``order`` names the state's axes.
        state, order = np.ones((min(size, rows - start), 1), np.float32), list[int]()
        ends = [Transfer((q,), TO_OUTCOMES @ last.get(q, np.eye(4)[None])) for q in qubits]
        for on, matrix in [*blocks, *ends]:
            for qubit in on:
                if qubit not in order:
                    state, order = np.multiply.outer(state, ZERO), [*order, qubit]
            state = state.reshape(len(state), *state.shape[-len(order) :])
            moved = np.moveaxis(state, [1 + order.index(q) for q in on], range(1, 1 + len(on)))
            state = of_chunk(matrix) @ moved.reshape(len(state), matrix.shape[2], -1)
            sides = [4, 4] if len(on) == 2 else [matrix.shape[1]]
            state = state.reshape(len(state), *sides, *moved.shape[1 + len(on) :])
            order = [*on, *(qubit for qubit in order if qubit not in on)]
        moved = np.moveaxis(state, [1 + order.index(q) for q in read], range(1, 1 + len(read)))
        chunks.append(moved.reshape(len(state), 2 ** len(read), -1).sum(axis=2))
    return np.vstack(chunks, dtype=float).clip(min=0)


def fused(channels: Iterable[Transfer]) -> tuple[list[Transfer], dict[int, np.ndarray]]:
    """Channels on pairs, and what is left to do to each qubit after them."""
    blocks: list[Transfer] = []
    waiting: dict[int, np.ndarray] = {}
    latest: dict[int, int] = {}
    for on, matrix in channels:
        if len(on) == 1:
            waiting[on[0]] = matrix @ waiting[on[0]] if on[0] in waiting else matrix
            continue
        matrix = matrix @ reduce(_beside, [waiting.pop(qubit, np.eye(4)[None]) for qubit in on])
        index = latest.get(on[0], -1)
        if index >= 0 and index == latest.get(on[1]):
            earlier = blocks[index]
            matrix = matrix if earlier.qubits == on else swapped(matrix)
            blocks[index] = Transfer(earlier.qubits, matrix @ earlier.matrix)
        else:
            latest |= dict.fromkeys(on, len(blocks))
            blocks.append(Transfer(on, matrix))
    return blocks, waiting


def _beside(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None, :, None] * second[:, None, :, None, :]).reshape(-1, 16, 16)


def swapped(matrix: np.ndarray) -> np.ndarray:
    return matrix.reshape(-1, 4, 4, 4, 4).transpose(0, 2, 1, 4, 3).reshape(-1, 16, 16)
