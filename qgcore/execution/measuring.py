"""Builds each kind of measurement from those that a backend offers."""

from dataclasses import replace
from functools import lru_cache, partial
from math import inf

import numpy as np

from qgcore.backends import Backend, Request
from qgcore.execution import counts
from qgcore.execution.observables import as_strings
from qgcore.execution.plan import Plan, side_by_side
from qgcore.execution.preparing import plan_with_angles, preparation_as_inputs
from qgcore.ir import (
    Circuit,
    Counts,
    Expectation,
    Fidelity,
    Gate,
    Measurement,
    PauliString,
    Prepare,
    Probabilities,
    State,
)
from qgcore.ir.paulis import onto_last_qubit, to_z_basis
from qgcore.simulation import z_signs

MAX_OWN_SAMPLES = 2**20
"""How many shots, over all rows, a ``plain_sampler`` draws itself for an estimate."""

MAX_TABLED_QUBITS = 12
"""How many qubits' probabilities a backend that holds no dense state is asked for at once."""


def plan_measurement(request: Request, backend: Backend) -> Plan:
    if is_direct(request.circuit, backend):
        return Plan([request])
    match request.circuit.measurement:
        case Counts(qubits):
            exact = Plan([_measuring(request, Probabilities(qubits))])
            return exact.then(lambda values: counts.as_counts(_sample(values, backend)))
        case Probabilities(qubits) if _takes_counts(request, backend):
            sampled = Plan([_measuring(request, Counts(qubits))])
            return sampled.then(partial(counts.frequencies, width=len(qubits)))
        case Probabilities():
            exact = Plan([request])
            return exact.then(lambda values: _sample(values, backend) / backend.shots)
        case Expectation(has_sums=True):
            circuit, shares = as_strings(request.circuit)
            plan = plan_measurement(replace(request, circuit=circuit), backend)
            return plan.then(lambda values: values @ shares, lambda _, slopes: slopes @ shares.T)
        case Expectation():
            able = backend.capabilities
            is_tabled = not able.dense and not (backend.shots and Counts in able.measurements)
            groups = _commuting_groups(request.circuit, MAX_TABLED_QUBITS if is_tabled else inf)
            circuits, columns, masks = zip(*groups, strict=True)
            plans = [
                _plan_parities(replace(request, circuit=circuit), mask, backend)
                for circuit, mask in zip(circuits, masks, strict=True)
            ]
            return side_by_side(plans, columns)
        case Fidelity(target, method):
            return _plan_fidelity(request, target, method, backend)
    raise AssertionError("check_runnable refuses every other measurement.")


def is_direct(circuit: Circuit, backend: Backend) -> bool:
    """Whether the backend's own answer to the measurement is the one that the caller wants."""
    measurement = circuit.measurement
    if isinstance(measurement, Fidelity) and measurement.method in ("uncompute", "swap"):
        return False
    if isinstance(measurement, Expectation) and measurement.has_sums:
        return False
    is_offered = type(measurement) in backend.capabilities.measurements
    return is_offered and isinstance(measurement, Counts) == bool(backend.shots)


def widest_circuit(circuit: Circuit) -> Circuit:
    """The circuit, or the wider one that measures it."""
    is_swap_test = (
        isinstance(circuit.measurement, Fidelity) and circuit.measurement.method == "swap"
    )
    return _swap_test(circuit) if is_swap_test else circuit


def _takes_counts(request: Request, backend: Backend) -> bool:
    """Whether to estimate these probabilities from the backend's own samples."""
    assert isinstance(request.circuit.measurement, Probabilities)
    able, shots = backend.capabilities, backend.shots
    if not shots or Counts not in able.measurements:
        return False
    # A tally from probabilities costs by the outcome, and a backend's samples by the shot.
    outcomes = 2 ** len(request.circuit.measurement.qubits)
    return not (able.plain_sampler and outcomes <= shots and request.rows * shots > MAX_OWN_SAMPLES)


def _sample(probabilities: np.ndarray, backend: Backend) -> np.ndarray:
    assert backend.shots is not None
    backend.usage.shots += backend.shots * len(probabilities)
    return counts.draw(probabilities, backend.shots, backend.rng)


def _measuring(request: Request, measurement: Measurement) -> Request:
    circuit = _with_measurement(request.circuit, measurement)
    states = {name: request.states[name] for name in circuit.state_widths}
    return replace(request, circuit=circuit, states=states)


@lru_cache(maxsize=64)
def _with_measurement(circuit: Circuit, measurement: Measurement) -> Circuit:
    return circuit.replace(measurement=measurement)


@lru_cache(maxsize=64)
def _commuting_groups(
    circuit: Circuit, most_read: float
) -> list[tuple[Circuit, list[int], np.ndarray]]:
    """For each basis: its circuit, the strings that it serves, and which read bits each uses."""
    assert isinstance(circuit.measurement, Expectation)
    paulis = circuit.measurement.paulis
    groups: list[tuple[dict[int, str], list[int]]] = []
    for column, pauli in enumerate(paulis):
        letters = {qubit: letter for qubit, letter in enumerate(pauli) if letter != "I"}
        for basis, columns in groups:
            agrees = all(basis.get(qubit, letter) == letter for qubit, letter in letters.items())
            if agrees and len(basis) + sum(q not in basis for q in letters) <= most_read:
                basis.update(letters)
                columns.append(column)
                break
        else:
            groups.append((letters, [column]))

    measured = []
    for basis, columns in groups:
        string = PauliString.on("".join(basis.values()), basis)
        turns, qubits = to_z_basis(string), string.qubits or (0,)
        if len(qubits) > most_read:  # One long string, whose parity gathers on its last qubit.
            turns, qubits = onto_last_qubit(string), qubits[-1:]
        turned = circuit.replace(
            operations=[*circuit.operations, *turns], measurement=Probabilities(qubits)
        )
        masks = np.array([[paulis[column][q] != "I" for q in qubits] for column in columns])
        measured.append((turned, columns, masks))
    return measured


def _plan_parities(request: Request, masks: np.ndarray, backend: Backend) -> Plan:
    """The mean of (−1)^(sum of the read bits) under each of ``masks``, (strings, bits)."""
    assert isinstance(request.circuit.measurement, Probabilities)
    if _takes_counts(request, backend):
        sampled = _measuring(request, Counts(request.circuit.measurement.qubits))
        return Plan([sampled]).then(partial(counts.parities, masks=masks))
    # A sign is the product of one from each half of the bits, so the tables stay small.
    high, low = map(z_signs, np.split(masks, [masks.shape[1] // 2], axis=1))

    def forward(values: np.ndarray) -> np.ndarray:
        return ((values.reshape(-1, len(low)) @ low).reshape(-1, *high.shape) * high).sum(axis=1)

    def backward(values: np.ndarray, cotangent: np.ndarray) -> np.ndarray:
        return ((cotangent[:, None] * high).reshape(-1, len(masks)) @ low.T).reshape(values.shape)

    return plan_measurement(request, backend).then(forward, backward)


def _plan_fidelity(request: Request, target: str, method: str, backend: Backend) -> Plan:
    targets = request.states[target]
    gives_states = State in backend.capabilities.measurements and not backend.shots
    if method == "overlap" or (method == "auto" and gives_states):
        return Plan([_measuring(request, State())]).then(
            lambda states: np.abs(np.vecdot(targets, states)) ** 2,
            lambda states, slope: (2 * slope * np.vecdot(targets, states))[:, None] * targets,
        )
    if method == "swap":
        plan = plan_measurement(replace(request, circuit=_swap_test(request.circuit)), backend)
    else:
        plan = plan_with_angles(request, _uncomputed(request.circuit), [targets])
        plan = plan.through(plan_measurement, backend)
    return plan.then(
        lambda values: values[:, 0],
        lambda values, slope: slope[:, None] * np.eye(1, values.shape[1]),
    )


@lru_cache(maxsize=16)
def _swap_test(circuit: Circuit) -> Circuit:
    """The circuit's qubits, the target's, and an ancilla whose ⟨Z⟩ is their fidelity."""
    assert isinstance(circuit.measurement, Fidelity)
    n = circuit.n_qubits
    ancilla = 2 * n
    return circuit.replace(
        n_qubits=2 * n + 1,
        operations=[
            Prepare(range(n, 2 * n), circuit.measurement.target),
            *circuit.operations,
            Gate("h", ancilla),
            *(Gate("cswap", (ancilla, qubit, n + qubit)) for qubit in range(n)),
            Gate("h", ancilla),
        ],
        measurement=Expectation("I" * ancilla + "Z"),
    )


@lru_cache(maxsize=16)
def _uncomputed(circuit: Circuit) -> Circuit:
    """The circuit, then the target's preparation backwards: the fidelity is P(0…0)."""
    qubits = range(circuit.n_qubits)
    gates, angles = preparation_as_inputs(qubits, "uncompute")
    return circuit.replace(
        operations=[*circuit.operations, *(gate.inverse() for gate in reversed(gates))],
        inputs=[*circuit.inputs, *angles],
        measurement=Probabilities(qubits),
    )
