"""How rows and amplitudes are laid out over SIMD lanes and the caches."""

from functools import cache

import numpy as np

from qgcore_native.buffers import aligned_empty
from qgcore_native.simd import VECTOR_BYTES

PACK_BYTES = 2 * VECTOR_BYTES

# A tile and its adjoint share the second-level cache with room to spare.
TILE_BITS = (2**17 // PACK_BYTES).bit_length() - 1


class Layout:
    """A block is the rows that share packs. The first ``lane_bits`` qubits lie across lanes."""

    def __init__(self, n_qubits: int, dtype: np.dtype, lane_bits: int) -> None:
        self.n_qubits, self.dtype, self.lane_bits = n_qubits, dtype, lane_bits
        self.lanes = VECTOR_BYTES // dtype.itemsize
        self.all_lane_bits = self.lanes.bit_length() - 1
        self.rows_per_block = self.lanes >> lane_bits
        self.pack_bits = n_qubits - lane_bits
        self.tile_bits = min(self.pack_bits, TILE_BITS)
        self.is_tiled = self.pack_bits > TILE_BITS
        self.block_bytes = PACK_BYTES << self.pack_bits
        self._no_tables, self._no_buffers = self.empty(0, 0, 0), self.empty(2, 0)

    def blocks(self, rows: int) -> int:
        return -(-rows // self.rows_per_block)

    def empty(self, *shape: int) -> np.ndarray:
        """Packs, (*shape, 2, lanes), aligned so that no vector straddles cache lines."""
        return aligned_empty((*shape, 2, self.lanes), self.dtype)

    def zeros(self, *shape: int) -> np.ndarray:
        packs = self.empty(*shape)
        packs.view(np.uint8).fill(0)
        return packs

    def tables(self, count: int, blocks: int) -> np.ndarray:
        return self.zeros(count, blocks, 2**self.pack_bits) if count else self._no_tables

    def tile_buffers(self, count: int, packs: int) -> np.ndarray:
        """They have no length if the state is a single tile, which is worked on in place."""
        return self.empty(count, packs) if self.is_tiled else self._no_buffers


# Layouts key the cache of programs, by identity.
_layout = cache(Layout)


def choose_layout(n_qubits: int, rows: int, dtype: np.dtype) -> Layout:
    """Rows across lanes need no shuffles. Qubits go there if rows are few or states large."""
    all_bits = (VECTOR_BYTES // dtype.itemsize).bit_length() - 1
    unfilled = all_bits - (rows - 1).bit_length()
    return _layout(n_qubits, dtype, min(max(0, unfilled, n_qubits - TILE_BITS), all_bits, n_qubits))
