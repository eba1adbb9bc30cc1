import numpy as np
import pytest
import torch

import qgcore
from qgcore import InputError, PauliSum, ir, make_recipe
from qgcore.ir import Circuit, Expectation, Gate
from qgcore.learning.fit_plan import new_model
from qgcore.learning.signal import check_signal
from toy_graphs import make_tables

X, W = ir.Parameter("x"), ir.parameters("w", 3)


def check(graphs, backend="native", protocol="default", **settings):
    check_signal(new_model(graphs, make_recipe(protocol, **settings), backend), graphs)


def one_qubit(*gates, observable="Z"):
    gates = [Gate(name, 0, angle) for name, angle in gates]
    return Circuit(1, gates, Expectation(observable), inputs=[X], weights=W)


def test_the_wide_ring_is_refused_before_anything_runs(toy):
    backend = qgcore.get_backend("native")
    with pytest.raises(InputError, match=r"16 qubits .* constant.*--ansatz brickwork"):
        qgcore.fit(toy, make_recipe(embedder="qfe-exp", qubits=16), backend=backend)
    assert backend.usage.circuits == 0
    check(toy, embedder="qfe-exp", qubits=120, ansatz="brickwork")


@pytest.mark.parametrize("layers", [1, 2, 3, 4])
@pytest.mark.parametrize("embedder", ["qfe-exp", "qfe-probs", "qfe-frozen"])
@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_usual_settings_pass_even_with_few_shots(toy, protocol, embedder, layers):
    backend = qgcore.get_backend("native", shots=64)
    check(toy, backend, protocol, embedder=embedder, circuit_layers=layers)


def test_inputs_that_never_reach_the_measurement(toy):
    with pytest.raises(InputError, match="inputs reach the measurement"):
        check(toy, circuit=one_qubit(("rz", X), ("ry", W[0])))


def test_a_signal_that_is_faint_only_at_small_weights_passes(toy):
    check(toy, circuit=one_qubit(("ry", W[0] * W[1] * W[2] * X)))


def test_shot_noise_counts(toy):
    faint = one_qubit(("ry", 0.05 * X + np.pi / 2))  # A spread of 0.05 × 0.4.
    check(toy, qgcore.get_backend("native", shots=100), circuit=faint)
    with pytest.raises(InputError, match=r"by 0.02 .* noise of 4 shots is 0.5\. Use at least"):
        check(toy, qgcore.get_backend("native", shots=4), circuit=faint)


def test_rounding_counts(toy):
    def offset_by(constant):
        return one_qubit(("ry", X), observable=PauliSum([("Z", 0, 1), ("", (), constant)]))

    check(toy, circuit=offset_by(1e3))
    with pytest.raises(InputError, match="constant"):
        check(toy, circuit=offset_by(1e8))


def test_features_that_hardly_vary_are_blamed_and_equal_ones_are_not():
    tables = make_tables()
    tables["nodes"][["f0", "f1", "f2"]] *= 1e-7
    with pytest.raises(InputError, match="scale the features"):
        check(qgcore.load_graphs(tables), protocol="paper")
    tables["nodes"][["f0", "f1", "f2"]] = 1.0
    check(qgcore.load_graphs(tables), protocol="paper")


def test_a_paid_backend_and_the_random_state_are_left_alone(toy):
    class Paid(qgcore.Backend):
        capabilities = qgcore.backends.Capabilities(costs_money=True, dense=False)

        def run(self, requests):
            raise AssertionError

    model = new_model(toy, make_recipe(circuit=one_qubit(("rz", X))), Paid(shots=100))
    state, weights = torch.get_rng_state(), model.circuits[0].weights.clone()
    with pytest.raises(InputError, match="constant"):
        check_signal(model, toy)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(weights, model.circuits[0].weights)
