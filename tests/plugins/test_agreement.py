"""Every backend against the dense simulator and the conformance kit."""

import numpy as np
import pytest

import dense
import qgcore
from qgcore.ir import (
    Circuit,
    Expectation,
    Gate,
    Parameter,
    Prepare,
    Probabilities,
    Repeat,
    State,
)

DEFAULTS = ["native", "qiskit", "pennylane", "cirq"]
PURE_VARIANTS = [
    "qiskit:statevector",
    "pennylane:default.qubit",
    "pennylane:lightning.qubit",
    "cirq:state_vector",
]
MIXED_VARIANTS = ["qiskit:density_matrix", "pennylane:default.mixed", "cirq:density_matrix"]
VARIANTS = [*PURE_VARIANTS, *MIXED_VARIANTS, "qiskit:matrix_product_state"]


def assert_agrees(name, seed, n_qubits, rows, kind, n_gates):
    rng = np.random.default_rng(seed)
    circuit, inputs, weights, states = problem = dense.random_problem(
        rng, n_qubits, rows, kind, n_gates
    )
    values, pullback = qgcore.differentiate(circuit, inputs, weights, states=states, backend=name)
    dense.assert_matches(rng, problem, values, pullback, atol=1e-9)
    plain = qgcore.run(circuit, inputs, weights, states=states, backend=name)
    np.testing.assert_allclose(plain, values, atol=1e-12)


@pytest.mark.parametrize("name", DEFAULTS, indirect=True)
@pytest.mark.parametrize("kind", ["expectation", "probabilities", "state", "overlap", "uncompute"])
@pytest.mark.parametrize(("n_qubits", "rows"), [(1, 2), (3, 1), (4, 4)])
def test_random_circuits_agree_in_values_and_gradients(name, kind, n_qubits, rows):
    assert_agrees(name, [n_qubits, len(kind)], n_qubits, rows, kind, n_gates=40)


@pytest.mark.parametrize("name", VARIANTS, indirect=True)
@pytest.mark.parametrize("kind", ["expectation", "probabilities"])
def test_random_circuits_agree_on_other_devices(name, kind):
    assert_agrees(name, 3, 3, 2, kind, n_gates=8)


@pytest.mark.parametrize("name", DEFAULTS[1:] + VARIANTS, indirect=True)
def test_passes_the_conformance_kit(name, assert_conforms):
    shots = 1000 if name.startswith("cirq:") else None
    assert_conforms(name, width=7 if name in MIXED_VARIANTS else None, shots=shots)


@pytest.mark.parametrize("name", DEFAULTS + PURE_VARIANTS, indirect=True)
def test_rows_keep_their_own_states_when_some_are_equal(name):
    rng = np.random.default_rng(0)
    states = {"initial": dense.random_states(rng, 3, 2)[[2, 0, 2, 1, 0]]}
    for last in (Gate("h", 1), Gate("rx", 1, Parameter("x"))):
        circuit = Circuit(3, [Prepare((2, 0)), last], State(), inputs=["x"])
        inputs = rng.normal(size=(5, 1))
        found = qgcore.run(circuit, inputs, states=states, backend=name)
        np.testing.assert_allclose(found, dense.simulate(circuit, inputs, [], states), atol=1e-12)


def test_wide_circuits_agree(sdk):
    """Simulators change strategy with width: Aer fuses gates from 14 qubits."""
    circuit, inputs, weights, states = dense.random_problem(
        np.random.default_rng(1), 15, 3, "probabilities", 60
    )
    found = qgcore.run(circuit, inputs, weights, states=states, backend=sdk, narrow=False)
    np.testing.assert_allclose(
        found, qgcore.run(circuit, inputs, weights, states=states), atol=1e-9
    )


@pytest.mark.parametrize(
    "name",
    ["qiskit", "pennylane", "pennylane:lightning.qubit", "pennylane:default.mixed"],
    indirect=True,
)
@pytest.mark.parametrize("measurement", [Expectation("IZ"), Probabilities(1)])
def test_a_large_estimate_has_the_right_shot_noise(name, measurement):
    rows, shots, angle = 400, 4000, 1.0
    circuit = Circuit(2, [Gate("ry", 1, Parameter("x"))], measurement, inputs=["x"])
    backend = qgcore.get_backend(name, shots=shots, seed=0)
    found = qgcore.run(circuit, np.full((rows, 1), angle), backend=backend)[:, 0]
    zeros = shots * (found if isinstance(measurement, Probabilities) else (1 + found) / 2)
    chance = np.cos(angle / 2) ** 2
    errors = (zeros - shots * chance) / np.sqrt(shots * chance * (1 - chance))
    np.testing.assert_allclose(zeros, zeros.round(), atol=1e-6)
    assert abs(errors.mean()) < 0.2
    assert 0.85 < errors.std() < 1.15
    assert backend.usage.shots == rows * shots


def test_qfe_has_the_gradients_that_it_has_on_native(sdk):
    import torch

    torch.manual_seed(0)
    layer, x = qgcore.QFE(3).double(), torch.randn(200, 3, dtype=torch.float64, requires_grad=True)
    expected = torch.autograd.grad(layer(x).square().sum(), (x, layer.weights))
    layer.backend = sdk
    found = torch.autograd.grad(layer(x).square().sum(), (x, layer.weights))
    torch.testing.assert_close(found, expected, atol=1e-9, rtol=0)


def test_an_unknown_device_lists_the_known_ones(sdk):
    with pytest.raises(qgcore.InputError, match="Choose from"):
        qgcore.get_backend(f"{sdk}:abacus")
    with pytest.raises(qgcore.InputError, match="not 3"):
        qgcore.get_backend(sdk, device=3)


@pytest.mark.parametrize("name", MIXED_VARIANTS, indirect=True)
def test_a_density_matrix_too_large_for_memory_is_refused(name):
    with pytest.raises(qgcore.InputError, match="GiB"):
        qgcore.run(Circuit(22, [Gate("h", 0)], Expectation("Z" * 22)), backend=name, narrow=False)


@pytest.mark.parametrize(
    "name", ["pennylane", "pennylane:default.qubit", "pennylane:default.mixed"], indirect=True
)
@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("seed", range(4))
def test_repeated_blocks_may_mix_fixed_and_free_angles(name, rows, seed):
    rng = np.random.default_rng(seed)
    x, w = Parameter("x"), Parameter("w")
    couplings = [Gate(gate, (0, 2), rng.normal()) for gate in ("rzz", "cp", "crz")]
    fields = [Gate("rz", 1, [0.2, w, x, 0.4][seed]), Gate("p", 0, 0.7)]
    mixer = [Gate("rx", qubit, 0.3 if seed == 3 else w) for qubit in range(3)]
    first = [Gate("h", 0), Gate("ry", 2, x + 1), Gate("ry", 1, w)][: 3 * (seed % 2)]
    operations = [*first, Repeat(couplings + fields + mixer, 3), Gate("rz", 0, 0.9), Gate("h", 0)]
    circuit = Circuit(3, operations, Expectation(["ZII", "IZZ"]), inputs=[x], weights=[w])
    problem = circuit, rng.normal(size=(rows, 1)), rng.normal(size=1), {}
    evaluation = qgcore.differentiate(*problem[:3], backend=name, reuse=False)
    dense.assert_matches(rng, problem, *evaluation, atol=1e-9)
