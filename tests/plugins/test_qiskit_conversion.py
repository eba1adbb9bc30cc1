import numpy as np
import pytest

import dense

pytest.importorskip("qiskit_aer")

from qiskit import ClassicalRegister, QuantumCircuit, qasm3, transpile
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    InverseModifier,
    Parameter,
    PowerModifier,
    library,
)
from qiskit.circuit import Gate as QiskitGate
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import (
    Operator,
    Pauli,
    SparseObservable,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_hermitian,
    random_unitary,
)
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error

import qgcore
from qgcore import ir
from qgcore.ir import Circuit, Counts, Gate, Prepare, Probabilities, State
from qgcore_qiskit import from_qiskit, to_qiskit

A, B = Parameter("a"), Parameter("b")


def assert_acts_alike(original):
    rng = np.random.default_rng(0)
    converted, weights = from_qiskit(original), rng.uniform(-7, 7, original.num_parameters)
    (state,) = dense.random_states(rng, 1, original.num_qubits)
    steps = [Prepare(range(original.num_qubits), state), *converted.operations]
    (found,) = qgcore.run(converted.replace(operations=steps, measurement=State()), None, weights)
    bound = original.assign_parameters(weights) if original.parameters else original
    evolved = Statevector(state).reverse_qargs().evolve(bound)
    expected = evolved.reverse_qargs().data
    np.testing.assert_allclose(found * np.vdot(found, expected), expected, atol=1e-10)


def holding(operation):
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, np.random.default_rng(1).permutation(operation.num_qubits).tolist())
    return circuit


def custom(name, *params, label=None):
    gate = QiskitGate(name, 1, list(params), label=label)
    gate.definition = QuantumCircuit(1, global_phase=0.7)
    gate.definition.h(0)
    gate.definition.rz(sum(params), 0)
    return gate


class NotReallyX(library.RXGate):
    def __array__(self, dtype=None, copy=None):
        return random_unitary(2, seed=1).data


class OnlyAMatrix(QiskitGate):
    def __array__(self, dtype=None, copy=None):
        return random_unitary(4, seed=2).data


def nested():
    inner = QuantumCircuit(2, global_phase=A / 3, name="cx")
    inner.u(A, B + A / 3, 0.2, 1)
    inner.ecr(1, 0)
    return inner.to_gate()


OPERATIONS = {
    "named rx": custom("rx", 0.3),
    "named measure": custom("measure"),
    "named barrier": custom("barrier", A),
    "labelled": library.RYGate(A, label="rx"),
    "subclass": NotReallyX(0.3),
    "only a matrix": OnlyAMatrix("swap", 2, []),
    "open control": library.CXGate(ctrl_state=0),
    "open rotation": library.CRYGate(A, ctrl_state=0),
    "many controls": library.MCXGate(6, ctrl_state="011010"),
    "many-controlled phase": library.MCPhaseGate(A, 4, ctrl_state=5),
    "many targets": library.MCMTGate(library.RYGate(0.4), 2, 2),
    "sub-circuit": nested(),
    "controlled sub-circuit": nested().control(2, ctrl_state=1, annotated=False),
    "modifiers": AnnotatedOperation(
        library.UGate(4, 5, 6),
        [ControlModifier(2, 1), InverseModifier(), PowerModifier(0.3), ControlModifier(1)],
    ),
    "whole power": AnnotatedOperation(library.ECRGate(), PowerModifier(-3)),
    "root": library.SwapGate().power(0.5),
    "matrix": library.UnitaryGate(random_unitary(16, seed=0)),
    "almost a product": library.UnitaryGate(Operator(library.RXXGate(1e-5))),
    "diagonal": library.DiagonalGate(np.exp(1j * np.arange(8) ** 2).tolist()),
    "permutation": library.PermutationGate([2, 0, 3, 1]),
    "clifford": random_clifford(3, seed=0),
    "linear": library.LinearFunction([[1, 1, 0], [0, 1, 0], [1, 0, 1]]),
    "fourier": library.QFTGate(4),
    "multiplexer": library.UCRYGate([0.1, 0.5, 2, 3]),
    "preparation": library.StatePreparation(np.arange(8) + 1j, normalize=True),
    "paulis": library.PauliGate("XYZ"),
    "hamiltonian": library.HamiltonianGate(random_hermitian(4, seed=0), 0.7),
    "commuting": library.PauliEvolutionGate(SparsePauliOp(["XYZ", "YXI", "III"], [1, 2, 3]), A),
    "not commuting": library.PauliEvolutionGate(SparsePauliOp(["XIY", "ZIY"], [1, 2]), A),
    "pauli rotation": library.PauliProductRotationGate(Pauli("XIYZ"), A * B),
    "expressions": library.CUGate((A * B).sin(), 2 / (A**2 + 1), B.arctan() - A.abs(), 2**B),
    "projector": library.PauliEvolutionGate(SparseObservable("1+"), 0.4),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_is_what_it_does_and_keeps_its_phase_under_a_control(name):
    operation = OPERATIONS[name]
    assert_acts_alike(holding(operation))
    if not getattr(operation, "is_parameterized", bool)():
        assert_acts_alike(holding(AnnotatedOperation(operation, ControlModifier(1))))


def test_every_standard_gate_converts_with_parameters_and_under_controls():
    for gate in library.get_standard_gate_name_mapping().values():
        if isinstance(gate, QiskitGate):
            fixed = gate.base_class(*np.arange(len(gate.params)) + 4.0)
            assert_acts_alike(holding(AnnotatedOperation(fixed, ControlModifier(3, 5))))
            if gate.num_qubits:
                assert_acts_alike(holding(gate))


@pytest.mark.parametrize("seed", range(10))
def test_random_circuits_convert_and_come_back(seed):
    original = random_circuit(5, 6, seed=seed)
    assert_acts_alike(original)
    assert Operator(to_qiskit(from_qiskit(original))).equiv(original, atol=1e-10, rtol=0)


def test_an_exported_circuit_has_the_same_state_and_comes_back_with_its_gates():
    circuit, inputs, weights, _ = dense.random_problem(np.random.default_rng(0), 4, 1, "state", 150)
    circuit = circuit.replace(operations=circuit.gates(), measurement=Probabilities((2, 0, 3)))
    exported = to_qiskit(circuit)
    back = from_qiskit(exported, inputs=circuit.inputs)
    np.testing.assert_allclose(*(qgcore.run(c, inputs, weights) for c in (back, circuit)))

    values = dict(zip(circuit.inputs + circuit.weights, [*inputs[0], *weights], strict=True))
    bound = exported.remove_final_measurements(inplace=False).assign_parameters(values)
    expected = dense.final_state(circuit, values, {}).ravel()
    np.testing.assert_allclose(Statevector(bound).reverse_qargs().data, expected, atol=1e-12)


@pytest.mark.parametrize("export", [to_qiskit, lambda circuit: qasm3.loads(ir.to_qasm(circuit))])
@pytest.mark.parametrize("pattern", ["w{}", "θ[{}]", "w[0,{}]"])
def test_twelve_weights_keep_their_order(export, pattern):
    names, values = [pattern.format(index) for index in range(12)], np.linspace(0.2, 3, 12)
    gates = [Gate(("rx", "ry")[n % 2], 0, ir.Parameter(name)) for n, name in enumerate(names)]
    circuit = Circuit(1, gates, State(), weights=names)
    found = Statevector(export(circuit).assign_parameters(values)).data
    np.testing.assert_allclose(found, dense.simulate(circuit, [[]], values)[0], atol=1e-12)


def test_an_unused_weight_keeps_its_place():
    circuit = Circuit(1, [Gate("rx", 0, ir.Parameter("b"))], weights=["a", "b"])
    assert from_qiskit(to_qiskit(circuit)) == circuit


def test_inputs_are_chosen_by_vector_or_name():
    original = library.z_feature_map(11, reps=1).compose(library.real_amplitudes(11, reps=0))
    x = original.parameters[0].vector
    for choice in (x, "x", list(x), [element.name for element in x]):
        assert from_qiskit(original, choice).inputs == tuple(f"x[{n}]" for n in range(11))
    with pytest.raises(qgcore.InputError, match="no order"):
        from_qiskit(original, set(x))
    with pytest.raises(qgcore.InputError, match="Unknown parameter 'y'"):
        from_qiskit(original, ["y"])
    with pytest.raises(qgcore.InputError, match="neither"):
        from_qiskit(original, x, weights=["θ[0]"])


def test_outcomes_read_as_qiskits_do_after_every_export():
    original = QuantumCircuit(4, 1)
    original.add_register(ClassicalRegister(3))
    original.initialize(2, [0, 1])
    original.initialize("10", [2, 3])
    with original.for_loop(range(3)) as step:
        original.rx(np.pi * step, 2)
    original.measure([2, 0, 3, 1], [1, 3, 0, 2])
    converted = from_qiskit(original)
    counted = converted.replace(measurement=Counts(converted.measurement.qubits))
    assert qgcore.run(counted, backend=qgcore.get_backend(shots=5)) == [{"0111": 5}]
    for circuit in (original, to_qiskit(converted), qasm3.loads(ir.to_qasm(converted))):
        runnable = transpile(circuit, AerSimulator(), optimization_level=0)
        (outcome,) = AerSimulator().run(runnable, shots=5).result().get_counts()
        assert outcome.replace(" ", "") == "0111"


def test_a_transpiled_circuit_keeps_its_physical_qubits_and_its_outcomes():
    original = QuantumCircuit(3)
    original.ry(0.8, 0)
    original.cx(0, 2)
    original.cx(0, 1)
    original.cry(0.5, 1, 2)
    expected = Statevector(original).probabilities()
    device = GenericBackendV2(5, coupling_map=CouplingMap.from_line(5), seed=0)
    assert_acts_alike(transpile(original, device, initial_layout=[4, 0, 2], seed_transpiler=0))
    original.measure_all()
    routed = transpile(original, device, initial_layout=[4, 0, 2], seed_transpiler=0)
    np.testing.assert_allclose(qgcore.run(from_qiskit(routed))[0], expected, atol=1e-10)


def test_wide_circuits_stay_small():
    wide = library.efficient_su2(120)
    assert from_qiskit(wide).n_gates == wide.size()
    assert from_qiskit(holding(library.MCXGate(30))).n_gates < 4 * 30**2


def test_a_library_circuit_is_an_ansatz_for_qfe():
    layer = qgcore.QFE(3, ansatz=from_qiskit(library.real_amplitudes(3, reps=2)))
    assert layer.weights.shape == (9,)


def conditional(circuit):
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(1)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda c: (c.measure(0, 0), c.x(0)), "part-way"),
        (lambda c: (c.measure(0, 0), c.measure(1, 0), c.x(0)), "part-way"),
        (lambda c: (c.h(0), c.reset(0)), "part-way"),
        (lambda c: (c.h(0), c.initialize("1", 0)), "part-way"),
        (conditional, "condition"),
        (lambda c: c.append(QiskitGate("rx", 1, [0.3]), [0]), "no definition"),
        (lambda c: c.append(depolarizing_error(0.1, 1), [0]), "cannot be built"),
    ],
)
def test_what_the_ir_cannot_hold_is_refused(write, message):
    circuit = QuantumCircuit(2, 1)
    write(circuit)
    with pytest.raises(qgcore.InputError, match=message):
        from_qiskit(circuit)


def test_a_state_given_at_run_time_is_not_exported():
    with pytest.raises(qgcore.InputError, match="run-time states"):
        to_qiskit(Circuit(1, [Prepare(0)]))


def random_expression(rng, depth):
    """Written with Qiskit's own operators, and finite for any values."""
    if not depth:
        return [A, B][rng.integers(2)] * rng.normal()
    x, y, k = random_expression(rng, depth - 1), random_expression(rng, depth - 1), rng.normal()
    choices = [x + y, x - y, k - x, x * y, x / (y * y + 1), k / (x**2 + 1), x.sin() ** 3, -x]
    choices += [1.5 ** x.cos(), (x.abs() + 1).log(), (x.sin() / 2).arccos(), x.sin().tan()]
    choices += [(x.cos() / 2).arcsin(), x.arctan().exp(), (x * x + 1) ** y.sin()]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", range(5))
def test_expressions_convert_both_ways(seed):
    rng, original = np.random.default_rng(seed), QuantumCircuit(1)
    for _ in range(3):
        original.u(*(random_expression(rng, 3) for _ in range(3)), 0)
    assert_acts_alike(original)
    back = to_qiskit(from_qiskit(original))
    assert Operator(back.assign_parameters([0.7, -1.3])).equiv(
        original.assign_parameters([0.7, -1.3]), atol=1e-10, rtol=0
    )


def test_embeddings_rotations_and_functions_are_exported_and_come_back():
    x, w = ir.parameters("x", 3), ir.Parameter("w")
    steps = [
        Prepare((2, 0), [x[0], 2 * x[1], x[2] * w]),
        Gate("rxyz", (1, 2, 0), np.tanh(w) * np.sqrt(abs(x[1]))),
        Gate("ry", 1, np.sinh(w) - np.cosh(x[0])),
    ]
    circuit, row = Circuit(3, steps, State(), inputs=x, weights=[w]), [0.3, -1.2, 0.8]
    (expected,) = qgcore.run(circuit, [row], [0.6])
    exported = to_qiskit(circuit)
    found = Statevector(exported.assign_parameters([0.6, *row])).reverse_qargs().data
    np.testing.assert_allclose(found, expected, atol=1e-10)
    back = from_qiskit(exported, inputs=circuit.inputs).replace(measurement=State())
    np.testing.assert_allclose(qgcore.run(back, [row], [0.6])[0], expected, atol=1e-10)


def test_observables_convert_both_ways_and_are_measured_as_in_qiskit():
    h = SparsePauliOp(["XIZ", "IYY", "III", "XIZ"], [0.5 + 1j, -2, 0.3, 1 - 1j])
    assert to_qiskit(from_qiskit(h)).equiv(h)
    np.testing.assert_allclose(from_qiskit(h).matrix(), Operator(h).reverse_qargs().data)
    original, projector = random_circuit(3, 5, seed=0), SparseObservable("1I+")
    converted = from_qiskit(original, observables=[h, "IXZ", Pauli("-YII"), projector])
    theirs = [h, Pauli("IXZ"), Pauli("-YII"), SparsePauliOp.from_sparse_observable(projector)]
    expected = [Statevector(original).expectation_value(each).real for each in theirs]
    np.testing.assert_allclose(qgcore.run(converted)[0], expected, atol=1e-10)
    with pytest.raises(qgcore.InputError, match="apply_layout"):
        from_qiskit(original, observables="ZZ")
    with pytest.raises(qgcore.InputError, match="real number"):
        from_qiskit(SparsePauliOp("X", 1j))
    with pytest.raises(qgcore.InputError, match="one or the other"):
        from_qiskit(original.measure_all(inplace=False), observables=h)


def test_aers_snapshots_are_dropped():
    original = QuantumCircuit(1)
    original.x(0)
    original.save_statevector()
    assert from_qiskit(original) == Circuit(1, [Gate("x", 0)])
