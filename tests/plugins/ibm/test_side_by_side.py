"""Many copies of a small circuit on one chip, on twins and through the real client."""

from copy import deepcopy
from itertools import combinations

import numpy as np
import pytest

from plugins.ibm.circuits import device, embedding, flips, values_for
from plugins.ibm.test_faults import interrupted
from qgcore import RunError, dry_run, get_backend, list_jobs, run, surviving_signal
from qgcore.execution import make_request, run_all
from qgcore.ir import Circuit, Counts, Expectation, Gate, Probabilities
from qgcore.testing import check_backend

pytest.importorskip("qiskit_ibm_runtime")


def tiles_of(circuit, backend):
    from qgcore_qiskit.ibm.mosaic import mosaic

    counted = circuit.replace(measurement=Counts(range(circuit.n_qubits)))
    return [set(tile.qubits) for tile in mosaic(backend.chip, counted).tiles]


def strong_signals(circuit, rows):
    """Angles near 0 and π, where a shrinkage shows most."""
    rng = np.random.default_rng(1)
    sizes = (rows, len(circuit.inputs)), len(circuit.weights)
    return [np.pi * rng.integers(2, size=size) + rng.normal(0, 0.3, size) for size in sizes]


@pytest.mark.parametrize("name", ["fake_brisbane", "fake_kingston", "fake_fez"])
@pytest.mark.parametrize(("n_qubits", "gain"), [(4, 12), (6, 8)])
def test_tiles_keep_apart_and_save_executions(name, n_qubits, gain):
    circuit, backend = embedding(n_qubits), get_backend(name)
    couplers = {frozenset(pair) for pair in backend.chip.device.coupling_map}
    for first, second in combinations(tiles_of(circuit, backend), 2):
        assert not first & second
        assert not any({a, b} in couplers for a in first for b in second)
    values = values_for(circuit, 1000)
    together, alone = (
        dry_run(lambda b: run(circuit, *values, backend=b), get_backend(name, side_by_side=choice))
        for choice in (True, False)
    )
    assert alone.shots == (3**n_qubits + 4) * 1024 >= gain * together.shots


def test_tiles_leave_out_what_is_dead_or_poor():
    backend = get_backend("fake_kingston")
    reported = backend.chip.device.target
    unreadable = {on[0] for on, gate in reported["measure"].items() if gate.error > 0.2}
    broken = [set(on) for on, gate in reported["cz"].items() if gate.error > 0.1]
    tiles = tiles_of(embedding(4), backend)
    assert unreadable and broken  # noqa: PT018
    assert not unreadable & set().union(*tiles)
    assert not any(pair <= tile for pair in broken for tile in tiles)


@pytest.mark.parametrize("shots", [1, 2, 7, 100, 1023])
def test_any_number_of_shots_is_shared_exactly(ibm, shots):
    bits = np.array([[0, 0, 1], [1, 1, 0]])
    circuit = flips(3, Counts([2, 0, 1]))
    counts = run(
        circuit, np.pi * bits, backend=device("ibm_brisbane", shots=shots, mitigation=False)
    )
    assert counts == [{"100": shots}, {"011": shots}]
    assert ibm.jobs[0].program.shots <= -(-shots // 20)


def test_rows_of_a_circuit_without_parameters_differ_on_tiles_too():
    circuit = Circuit(2, [Gate("h", 0), Gate("cx", (0, 1))], Counts([0, 1]))
    counts = run(circuit, np.empty((40, 0)), backend=get_backend("fake_fez", seed=0, shots=400))
    assert np.std([row["00"] for row in counts]) == pytest.approx(10, rel=0.35)


@pytest.mark.parametrize("measurement", [None, Probabilities([3, 0, 1])])
def test_readout_and_shrinkage_are_undone_although_tiles_differ(ibm, measurement):
    ibm.readout_errors = ibm.gate_errors = 1
    circuit = embedding(4, 2, measurement)
    values = strong_signals(circuit, 6)
    exact = run(circuit, *values)
    corrected, raw = (
        run(circuit, *values, backend=device("ibm_brisbane", shots=8000, mitigation=choice))
        for choice in (True, False)
    )
    assert np.vdot(corrected, exact) / np.vdot(exact, exact) == pytest.approx(1, abs=0.025)
    assert corrected == pytest.approx(exact, abs=0.08)
    assert np.vdot(raw, exact) / np.vdot(exact, exact) < 0.8


def test_a_twins_shrinkage_is_undone_better_than_its_best_tile_does_alone():
    circuit = embedding(4)
    values = strong_signals(circuit, 40)
    exact = run(circuit, *values)

    def slope(**options):
        backend = get_backend("fake_brisbane", seed=0, shots=4096, reuse=False, **options)
        return np.vdot(run(circuit, *values, backend=backend), exact) / np.vdot(exact, exact)

    assert slope() == pytest.approx(1, abs=0.03)
    assert slope(side_by_side=False) < 0.92


def test_a_circuit_with_no_certain_outcome_gets_no_references():
    circuit = embedding(3, 1, Expectation.each_qubit("X", 3))
    values, backend = values_for(circuit, 2), get_backend("fake_kingston", seed=0, shots=4096)
    assert run(circuit, *values, backend=backend) == pytest.approx(run(circuit, *values), abs=0.1)
    assert backend.usage.circuits == 2 + 2


def test_raw_counts_meet_the_same_mixture_of_tiles_in_every_row(ibm):
    ibm.readout_errors, shots = 2, 1000
    counts = run(flips(1, Counts(0)), [[np.pi]] * 60, backend=device("ibm_brisbane", shots=shots))
    (part,) = list_jobs()[0].contents["parts"]
    expected = np.mean([ibm.flip_rates(qubit)[1] for qubit in part[3]])
    scores = (np.array([row["0"] for row in counts]) / shots - expected) * shots**0.5
    assert abs(scores.mean()) < 0.2
    assert scores.std() == pytest.approx((expected * (1 - expected)) ** 0.5, rel=0.3)


def test_a_tile_whose_qubit_died_after_its_calibration_is_left_out_of_estimates(ibm):
    backend, circuit = device("ibm_brisbane", shots=2000), flips(2, Expectation(["ZI", "IZ"]))
    ibm.stuck = {min(tile) for tile in tiles_of(circuit, backend)[:8]}
    assert run(circuit, [[np.pi, np.pi]], backend=backend)[0] == pytest.approx([-1, -1])
    ibm.stuck = set(range(127))
    with pytest.raises(RunError, match="cannot tell 0 from 1"):
        run(circuit, [[np.pi, 0]], backend=backend)


def test_reattaching_after_a_recalibration_reads_the_tiles_that_ran(ibm):
    ibm.readout_errors = ibm.gate_errors = 1
    circuit, before = embedding(4), device("ibm_brisbane", shots=4000)
    values = strong_signals(circuit, 4)
    with interrupted(ibm):
        run(circuit, *values, backend=before)

    def spoil_half(properties):
        properties = deepcopy(properties)
        for entry in (entry for qubit in properties["qubits"][:64] for entry in qubit):
            entry["value"] = 0.4 if entry["name"] == "readout_error" else entry["value"]
        return properties

    ibm.recalibrate = spoil_half
    after = device("ibm_brisbane", shots=4000)
    assert len(tiles_of(circuit, after)) < len(tiles_of(circuit, before))
    assert run(circuit, *values, backend=after) == pytest.approx(run(circuit, *values), abs=0.1)
    assert ibm.posts == 1


def test_results_stay_within_the_services_limit(ibm, monkeypatch):
    from qgcore_qiskit.ibm import packing

    ibm.max_result_bits = 60_000
    monkeypatch.setattr(packing, "LIMITS", packing.LIMITS._replace(result_bits=60_000))
    circuit = embedding(3, 1)
    values = strong_signals(circuit, 20)
    found = run(circuit, *values, backend=device("ibm_brisbane", shots=1024, reuse=False))
    assert found == pytest.approx(run(circuit, *values), abs=0.13)
    assert len(ibm.jobs) == 2


def test_the_widest_circuit_of_a_job_sets_its_tiles():
    backend = get_backend("fake_fez", seed=0, shots=500)
    small, wide = (make_request(flips(n, Counts(0)), np.full((1, n), np.pi)) for n in (2, 40))
    answers = run_all([small, wide], backend)
    assert all(counts["1"] > 450 for (counts,) in answers)
    assert backend.usage.shots == 500 * backend.usage.circuits


def test_a_circuit_that_only_the_best_tile_can_bear_runs_there_alone():
    circuit = embedding(4, 2, Counts(range(4)))
    alone = surviving_signal(circuit, get_backend("fake_brisbane", side_by_side=False))
    assert surviving_signal(circuit, "fake_brisbane") < alone
    assert surviving_signal(circuit, get_backend("fake_brisbane", min_signal=alone)) == alone


@pytest.mark.parametrize("name", ["fake_cairo", "fake_miami", "fake_rochester"])
def test_other_kinds_of_chip_take_tiles(name):
    circuit, backend = embedding(3, 1), get_backend(name, seed=0, shots=4000)
    values = strong_signals(circuit, 3)
    assert len(tiles_of(circuit, backend)) > 1
    assert run(circuit, *values, backend=backend) == pytest.approx(run(circuit, *values), abs=0.12)


def test_the_client_conforms_side_by_side(ibm):
    ibm.readout_errors, ibm.gate_errors = 0.2, 0.4
    report = check_backend("ibm_perth", spend=True, budget=600)
    assert report.passed, report
    assert min(job.program.shots for job in ibm.jobs) < 1024
