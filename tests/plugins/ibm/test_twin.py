import numpy as np
import pytest

from plugins.ibm.circuits import deep, embedding, flips, sample, values_for
from qgcore import InputError, get_backend, run
from qgcore.execution import dry_run, surviving_signal
from qgcore.ir import Circuit, Counts, Expectation, Gate, Probabilities
from qgcore.testing import check_backend

runtime = pytest.importorskip("qiskit_ibm_runtime")
aer = pytest.importorskip("qiskit_aer")


@pytest.mark.parametrize(
    ("name", "layout"),
    [("fake_brisbane", None), ("fake_kingston", None), ("fake_brisbane", [126, 125, 124, 123])],
)
def test_the_twin_conforms(name, layout):
    report = check_backend(name, layout=layout)
    assert report.passed, report


def test_the_noise_is_that_of_the_clients_own_fake_device():
    """On qubits 4 to 6, so that noise taken from qubits 0 to 2 would show."""
    shots, fake = 200_000, runtime.fake_provider.FakePerth()
    backend = get_backend("fake_perth", shots=shots, seed=0, layout=[6, 4, 5], mitigation=False)
    circuit = embedding(3, 3, Counts([2, 0, 1]))
    inputs, weights = values_for(circuit, 1, seed=3)
    (ours,) = run(circuit, inputs, weights, backend=backend)

    values = dict(zip(circuit.inputs + circuit.weights, [*inputs[0], *weights], strict=True))
    bound = backend.chip.compile(circuit, backend.layout).circuit.assign_parameters(values)
    fake.properties()
    theirs = fake.run(bound, shots=shots, seed_simulator=0).result().get_counts()
    ours, theirs = (np.array([c[f"{i:03b}"] for i in range(8)]) / shots for c in (ours, theirs))
    ideal = run(circuit.replace(measurement=Probabilities([2, 0, 1])), inputs, weights)[0]
    assert ours == pytest.approx(theirs, abs=4 * (0.5 / shots) ** 0.5)
    assert np.abs(ours - ideal).max() > 0.03


@pytest.mark.parametrize("layout", [None, [126, 125, 124, 123]])
def test_mitigation_at_least_halves_the_readout_bias(layout):
    circuit = flips(4, Expectation.each_qubit("Z", 4))
    inputs = np.repeat([[0.0] * 4, [np.pi] * 4], 20, axis=0)

    def bias(mitigation):
        options = {"seed": 0, "reuse": False, "layout": layout, "mitigation": mitigation}
        backend = get_backend("fake_brisbane", **options)
        errors = np.mean([run(circuit, inputs, backend=backend) for _ in range(4)], 0)
        return np.abs((errors - np.cos(inputs)).reshape(2, 20, 4).mean(axis=1)).mean()

    assert bias(True) < bias(False) / 2


def test_the_estimated_signal_is_near_what_survives():
    forth = list(deep(2).gates())
    back = [gate.inverse() for gate in reversed(forth)]
    # An input between the halves keeps the transpiler from cancelling them.
    turn = flips(4, None)
    echo = turn.replace(
        operations=[*forth, *turn.operations, *back], measurement=Expectation.each_qubit("Z", 4)
    )
    backend = get_backend("fake_brisbane", shots=20_000, seed=0, side_by_side=False)
    survived = run(echo, np.zeros((1, 4)), backend=backend).min()
    assert 0.6 * survived < surviving_signal(echo, backend) <= survived < 0.95


def test_errors_on_unrelated_qubits_do_not_count_against_the_signal():
    assert surviving_signal(flips(100, None), "fake_brisbane") > 0.5
    assert surviving_signal(deep(50), "fake_brisbane") < 0.01
    assert surviving_signal(deep(50), "native") == 1


def test_the_twin_refuses_what_the_device_would_but_spends_nothing():
    backend = get_backend("fake_brisbane", budget=0, side_by_side=False)
    with pytest.raises(InputError, match="erase this circuit's signal"):
        run(deep(50), backend=backend)
    with pytest.raises(InputError, match="limit of 50,000"):
        run(deep(100_000), backend=backend)
    cost = dry_run(sample, backend)
    sample(backend)
    assert (cost.circuits, cost.shots) == (backend.usage.circuits, 7 * 1024)
    assert cost.qpu_seconds == np.ceil(2 + 7 * 1024 * 250e-6)


def test_routing_avoids_dead_couplers():
    """Brisbane's snapshot gives the coupler of qubits 84 and 85 an error of 1."""
    circuit = Circuit(2, [Gate("x", 0), Gate("cx", (0, 1))], Counts([0, 1]))
    assert surviving_signal(circuit, get_backend("fake_brisbane", layout=[84, 85])) > 0.1


def test_a_gate_is_never_taken_for_better_than_its_qubits_coherence_allows():
    from qiskit.quantum_info import average_gate_fidelity

    reported = runtime.fake_provider.FakeBrisbane().target
    judged = get_backend("fake_brisbane").chip.target["ecr"]
    pair = max(judged, key=lambda pair: judged[pair].error / reported["ecr"][pair].error)
    first, second = (
        aer.noise.thermal_relaxation_error(q.t1, min(q.t2, 2 * q.t1), judged[pair].duration)
        for q in (reported.qubit_properties[qubit] for qubit in pair)
    )
    assert judged[pair].error == pytest.approx(1 - average_gate_fidelity(first.tensor(second)))
    assert judged[pair].error > 2 * reported["ecr"][pair].error


def test_a_wide_part_without_parameters_is_sampled_for_every_row():
    chain = [Gate("x", 1), *(Gate("cx", (q, q + 1)) for q in range(1, 13))]
    turn = flips(1, None)
    circuit = turn.replace(
        n_qubits=14,
        operations=[*turn.operations, *chain],
        measurement=Expectation(["Z" + "I" * 13, "I" * 13 + "Z"]),
    )
    values = run(circuit, [[0], [np.pi]], backend=get_backend("fake_kingston", shots=100, seed=0))
    assert values == pytest.approx(np.array([[1, -1], [-1, -1]]), abs=0.3)


def test_a_wide_chain_runs():
    gates = [Gate("x", 0), *(Gate("cx", (q, q + 1)) for q in range(23))]
    circuit = Circuit(24, gates, Expectation.each_qubit("Z", 24))
    values = run(circuit, backend=get_backend("fake_brisbane", shots=200, seed=0))
    assert values.max() < -0.4


@pytest.mark.parametrize("option", ["twirling", "dynamical_decoupling"])
def test_the_clients_options_keep_the_answer_and_the_seed(option):
    circuit = embedding(3, 1)
    inputs, weights = values_for(circuit, 2)
    first, again = (
        run(
            circuit,
            inputs,
            weights,
            backend=get_backend("fake_guadalupe", seed=1, **{option: True}),
        )
        for _ in range(2)
    )
    assert first == pytest.approx(run(circuit, inputs, weights), abs=0.15)
    assert (first == again).all()


@pytest.mark.parametrize("name", ["fake_torino", "fake_fez", "fake_london", "fake_fractional"])
def test_other_twins_run(name):
    circuit = Circuit(3, [Gate("x", 2), Gate("cx", (2, 0))], Probabilities([0, 1, 2]))
    assert run(circuit, backend=get_backend(name, seed=0))[0, 0b101] > 0.85


def test_a_device_with_two_kinds_of_coupler_runs():
    circuit, backend = embedding(4, 2), get_backend("fake_cairo", seed=0, layout=[12, 15, 18, 17])
    inputs, weights = values_for(circuit, 2)
    found = run(circuit, inputs, weights, backend=backend)
    assert found == pytest.approx(run(circuit, inputs, weights), abs=0.15)
    compiled = backend.chip.compile(circuit.replace(measurement=Counts(range(4))), backend.layout)
    assert {"cx", "ecr"} <= compiled.circuit.count_ops().keys()


def test_a_device_whose_couplers_are_all_broken_says_so():
    backend = get_backend("fake_kyoto", seed=0)
    assert run(Circuit(2, [Gate("x", 0)], Probabilities([0, 1])), backend=backend)[0, 2] > 0.85
    with pytest.raises(InputError, match=r"every coupler as broken.*fake_brisbane"):
        run(Circuit(2, [Gate("h", 0), Gate("cx", (0, 1))], Counts([0, 1])), backend=backend)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fake", {}, "Name a twin.*fake_brisbane"),
        ("fake_brisban", {}, "Did you mean 'fake_brisbane'"),
        ("fake_brisbane", {"layout": [0, 127]}, "from 0 to 126, not 127"),
        ("fake_brisbane", {"layout": [3, 3]}, "repeats a qubit"),
        ("fake_brisbane", {"layout": [3], "side_by_side": True}, "either layout or side_by_side"),
        ("fake_brisbane", {"side_by_side": "no"}, "true or false"),
        ("fake_brisbane", {"twirling": "no"}, "true or false"),
        ("fake_brisbane", {"twirl": True}, "Its options are.*twirling"),
    ],
)
def test_bad_settings_are_named(name, options, message):
    with pytest.raises(InputError, match=message):
        get_backend(name, **options)
