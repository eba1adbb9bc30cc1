"""The bare names fuse steps, which must change no answer."""

import numpy as np
import pytest

import dense
import qgcore
from qgcore.ir import Circuit, Expectation, Gate, Parameter, Probabilities, Repeat, State
from qgcore.simulation import Diagonal, fusion


def test_a_wide_run_of_diagonal_gates_is_cut(sdk):
    n_qubits = fusion.MAX_QUBITS + 2
    ring = [Gate("crz", (q, (q + 5) % n_qubits), q * Parameter("x") + 1) for q in range(n_qubits)]
    mixer = [Gate("rx", qubit, 0.3) for qubit in range(n_qubits)]
    circuit = Circuit(n_qubits, [Repeat(mixer + ring, 2)], State(), inputs=["x"])
    diagonals = [step for step in fusion.fuse_diagonals(circuit) if isinstance(step, Diagonal)]
    assert max(len(step.qubits) for step in diagonals) == fusion.MAX_QUBITS
    found = qgcore.run(circuit, [[0.1], [0.7], [2.0]], backend=sdk)
    np.testing.assert_allclose(found, qgcore.run(circuit, [[0.1], [0.7], [2.0]]), atol=1e-12)


@pytest.mark.parametrize("name", ["qiskit", "pennylane", "cirq"], indirect=True)
@pytest.mark.parametrize("reuploads", [False, True])
def test_the_gradient_by_weights_alone_over_many_rows(name, reuploads):
    rng = np.random.default_rng(0)
    circuit = dense.chain(3, ["rx", "cry", "cx", "rzz", "h", "p"], Expectation(["ZIX", "IYI"]))
    if reuploads:
        again = Gate("rx", 1, Parameter(circuit.inputs[0]))
        circuit = circuit.replace(operations=[*circuit.operations, again, *circuit.operations[3:]])
    values = rng.normal(size=(50, 3)), rng.normal(size=len(circuit.weights))
    cotangent = rng.normal(size=(50, 2))
    found, expected = (
        qgcore.differentiate(circuit, *values, backend=b, reuse=False, wrt="weights")[1](cotangent)
        for b in (name, "native")
    )
    np.testing.assert_allclose(found.weights, expected.weights, atol=1e-10)


@pytest.mark.parametrize(
    "measurement", [Expectation(["ZIZ", "IXI"]), Probabilities((2, 0)), State()]
)
def test_a_tail_of_weights_applied_as_one_matrix_keeps_values_and_gradients(sdk, measurement):
    rng = np.random.default_rng(0)
    circuit = dense.chain(3, ["rx", "cry", "cx", "rzz", "p"], measurement)
    inputs, weights = rng.normal(size=(40, 3)), rng.normal(size=len(circuit.weights))
    assert len(fusion.split_shared_tail(circuit)[1]) > 3
    evaluation = qgcore.differentiate(circuit, inputs, weights, backend=sdk, reuse=False)
    dense.assert_matches(rng, (circuit, inputs, weights, {}), *evaluation, atol=1e-9)
