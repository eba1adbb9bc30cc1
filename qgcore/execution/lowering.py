"""Rewrites a circuit's operations into those that a backend takes."""

from functools import lru_cache

import numpy as np

from qgcore.backends import Backend, Request
from qgcore.execution.plan import Plan
from qgcore.execution.preparing import plan_with_angles, preparation_as_inputs
from qgcore.ir import GATES, Circuit, Operation, Parameter, Prepare, decompose, unroll
from qgcore.ir.preparation import preparation_angles, preparation_gates


def plan_lowering(request: Request, backend: Backend) -> Plan:
    circuit, able = request.circuit, backend.capabilities
    lowered = _lower(
        circuit, frozenset(able.gates), able.repeats, able.preparations, able.pauli_rotations
    )
    if lowered is None:
        return Plan([request])
    named = [] if able.preparations else [p.state for p in circuit.preparations]
    return plan_with_angles(
        request, lowered, [request.states[n] for n in named if isinstance(n, str)]
    )


@lru_cache(maxsize=64)
def _lower(
    circuit: Circuit, gates: frozenset[str], repeats: bool, preparations: bool, rotations: bool
) -> Circuit | None:
    """The circuit that the backend takes, or None if that is the circuit itself."""
    operations: list[Operation] = []
    inputs: list[str | Parameter] = list(circuit.inputs)
    for index, operation in enumerate(circuit.operations):
        if not isinstance(operation, Prepare):
            operations += [operation] if repeats else unroll([operation])
        elif preparations:
            operations.append(operation)
        elif isinstance(operation.state, str):
            synthesised, angles = preparation_as_inputs(operation.qubits, f"prepare{index}")
            operations += synthesised
            inputs += angles
        else:
            constants = preparation_angles(np.array([operation.state]))[0]
            operations += preparation_gates(operation.qubits, constants)
    if rotations:
        gates |= {gate.name for gate in circuit.gate_counts} - GATES.keys()
    lowered = decompose(circuit.replace(operations=operations, inputs=inputs), gates)
    return None if lowered == circuit else lowered
