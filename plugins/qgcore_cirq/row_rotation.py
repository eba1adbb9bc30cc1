"""A gate whose angle varies by row, which Cirq lacks."""

import cirq
import numpy as np

from qgcore.ir import GATES
from qgcore.simulation import spectrum


class RowRotation(cirq.Gate):
    """A rotation that a last qudit, the row number, controls."""

    def __init__(self, name: str, angles: np.ndarray) -> None:
        self._shape = (*[2] * GATES[name].n_qubits, len(angles))
        rates, vectors = spectrum(name)
        projectors = vectors[:, None] * vectors.conj()
        matrix = projectors @ np.exp(1j * np.outer(rates, angles))
        is_used = np.abs(projectors).max(axis=2) > 1e-12
        basis = list(np.ndindex(self._shape[:-1]))
        self._terms = {
            bits: [(basis[column], entries[column]) for column in np.flatnonzero(used)]
            for bits, entries, used in zip(basis, matrix, is_used, strict=True)
        }

    def _qid_shape_(self) -> tuple[int, ...]:
        return self._shape

    def _has_unitary_(self) -> bool:
        return True

    def _apply_unitary_(self, args: cirq.ApplyUnitaryArgs) -> np.ndarray:
        *qubits, row = args.axes
        order = *qubits, *(a for a in range(args.target_tensor.ndim) if a not in args.axes), row
        source, out = args.target_tensor.transpose(order), args.available_buffer.transpose(order)
        for bits, ((first, factor), *others) in self._terms.items():
            line = np.multiply(source[first], factor, out=out[bits])
            for other, factor in others:
                line += source[other] * factor
        return args.available_buffer
