import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import dense
from plain_backends import Answering, CountsOnly, ProbabilitiesOnly
from qgcore import InputError, RunError, differentiate, get_backend, run
from qgcore.backends import Backend, CalibratedCounts, Capabilities
from qgcore.execution import chunks, make_request, run_all
from qgcore.ir import Circuit, Counts, Expectation, Gate, Parameter, Prepare, Probabilities, State

KINDS = ["expectation", "probabilities", "auto", "uncompute", "swap"]
TURN = Circuit(1, [Gate("ry", 0, Parameter("x"))], Expectation("Z"), inputs=["x"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("make_backend", [get_backend, ProbabilitiesOnly])
@pytest.mark.parametrize("seed", range(3))
def test_every_measurement_and_its_gradient_is_built_from_what_a_backend_has(
    kind, make_backend, seed
):
    rng = np.random.default_rng(seed)
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 3, kind)
    evaluated = differentiate(circuit, inputs, weights, states=states, backend=make_backend())
    dense.assert_matches(rng, problem, *evaluated, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("make_backend", [get_backend, CountsOnly])
def test_sampled_answers_are_seeded_and_within_shot_noise(kind, make_backend):
    circuit, inputs, weights, states = problem = dense.random_problem(
        np.random.default_rng(5), 3, 4, kind
    )
    first, again = (
        run(circuit, inputs, weights, states=states, backend=make_backend(shots=40_000, seed=1))
        for _ in range(2)
    )
    np.testing.assert_array_equal(first, again)
    assert 1e-4 < np.abs(first - dense.simulate(*problem)).max() < 4 / np.sqrt(40_000)


def test_counts_follow_the_order_of_the_measured_qubits():
    circuit = Circuit(3, [Gate("x", 0)], Counts((2, 1, 0)))
    backend = get_backend(shots=7)
    assert run(circuit, backend=backend) == [{"001": 7}]
    assert (backend.usage.circuits, backend.usage.shots, backend.usage.jobs) == (1, 7, 1)


def test_expectations_of_a_wide_circuit_come_from_counts_alone():
    circuit = Circuit(100, [], Expectation(["Z" * 100, "Z" + "I" * 99]))
    backend = Answering([{"1" * 100: 3, "0" * 99 + "1": 1}], shots=4)
    np.testing.assert_allclose(run(circuit, backend=backend), [[0.5, -0.5]])


def test_calibration_corrects_estimates_and_leaves_counts_raw():
    # The state is |01⟩. Bit 0 reads 0 as 1 a tenth of the time, and bit 1 reads 1 as 0 a fifth.
    counts = {"01": 72, "00": 18, "11": 8, "10": 2}
    backend = Answering(CalibratedCounts([counts], np.array([[0.1, 0.3], [0.05, 0.2]])), shots=100)

    def measure(measurement):
        return run(Circuit(2, [], measurement), backend=backend)

    np.testing.assert_allclose(measure(Probabilities((0, 1))), [[0, 1, 0, 0]], atol=1e-12)
    np.testing.assert_allclose(measure(Expectation(["ZI", "IZ", "ZZ"])), [[1, -1, -1]])
    assert measure(Counts((0, 1))) == [counts]


def test_several_requests_and_bases_are_one_job():
    backend = CountsOnly(shots=10)
    circuits = [TURN, TURN.replace(measurement=Expectation(["X", "Y", "Z"]))]
    answers = run_all([make_request(circuit, [[0.0], [0.0]]) for circuit in circuits], backend)
    assert [answer[:, -1].tolist() for answer in answers] == [[1, 1], [1, 1]]
    assert (backend.usage.jobs, backend.usage.circuits) == (1, 8)


@pytest.mark.parametrize("make_backend", [get_backend, ProbabilitiesOnly])
def test_rows_in_chunks_give_the_same_answer(monkeypatch, make_backend):
    monkeypatch.setattr(chunks, "CHUNK_AMPLITUDES", 16)
    rng, backend = np.random.default_rng(2), make_backend()
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 5, "uncompute", 4)
    evaluated = differentiate(circuit, inputs, weights, states=states, backend=backend)
    assert backend.usage.jobs == 3
    dense.assert_matches(rng, problem, *evaluated, atol=1e-12)


def test_no_rows_run_nothing():
    backend = get_backend()
    values, pullback = differentiate(TURN, np.empty((0, 1)), backend=backend)
    assert values.shape == pullback(values).inputs.shape == (0, 1)
    assert backend.usage.jobs == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(TURN, [[0.0], [np.nan]]), r"nan at index \[1, 0\]"),
        (lambda: run(TURN, [[1.0, 2.0]]), r"\(rows, 1\), not \(1, 2\)"),
        (lambda: run(TURN, [["a"]]), "array of numbers"),
        (lambda: run(TURN, [[1j]]), "must be real"),
        (lambda: run(TURN, [[1.0]], [1.0]), "takes 0 weights"),
        (lambda: run(Circuit(1)), "no measurement"),
        (lambda: run(Circuit(1, [], Counts(0))), "number of shots"),
        (lambda: run(Circuit(1, [], State()), backend=get_backend(shots=5)), "no state vectors"),
        (lambda: run(Circuit(1, [Prepare(0)], State())), r"needs the states \['initial'\]"),
        (lambda: run(Circuit(1, [Prepare(0)], State()), states={"initial": [1, 1]}), "norm 1.41"),
        (lambda: run(Circuit(45, [], Expectation("Z" * 45)), narrow=False), "45 qubits would need"),
        (lambda: run(Circuit(900, [], State())), "would need over a billion GiB"),
        (lambda: run(TURN, [[1.0]], backend="nativ"), "Did you mean 'native'"),
        (lambda: get_backend("native:gpu"), "device"),
        (lambda: get_backend(shots=0), "shots must be"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (np.ones(2), r"shape \(2,\)"),
        (np.full((1, 2), np.nan), "not finite"),
        (np.ones((1, 2), complex), "complex128 values"),
        ([{"00": 4}], "outcome '00'"),
        ([{"0": 3}], "3 shots in place of 4"),
        ([], "each of 1 rows"),
    ],
)
def test_a_malformed_answer_blames_the_plugin(answer, message):
    with pytest.raises(RunError, match=f"{message}.*Answering"):
        run(TURN, [[0.0]], backend=Answering(answer, shots=4))


def test_a_table_that_threads_sample_is_seeded_and_has_independent_rows():
    rows = np.full((200_000, 1), np.pi / 2)
    first, again = (run(TURN, rows, backend=get_backend(shots=100, seed=0)) for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert first.std() == pytest.approx(0.1, rel=0.01)
    assert len({tuple(window) for window in sliding_window_view(first[:, 0], 12)}) > 199_900


def test_a_plugins_own_exception_becomes_one_error_that_names_it():
    class Crashing(Backend):
        def run(self, requests):
            raise KeyError("wire")

    with pytest.raises(RunError, match=r"'Crashing' could not run the circuit \(KeyError: 'wire'"):
        run(Circuit(1, measurement=Probabilities([0])), backend=Crashing())


@pytest.mark.parametrize(
    ("is_plain", "measurement", "rows", "shots", "asked"),
    [
        (True, Expectation("ZZ"), 1025, 1024, Probabilities),
        (True, Probabilities((0, 1)), 1025, 1024, Probabilities),
        (True, Probabilities((0, 1)), 1024, 1024, Counts),
        (True, Counts((0, 1)), 1025, 1024, Counts),
        (False, Probabilities((0, 1)), 1025, 1024, Counts),
        (True, Expectation("Z" * 11), 1025, 1024, Counts),
    ],
)
def test_only_large_estimates_bypass_a_plain_sampler(is_plain, measurement, rows, shots, asked):
    kinds = set()

    class Both(Backend):
        capabilities = Capabilities({Probabilities, Counts}, plain_sampler=is_plain)

        def run(self, requests):
            (request,) = requests
            read = request.circuit.measurement
            kinds.add(type(read))
            if isinstance(read, Counts):
                return [[{"0" * len(read.qubits): shots}] * request.rows]
            return [np.eye(1, 2 ** len(read.qubits)).repeat(request.rows, axis=0)]

    width = len(measurement.paulis[0]) if isinstance(measurement, Expectation) else 2
    backend = Both(shots=shots)
    run(Circuit(width, [], measurement), np.empty((rows, 0)), backend=backend)
    assert kinds == {asked}
    assert backend.usage.shots == rows * shots


@pytest.mark.parametrize("make_backend", [get_backend, CountsOnly])
def test_a_request_given_twice_is_sampled_twice(make_backend):
    request = make_request(Circuit(4, [Gate("h", q) for q in range(4)], Counts(range(4))))
    first, second = run_all([request, request], make_backend(shots=1000, seed=0))
    assert first != second
