"""Rewrites a circuit's operations into those that a backend takes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from qgcore.backends import Backend, Gradient, Request, check_memory
from qgcore.errors import InputError
from qgcore.execution.plan import Evaluation, Plan
from qgcore.ir import Circuit, Gate, Operation, Parameter, Prepare, decompose, parameters, unroll
from qgcore.ir.circuit import MAX_GATES
from qgcore.ir.preparation import count_preparation_angles, preparation_angles, preparation_gates


def plan_directly(request: Request, backend: Backend) -> Plan:
    """The plan for a measurement that the backend makes itself."""
    circuit, able = request.circuit, backend.capabilities
    _check_width(request, backend)
    lowered = _lower(circuit, frozenset(able.gates), able.repeats, able.preparations)
    if lowered is None:
        return Plan([request], next)
    loaded = (
        [] if able.preparations else [p for p in circuit.preparations if isinstance(p.state, str)]
    )
    return plan_with_angles(
        request,
        lowered,
        [request.amplitudes(preparation) for preparation in loaded],
        lambda extended: Plan([extended], next),
    )


def plan_with_angles(
    request: Request,
    circuit: Circuit,
    states: Sequence[np.ndarray],
    plan: Callable[[Request], Plan],
) -> Plan:
    """Plan ``circuit``, whose inputs are the request's, then angles that prepare ``states``."""
    angles = [preparation_angles(rows) for rows in states]
    inputs = np.hstack([request.inputs, *angles], dtype=request.inputs.dtype)
    still_named = {name: request.states[name] for name in circuit.state_widths}
    inner = plan(replace(request, circuit=circuit, inputs=inputs, states=still_named))

    def finish(evaluations: Iterator[Evaluation]) -> Evaluation:
        answer, pullback = inner.finish(evaluations)

        def own_columns(cotangent: np.ndarray) -> Gradient:
            by_inputs, by_weights = pullback(cotangent)
            return Gradient(by_inputs[:, : request.inputs.shape[1]], by_weights)

        return answer, own_columns

    return Plan(inner.requests, finish)


def preparation_as_inputs(
    qubits: Sequence[int], label: str
) -> tuple[list[Gate], tuple[Parameter, ...]]:
    """Gates that prepare any state of ``qubits``, and the new inputs that say which."""
    _check_synthesis(qubits)
    angles = parameters(f"_{label}_", count_preparation_angles(len(qubits)))
    return list(preparation_gates(qubits, angles)), angles


@lru_cache(maxsize=64)
def _lower(
    circuit: Circuit, gates: frozenset[str], repeats: bool, preparations: bool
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
            _check_synthesis(operation.qubits)
            constants = preparation_angles(np.array([operation.state]))[0]
            operations += preparation_gates(operation.qubits, constants)
    lowered = decompose(circuit.replace(operations=operations, inputs=inputs), gates)
    return None if lowered == circuit else lowered


def _check_synthesis(qubits: Sequence[int]) -> None:
    if 2 * count_preparation_angles(len(qubits)) > MAX_GATES:
        raise InputError(
            f"Preparing a state of {len(qubits)} qubits takes more than {MAX_GATES:,} gates. "
            "Use fewer qubits, or a simulator that loads states, such as 'native'."
        )


def _check_width(request: Request, backend: Backend) -> None:
    n_qubits, able = request.circuit.n_qubits, backend.capabilities
    if able.max_qubits is not None and n_qubits > able.max_qubits:
        raise InputError(
            f"The circuit needs {n_qubits} qubits, and {backend.name!r} has {able.max_qubits}. "
            "Use fewer qubits, or a wider backend."
        )
    if able.dense:
        # A simulator needs the state and about one working copy.
        state_bytes = 2 * request.inputs.itemsize << n_qubits
        check_memory(2 * state_bytes, f"Simulating {n_qubits} qubits", "Use fewer qubits.")
