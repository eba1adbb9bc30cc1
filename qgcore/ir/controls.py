"""Gates with any number of controls, exactly and with no further qubit.

The size grows with the square of the number of controls (Barenco et al., quant-ph/9503016).
"""

from collections.abc import Sequence
from itertools import pairwise

from qgcore.ir.angles import Angle
from qgcore.ir.gates import GATES, Gate
from qgcore.ir.operations import conjugated
from qgcore.ir.paulis import PauliString, onto_last_qubit


def control(gate: Gate, controls: Sequence[int]) -> list[Gate]:
    """Gates that apply ``gate``, with its phase, where all of ``controls`` are 1."""
    name = gate.name.lstrip("c")
    own = len(gate.name) - len(name)
    controls, targets = (*controls, *gate.qubits[:own]), gate.qubits[own:]
    if (whole := "c" * len(controls) + name) in GATES:
        return [Gate(whole, controls + targets, gate.angle)]
    if name == "swap":
        return conjugated([Gate("cx", targets[::-1])], *control(Gate("cx", targets), controls))
    gates = []
    for pauli, fixed, slope in GATES[name].factors:
        angle = fixed if gate.angle is None else slope * gate.angle + fixed
        gates += _controlled_rotation(pauli, targets, angle, controls)
    return gates


def _controlled_rotation(
    pauli: str, qubits: Sequence[int], angle: Angle, controls: Sequence[int]
) -> list[Gate]:
    """exp(−i·angle·P/2) where all of ``controls`` are 1."""
    string = PauliString.on(pauli, qubits)
    if not string.letters:
        return controlled_phase(-angle / 2, controls)
    return conjugated(onto_last_qubit(string), *_controlled_rz(angle, controls, string.qubits[-1]))


def controlled_phase(angle: Angle, qubits: Sequence[int]) -> list[Gate]:
    """Gates that multiply the state in which all of ``qubits`` are 1 by exp(i·angle)."""
    gates = []
    while len(qubits) > 2:
        gates += _controlled_rz(angle, qubits[:-1], qubits[-1])
        angle, qubits = angle / 2, qubits[:-1]
    return [*gates, Gate("cp" if len(qubits) == 2 else "p", qubits, angle)]


def _controlled_rz(angle: Angle, controls: Sequence[int], target: int) -> list[Gate]:
    if len(controls) == 1:
        return [Gate("crz", (*controls, target), angle)]
    # The four quarter turns add up if both halves flip the target, and cancel otherwise.
    first, second = controls[::2], controls[1::2]
    return 2 * [
        Gate("rz", target, angle / 4),
        *_flip(target, first, borrowed=second),
        Gate("rz", target, -angle / 4),
        *_flip(target, second, borrowed=first),
    ]


def _flip(target: int, controls: Sequence[int], borrowed: Sequence[int]) -> list[Gate]:
    """X where all of ``controls`` are 1. The borrowed qubits end in the state that they had."""
    if len(controls) <= 2:
        return [Gate("c" * len(controls) + "x", (*controls, target))]
    chain = [*borrowed[: len(controls) - 2], target]
    foot = Gate("ccx", (*controls[:2], chain[0]))
    links = [Gate("ccx", (c, *pair)) for c, pair in zip(controls[2:], pairwise(chain), strict=True)]
    return conjugated(links[::-1], foot) + conjugated(links[-2::-1], foot)
