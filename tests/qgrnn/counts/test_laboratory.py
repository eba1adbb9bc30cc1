"""General models, on counts as laboratories have them."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qgcore import InputError, PauliSum, get_backend
from qgcore.qgrnn import Experiment, IsingGraph, learn_from_counts, run_experiment, write_terms

TRIANGLE = IsingGraph.random(3, density=1, seed=1)
REAL = Path(os.environ.get("QGCORE_DATA", ".")) / "lab"


def assert_learned(lab, fit, truth):
    assert fit.converged, fit.message
    assert np.abs(lab.scores(fit, truth)).max() < 4


def test_lost_and_unmeasured_qubits(lab):
    truth = lab.random_terms(3, [(0, 1), (1, 2)])
    counts = lab.counts(truth)
    lost = counts.assign(outcome="-" + counts.outcome.str[1:])
    lost["count"] = lab.rng.binomial(counts["count"], 0.2)
    counts["count"] -= lost["count"]
    counts = pd.concat([counts, lost], ignore_index=True)
    is_late = counts.time > 0.4
    counts.loc[is_late, "measure_basis"] = counts.measure_basis.str[:2] + "I"
    counts.loc[is_late, "outcome"] = counts.outcome.str[:2] + "-"
    assert_learned(lab, learn_from_counts(counts, terms="xyz", edges="line"), truth)


def test_tied_terms_and_their_hidden_sign(lab):
    truth = {"XXI": 0.7, "YYI": 0.7, "IXX": 0.7, "IYY": 0.7, "ZII": 1, "IZI": -0.5}
    terms = "X0X1=Y0Y1=X1X2=Y1Y2,Z0,Z1"
    fit = learn_from_counts(lab.counts(truth), terms=terms)
    assert_learned(lab, fit, truth)
    assert len({term.value for term in fit.terms}) == 3
    assert learn_from_counts(lab.counts(truth, bases="Z"), terms=terms).status != "converged"


def test_a_circuit_of_any_terms_is_fitted_by_any_model_that_holds_them(lab):
    truth = {"XY": 1.5, "ZX": -2.0, "YI": 1.0, "IZ": 2.5}
    backend = get_backend(shots=20_000, seed=0)
    counts = run_experiment(PauliSum.from_strings(truth), backend, steps=1)
    assert_learned(lab, learn_from_counts(counts, terms="all"), truth)


def test_an_open_term_is_named_and_the_rest_are_given(lab):
    truth = {"ZI": 1.0, "IX": 1.2, "ZX": 2.0}
    settings = [("ZZ", bits, basis) for bits in ("00", "10") for basis in ("IY", "IZ")]
    fit = learn_from_counts(
        lab.record(truth, settings, np.linspace(0.1, 0.5, 5)), terms=list(truth)
    )
    assert (fit.status, fit.undetermined) == ("undetermined", ["Z0"])
    assert [term.value for term in fit.terms[1:]] == pytest.approx([1.2, 2.0], abs=0.1)


@pytest.mark.parametrize(("offset", "clock"), [(0.02, 0), (0, 0.05)])
def test_errors_of_timing_are_fitted(lab, offset, clock):
    times = np.linspace(0.05, 0.5, 60)
    counts = lab.counts(TRIANGLE, times * (1 + clock) + offset, shots=4000)
    counts["time"] = (counts.time - offset) / (1 + clock)
    fit = learn_from_counts(counts)
    assert fit.converged
    assert (np.abs(lab.errors(fit, TRIANGLE)) < 4 * lab.standard_errors(fit)).all()
    for (value, error), true in (fit.time_offset, offset), (fit.clock_error, clock):
        assert abs(value - true) < 4 * error


@pytest.mark.parametrize(("first", "unit"), [(0.1, 1e-6), (5, 1e3)])
def test_a_long_record_that_decays(lab, first, unit):
    truth, decay = {"ZI": 2.1, "IX": -3.3, "ZZ": 0.8}, [(0.05, 0.1), (0.08, 0.03)]
    settings = [("XZ", "00", basis) for basis in ("XZ", "YY")] + [("ZY", "10", "ZX")]
    counts = lab.record(truth, settings, np.linspace(first, 10, 50), decay=decay, offset=0.02)
    fit = learn_from_counts(counts.assign(time=counts.time * unit), terms=list(truth))
    assert_learned(lab, fit, {name: value / unit for name, value in truth.items()})
    assert (abs(fit.relaxation * unit - [0.1, 0.03]) < 4 * fit.relaxation_errors * unit).all()
    assert fit.time_offset[0] / unit == pytest.approx(0.02, abs=0.01)


def test_scatter_is_approximate_and_an_omitted_term_is_wrong(lab):
    truth = lab.random_terms(2, [(0, 1)], "XZ", ["ZZ"])
    counts = lab.counts(truth)
    fit = learn_from_counts(counts.assign(count=3 * counts["count"]), terms=list(truth))
    assert (fit.status, fit.converged, fit.omitted) == ("approximate", False, [])
    clean = learn_from_counts(counts, terms=list(truth))
    np.testing.assert_allclose(fit.errors, clean.errors, rtol=0.2)

    fit = learn_from_counts(lab.counts(truth | {"YX": 0.3}), terms=list(truth))
    assert (fit.status, fit.omitted[0]["pauli"]) == ("unexplained", "YX")
    assert fit.omitted[0]["value"] == pytest.approx(0.3, abs=0.06)


def test_bit_orders(lab):
    counts = lab.counts(TRIANGLE)
    expected, strings = Experiment.load(counts).to_frame(), counts.columns[1:5]
    for order, columns in ("qiskit", strings), ("qiskit-outcomes", ["outcome"]):
        mirrored = counts.assign(**{name: counts[name].str[::-1] for name in columns})
        assert Experiment.load(mirrored, order).to_frame().equals(expected)
    assert learn_from_counts(mirrored, bit_order=order).summary()["bit_order"].count("rightmost")


def test_results_of_qiskit_and_cirq():
    qiskit, cirq, aer = map(pytest.importorskip, ["qiskit", "cirq", "qiskit_aer"])
    ours = qiskit.QuantumCircuit(3)
    ours.x(0)
    ours.measure_all()
    line = cirq.LineQubit.range(3)
    theirs = cirq.Circuit(cirq.X(line[0]), cirq.measure(line[0], line[2]))
    for results in (
        qiskit.primitives.StatevectorSampler().run([ours], shots=5).result(),
        aer.AerSimulator().run(ours, shots=5).result(),
        cirq.Simulator().run(theirs, repetitions=5),
    ):
        frame = Experiment.from_results(results, [0.1], "ZZZ", "000", "ZIZ").to_frame()
        assert frame[["outcome", "count"]].to_numpy().tolist() == [["1-0", 5]]
    with pytest.raises(InputError, match="does not say where qubit 0 is"):
        Experiment.from_results([{"001": 5}], [0.1], "ZZZ", "000", "ZZZ")


def test_commands_from_terms_to_a_page(qg, lab, tmp_path):
    truth = lab.random_terms(2, [(0, 1)])
    write_terms(PauliSum.from_strings(truth), terms := tmp_path / "terms.csv")
    counts = tmp_path / "counts.csv"
    assert qg("evolve", terms, "--shots", 1000, "--out", counts).code == 0
    result = qg("learn", counts, "--terms", terms, "--out", out := tmp_path / "fit", "--json").json
    assert result["terms"] == json.loads((out / "fit.json").read_text())["terms"]
    coupling = next(term for term in result["terms"] if term["pauli"] == "YY")
    assert abs(coupling["value"] - truth["YY"]) < 4 * coupling["error"]
    assert "qubit 0 is leftmost" in (out / "report.html").read_text()
    assert "Drop --bit-order" in qg("learn", counts, "--bit-order", "qiskit").err


@pytest.mark.skipif(not REAL.is_dir(), reason="The laboratories' files are not under QGCORE_DATA.")
def test_real_cross_resonance():
    fit = learn_from_counts(REAL / "cross-resonance-30.csv", terms="IX,IY,IZ,ZX,ZY,ZZ")
    authors = [-4.568, -1.465, -0.290, 6.500, 1.391, 0.414]
    assert [term.value for term in fit.terms] == pytest.approx(authors, abs=0.12)
    assert fit.status == "approximate"
