import re

import numpy as np
import pytest

import dense

qml = pytest.importorskip("pennylane")

import qgcore  # noqa: E402
from qgcore.ir import (  # noqa: E402
    GATES,
    Circuit,
    Counts,
    Expectation,
    Gate,
    Parameter,
    Probabilities,
)
from qgcore_pennylane.devices import OWN_FAMILIES  # noqa: E402

LOCAL_DEVICES = [n for n in qml.plugin_devices if n.startswith((*OWN_FAMILIES, "null."))]


@pytest.mark.parametrize("device", ["default.qubit", "lightning.qubit"])
def test_the_devices_own_gradient_runs_no_shifted_circuits(device):
    rng, backend = np.random.default_rng(4), qgcore.get_backend(f"pennylane:{device}")
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 3, "expectation", 80)
    values, pullback = qgcore.differentiate(
        circuit, inputs, weights, states=states, backend=backend, gradient="backend"
    )
    dense.assert_matches(rng, problem, values, pullback, atol=1e-9)
    assert backend.usage.circuits == 3


def test_a_large_graph_comes_in_chunks_and_is_rebuilt(monkeypatch):
    rng = np.random.default_rng(2)
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 5, "probabilities")
    monkeypatch.setattr("qgcore_pennylane.backend.MAX_GRAPH_BYTES", 64 * (circuit.n_gates + 1) << 3)
    monkeypatch.setattr("qgcore.simulation.keeping.KEPT_BYTES", 0)
    backend = qgcore.get_backend("pennylane:default.qubit")
    evaluation = qgcore.differentiate(circuit, inputs, weights, states=states, backend=backend)
    assert backend.usage.jobs == 3
    dense.assert_matches(rng, problem, *evaluation, atol=1e-9)


@pytest.mark.parametrize("kind", ["default.qubit", "lightning.qubit"])
@pytest.mark.parametrize("wires", [None, ["b", 0, "a", 7]])
@pytest.mark.parametrize("measurement", ["state", "expectation"])
def test_a_configured_device_may_have_any_wires(kind, wires, measurement):
    rng = np.random.default_rng(1)
    backend = qgcore.get_backend("pennylane", device=qml.device(kind, wires=wires))
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 2, measurement, 6)
    evaluation = qgcore.differentiate(circuit, inputs, weights, states=states, backend=backend)
    dense.assert_matches(rng, problem, *evaluation, atol=1e-9)


def test_a_configured_device_keeps_its_noise_and_width():
    device = qml.noise.insert(qml.device("default.mixed", wires=2), qml.BitFlip, 1.0, "end")
    backend = qgcore.get_backend("pennylane", device=device, shots=4)
    circuit = Circuit(2, [Gate("x", 0)], Counts((0, 1)))
    assert qgcore.run(circuit, backend=backend) == [{"01": 4}]
    assert backend.capabilities.noisy
    with pytest.raises(qgcore.InputError, match="has 2"):
        qgcore.run(circuit.replace(n_qubits=3), backend=backend)


def test_a_single_precision_device_is_refused():
    device = qml.device("lightning.qubit", wires=1, c_dtype=np.complex64)
    with pytest.raises(qgcore.InputError, match="single precision"):
        qgcore.get_backend("pennylane", device=device)


def test_a_transformed_device_is_differentiated_with_its_transform():
    device = qml.noise.insert(qml.device("lightning.qubit", wires=1), qml.RX, 0.3, "end")
    circuit = Circuit(1, [Gate("rx", 0, Parameter("w"))], Expectation("Z"), weights=["w"])
    backend = qgcore.get_backend("pennylane", device=device)
    values, pullback = qgcore.differentiate(circuit, weights=[0.5], backend=backend)
    assert values.item() == pytest.approx(np.cos(0.8))
    assert pullback([[1]]).weights.item() == pytest.approx(-np.sin(0.8))


@pytest.mark.parametrize("name", LOCAL_DEVICES)
@pytest.mark.parametrize("shots", [None, 4000])
def test_every_device_is_right_or_says_what_to_do(name, shots):
    circuit = Circuit(1, [Gate("ry", 0, 2.0)], Expectation("Z"))
    try:
        backend = qgcore.get_backend(f"pennylane:{name}", shots=shots, seed=0)
        outcome = qgcore.run(circuit, backend=backend).item()
    except qgcore.InputError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert name not in ("default.qubit", "default.mixed", "lightning.qubit", "reference.qubit")
        assert re.search(f"{name}.*(Use 'pennylane'|Install what it needs)", outcome)
    else:
        assert outcome == pytest.approx(np.cos(2), abs=0.06)


def test_an_impossible_outcome_leaves_a_mixed_states_gradient_finite():
    gates = [Gate("h", 0), Gate("p", 0, Parameter("x")), Gate("h", 0)]
    circuit = Circuit(2, gates, Probabilities((0, 1)), inputs=["x"])
    _, pullback = qgcore.differentiate(
        circuit, [[0.4], [1.0]], backend="pennylane:default.mixed", gradient="backend"
    )
    slopes = pullback(np.tile([1, 0, 0, 1], (2, 1))).inputs
    np.testing.assert_allclose(slopes, -np.sin([[0.4], [1.0]]) / 2, atol=1e-12)


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
def test_every_rotation_by_a_weight_stays_in_double_precision(device):
    names = [name for name, kind in GATES.items() if kind.takes_angle]
    rng, circuit = np.random.default_rng(0), dense.chain(2, names * 2, Probabilities((1, 0)))
    inputs, weights = rng.normal(size=(1, 2)), rng.normal(size=len(circuit.weights))
    evaluation = qgcore.differentiate(
        circuit, inputs, weights, backend=f"pennylane:{device}", gradient="backend"
    )
    dense.assert_matches(rng, (circuit, inputs, weights, {}), *evaluation, atol=1e-10)
