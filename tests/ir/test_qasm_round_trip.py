"""Any circuit that is written as OpenQASM reads back as one that does the same."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from qgcore.execution import make_request
from qgcore.ir import GATES, Circuit, Gate, Parameter, Probabilities, Repeat, from_qasm, to_qasm
from qgcore.testing.reference import simulate

QUBITS = 3
NUMBERS = st.floats(-3, 3)


def angles(names):
    def combined(parts):
        return st.one_of(
            st.builds(lambda a, b: a + b, parts, parts),
            st.builds(lambda a, b: a - b, parts, parts),
            st.builds(lambda a, b: a * b, parts, parts),
            st.builds(lambda a, b: a / (2 + b**2), parts, parts),
            st.builds(lambda f, a: f(a), st.sampled_from([np.sin, np.arctan, abs]), parts),
        )

    leaves = st.builds(Parameter, st.sampled_from(names), NUMBERS, NUMBERS)
    return NUMBERS | st.recursive(leaves, combined, max_leaves=3)


@st.composite
def gates(draw, names):
    name = draw(st.sampled_from([*GATES, "rzxy", "delay"]))
    qubits = draw(st.permutations(range(QUBITS)))[: GATES[name].n_qubits]
    if name == "delay":
        return Gate(name, qubits, draw(st.floats(1e-9, 1e-3)))
    return Gate(name, qubits, draw(angles(names)) if GATES[name].takes_angle else None)


@st.composite
def circuits(draw):
    names = draw(st.lists(st.text(max_size=4), min_size=1, max_size=12, unique=True))
    steps = st.recursive(
        gates(names),
        lambda inner: st.builds(Repeat, st.lists(inner, max_size=2), st.integers(0, 3)),
        max_leaves=3,
    )
    # Turns before and after let the probabilities show every phase.
    turns = [Gate("ry", qubit, 0.7 + qubit) for qubit in range(QUBITS)]
    read = draw(st.permutations(range(QUBITS)))[: draw(st.integers(1, QUBITS))]
    split = draw(st.integers(0, len(names)))
    operations = [*turns, *draw(st.lists(steps, min_size=1, max_size=5)), *turns]
    return Circuit(
        QUBITS, operations, Probabilities(read), inputs=names[:split], weights=names[split:]
    )


def waits(circuit):
    delays = (gate for gate in circuit.gates() if gate.name == "delay")
    return sorted((qubit, gate.angle) for gate in delays for qubit in gate.qubits)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(circuits())
def test_a_circuit_survives_the_round_trip(circuit):
    back, rng = from_qasm(to_qasm(circuit)), np.random.default_rng(0)
    values = rng.normal(size=(2, len(circuit.inputs))), rng.normal(size=len(circuit.weights))
    found, expected = (simulate(make_request(each, *values)) for each in (back, circuit))
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert (back.measurement, waits(back)) == (circuit.measurement, waits(circuit))
