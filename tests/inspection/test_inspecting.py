import json

import numpy as np
import pytest
from scipy.stats import beta

import qgcore
from qgcore import InputError, PauliSum, inspect_circuit, ir
from qgcore.inspection.estimates import BINS, Estimator, Fidelities
from qgcore.ir import Circuit, Expectation, Gate, Prepare, Probabilities

W = ir.parameters("w", 12)
EDGES = np.linspace(0, 1, BINS + 1)


def estimator(samples=20_000):
    return Estimator(np.random.default_rng(0), samples, seconds=100)


def assert_near(estimate, expected, bias=0.0):
    assert abs(estimate.value - expected) <= 4 * estimate.error + bias + 1e-12
    assert estimate.error < 0.1 * expected


def rotations(n_qubits, measurement=None):
    gates = [Gate("rx", qubit, W[qubit]) for qubit in range(n_qubits)]
    return Circuit(n_qubits, gates, measurement, weights=W[:n_qubits])


@pytest.mark.parametrize("n_qubits", [1, 4, 12])
def test_a_fixed_state_is_the_least_expressive(n_qubits):
    """Sim et al. give (N − 1) ln(bins)."""
    found = estimator(500).fidelities(Circuit(n_qubits)).divergence
    assert found.value == pytest.approx((2**n_qubits - 1) * np.log(BINS))


def test_haars_bins_are_those_of_a_beta_distribution():
    shares = np.exp(Fidelities(np.zeros(BINS), 3, 1).haar_logs)
    np.testing.assert_allclose(shares, -np.diff(beta(1, 7).sf(EDGES)))


def test_a_great_circle_has_the_arcsine_laws_expressibility():
    shares = np.diff(beta(0.5, 0.5).cdf(EDGES))
    found = estimator().fidelities(rotations(1)).divergence
    assert_near(found, shares @ np.log(shares * BINS), bias=BINS / 20_000)


def test_haar_states_have_no_divergence():
    gates = [Gate("ry", 0, np.arccos(W[0] / np.pi - 1)), Gate("rz", 0, W[1])]
    assert estimator().fidelities(Circuit(1, gates, weights=W[:2])).divergence.value < BINS / 20_000


@pytest.mark.parametrize("n_qubits", [2, 60])
def test_entangling_capability_of_pairs(n_qubits):
    """cos(w/2)|00⟩ + sin(w/2)|11⟩ has Q = sin²w, whose mean is a half."""
    firsts = range(0, n_qubits, 2)
    gates = [Gate("ry", q, W[0]) for q in firsts] + [Gate("cx", (q, q + 1)) for q in firsts]
    assert_near(estimator(2_000).entanglement(Circuit(n_qubits, gates, weights=W[:1])), 0.5)


@pytest.mark.parametrize(
    ("circuit", "expected"),
    [
        (rotations(3), 0),
        (Circuit(3, [Gate("h", 0), Gate("cx", (0, 1)), Gate("cx", (1, 2))]), 1),
        (Circuit(3, [Prepare(range(3), np.array([0, 1, 1, 0, 1, 0, 0, 0]) / 3**0.5)]), 8 / 9),
    ],
)
def test_entanglement_of_product_ghz_and_w_states(circuit, expected):
    assert estimator(50).entanglement(circuit).value == pytest.approx(expected)


@pytest.mark.parametrize("n_qubits", [1, 3, 6])
def test_gradient_variance_of_local_and_global_observables(n_qubits):
    def variance(measurement):
        return estimator().gradient_variance(rotations(n_qubits, measurement))

    assert_near(variance(Expectation.each_qubit("Z", n_qubits)), 1 / 2)
    assert_near(variance(Expectation("Z" * n_qubits)), 2.0**-n_qubits)
    # The warm-up example of Cerezo et al. (2021).
    assert_near(variance(Probabilities(range(n_qubits))), (3 / 8) ** (n_qubits - 1) / 8)


def test_a_global_observable_halves_the_variance_with_each_qubit():
    found = inspect_circuit(lambda n_qubits: rotations(n_qubits, Expectation("Z" * n_qubits)))
    assert found.gradient_decay == pytest.approx(2, rel=0.05)
    assert "barren plateau" in str(found)


def test_spread_and_shot_noise_of_one_rotation():
    x = ir.Parameter("x")
    observables = Expectation(PauliSum([("Z", 0, 3), ("", (), 5)]))
    found = inspect_circuit(Circuit(1, [Gate("ry", 0, x)], observables, inputs=[x]), shots=100)
    assert found.spread == pytest.approx(3 / 2**0.5, rel=0.05)
    assert found.shot_noise == pytest.approx(0.3 / 2**0.5, rel=0.05)
    assert found.missing == {"gradient variance": "The circuit has no weights."}


def test_a_wide_circuit_says_what_it_cannot_give():
    bricks = inspect_circuit("brickwork", qubits=100, samples=100)
    assert bricks.spread > 10 * bricks.shot_noise
    assert bricks.gradient_decay == pytest.approx(1, abs=0.01)
    assert list(bricks.missing) == ["expressibility"]
    ring = inspect_circuit("entangler", qubits=100, samples=100, seconds=0.1).summary()
    assert ring["spread"] is ring["gradient_variance"] is None
    assert "too wide" in ring["missing"]["spread"]


def test_the_command_writes_what_python_returns(qg, tmp_path):
    size = "--qubits", 3, "--layers", 1, "--samples", 100
    printed = qg("inspect", "entangler", *size, "--out", tmp_path / "out", "--json").json
    assert (printed["weights"], printed["depth"], printed["two_qubit_depth"]) == (3, 4, 3)
    stored = json.loads((tmp_path / "out" / "inspection.json").read_text())
    found = inspect_circuit("entangler", qubits=3, layers=1, samples=100)
    assert stored == found.summary() == {key: printed[key] for key in stored}
    page = qgcore.save_report(found, tmp_path / "page.html").read_text()
    assert page.count("<svg") == 3
    assert "RX(w2)" in page
    assert qg("inspect", "entangler", "--out", tmp_path / "out").code == 2


@pytest.mark.parametrize(
    ("circuit", "settings", "message"),
    [
        ("entangler", {"shots": 0}, "shots must be"),
        ("entangler", {"seconds": 0}, "seconds must be"),
        ("entangler", {"qubits": 40, "measure": "probs"}, "--measure exp"),
        (Circuit(1, [Prepare(0)]), {}, "'initial' at run time"),
        (Circuit(1, [Gate("rx", 0, np.log(-1 - W[0]))], weights=W), {}, "not finite"),
    ],
)
def test_mistakes_are_named(circuit, settings, message):
    with pytest.raises(InputError, match=message):
        inspect_circuit(circuit, **settings)


def test_it_shows_as_a_table_and_a_figure():
    found = qgcore.inspect_circuit("brickwork", qubits=2, layers=1, samples=50)
    frame = found.to_frame().set_index(["measure", "qubits"])["value"]
    for name in ("spread", "gradient_variance", "expressibility", "entangling_capability"):
        assert frame[name, 2] == found.summary()[name]
    assert frame["gradient_variance"].index.tolist() == list(found.by_width)
    assert len(found.plot().axes) == 3
    assert all(part in found._repr_html_() for part in (found.title, "Spread of", "<img"))
