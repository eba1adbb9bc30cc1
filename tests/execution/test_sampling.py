"""Shots that qgcore draws have the distribution of independent ones, whatever shortcut it takes."""

import numpy as np
import pytest
from scipy import stats

import dense
from plain_backends import ProbabilitiesOnly
from qgcore import differentiate, dry_run, run
from qgcore.execution import counts, sampling
from qgcore.ir import Circuit, Expectation, Gate, Probabilities, parameters

(a, b), (w,) = parameters("x", 2), parameters("w", 1)
GATES = [Gate("ry", 0, a), Gate("rx", 1, 2 * b), Gate("cx", (0, 1)), Gate("ry", 1, w)]


def circuit(measurement, *more):
    return Circuit(2, [*GATES, *more], measurement, inputs=[a, b], weights=[w])


class Tallying(ProbabilitiesOnly):
    rows = 0

    def run(self, requests):
        self.rows += sum(request.rows for request in requests)
        return super().run(requests)


def assert_binomial(tallies, shots, chance):
    """A χ² test, with the rare counts in each tail taken together."""
    law = stats.binom(shots, chance)
    low, high = law.ppf([1e-4, 1 - 1e-4]).astype(int)
    high = max(high, low + 1)
    seen = np.bincount(tallies.clip(low, high) - low, minlength=high - low + 1)
    expected = len(tallies) * np.diff([0, *law.cdf(range(low, high)), 1])
    assert stats.chisquare(seen, expected).pvalue > 1e-4


@pytest.mark.parametrize("shots", [1, 21, 60, 1000, 30_000])
def test_a_large_table_follows_the_multinomial_law(shots):
    chances = np.array([0.009, 0, 0.55, 0.011, 0.2, 0.001, 0.229, 0])
    # Neighbouring rows differ, and a simulator's rounding may leave a probability below 0.
    table = np.tile([chances, chances[::-1]], (150_000, 1)) - 1e-17
    tallies = counts.draw(table, shots, np.random.default_rng(shots))
    assert (tallies.sum(axis=1) == shots).all()
    tallies = np.vstack([tallies[::2], tallies[1::2, ::-1]])
    assert not tallies[:, chances == 0].any()
    for outcomes in ([0], [2], [3], [4], [5], [6], [0, 6], [2, 3], [3, 4, 5]):
        assert_binomial(tallies[:, outcomes].sum(axis=1), shots, chances[outcomes].sum())
    assert abs(np.corrcoef(tallies[1:, 2], tallies[:-1, 2])[0, 1]) < 4 / np.sqrt(len(tallies))


def test_the_samples_do_not_depend_on_the_threads(monkeypatch):
    table, drawn = np.full((2**15, 16), 1 / 16), []
    for threads in (1, 3):
        monkeypatch.setattr(counts, "default_threads", lambda threads=threads: threads)
        drawn.append(counts.draw(table, 100, np.random.default_rng(0)))
    assert np.array_equal(*drawn)


@pytest.mark.parametrize(("more", "shared"), [((), 9), ((Gate("rx", 0, a),), 12)])
@pytest.mark.parametrize("measurement", [Expectation(["ZZ", "XI"]), Probabilities((1, 0))])
def test_rows_share_probabilities_but_never_shots(monkeypatch, measurement, more, shared):
    monkeypatch.setattr(sampling, "CHUNK_VALUES", 2**12)
    own, shots, copies = circuit(measurement, *more), 50, 500
    distinct = np.random.default_rng(0).normal(size=(12, 2))
    inputs, backend = np.tile(distinct, (copies, 1)), Tallying(shots=shots, seed=0)
    values = run(own, inputs, [0.4], backend=backend).reshape(copies, 12, -1)

    bases = 2 if isinstance(measurement, Expectation) else 1
    assert backend.rows == bases * shared
    assert (backend.usage.circuits, backend.usage.reuse) == (bases * len(inputs), None)
    assert backend.usage.shots == shots * backend.usage.circuits
    exact = dense.simulate(own, distinct, [0.4])
    variance = (1 - exact**2 if bases == 2 else exact * (1 - exact)) / shots
    assert (abs(values.mean(axis=0) - exact) < 4.5 * np.sqrt(variance / copies) + 1e-4).all()
    assert values.var(axis=0).sum() == pytest.approx(variance.sum(), rel=0.06)


@pytest.mark.parametrize("method", ["shift", "difference"])
def test_a_gradient_on_shared_probabilities_scatters_as_one_from_whole_runs(method):
    own, copies = circuit(Expectation("IZ")), 600
    inputs = np.tile(np.random.default_rng(1).normal(size=(20, 2)), (copies, 1))
    slopes, backends = [], [Tallying(shots=100, seed=0, reuse=reuse) for reuse in (None, False)]
    for backend in backends:
        values, pullback = differentiate(own, inputs, [0.4], backend=backend, gradient=method)
        slopes.append(pullback(np.ones_like(values)).inputs.reshape(copies, -1))
    shared, whole = backends
    assert (shared.rows, whole.rows) == (7 * 9, 7 * len(inputs))
    assert (shared.usage.circuits, shared.usage.shots) == (whole.usage.circuits, whole.usage.shots)
    assert stats.ttest_ind(*slopes).pvalue.min() > 1e-4
    assert slopes[0].std(axis=0) == pytest.approx(slopes[1].std(axis=0), rel=0.2)


def test_an_impossible_outcome_is_never_drawn_in_single_precision():
    bell = Circuit(2, [Gate("ry", 0, a), Gate("cx", (0, 1))], Probabilities((0, 1)), inputs=[a])
    inputs = np.r_[np.linspace(0, 3, 100), [np.pi] * 100].astype(np.float32)[:, None]
    values = run(bell, inputs, backend=Tallying(shots=10**9, seed=0))
    assert values.dtype == np.float32
    assert not values[:, 1:3].any()
    assert not values[100:, 0].any()


def test_a_dry_run_prices_every_row():
    inputs, backend = np.zeros((5000, 2)), Tallying(shots=10)
    cost = dry_run(lambda on: run(circuit(Expectation("ZZ")), inputs, [0.4], backend=on), backend)
    assert (cost.circuits, cost.shots) == (5000, 50_000)
