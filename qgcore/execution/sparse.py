"""SciPy's sparse matrices, imported on first use, so that a plain circuit starts without them."""

from typing import Any

SparseMatrix = Any


def sparse_matrix(entries: tuple[Any, ...], shape: tuple[int, int]) -> SparseMatrix:
    """A ``csr_array`` from either of the forms that it takes."""
    from scipy.sparse import csr_array

    return csr_array(entries, shape)
