"""The gates of ``qelib1.inc`` and ``stdgates.inc``, with the phases that Qiskit gives them."""

from collections.abc import Callable, Sequence
from math import pi
from typing import NamedTuple

from qgcore.ir.angles import Angle
from qgcore.ir.gates import GATES
from qgcore.ir.synthesis import Unitary


class Definition(NamedTuple):
    n_angles: int
    n_qubits: int
    build: Callable[[Sequence[Angle], Sequence[int]], Unitary]
    size: int = 1
    """How many calls of library gates it expands to."""


def _own(name: str) -> Definition:
    kind = GATES[name]
    return Definition(int(kind.takes_angle), kind.n_qubits, lambda a, q: Unitary.gate(name, q, *a))


def _controlled(base: Definition, count: int = 1) -> Definition:
    def build(angles: Sequence[Angle], qubits: Sequence[int]) -> Unitary:
        return base.build(angles, qubits[count:]).controlled(qubits[:count])

    return Definition(base.n_angles, base.n_qubits + count, build)


def _relative_toffoli(n_qubits: int, steps: str) -> Definition:
    """Gates on the last qubit. A digit stands for a CNOT from that qubit."""

    def build(_: Sequence[Angle], qubits: Sequence[int]) -> Unitary:
        return Unitary.join(
            Unitary.gate("cx", (qubits[int(step)], qubits[-1]))
            if step.isdigit()
            else Unitary.gate(step, qubits[-1])
            for step in steps.split()
        )

    return Definition(0, n_qubits, build)


def _phased_u(angles: Sequence[Angle], qubits: Sequence[int]) -> Unitary:
    return Unitary.join([_U.build(angles[:3], qubits), Unitary(phases=(angles[3],))])


_U = Definition(3, 1, lambda angles, qubits: Unitary.euler(qubits[0], *angles))

LIBRARY: dict[str, Definition] = {
    **{name: _own(name) for name in GATES},
    **dict.fromkeys(["U", "u", "u3"], _U),
    **dict.fromkeys(["u1", "phase"], _own("p")),
    **dict.fromkeys(["cu1", "cphase"], _own("cp")),
    "u0": Definition(1, 1, lambda *_: Unitary()),
    "id": Definition(0, 1, lambda *_: Unitary()),
    "u2": Definition(2, 1, lambda angles, qubits: _U.build([pi / 2, *angles], qubits)),
    "CX": _own("cx"),
    "ch": _controlled(_own("h")),
    "csx": _controlled(_own("sx")),
    "cu3": _controlled(_U),
    "cu": _controlled(Definition(4, 1, _phased_u)),
    "c3x": _controlled(_own("x"), 3),
    "c4x": _controlled(_own("x"), 4),
    "c3sqrtx": _controlled(_own("sx"), 3),
    "rccx": _relative_toffoli(3, "h t 1 tdg 0 t 1 tdg h"),
    "rc3x": _relative_toffoli(4, "h t 2 tdg h 0 t 1 tdg 0 t 1 tdg h t 2 tdg h"),
}

GLOBAL_PHASE = Definition(1, 0, lambda angles, _: Unitary(phases=tuple(angles)))
