"""Rewrites a circuit's operations into those that a backend takes."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from qgcore.backends import Backend, Request
from qgcore.errors import InputError
from qgcore.execution.plan import Plan
from qgcore.execution.preparing import plan_with_angles, preparation_as_inputs
from qgcore.ir import (
    DELAY,
    GATES,
    Circuit,
    Operation,
    Parameter,
    Prepare,
    decompose,
    rewrite_gates,
    unroll,
)
from qgcore.ir.preparation import preparation_angles, preparation_gates


def plan_lowering(request: Request, backend: Backend) -> Plan:
    circuit, able = request.circuit, backend.capabilities
    if circuit.has_delays and not able.delays:
        request = replace(request, circuit=(circuit := _without_delays(circuit, backend)))
    lowered = _lower(
        circuit, frozenset(able.gates), able.repeats, able.preparations, able.pauli_rotations
    )
    if lowered is None:
        return Plan([request])
    named = [] if able.preparations else [p.state for p in circuit.preparations]
    return plan_with_angles(
        request, lowered, [request.states[n] for n in named if isinstance(n, str)]
    )


def _without_delays(circuit: Circuit, backend: Backend) -> Circuit:
    """Ideal qubits do nothing while they wait. Others do, so their delays cannot be left out."""
    if not backend.capabilities.is_ideal:
        raise InputError(
            f"The circuit has a delay, and {backend.name!r} cannot let its qubits wait. Remove the "
            "delay, or use an IBM device or a twin such as 'fake_kingston'."
        )
    operations = rewrite_gates(circuit.operations, lambda gate: [gate] * (gate.name != DELAY))
    return circuit.replace(operations=operations)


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
