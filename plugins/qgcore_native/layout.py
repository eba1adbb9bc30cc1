"""How rows and amplitudes are laid out over SIMD lanes and the caches."""

from typing import NamedTuple

import numpy as np

from qgcore_native.buffers import aligned_zeros
from qgcore_native.simd import VECTOR_BYTES

PACK_BYTES = 2 * VECTOR_BYTES

# A tile and its adjoint share the second-level cache with room to spare.
TILE_BITS = (2**17 // PACK_BYTES).bit_length() - 1


class Layout(NamedTuple):
    """A block is the rows that share packs. The first ``lane_bits`` qubits lie across lanes."""

    n_qubits: int
    dtype: np.dtype
    lane_bits: int

    @classmethod
    def choose(cls, n_qubits: int, rows: int, dtype: np.dtype) -> "Layout":
        """Rows across lanes need no shuffles. Qubits go there if rows are few or states large."""
        all_bits = (VECTOR_BYTES // dtype.itemsize).bit_length() - 1
        unfilled = all_bits - (rows - 1).bit_length()
        return cls(n_qubits, dtype, min(max(0, unfilled, n_qubits - TILE_BITS), all_bits, n_qubits))

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // self.dtype.itemsize

    @property
    def rows_per_block(self) -> int:
        return self.lanes >> self.lane_bits

    @property
    def pack_bits(self) -> int:
        return self.n_qubits - self.lane_bits

    @property
    def tile_bits(self) -> int:
        return min(self.pack_bits, TILE_BITS)

    @property
    def is_tiled(self) -> bool:
        return self.pack_bits > TILE_BITS

    @property
    def block_bytes(self) -> int:
        return PACK_BYTES << self.pack_bits

    def blocks(self, rows: int) -> int:
        return -(-rows // self.rows_per_block)

    def packs(self, *shape: int) -> np.ndarray:
        """Zeros of shape (*shape, 2, lanes), aligned so that no vector straddles cache lines."""
        return aligned_zeros((*shape, 2, self.lanes), self.dtype)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From (columns, rows) to (columns, blocks × lanes): each row's value in all its lanes."""
        columns, rows = values.shape
        padded = self.blocks(rows) * self.rows_per_block
        vectors = np.zeros((columns, padded, 2**self.lane_bits), self.dtype)
        vectors[:, :rows] = values[:, :, None]
        return vectors.reshape(columns, padded << self.lane_bits)

    def collect(self, vectors: np.ndarray, rows: int) -> np.ndarray:
        """The transpose of `spread`: each row's sum over its lanes."""
        used = vectors[:, : rows << self.lane_bits]
        if not self.lane_bits:
            return used
        return used.reshape(len(vectors), rows, 2**self.lane_bits).sum(axis=2)
