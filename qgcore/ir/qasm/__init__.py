"""OpenQASM: versions 2 and 3 in, and version 3 out."""

from typing import Any

from qgcore.ir.circuit import Circuit
from qgcore.ir.qasm.writing import to_qasm

__all__ = ["from_qasm", "to_qasm"]


def from_qasm(
    text: str, inputs: Any = None, *, weights: Any = None, dt: float | None = None
) -> Circuit:
    """An OpenQASM 2 or 3 program as a circuit, up to a global phase.

    Qubits are numbered in the order of their declaration. Final measurements become
    `Probabilities`, whose outcomes read from the last bit to the first, as Qiskit prints them.

    Args:
        inputs: The names of the ``input`` variables that take a value for each row. By default
            they are all but ``weights``, or without those, the variables named like ``x``, ``x0``,
            ``x_0``, ``_x_0_``, ``inputs`` or ``in0_mass``.
        weights: The others, in order. By default that is the order of their declaration.
        dt: The seconds in a device's time step, for delays that are counted in those. With 0, such
            delays are left out.

    >>> print(from_qasm("input float x; input float w; qubit q; ry(w * x) q;"))
    0: ─RY(w*x)─
    """
    from qgcore.ir.qasm.reading import read  # The parser is slow to import.

    return read(text, inputs, weights, dt)
