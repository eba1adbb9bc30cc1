import json
import pickle

import numpy as np
import pytest

import dense
from qgcore import InputError, ir
from qgcore.ir import (
    GATES,
    Circuit,
    Expectation,
    Gate,
    Parameter,
    Prepare,
    Probabilities,
    Repeat,
    State,
)

x = Parameter("x")


@pytest.mark.parametrize("name", GATES)
def test_each_gate_has_its_textbook_matrix_and_inverse(name):
    gate = Gate(name, range(GATES[name].n_qubits), 0.7 if GATES[name].takes_angle else None)
    matrix, undo = dense.matrix(name, 0.7), gate.inverse()
    np.testing.assert_allclose(ir.gate_matrix(name, 0.7), matrix, atol=1e-14)
    np.testing.assert_allclose(dense.matrix(undo.name, undo.angle), matrix.conj().T, atol=1e-14)


def test_circuits_are_values_that_survive_json_and_pickle():
    for seed, kind in enumerate(["expectation", "probabilities", "state", "swap"] * 3):
        circuit = dense.random_problem(np.random.default_rng(seed), 4, 1, kind)[0]
        stored = ir.from_dict(json.loads(json.dumps(ir.to_dict(circuit))))
        assert {circuit, stored, pickle.loads(pickle.dumps(circuit))} == {circuit}


def test_a_damaged_stored_circuit_is_an_input_error():
    data = ir.to_dict(Circuit(1, [Gate("h", 0)]))
    with pytest.raises(InputError, match="damaged"):
        ir.from_dict(data | {"operations": [{"gate": "h"}]})


def test_a_repeated_block_is_one_node():
    circuit = Circuit(1, [Repeat([Gate("h", 0), Repeat([Gate("x", 0)], 3)], 50)])
    assert (len(circuit.operations), circuit.n_gates, len(list(circuit.gates()))) == (1, 200, 200)


def test_drawing_shows_preparations_controls_and_the_measurement():
    operations = [
        Prepare((2, 0)),
        Gate("cswap", (1, 0, 2)),
        Gate("crz", (2, 1), 1 - x),
        Gate("sdg", 0),
    ]
    assert str(Circuit(3, operations, Probabilities((2, 0)), inputs=[x])).splitlines() == [
        "0: ─|initial⟩1──×──S†───────",
        "1: ─┼───────────●──RZ(-x+1)─",
        "2: ─|initial⟩0──×──●────────",
        "probabilities of 2, 0",
    ]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Gate("rxq", 0, 1.0), "Did you mean"),
        (lambda: Gate("cx", 0), "acts on 2"),
        (lambda: Gate("cx", (1, 1)), "distinct"),
        (lambda: Gate("rx", 0), "takes an angle"),
        (lambda: Gate("h", 0, 1.0), "takes no angle"),
        (lambda: Gate("rx", 0, float("nan")), "finite"),
        (lambda: Prepare(0, [1, 1]), "norm 1.41"),
        (lambda: Circuit(2, [Gate("h", 2)]), "outside"),
        (lambda: Circuit(1, [Gate("rx", 0, x)]), "not declared"),
        (lambda: Circuit(1, inputs=[x], weights=[x]), "twice"),
        (lambda: Circuit(1, [Gate("h", 0), Prepare(0)]), "Prepare them first"),
        (lambda: Circuit(2, [], Expectation("Z")), "each of the 2"),
        (lambda: Circuit(1, [], State), "A measurement is"),
        (lambda: Circuit(1, [Repeat([Repeat([Gate("h", 0)], 10**6)], 10**6)]), "past the limit"),
        (lambda: ir.get_ansatz("entagler"), "Did you mean 'entangler'"),
    ],
)
def test_a_malformed_circuit_is_refused_with_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_lone_name_is_one_parameter_and_a_value_is_none():
    assert Circuit(1, inputs="mass", weights=Parameter("w")).columns == {"mass": 0, "w": 1}
    with pytest.raises(InputError, match=r"not 0\.3\. Give the values when you run it"):
        Circuit(1, weights=[0.3])


def test_a_stored_operation_may_hold_nothing_unknown():
    data = ir.to_dict(Circuit(2, [Gate("x", 1)]))
    data["operations"][0]["control"] = 0
    with pytest.raises(InputError, match="no operation has the keys"):
        ir.from_dict(data)
