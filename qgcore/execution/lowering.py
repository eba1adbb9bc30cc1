"""Rewrites a circuit's operations into those that a backend takes."""

from functools import lru_cache

import numpy as np

from qgcore.backends import Backend, Request, check_memory
from qgcore.errors import InputError
from qgcore.execution.checks import ALWAYS_FITS
from qgcore.execution.plan import Plan
from qgcore.execution.preparing import plan_with_angles, preparation_as_inputs
from qgcore.ir import GATES, Circuit, Operation, Parameter, Prepare, decompose, unroll
from qgcore.ir.preparation import preparation_angles, preparation_gates


def plan_lowering(request: Request, backend: Backend) -> Plan:
    circuit, able = request.circuit, backend.capabilities
    _check_width(request, backend)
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


def _check_width(request: Request, backend: Backend) -> None:
    n_qubits, able = request.circuit.n_qubits, backend.capabilities
    if able.max_qubits is not None and n_qubits > able.max_qubits:
        raise InputError(
            f"The circuit needs {n_qubits} qubits, and {backend.name!r} has {able.max_qubits}. "
            "Use fewer qubits, or a wider backend."
        )
    # A simulator needs the state and about one working copy.
    if able.dense and (n_bytes := 4 * request.inputs.itemsize << n_qubits) > ALWAYS_FITS:
        check_memory(n_bytes, f"Simulating {n_qubits} qubits", "Use fewer qubits.")
