import gc
import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dense
from qgcore import differentiate, get_backend
from qgcore.ir import Circuit, Expectation, Gate, Parameter
from qgcore_native import backend as native
from qgcore_native import buffers


def evaluate(n_qubits=7, rows=300, threads=2):
    circuit, inputs, weights, states = dense.random_problem(
        np.random.default_rng(0), n_qubits, rows, "expectation"
    )
    backend = get_backend(threads=threads, reuse=False)
    values, pullback = differentiate(circuit, inputs, weights, states=states, backend=backend)
    return np.concatenate([part.ravel() for part in (values, *pullback(values))])


@pytest.mark.parametrize(("n_qubits", "rows"), [(7, 300), (17, 1)])
def test_the_result_does_not_depend_on_the_number_of_threads(n_qubits, rows):
    np.testing.assert_array_equal(evaluate(n_qubits, rows, 1), evaluate(n_qubits, rows, 3))


@pytest.mark.parametrize("kind", ["expectation", "state"])
def test_a_state_that_threads_share_matches_dense_matrices(kind):
    rng = np.random.default_rng(4)
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 17, 1, kind, 50)
    evaluated = differentiate(
        circuit, inputs, weights, states=states, backend=get_backend(threads=2)
    )
    dense.assert_matches(rng, problem, *evaluated, atol=1e-12)


def test_states_that_are_computed_again_give_the_same_gradient(monkeypatch):
    kept = evaluate()
    monkeypatch.setattr(native, "KEPT_BYTES", 0)
    np.testing.assert_array_equal(evaluate(), kept)


def test_callers_may_be_threads():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: evaluate(), range(8)))
    np.testing.assert_array_equal(results, [evaluate()] * 8)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_of_a_threaded_run_still_works():
    expected = evaluate()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(evaluate).get(600), expected)


def test_memory_does_not_grow_with_depth():
    def peak(layers):
        w = Parameter("w")
        layer = [g for q in range(18) for g in (Gate("rx", q, w), Gate("cz", (q, (q + 1) % 18)))]
        circuit = Circuit(18, layer * layers, Expectation("Z" * 18), weights=[w])
        gc.collect()  # Garbage from other tests would otherwise lend its buffers to this run.
        buffers._spare.clear()
        tracemalloc.start()
        differentiate(circuit, weights=[0.3])[1]([[1.0]])
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(1)
    assert peak(30) < 1.1 * peak(3)
