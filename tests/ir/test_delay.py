"""A delay is nothing to ideal qubits, and is never lost on the way to real ones."""

import json

import numpy as np
import pytest

from qgcore import InputError, differentiate, get_backend, run
from qgcore.ir import (
    Circuit,
    Counts,
    Expectation,
    Gate,
    Parameter,
    Probabilities,
    Repeat,
    decompose,
    from_dict,
    from_qasm,
    to_dict,
    to_qasm,
)
from qgcore.spending.cost import two_qubit_depth
from qgcore.testing.reference import ReferenceBackend

X = Parameter("x")
BEFORE = [Gate("ry", 0, X), Gate("h", 1), Gate("x", 2)]
AFTER = [Gate("cx", (0, 1)), Gate("crx", (1, 2), 2 * X)]
WAIT = Gate("delay", (0, 1, 2), 20e-6)
FIXED = Circuit(3, [*BEFORE[1:], Gate("h", 0), WAIT, AFTER[0]], Probabilities(range(3)))


def circuit(*middle):
    return Circuit(3, [*BEFORE, *middle, *AFTER], Expectation(["ZZI", "IXZ"]), inputs=[X])


@pytest.mark.parametrize("gradient", ["auto", "shift"])
@pytest.mark.parametrize("name", ["native", "qiskit", "pennylane", "cirq"])
def test_exact_backends_skip_it(name, gradient):
    if name != "native":
        pytest.importorskip(name)
    waiting = circuit(WAIT, Repeat([WAIT], 2))
    values, pullback = differentiate(waiting, [[0.3]], backend=name, gradient=gradient)
    expected, back = differentiate(circuit(), [[0.3]])
    assert values == pytest.approx(expected)
    assert pullback([[1, 2]]).inputs == pytest.approx(back([[1, 2]]).inputs, abs=1e-6)
    assert run(waiting, [[0.3]], backend=ReferenceBackend()) == pytest.approx(expected)


def test_it_does_not_widen_light_cones():
    gates = [Gate("x", 3), Gate("delay", range(200), 1e-6)]
    assert run(Circuit(200, gates, Expectation.each_qubit("Z", 200)))[0, 2:5].tolist() == [1, -1, 1]
    (counts,) = run(Circuit(200, gates, Counts(range(200))), backend=get_backend(shots=5))
    assert counts == {"0001" + "0" * 196: 5}


def test_noise_without_a_clock_refuses_it():
    pytest.importorskip("qiskit_aer")
    with pytest.raises(InputError, match=r"has a delay.*fake_kingston"):
        run(FIXED, backend=get_backend("qiskit", depolarizing=0.01))


@pytest.mark.parametrize("seconds", [None, -1e-6, 20, np.nan, X, "20us"])
def test_its_duration_is_a_fixed_number_of_seconds(seconds):
    with pytest.raises(InputError, match="fixed number of seconds"):
        Gate("delay", 0, seconds)


def test_it_is_drawn_stored_and_kept_by_rewriting():
    assert str(Circuit(2, [Gate("delay", (0, 1), 2.5e-6)])).count("DELAY(2.5 µs)") == 2
    assert from_dict(json.loads(json.dumps(to_dict(FIXED)))) == FIXED
    assert WAIT in decompose(FIXED, {"rz", "sx", "cz"}).operations
    assert WAIT.inverse() == WAIT
    assert two_qubit_depth(FIXED) == 1


def test_openqasm_keeps_it():
    assert from_qasm(to_qasm(FIXED)) == FIXED
    text = "qubit[2] q; duration d = 20us; x q; delay[d] q; delay[8dt] q[0];"
    timed, counted = Gate("delay", (0, 1), 20e-6), Gate("delay", 0, 32e-9)
    assert from_qasm(text, dt=4e-9).operations[2:] == (timed, counted)
    assert from_qasm(text, dt=0).operations[2:] == (timed,)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("delay[8dt] q;", "dt=backend.dt"),
        ("duration d = 8dt; for int i in [0:1] { delay[d] q; }", "dt=backend.dt"),
        ("stretch s; delay[s] q;", "no fixed length"),
        ("input duration d; delay[d] q;", "no fixed length"),
        ("delay[durationof({ x q; })] q;", "no fixed length"),
        ("delay[2 * 10us] q;", "arithmetic on durations"),
        ("delay[20] q;", "needs a unit"),
        ("delay[d] q;", "'d' is not declared"),
        ("gate g a { delay[1us] a; } g q;", "only calls of other gates"),
        ("box[1us] { x q; }", "how long gates take"),
        ("x[1us] q;", "how long gates take"),
        ("\n@noise 0.1\nx q;", "annotation"),
    ],
)
def test_openqasm_refuses_timing_that_it_cannot_keep(statement, message):
    with pytest.raises(InputError, match=message):
        from_qasm(f"qubit q; x q; {statement}")


def test_qiskits_delays_in_time_steps_need_the_steps_length():
    qiskit = pytest.importorskip("qiskit")
    from qiskit.circuit.classical import expr

    from qgcore_qiskit import from_qiskit

    original = qiskit.QuantumCircuit(2)
    original.x(0)
    original.delay(100, [0, 1])
    original.delay(200, 0)
    kept = (Gate("x", 0), Gate("delay", 0, 100 * 4e-9), Gate("delay", 0, 200 * 4e-9))
    for read, source in [
        (from_qiskit, original),
        (from_qasm, qiskit.qasm2.dumps(original)),
        (from_qasm, qiskit.qasm3.dumps(original)),
    ]:
        assert read(source, dt=4e-9).operations == kept
        assert read(source, dt=0).operations == kept[:1]
        with pytest.raises(InputError, match=r"dt=backend\.dt"):
            read(source)
        with pytest.raises(InputError, match="time step in seconds"):
            read(source, dt=4)
    original.delay(expr.lift(qiskit.circuit.Duration.us(3)), 0)
    assert from_qiskit(original, dt=0).operations[1:] == (Gate("delay", 0, 3e-6),)


def test_qiskit_refuses_timing_that_it_cannot_keep():
    qiskit = pytest.importorskip("qiskit")
    from qgcore_qiskit import from_qiskit

    class Pause(qiskit.circuit.Instruction):
        def _define(self):
            self.definition = qiskit.QuantumCircuit(1)
            self.definition.delay(1, 0, "us")

    stretched, boxed, hidden = circuits = [qiskit.QuantumCircuit(1) for _ in range(3)]
    stretched.x(0)
    stretched.delay(stretched.add_stretch("s"), 0)
    with boxed.box(duration=1, unit="us"):
        boxed.x(0)
    hidden.append(Pause("pause", 1, 0, []), [0])
    for original, message in zip(
        circuits, ["stretch", "box has a duration", "inside"], strict=True
    ):
        with pytest.raises(InputError, match=message):
            from_qiskit(original)


def test_cirq_refuses_a_wait_that_it_cannot_keep():
    cirq = pytest.importorskip("cirq")
    from qgcore_cirq import from_cirq

    class Echo(cirq.testing.SingleQubitGate):
        def _decompose_(self, qubits):
            return [cirq.X(*qubits), cirq.wait(*qubits, micros=1), cirq.X(*qubits)]

    with pytest.raises(InputError, match="wait lies inside"):
        from_cirq(cirq.Circuit(Echo().on(cirq.q(0))))


@pytest.mark.parametrize("sdk", ["qiskit", "cirq"])
def test_sdks_keep_it(sdk):
    pytest.importorskip(sdk)
    plugin = pytest.importorskip(f"qgcore_{sdk}")
    back = getattr(plugin, f"from_{sdk}")(getattr(plugin, f"to_{sdk}")(FIXED))
    (delay,) = (gate for gate in back.gates() if gate.name == "delay")
    assert (sorted(delay.qubits), delay.angle) == ([0, 1, 2], pytest.approx(20e-6))


def test_pennylane_refuses_to_lose_it():
    pytest.importorskip("pennylane")
    from qgcore_pennylane import to_pennylane

    with pytest.raises(InputError, match="PennyLane has no delay"):
        to_pennylane(FIXED)
