"""Gates that a last qudit, the row number, controls."""

import cirq
import numpy as np

from qgcore.ir import GATES
from qgcore.simulation import spectrum


class RowGate(cirq.Gate):
    def __init__(self, n_qubits: int, rows: int) -> None:
        self._shape = (*[2] * n_qubits, rows)

    def _qid_shape_(self) -> tuple[int, ...]:
        return self._shape

    def _has_unitary_(self) -> bool:
        return True

    @staticmethod
    def _arranged(tensor: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        """A view with the gate's qubits first, and the row last."""
        others = (axis for axis in range(tensor.ndim) if axis not in axes)
        return tensor.transpose(*axes[:-1], *others, axes[-1])


class RowPhases(RowGate):
    """A diagonal gate, from its diagonal for each row: (2**k, rows)."""

    def __init__(self, phases: np.ndarray) -> None:
        super().__init__(len(phases).bit_length() - 1, rows=phases.shape[1])
        self._phases = phases

    def _apply_unitary_(self, args: cirq.ApplyUnitaryArgs) -> np.ndarray:
        target = self._arranged(args.target_tensor, args.axes)
        others = [1] * (target.ndim - len(self._shape))
        target *= self._phases.reshape(*self._shape[:-1], *others, -1)
        return args.target_tensor


class RowRotation(RowGate):
    """A rotation, by an angle for each row."""

    def __init__(self, name: str, angles: np.ndarray) -> None:
        super().__init__(GATES[name].n_qubits, rows=len(angles))
        rates, vectors = spectrum(name)
        projectors = vectors[:, None] * vectors.conj()
        matrix = projectors @ np.exp(1j * np.outer(rates, angles))
        is_used = np.abs(projectors).max(axis=2) > 1e-12
        basis = list(np.ndindex(self._shape[:-1]))
        self._terms = {
            bits: [(basis[column], entries[column]) for column in np.flatnonzero(used)]
            for bits, entries, used in zip(basis, matrix, is_used, strict=True)
        }

    def _apply_unitary_(self, args: cirq.ApplyUnitaryArgs) -> np.ndarray:
        source = self._arranged(args.target_tensor, args.axes)
        out = self._arranged(args.available_buffer, args.axes)
        for bits, ((first, factor), *others) in self._terms.items():
            line = np.multiply(source[first], factor, out=out[bits])
            for other, factor in others:
                line += source[other] * factor
        return args.available_buffer
