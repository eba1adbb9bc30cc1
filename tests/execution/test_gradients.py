import numpy as np
import pytest

import dense
from plain_backends import CountsOnly, ProbabilitiesOnly
from qgcore import InputError, differentiate, get_backend
from qgcore.execution import gradients
from qgcore.ir import Circuit, Expectation, Gate, Parameter, Repeat, parameters

x, w = Parameter("x"), Parameter("w")
# ⟨Z⟩ = cos(x + 20·w)
STEPS = Circuit(
    1,
    [Gate("rx", 0, x), Repeat([Gate("rx", 0, 2 * w)], 10)],
    Expectation("Z"),
    inputs=[x],
    weights=[w],
)


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("shift", "expectation"),
        ("shift", "overlap"),
        ("difference", "probabilities"),
        ("difference", "state"),
    ],
)
@pytest.mark.parametrize("chunk", [300, 2**24])
def test_estimators_match_the_dense_derivative(monkeypatch, method, kind, chunk):
    monkeypatch.setattr(gradients, "CHUNK_VALUES", chunk)
    rng = np.random.default_rng(3)
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 4, kind, 40)
    evaluated = differentiate(circuit, inputs, weights, states=states, gradient=method)
    dense.assert_matches(rng, problem, *evaluated, atol=1e-12)


@pytest.mark.parametrize(("method", "circuits"), [("auto", 2), ("shift", 20), ("spsa", 2)])
def test_a_parameter_in_many_gates_is_moved_whole_unless_shifts_are_asked_for(method, circuits):
    backend = ProbabilitiesOnly()
    _, pullback = differentiate(
        STEPS, [[0.1]], [0.02], backend=backend, gradient=method, wrt="weights"
    )
    gradient = pullback([[1.0]])
    assert gradient.weights == pytest.approx([-20 * np.sin(0.5)], rel=1e-8)
    assert gradient.inputs.shape == (1, 0)
    assert backend.usage.circuits == 1 + circuits


def test_a_sampled_gradient_is_one_job_each_way_and_is_paid_for_once():
    backend = CountsOnly(shots=100_000, seed=0)
    _, pullback = differentiate(STEPS, [[0.1]], [0.02], backend=backend)
    gradient = pullback([[1.0]])
    assert gradient.inputs[0] == pytest.approx([-np.sin(0.5)], abs=0.01)
    assert pullback([[2.0]]).weights == pytest.approx(2 * gradient.weights)
    assert backend.usage.jobs == 2


def test_spsa_averages_to_the_gradient():
    backend = get_backend(seed=0)
    estimates = [
        differentiate(STEPS, [[0.1]], [0.02], backend=backend, gradient="spsa")[1]([[1.0]]).weights
        for _ in range(400)
    ]
    # Each estimate is the slope, plus or minus the other parameter's equal contribution.
    assert np.mean(estimates) == pytest.approx(-20 * np.sin(0.5), rel=4 / np.sqrt(400))
    assert np.std(estimates) > 1


def test_asking_for_a_gradient_that_the_backend_lacks_is_refused():
    with pytest.raises(InputError, match="cannot differentiate"):
        differentiate(STEPS, [[0.1]], [0.0], backend=ProbabilitiesOnly(), gradient="backend")


@pytest.mark.parametrize("kind", ["expectation", "state", "overlap"])
@pytest.mark.parametrize("method", ["backend", "difference"])
def test_a_pullback_is_blind_to_later_changes_in_the_callers_arrays(kind, method):
    rng = np.random.default_rng(2)
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 4, kind)
    own = [inputs.copy(), weights.copy(), *(state.copy() for state in states.values())]
    values, pullback = differentiate(
        circuit, *own[:2], states=dict(zip(states, own[2:], strict=True)), gradient=method
    )
    kept = values.copy()
    for array in (*own, values):
        array += 1
    for _ in range(2):
        dense.assert_matches(rng, problem, kept, pullback, atol=1e-12)


def test_spsa_fits_in_memory_where_differences_would_not(monkeypatch):
    monkeypatch.setattr("qgcore.backends.memory.memory_limit", lambda: 2**20)
    weights = parameters("w", 200)
    deep = Circuit(1, [Gate("rx", 0, each) for each in weights], Expectation("Z"), weights=weights)
    with pytest.raises(InputError, match="Use gradient='spsa'"):
        differentiate(deep, weights=np.ones(200), gradient="difference")
    _, pullback = differentiate(deep, weights=np.ones(200), gradient="spsa")
    assert pullback([[1.0]]).weights.shape == (200,)
