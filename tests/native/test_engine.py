import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dense
from qgcore import differentiate
from qgcore.ir import GATES, Circuit, Expectation, Gate, Parameter, Prepare, State, parameters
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


@pytest.mark.parametrize("seed", range(20))
def test_controlled_rotations_match_dense_matrices_in_every_tile(tiny_tiles, seed):
    rng = np.random.default_rng(seed)
    x, w = Parameter("x"), Parameter("w")
    gates = [Gate("ry", qubit, 0.3 + qubit) for qubit in range(8)]
    for name in map(str, rng.choice(["crx", "cry", "crz", "cp", "ccx", "cx", "h", "z"], 25)):
        kind = GATES[name]
        angle = [x, 0.5 - 2 * w, 0.7][rng.integers(3)] if kind.takes_angle else None
        gates.append(Gate(name, rng.permutation(8)[: kind.n_qubits], angle))
    circuit = Circuit(8, gates, State(), inputs=[x], weights=[w])
    problem = circuit, rng.normal(size=(3, 1)), rng.normal(size=1), {}
    dense.assert_matches(rng, problem, *differentiate(*problem[:3]), atol=1e-12)


def blocks_on_pairs(rng, n_qubits, n_blocks, angles):
    """Runs of any gates on random pairs, now and then with a third qubit as a control."""
    gates = []
    for _ in range(n_blocks):
        third, *pair = rng.permutation(n_qubits)[:3]
        for name in map(str, rng.choice(list(GATES), 12)):
            kind = GATES[name]
            qubits = [third, *rng.permutation(pair)][-kind.n_qubits :]
            angle = rng.normal() * angles[rng.integers(len(angles))] if kind.takes_angle else None
            gates.append(Gate(name, qubits, angle))
    return gates


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-12), (np.float32, 3e-5)])
def test_bundles_match_dense_matrices(monkeypatch, seed, dtype, atol):
    # Every run is bundled, even in lanes and in tiles so small that it would not pay.
    monkeypatch.setattr("qgcore_native.layout.TILE_BITS", [4, 10][seed % 2])
    monkeypatch.setattr("qgcore_native.layout._layout", Layout)
    monkeypatch.setattr("qgcore_native.bundles.SPARE_BITS", 0)
    monkeypatch.setattr("qgcore_native.steps._Encoder._pays", lambda *_: True)
    rng, x, w = np.random.default_rng(seed), parameters("x", 2), parameters("w", 3)
    rows = [1, 2, 17][seed // 4]
    measurement = dense.random_problem(rng, 9, 1, KINDS[seed % 3])[0].measurement
    tabled = [*(Gate("rzz", (qubit, 8), w[qubit % 3]) for qubit in range(6)), Gate("rx", 8, x[0])]
    gates = [*blocks_on_pairs(rng, 9, 10, [*x, *w, 1.0]), *3 * tabled]
    circuit = Circuit(9, gates, measurement, inputs=x, weights=w)
    program = compile_circuit(circuit, choose_layout(9, rows, np.dtype(dtype)))
    assert any(len(segment.bundles) for segment in program.segments)
    inputs, weights = rng.normal(size=(rows, 2)), rng.normal(size=3)
    evaluation = differentiate(
        circuit, inputs.astype(dtype), weights.astype(dtype), reuse=False, narrow=False
    )
    dense.assert_matches(rng, (circuit, inputs, weights, {}), *evaluation, atol)


@pytest.mark.parametrize(("n_qubits", "rows"), [(2, 9), (4, 1), (9, 9), (12, 1)])
def test_observables_that_flip_the_same_qubits_match_dense_matrices(n_qubits, rows):
    rng = np.random.default_rng(n_qubits)
    flipped = np.vstack([np.zeros(n_qubits, int), rng.integers(2, size=(2, n_qubits))])
    letters = 2 * flipped[rng.integers(3, size=40)] + rng.integers(2, size=(40, n_qubits))
    measurement = Expectation(map("".join, np.array(list("IZXY"))[letters]))
    circuit = dense.chain(n_qubits, ("rx", "cx", "ry", "rz"), measurement)
    problem = circuit, rng.normal(size=(rows, n_qubits)), rng.normal(size=3 * n_qubits), {}
    dense.assert_matches(rng, problem, *differentiate(*problem[:3], narrow=False), atol=1e-12)


def passes_over_the_state(circuit):
    layout = choose_layout(circuit.n_qubits, 1, np.dtype(float))
    return compile_circuit(circuit, layout).pack_visits / 2**layout.pack_bits


def test_a_shallow_chain_costs_a_few_passes_over_the_whole_state():
    circuit = dense.chain(20, ("h", "rzz", "crx"), Expectation("Z" * 20))
    assert circuit.n_gates == 78
    assert passes_over_the_state(circuit) < 15


def test_a_ladder_costs_a_few_passes_however_its_qubits_are_numbered():
    line = np.random.default_rng(0).permutation(20)
    turns = [Gate("ry", qubit, 0.3) for qubit in range(20)]
    ladder = [Gate("cx", line[k : k + 2]) for k in range(19)]
    assert (
        passes_over_the_state(Circuit(20, 2 * (turns + ladder) + turns, Expectation("Z" * 20))) < 15
    )


def test_a_long_run_on_two_qubits_costs_a_few_passes():
    block = [Gate("ry", 4, 0.1), Gate("rz", 7, 0.2), Gate("cx", (4, 7)), Gate("rxx", (4, 7), 0.3)]
    assert passes_over_the_state(Circuit(13, [Prepare(range(13)), *10 * block], State())) < 5


@pytest.mark.parametrize("name", ["crx", "cry", "crz"])
def test_a_controlled_rotation_costs_half_a_pass(name):
    operations = [Prepare(range(8)), Gate(name, (5, 7), Parameter("w"))]
    assert passes_over_the_state(Circuit(8, operations, State(), weights=["w"])) == 0.5


@pytest.mark.parametrize("features", ["+avx2,+fma", "+sse2"])
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
def test_processors_without_avx512_give_the_same_state(features, tmp_path):
    script = """
import numpy as np, dense, qgcore
circuit = dense.chain(10, 2 * ("h", "rzz", "ry", "crx"), qgcore.ir.State())
values = np.arange(10.0)[None], np.arange(56.0)
expected = dense.simulate(circuit, *values)
np.testing.assert_allclose(qgcore.run(circuit, *values), expected, atol=1e-12)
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
