"""A device's `Target`, cut down to the gates that work."""

from collections import defaultdict
from collections.abc import Sequence
from math import prod

from qiskit.transpiler import InstructionProperties, Target

from qgcore_qiskit.ibm.noise import coherence, relaxation

BROKEN_GATE_ERROR = 0.5

_INSTRUCTIONS = ("rz", "sx", "x", "u1", "u2", "u3", "cx", "cz", "ecr", "measure", "delay")


def restrict(target: Target, qubits: Sequence[int], *, ecr_as: str = "ecr") -> Target:
    """The target's working standard gates among ``qubits``, which are renumbered from 0.

    With ``ecr_as``, the couplers that take ECR gates are listed under that gate of the target's.
    """
    number = {qubit: index for index, qubit in enumerate(qubits)}
    restricted = Target(
        num_qubits=len(qubits),
        dt=target.dt,
        qubit_properties=[target.qubit_properties[qubit] for qubit in qubits],
        **vars(target.timing_constraints()),
    )
    working: dict[str, dict[tuple[int, ...], InstructionProperties]] = defaultdict(dict)
    for name in _INSTRUCTIONS:
        for on, properties in target.get(name, {}).items():
            if not number.keys() >= set(on):
                continue
            if len(on) == 2 and properties:
                error = max(properties.error or 0, _decay(target, on, properties.duration or 0))
                if error >= BROKEN_GATE_ERROR:  # Routing ignores error rates, and would use it.
                    continue
                properties = InstructionProperties(properties.duration, error)
            listed = ecr_as if name == "ecr" else name
            working[listed][tuple(number[qubit] for qubit in on)] = properties
    for name, places in working.items():
        restricted.add_instruction(target.operation_from_name(name), places)
    return restricted


def _decay(target: Target, pair: Sequence[int], seconds: float) -> float:
    """The error that T1 and T2 alone cause a two-qubit gate. The reported one can be lower."""
    fidelity = prod(relaxation(*coherence(target, qubit), seconds).trace() / 4 for qubit in pair)
    return 4 / 5 * (1 - fidelity)


def kept_signal(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    """An average gate error of e shrinks a Pauli expectation by e·d/(d − 1), in dimension d."""
    error = getattr(target[name][qubits], "error", None) or 0
    return max(0, 1 - error / (1 - 0.5 ** len(qubits)))


def largest_group(target: Target) -> int:
    """The most qubits that working couplers connect."""
    couplers = target.build_coupling_map()
    return len(couplers.largest_connected_component()) if couplers else 1
