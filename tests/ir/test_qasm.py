import numpy as np
import pytest

import dense
import qgcore
from qgcore import InputError
from qgcore.ir import (
    Circuit,
    Gate,
    Parameter,
    Prepare,
    Probabilities,
    Repeat,
    State,
    from_qasm,
    to_qasm,
)
from qgcore.ir.qasm.library import LIBRARY

V2, V3 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n', 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'


@pytest.fixture
def qiskit():
    pytest.importorskip("qiskit_qasm3_import")
    import qiskit.circuit.random
    import qiskit.qasm2
    import qiskit.qasm3

    return qiskit


def assert_same_action(circuit, matrix, weights=()):
    (state,) = dense.random_states(np.random.default_rng(0), 1, circuit.n_qubits)
    prepared = circuit.replace(
        operations=[Prepare(range(circuit.n_qubits), state), *circuit.operations]
    )
    (found,) = qgcore.run(prepared.replace(measurement=State()), weights=weights)
    expected = matrix @ state
    np.testing.assert_allclose(found * np.vdot(found, expected), expected, atol=1e-10)


def assert_matches(text, theirs, weights=()):
    from qiskit.quantum_info import Operator

    matrix = Operator(theirs.assign_parameters(weights)).reverse_qargs().data
    assert_same_action(from_qasm(text, inputs=()), matrix, weights)


@pytest.mark.parametrize("seed", range(4))
def test_qiskits_exports_read_as_the_circuits_they_came_from(qiskit, seed):
    original = qiskit.circuit.random.random_circuit(5, 5, seed=seed)
    assert_matches(qiskit.qasm2.dumps(original), original)
    assert_matches(qiskit.qasm3.dumps(original), original)


def test_every_library_gate_is_qiskits_even_under_a_control(qiskit):
    from qiskit.circuit import AnnotatedOperation, ControlModifier

    for known in qiskit.qasm2.LEGACY_CUSTOM_INSTRUCTIONS:
        if known.name != "delay":
            gate, angles = LIBRARY[known.name], [4, 5, 6, 7][: known.num_params]
            theirs = qiskit.QuantumCircuit(gate.n_qubits + 1)
            operation = AnnotatedOperation(known.constructor(*angles), ControlModifier(1))
            theirs.append(operation, theirs.qubits)
            qubits = ", ".join(f"q[{index}]" for index in range(theirs.num_qubits))
            call = f"ctrl @ {known.name}({str(angles)[1:-1]}) {qubits};"
            assert_matches(f"qubit[{theirs.num_qubits}] q; {call}", theirs)


def test_version_2_has_its_own_arithmetic_and_names(qiskit):
    text = V2 + (
        "opaque unused(a) q; qreg input[2]; qreg out[2]; creg c[2];\n"
        "gate box(angle, b) in, t { U(angle^2, 1/2, -b^2) in; CX in, t; rz(ln(b)) t; }\n"
        "h input; box(0.3 * 2^2, sqrt(2)) input, out; cx input[0], out; // a comment; with ^\n"
    )
    assert_matches(text, qiskit.qasm2.loads(text))


def test_version_3_has_modifiers_aliases_and_parameters(qiskit):
    text = V3 + (
        "input float[64] a; input angle b; qubit[3] q; qubit r;\n"
        "gate mine(t) u, v { rx(t * 2) u; gphase(t / 3); cz u, v; }\n"
        "let ends = q[{2, 0}]; h ends; cx r, q[0:1];\n"
        "negctrl @ ctrl @ inv @ mine(a * b - π) r, q[2], q[0], q[1];\n"
        "ctrl(2) @ pow(0.5) @ x q[0], q[1], r; pow(-2) @ mine(0.4) q[-1], r;\n"
        "ctrl @ U(a, 0.2, b) q[0], r;"
    )
    assert_matches(text, qiskit.qasm3.loads(text), [0.7, -1.9])


def test_loops_constants_and_arrays_unroll():
    text = """
        const int n = 3; float half = 0.5; array[float, 2] k = {1, 2};
        input array[float, 2, n] w; input float x; qubit[n] q; bit[n] c;
        reset q;
        for int i in [0:2:n - 1] { ry(w[1, i] * k[1]) q[i]; delay[10ns] q[i / 2]; }
        for float t in {1, 3} box { rz(t / 2) q[n % 2]; }
        for int i in [1:1000] { rx(half * sin(x)) q[0]; }
        let both = q[2] ++ q[0:1];
        c = measure both;
    """
    steps = [Gate("ry", q, 2 * Parameter(f"w[1,{q}]")) for q in (0, 2)]
    steps.insert(1, Gate("delay", 0, 10e-9))
    steps += [Gate("rz", 1, 0.5), Gate("rz", 1, 1.5)]
    steps.append(Repeat([Gate("rx", 0, 0.5 * np.sin(Parameter("x")))], 1000))
    weights = [f"w[{row},{column}]" for row in range(2) for column in range(3)]
    expected = Circuit(3, steps, Probabilities((1, 0, 2)), inputs=["x"], weights=weights)
    assert from_qasm(text) == expected


def test_a_programs_own_definition_beats_the_librarys():
    circuit = from_qasm("gate rx(t) a { h a; } gate h a { rx(1) a; z a; } qubit q; h q;")
    assert circuit.operations == (Gate("h", 0), Gate("z", 0))


def test_physical_qubits_keep_their_numbers():
    circuit = from_qasm("bit[2] c; x $126; c[0] = measure $126; c[1] = measure $3;")
    assert circuit == Circuit(127, [Gate("x", 126)], Probabilities((3, 126)))


def test_inputs_are_chosen_by_name():
    text = "input float a; input float _x_0_; input array[float, 2] b; input float xi; qubit q;"
    assert from_qasm(text).inputs == ("_x_0_",)
    assert from_qasm(text, ["b", "a"]).inputs == ("b[0]", "b[1]", "a")
    chosen = from_qasm(text, weights=["xi", "b"])
    assert (chosen.inputs, chosen.weights) == (("a", "_x_0_"), ("xi", "b[0]", "b[1]"))


def test_twelve_parameters_from_qiskit_keep_their_order(qiskit):
    original = qiskit.circuit.library.efficient_su2(3, reps=1)
    assert_matches(qiskit.qasm3.dumps(original), original, np.linspace(0.2, 3, 12))


@pytest.mark.parametrize("seed", range(3))
def test_our_own_programs_come_back(seed):
    rng = np.random.default_rng(seed)
    circuit, inputs, weights, _ = dense.random_problem(rng, 3, 2, "probabilities")
    x, w = Parameter("x0"), Parameter("w1")
    angles = [np.tanh(x) / (1 + w**2), -(abs(w) ** 1.5), np.cosh(x - w) * 1e-7, 2**-x, -(x + w)]
    steps = [step for step in circuit.operations if not isinstance(step, Prepare)]
    circuit = circuit.replace(operations=[*(Gate("ryzx", (2, 0, 1), a) for a in angles), *steps])
    found, expected = (
        qgcore.run(c, inputs, weights) for c in (from_qasm(to_qasm(circuit)), circuit)
    )
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_saved_on_another_system_reads_the_same(ending):
    text = V3 + "qubit q; // one\nx q;\n"
    assert from_qasm("\ufeff" + text.replace("\n", ending)) == Circuit(1, [Gate("x", 0)])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("cx q[0] q[1];", "malformed"),
        ("h q[0]", "semicolon"),
        ("h q[0]; ?", "malformed"),
        ("break;", "malformed"),
        ("hh q;", "Did you mean 'h'"),
        ("h r;", "'r' is not declared"),
        ("h q[2];", "outside 0 to 1"),
        ("h c;", "where a qubit belongs"),
        ("rx q;", "1 angle"),
        ("ctrl @ x q[0];", "2 qubit"),
        ("cx q, q;", "twice"),
        ("qubit[3] r; cx q, r;", "one size"),
        ("qubit q;", "declared twice"),
        ("rx(1/2) q;", r"1\.0/2"),
        ("rx(1.0/0) q;", "divides by zero"),
        ("rx(log(-1)) q;", "finite"),
        ("rx(9**9**9) q;", "finite"),
        ("rx(c[0]) q;", "cannot steer"),
        ("c = measure q; x q[0];", "part-way"),
        ("c[0] = measure q;", "2 qubit"),
        ("h q; reset q;", "part-way"),
        ("if (c == 1) x q;", "dynamic"),
        ("while (c[0]) { x q; }", "dynamic"),
        ("float a = 1; a = 2;", "classical assignment"),
        ("def f(qubit a) { x a; }", "subroutine"),
        ("#pragma braket noise bit_flip(0.1) q[0]", "pragma"),
        ('include "mine.inc";', "Paste mine.inc"),
        ("gate g a { g a; }", "Unknown gate 'g'"),
        ("gate g a { x q; } g q;", "'q' is not declared"),
        ("qubit[1000000000] r;", "100,000"),
        ("for int i in [0:10000] for int j in [0:10000] rx(i * j) q;", "limit"),
        ("pow(0.5) @ pow(2000000) @ pow(2000000) @ x q;", "limit"),
        ("for int i in [0:10**18] { }", "limit"),
        ("for int i in [0:1500000] { rx(i) q[0]; ry(i) q[0]; }", "limit"),
        (
            "gate g0 a { x a; }"
            + "".join(f"gate g{n + 1} a {{ g{n} a; g{n} a; }}" for n in range(40))
            + "g40 q;",
            "limit",
        ),
    ],
)
def test_a_bad_statement_names_its_line(statement, message, capsys):
    with pytest.raises(InputError, match=f"Line 5 .*{message}"):
        from_qasm(f"{V3}qubit[2] q;\nbit[2] c;\n{statement}")
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("// nothing", "empty"),
        (V3, "no qubits"),
        (b"qubit q;", "text"),
        ("OPENQASM 4;", "version 2 or 3"),
        (" " * 1_000_001, "limit"),
        ("qubit q; rx(" + "-" * 2000 + "1" + ") q;", "too deeply"),
    ],
    ids=range(6),
)
def test_a_bad_program_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        from_qasm(text)
