import numpy as np
import pytest

import dense
from qgcore import InputError
from qgcore.ir import GATES, Circuit, Counts, Gate, Parameter, Prepare, State, decompose, to_qasm
from qgcore.ir.preparation import preparation_angles, preparation_gates

GATE_SETS = ["rz sx cx", "rx ry cz", "ry rz cx", "h p cx", "rx rz rzz", "rx ry rz rxx"]


def assert_same_ray(a, b):
    assert abs(np.vdot(a, b)) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("gate_set", GATE_SETS)
def test_every_gate_decomposes_to_the_same_unitary(gate_set):
    state = dense.random_states(np.random.default_rng(0), 1, 3)[0]
    for name, kind in GATES.items():
        gate = Gate(
            name, (2, 0, 1)[: kind.n_qubits], 2 * Parameter("x") + 1 if kind.takes_angle else None
        )
        circuit = Circuit(3, [Prepare(range(3), state), gate], State(), inputs=["x"])
        lowered = decompose(circuit, set(gate_set.split()))
        assert {gate.name for gate in lowered.gates()} <= set(gate_set.split())
        assert_same_ray(dense.simulate(circuit, [[0.4]], []), dense.simulate(lowered, [[0.4]], []))


@pytest.mark.parametrize(("name", "cnots"), [("cz", 1), ("swap", 3), ("ccx", 6), ("cswap", 8)])
def test_decomposition_spends_the_textbook_number_of_cnots(name, cnots):
    circuit = Circuit(3, [Gate(name, range(GATES[name].n_qubits))])
    assert (
        sum(gate.name == "cx" for gate in decompose(circuit, {"rz", "sx", "cx"}).gates()) == cnots
    )


def test_a_gate_set_that_cannot_entangle_is_refused():
    with pytest.raises(InputError, match="'cx' cannot be built"):
        decompose(Circuit(2, [Gate("cx", (0, 1))]), {"rx", "ry"})


@pytest.mark.parametrize("n_qubits", [1, 2, 3, 5])
def test_synthesised_gates_prepare_dense_and_sparse_states(n_qubits):
    states = [*dense.random_states(np.random.default_rng(1), 2, n_qubits), -np.eye(2**n_qubits)[-2]]
    for state, angles in zip(states, preparation_angles(np.array(states)), strict=True):
        circuit = Circuit(n_qubits, preparation_gates(range(n_qubits), angles), State())
        assert_same_ray(dense.simulate(circuit, [[]], []), state)


@pytest.mark.parametrize("seed", range(4))
def test_qiskit_reads_our_qasm_as_the_same_circuit(seed):
    qiskit = pytest.importorskip("qiskit")
    from qiskit.quantum_info import Statevector
    from qiskit.transpiler.passes import UnrollForLoops

    circuit, inputs, weights, states = dense.random_problem(
        np.random.default_rng(seed), 3, 1, "state"
    )
    loaded = qiskit.qasm3.loads(to_qasm(circuit, {name: rows[0] for name, rows in states.items()}))
    names = ["in0_x0", "in1_x1", "in2_x2", "w0_w0", "w1_w1"]
    bound = loaded.assign_parameters(
        dict(zip(names, [*inputs[0], *weights], strict=True)), strict=False
    )
    theirs = Statevector(UnrollForLoops()(bound)).reverse_qargs().data
    assert_same_ray(theirs, dense.simulate(circuit, inputs, weights, states))


def test_qasm_measures_in_order_and_keeps_parameter_names_out_of_the_syntax():
    name = "a; reset q"
    text = to_qasm(Circuit(2, [Gate("rx", 0, Parameter(name))], Counts((1, 0)), weights=[name]))
    assert text.splitlines()[-4:] == [
        "rx(w0_a_reset_q) q[0];",
        "bit[2] c;",
        "c[0] = measure q[0];",
        "c[1] = measure q[1];",
    ]
