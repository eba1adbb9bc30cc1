"""Kernels between the caller's rows of numbers and vectors, each the other's transpose.

A row has 2**lane_bits neighbouring lanes. Weights are a single row that has them all.
"""

from collections.abc import Iterable

import numpy as np

from qgcore_native.packs import kernel

_TERM = np.dtype([("column", np.int64), ("scale", float), ("offset", float)])


def affine_terms(terms: Iterable[tuple[int, float, float]]) -> np.ndarray:
    """Each is ``scale * row[column] + offset``. With a scale of 0, the column need not exist."""
    return np.array(list(terms), _TERM)


@kernel
def spread(terms: np.ndarray, rows: np.ndarray, lane_bits: int, vectors: np.ndarray) -> None:
    """Write each term's value into its equal share of the flat array ``vectors``."""
    share = len(vectors) // max(1, len(terms))
    for index, term in enumerate(terms):
        column, scale, offset = np.uintp(term.column), term.scale, term.offset
        for lane in range(len(rows) << lane_bits):
            value = rows[np.uintp(lane >> lane_bits), column] if scale else 0
            vectors[np.uintp(index * share + lane)] = scale * value + offset


@kernel
def collect(terms: np.ndarray, vectors: np.ndarray, lane_bits: int, rows: np.ndarray) -> None:
    """Add each row's lanes, times each term's scale, to that term's column."""
    share = len(vectors) // max(1, len(terms))
    for index, term in enumerate(terms):
        column, scale = np.uintp(term.column), term.scale
        for lane in range(len(rows) << lane_bits if scale else 0):
            value = vectors[np.uintp(index * share + lane)]
            rows[np.uintp(lane >> lane_bits), column] += scale * value
