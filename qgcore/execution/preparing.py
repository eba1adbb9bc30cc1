"""States as gates, whose angles are further inputs, so that one circuit serves every row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qgcore.backends import Request
from qgcore.execution.plan import Plan, derived
from qgcore.ir import Circuit, Gate, Parameter, parameters
from qgcore.ir.preparation import count_preparation_angles, preparation_angles, preparation_gates


def preparation_as_inputs(
    qubits: Sequence[int], label: str
) -> tuple[list[Gate], tuple[Parameter, ...]]:
    """Gates that prepare any state of ``qubits``, and the new inputs that say which."""
    angles = parameters(f"_{label}_", count_preparation_angles(len(qubits)))
    return list(preparation_gates(qubits, angles)), angles


def plan_with_angles(request: Request, circuit: Circuit, states: Sequence[np.ndarray]) -> Plan:
    """Run ``circuit``, whose inputs are the request's, and then angles that prepare ``states``."""
    inputs = np.hstack(
        [request.inputs, *map(preparation_angles, states)], dtype=request.inputs.dtype
    )
    still_named = {name: request.states[name] for name in circuit.state_widths}
    return derived(
        replace(request, circuit=circuit, inputs=inputs, states=still_named),
        lambda gradient: gradient._replace(inputs=gradient.inputs[:, : request.inputs.shape[1]]),
    )
