"""``qg characterize``, on twins and through the real client."""

import json
from copy import deepcopy

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from plugins.ibm.circuits import device
from plugins.ibm.idling import Idling
from plugins.ibm.test_faults import interrupted
from qgcore import InputError, characterize, dry_run, get_backend
from qgcore.qgrnn.chips.design import idle_settings
from qgcore.qgrnn.counts.settings import Z

runtime = pytest.importorskip("qiskit_ibm_runtime")

ZZ = {(0, 1): 61e3, (1, 2): -4e3, (1, 3): 350e3, (3, 5): 0.0, (4, 5): 88e3, (5, 6): -130e3}
DETUNINGS = np.array([3e3, -40e3, 410e3, 0, -250e3, 17e3, -1e3])
T2 = np.array([40e-6, 150e-6, 80e-6, 15e-6, 100e-6, 60e-6, 200e-6])


@pytest.fixture
def perth(ibm):
    ibm.idling = Idling(ZZ, DETUNINGS, T2, runtime.fake_provider.FakePerth().dt)
    ibm.readout_errors = 0.5
    return ibm


def test_a_device_gives_up_its_couplers_detunings_and_dephasing_in_one_job(perth):
    price = dry_run(characterize, device()).qpu_seconds
    found = characterize(device())
    assert found.couplers == list(ZZ)
    assert (abs(found.zz_khz - np.array([*ZZ.values()]) / 1e3) < 4 * found.error_khz).all()
    assert (abs(found.detuning_khz - DETUNINGS / 1e3) < 4 * found.detuning_error_khz).all()
    assert (abs(found.t2_us - 1e6 * T2) < 4 * found.t2_error_us).all()
    assert found.error_khz.max() < 0.5
    assert (found.t2_error_us < 0.15 * found.t2_us).all()
    assert len(perth.jobs) == 1
    assert found.qpu_seconds == pytest.approx(perth.charged) == pytest.approx(price, abs=1)


def test_a_dead_qubit_and_its_couplers_are_unmeasured(perth):
    perth.stuck = {3}
    found = characterize(device())
    summary = found.summary()
    assert [c["qubits"] for c in summary["couplers"] if c["zz_khz"] is None] == [[1, 3], [3, 5]]
    assert [q["qubit"] for q in summary["qubits"] if q["detuning_khz"] is None] == [3]
    assert "Qubit 3 could not be measured.\nCouplers 1–3, 3–5 could not be measured." in str(found)
    assert found.zz_khz[[0, 1, 4, 5]] == pytest.approx([61, -4, 88, -130], abs=1)


def test_an_interrupted_run_is_paid_for_once_although_the_chip_is_recalibrated(perth):
    with interrupted(perth):
        characterize(device())

    def kill_one(properties):
        properties = deepcopy(properties)
        for entry in properties["qubits"][2]:
            entry["value"] = 0.5 if entry["name"] == "readout_error" else entry["value"]
        return properties

    perth.recalibrate = kill_one
    assert characterize(device()).zz_khz[0] == pytest.approx(61, abs=1)
    assert perth.posts == 1


def test_the_command_prices_refuses_and_writes(perth, qg, tmp_path):
    command = "characterize", "--backend", "ibm_perth"
    assert qg(*command, "--dry-run", "--json").json["jobs"] == 1
    assert qg(*command, "--budget", 3).code == 2
    assert not perth.posts
    result = qg(*command, "--out", tmp_path / "chip", "--json").json
    assert result["couplers"][0]["zz_khz"] == pytest.approx(61, abs=1)
    assert result["qpu_seconds"] == pytest.approx(perth.charged)
    assert json.loads((tmp_path / "chip/chip.json").read_text())["couplers"] == result["couplers"]
    table = pd.read_csv(tmp_path / "chip/couplers.csv")
    assert list(zip(table["source"], table["target"], strict=True)) == list(ZZ)
    assert (tmp_path / "chip/chip.png").stat().st_size > 20_000


def test_brisbanes_twin_gives_back_the_zz_that_ibm_measured():
    found = characterize(get_backend("fake_brisbane", shots=64, seed=0))
    stated = {
        entry.name: entry.value
        for entry in runtime.fake_provider.FakeBrisbane().properties().general
    }
    truth = np.array(
        [-1e6 * stated.get(f"zz_{a}{b}", stated.get(f"zz_{b}{a}")) for a, b in found.couplers]
    )
    gaps, is_measured = abs(found.zz_khz - truth), np.isfinite(found.zz_khz)
    assert is_measured.sum() >= 140
    assert np.nanmedian(gaps) < 0.3
    assert 0.89 < np.mean((gaps < 1.96 * found.error_khz)[is_measured]) < 0.995
    assert np.nanmax(gaps / found.error_khz) < 5
    assert np.nanmedian(found.t1_us / (1e6 * found.chip.t1)) == pytest.approx(1, abs=0.05)
    assert "no ZZ for 3 of 144 couplers" in str(found)


def test_a_layout_measures_a_patch_and_a_snapshot_without_zz_says_so():
    found = characterize(get_backend("fake_fez", shots=256, seed=0, layout=[16, 3, 2, 4, 100]))
    assert sorted(map(sorted, found.couplers)) == [[2, 3], [3, 4], [3, 16]]
    assert (abs(found.zz_khz) < 4 * found.error_khz).all()
    assert (abs(found.t1_us - 1e6 * found.chip.t1) < 4 * found.t1_error_us).all()
    assert "no ZZ for 3 of 3 couplers, so the twin gives them none" in str(found)


def test_a_chip_of_one_qubit_has_no_couplers(qg, tmp_path):
    result = qg(
        "characterize", "--backend", "fake_fez", "--option", "layout=7", "--out", tmp_path / "one"
    )
    assert result.code == 0
    assert "0 of 0 couplers and 1 of 1 qubit" in result.out


@pytest.mark.parametrize("graph", [nx.grid_2d_graph(4, 5), nx.complete_graph(3), nx.empty_graph(2)])
def test_every_coupler_is_singled_out_from_both_ends(graph):
    graph = nx.convert_node_labels_to_integers(graph)
    settings, seen = idle_settings(graph, np.ones(1)), set()
    for bases, bits in zip(settings.prepare_bases, settings.prepare_bits, strict=True):
        for probe in np.flatnonzero(bases != Z):
            assert all(bases[other] == Z for other in graph[probe])
            seen.add((probe, *(other for other in graph[probe] if bits[other])))
    assert seen == {*graph.to_directed().edges, *((node,) for node in graph)}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("native", {"shots": 100}, "no chip to characterise.*fake_kingston"),
        ("fake_perth", {"shots": 4}, "at least 16 shots"),
        ("fake_perth", {"dynamical_decoupling": True}, "evolve freely"),
    ],
)
def test_what_cannot_be_characterised_is_named(name, options, message):
    with pytest.raises(InputError, match=message):
        characterize(get_backend(name, **options))
