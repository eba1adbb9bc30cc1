import numpy as np
import pytest

import dense

pytest.importorskip("cirq")

import cirq
import sympy

import qgcore
from qgcore.ir import Circuit, Gate, Parameter, Prepare, Probabilities, State, parameters
from qgcore_cirq import from_cirq, to_cirq

S, T = sympy.symbols("s t")
Q = cirq.LineQubit.range(6)


def assert_acts_alike(original):
    rng, converted = np.random.default_rng(0), from_cirq(original)
    weights = rng.uniform(-3, 3, len(converted.weights))
    (state,) = dense.random_states(rng, 1, converted.n_qubits)
    steps = [Prepare(range(converted.n_qubits), state), *converted.operations]
    (found,) = qgcore.run(converted.replace(operations=steps, measurement=State()), None, weights)
    bound = cirq.resolve_parameters(original, dict(zip(converted.weights, weights, strict=True)))
    expected = bound.unitary() @ state
    np.testing.assert_allclose(found * np.vdot(found, expected), expected, atol=1e-10)


class NotReallyX(cirq.XPowGate):
    def _unitary_(self):
        return cirq.testing.random_unitary(2, random_state=1)

    def _apply_unitary_(self, args):
        return NotImplemented


class OnlyParts(cirq.testing.TwoQubitGate):
    def _decompose_(self, qubits):
        return [cirq.H(qubits[1]), cirq.CZ(*qubits) ** 0.3, cirq.global_phase_operation(1j)]


class AddOne(cirq.ArithmeticGate):
    def registers(self):
        return [[2, 2, 2]]

    def with_registers(self, *registers):
        return self

    def apply(self, value):
        return value + 1


def gates(s, t):
    powers = [cirq.XPowGate, cirq.YPowGate, cirq.ZPowGate, cirq.HPowGate, cirq.CZPowGate]
    powers += [cirq.CXPowGate, cirq.XXPowGate, cirq.YYPowGate, cirq.ZZPowGate, cirq.SwapPowGate]
    powers += [cirq.ISwapPowGate, cirq.CCXPowGate, cirq.CCZPowGate]
    return [
        *(kind(exponent=s, global_shift=shift) for kind in powers for shift in (0, 0.3)),
        cirq.rx(2 * s - t),
        cirq.ms(s),
        cirq.givens(s),
        cirq.FSimGate(s, t),
        cirq.PhasedFSimGate(s, t, 0.3, s, t),
        cirq.PhasedXPowGate(phase_exponent=s, exponent=t, global_shift=0.2),
        cirq.PhasedXZGate(x_exponent=s, z_exponent=0.3, axis_phase_exponent=t),
        cirq.PhasedISwapPowGate(phase_exponent=s, exponent=t),
        cirq.PauliInteractionGate(cirq.X, True, cirq.Y, False, exponent=s),
        cirq.PauliStringPhasorGate(-cirq.DensePauliString("XIY"), exponent_neg=s, exponent_pos=t),
        cirq.PhaseGradientGate(num_qubits=3, exponent=s),
        cirq.DiagonalGate([s, t, 0.3, 1, 2, s, 4, 5]),
        cirq.TwoQubitDiagonalGate([s, t, 0.3, 1]),
        cirq.ThreeQubitDiagonalGate([s, t, 0.3, 1, 2, s, 4, 5]),
        cirq.ParallelGate(cirq.Y**s, 2),
        cirq.ry(s).controlled(3, control_values=[0, (0, 1), 1]),
        cirq.ControlledGate(cirq.H**s, control_values=cirq.SumOfProducts([[0, 1], [1, 0]])),
    ]


FIXED = [
    NotReallyX(),
    OnlyParts(),
    OnlyParts() ** -1,
    AddOne(),
    cirq.CSWAP,
    cirq.MatrixGate(cirq.testing.random_unitary(16, random_state=0)),
    cirq.QuantumFourierTransformGate(3),
    cirq.QubitPermutationGate([2, 0, 1]),
    cirq.DensePauliString("XYZ", coefficient=1j),
    cirq.SingleQubitCliffordGate.X_sqrt,
    cirq.CliffordGate.CNOT,
    cirq.BooleanHamiltonianGate(["a", "b"], ["a ^ b"], 0.4),
    cirq.UniformSuperpositionGate(5, 3),
]


@pytest.mark.parametrize("gate", [*gates(S, T), *gates(1, 0.5), *gates(-2.3, 3.1), *FIXED])
def test_a_gate_is_what_it_does_and_keeps_its_phase_under_a_control(gate):
    step = gate.on(*Q[: cirq.num_qubits(gate)][::-1]).with_tags("rx")
    assert_acts_alike(cirq.Circuit(step, cirq.ControlledOperation([Q[5]], step)))


def test_subcircuits_phases_and_waits_convert():
    a, b, c = cirq.GridQubit.rect(1, 3)
    block = cirq.FrozenCircuit(cirq.ry(S * 2 - 0.1)(a), cirq.CZ(a, b) ** T)
    original = cirq.Circuit(
        cirq.CircuitOperation(block, repetitions=3),
        cirq.CircuitOperation(block, repetitions=-2, qubit_map={a: c}, param_resolver={S: T}),
        cirq.CircuitOperation(block).controlled_by(c),
        cirq.global_phase_operation(1j**S).controlled_by(a),
        cirq.global_phase_operation(sympy.exp(2j * T)).controlled_by(a, b),
        (cirq.X(a) * cirq.Y(b)) ** 0.3,
        cirq.wait(a, nanos=5),
    )
    assert_acts_alike(original)


@pytest.mark.parametrize("seed", range(10))
def test_random_circuits_convert_and_come_back(seed):
    original = cirq.testing.random_circuit(4, 12, 0.9, random_state=seed)
    back = to_cirq(from_cirq(original))
    cirq.testing.assert_allclose_up_to_global_phase(back.unitary(), original.unitary(), atol=1e-10)


def test_an_exported_circuit_has_the_same_state_and_comes_back_equivalent():
    circuit, inputs, weights, _ = dense.random_problem(np.random.default_rng(0), 4, 1, "state", 150)
    circuit = circuit.replace(n_qubits=5, operations=circuit.gates())
    values = dict(zip(circuit.inputs + circuit.weights, [*inputs[0], *weights], strict=True))
    found = to_cirq(circuit).final_state_vector(param_resolver=values)
    np.testing.assert_allclose(found, dense.final_state(circuit, values, {}).ravel(), atol=1e-12)

    steps = [Prepare(4, [0.6, 0.8j]), *circuit.operations]
    circuit = circuit.replace(operations=steps, measurement=Probabilities((2, 4, 0)))
    back = from_cirq(to_cirq(circuit), inputs=circuit.inputs)
    expected = dense.simulate(circuit, inputs, weights)
    np.testing.assert_allclose(qgcore.run(back, inputs, weights), expected, atol=1e-12)


def test_weights_are_counted_past_ten_or_ordered_as_asked():
    names = tuple(f"w{index}" for index in range(12))
    original = cirq.Circuit(cirq.rx(sympy.Symbol(name))(Q[0]) for name in names[::-1])
    assert from_cirq(original).weights == names
    assert from_cirq(original, "w11", weights=names[10::-1]).weights == names[10::-1]


def test_qubits_can_be_ordered_and_measurements_inverted():
    a, b, c = cirq.NamedQubit.range(3, prefix="q")
    original = cirq.Circuit(cirq.X(a), cirq.measure(b, a, invert_mask=(True,)))
    expected = Circuit(3, [Gate("x", 2), Gate("x", 0)], Probabilities((0, 2)))
    assert from_cirq(original, qubits=[b, c, a]) == expected
    with pytest.raises(qgcore.InputError, match="not among"):
        from_cirq(original, qubits=[b])
    with pytest.raises(qgcore.InputError, match="twice"):
        from_cirq(original, qubits=[a, b, a])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (cirq.depolarize(0.1)(Q[0]), "cannot be built"),
        ([cirq.X(Q[0]), cirq.reset(Q[0])], "resets part-way"),
        (cirq.X(Q[0]).with_probability(0.5), "cannot be built"),
        ([cirq.measure(Q[1], key="m"), cirq.X(Q[0]).with_classical_controls("m")], "cannot be"),
        (cirq.measure(Q[0], confusion_map={(0,): np.full((2, 2), 0.5)}), "cannot be built"),
        (cirq.measure(Q[0]), "follows a measurement"),
        (cirq.XPowGate(dimension=3)(cirq.LineQid(1, 3)), "no qubit"),
        (cirq.CircuitOperation(cirq.FrozenCircuit(cirq.X(Q[0])), repetitions=S), "a number"),
    ],
)
def test_what_the_ir_cannot_hold_is_refused(step, message):
    with pytest.raises(qgcore.InputError, match=message):
        from_cirq(cirq.Circuit(step, cirq.X(Q[0])))


def test_expressions_convert():
    angles = [S * T, sympy.sin(S) / (T**2 + 1), sympy.atan2(S, T), sympy.sqrt(abs(S)), 2**T]
    angles += [sympy.tanh(S) - sympy.exp(T), sympy.acos(S / 4) * sympy.log(T**2)]
    assert_acts_alike(cirq.Circuit([cirq.rx(a)(Q[0]), cirq.CX(*Q[:2]) ** a] for a in angles))
    with pytest.raises(qgcore.InputError, match="no function floor"):
        from_cirq(cirq.Circuit(cirq.rx(sympy.floor(S))(Q[0])))


def test_embeddings_rotations_and_functions_are_exported_and_come_back():
    x, w = parameters("x", 3), Parameter("w")
    steps = [
        Prepare((2, 0), [x[0], 2 * x[1], x[2] * w]),
        Gate("rxyz", (1, 2, 0), 9 * np.tanh(w) * np.sqrt(abs(x[1]))),
    ]
    circuit, row = Circuit(3, steps, State(), inputs=x, weights=[w]), [0.3, -1.2, 0.8]
    (expected,) = qgcore.run(circuit, [row], [0.6])
    exported, values = to_cirq(circuit), dict(zip(circuit.inputs, row, strict=True), w=0.6)
    found = cirq.Simulator(dtype=np.complex128).simulate(exported, values).final_state_vector
    np.testing.assert_allclose(found, expected, atol=1e-10)
    back = from_cirq(exported, inputs=circuit.inputs).replace(measurement=State())
    np.testing.assert_allclose(qgcore.run(back, [row], [0.6])[0], expected, atol=1e-10)


def test_observables_convert_both_ways_and_are_measured_as_in_cirq():
    h = 0.5 * cirq.X(Q[3]) * cirq.Z(Q[0]) - 2 * cirq.Y(Q[1]) + 0.3
    assert to_cirq(from_cirq(h)) == h
    np.testing.assert_allclose(from_cirq(h).matrix(), h.matrix(Q[:4]))
    original = cirq.testing.random_circuit(Q[:3], 8, 1, random_state=0)
    expected = cirq.Simulator(dtype=np.complex128).simulate_expectation_values(
        original, [h, cirq.Z(Q[2])], qubit_order=Q[:4]
    )
    found = qgcore.run(from_cirq(original, observables=[h, cirq.Z(Q[2])]))
    np.testing.assert_allclose(found[0], np.real(expected), atol=1e-10)


def test_a_reset_before_any_gate_does_nothing():
    flip = [cirq.X(Q[0])]
    assert from_cirq(cirq.Circuit(cirq.reset(Q[0]), flip)) == from_cirq(cirq.Circuit(flip))


def test_an_observable_takes_no_options_for_circuits():
    with pytest.raises(qgcore.InputError, match="inputs applies to a circuit"):
        from_cirq(cirq.Z(Q[0]), inputs="x")
