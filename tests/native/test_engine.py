import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dense
from qgcore import differentiate
from qgcore.ir import Expectation
from qgcore_native.layout import Layout, choose_layout
from qgcore_native.program import compile_circuit

KINDS = ["expectation", "probabilities", "state"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n_qubits", "rows"),
    [(1, 1), (1, 9), (2, 3), (3, 1), (3, 19), (5, 2), (6, 5), (11, 3), (15, 1)],
)
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-12), (np.float32, 3e-5)])
def test_values_and_gradients_match_dense_matrices(kind, n_qubits, rows, dtype, atol):
    rng = np.random.default_rng([n_qubits, rows, KINDS.index(kind)])
    circuit, inputs, weights, states = problem = dense.random_problem(rng, n_qubits, rows, kind)
    values, pullback = differentiate(
        circuit, inputs.astype(dtype), weights.astype(dtype), states=states, reuse=False
    )
    assert values.real.dtype == dtype
    dense.assert_matches(rng, problem, values, pullback, atol)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_qubits", [6, 16])
@pytest.mark.parametrize("names", [("h", "rzz", "crx"), ("rx", "cx", "z"), ("rz", "sx", "cz")])
def test_layers_of_neighbouring_gates_match_dense_matrices(kind, n_qubits, names):
    rng = np.random.default_rng(n_qubits)
    measurement = dense.random_problem(rng, n_qubits, 1, kind)[0].measurement
    circuit = dense.chain(n_qubits, 2 * names, measurement)
    problem = circuit, rng.normal(size=(1, n_qubits)), rng.normal(size=len(circuit.weights)), {}
    dense.assert_matches(rng, problem, *differentiate(*problem[:3]), atol=1e-12)


@pytest.fixture
def tiny_tiles(monkeypatch):
    """Cuts small states into many tiles, so that long random circuits stay cheap to check."""
    monkeypatch.setattr("qgcore_native.layout.TILE_BITS", 2)
    monkeypatch.setattr("qgcore_native.layout._layout", Layout)


@pytest.mark.parametrize("seed", range(30))
def test_reordered_rotations_match_dense_matrices(tiny_tiles, seed):
    rng = np.random.default_rng(seed)
    problem = dense.random_problem(rng, 9, 2, KINDS[seed % 3], n_gates=rng.integers(2, 80))
    evaluation = differentiate(*problem[:3], states=problem[3], reuse=False)
    dense.assert_matches(rng, problem, *evaluation, atol=1e-12)


def test_a_shallow_chain_costs_a_few_passes_over_the_whole_state():
    circuit = dense.chain(20, ("h", "rzz", "crx"), Expectation("Z" * 20))
    layout = choose_layout(20, 1, np.dtype(float))
    segments = compile_circuit(circuit, layout).segments
    packs = sum(s.steps["reach"].sum() << len(s.start_basis) for s in segments)
    assert circuit.n_gates == 78
    assert packs < 15 * 2**layout.pack_bits


@pytest.mark.parametrize("features", ["+avx2,+fma", "+sse2"])
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
def test_processors_without_avx512_give_the_same_state(features, tmp_path):
    script = """
import numpy as np, dense, qgcore
circuit = dense.chain(5, ("h", "rzz", "crx"), qgcore.ir.State())
values = np.arange(5.0)[None], np.arange(8.0)
np.testing.assert_allclose(qgcore.run(circuit, *values), dense.simulate(circuit, *values))
"""
    target = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    finished = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(dense.__file__).parent,
        env=os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stderr.count("Compiling kernels") == 1
