"""A device's `Target`, cut down to the gates that work."""

from collections import defaultdict
from collections.abc import Sequence
from math import exp, inf

from qiskit.transpiler import InstructionProperties, Target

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
    fidelity = 1.0
    for qubit in pair:
        t1, t2 = target.qubit_properties[qubit].t1 or inf, target.qubit_properties[qubit].t2 or inf
        fidelity *= (1 + exp(-seconds / t1) + 2 * exp(-seconds / min(t2, 2 * t1))) / 4
    return 4 / 5 * (1 - fidelity)


def largest_group(target: Target) -> int:
    """The most qubits that working couplers connect."""
    couplers = target.build_coupling_map()
    return len(couplers.largest_connected_component()) if couplers else 1
