import numpy as np
import pytest
from scipy import stats

from qgcore.study.protocols import PROTOCOLS
from qgcore.study.records import Trial
from qgcore.study.statistics import bootstrap, corrected, pareto_front
from qgcore.study.verdict import judge as judge_with_guess


def right(*counts, of=100):
    return [(np.arange(of) < count).astype(int) for count in counts]


def judge(correct, overlap):
    guessed = [np.arange(len(fold)) % 2 for fold in next(iter(correct.values()))]
    return judge_with_guess(correct, guessed, [n for n in correct if "qfe" in n], overlap)


def trial(number, accuracy, half_width, parameters, loss=1.0, diverged=0):
    return Trial(number, {}, {}, [accuracy], half_width, loss, parameters, diverged, 0.0)


def test_bootstrap_matches_scipy():
    values = np.random.default_rng(0).uniform(0.5, 0.9, 12)
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=1).confidence_interval
    assert bootstrap(values)[1:] == pytest.approx(expected, abs=0.003)


def test_corrected_interval_widens_students_by_nadeau_and_bengios_factor():
    counts = [70, 75, 68, 80, 77]
    plain = stats.ttest_1samp(np.divide(counts, 100), 0).confidence_interval(1 - 0.05 / 3)
    mean, low, high = corrected(right(*counts), overlap=1 / 4, comparisons=3)
    assert mean == pytest.approx(0.74)
    assert high - low == pytest.approx((plain.high - plain.low) * np.sqrt(1 + 5 / 4))


def test_one_split_gets_an_interval_from_its_graphs():
    (scores,) = right(70)
    expected = stats.ttest_1samp(scores, 0).confidence_interval()
    assert corrected([scores], overlap=1 / 4)[1:] == pytest.approx(expected)


def test_pareto_front_keeps_ties_and_drops_the_beaten():
    assert pareto_front([[1, 1], [1, 1], [0, 2], [0, 1], [1, 0]]).tolist() == [0, 1, 2]


def test_folds_that_all_differ_by_one_graph_prove_nothing():
    verdict = judge({"qfe-exp": right(*[71] * 5), "none": right(*[70] * 5)}, 1 / 4)
    assert verdict.outcome == "not distinguishable"


def test_equal_models_rarely_show_any_difference():
    rng = np.random.default_rng(0)
    names = PROTOCOLS["default"].embedders
    studies = [judge({n: rng.binomial(1, 0.7, (10, 60)) for n in names}, 1 / 9) for _ in range(100)]
    alarms = [any(c.outcome != "not distinguishable" for c in v.comparisons) for v in studies]
    assert sum(alarms) <= 5


HIGH, LOW = right(90, 91, 92, 90, 89), right(60, 62, 61, 59, 60)


@pytest.mark.parametrize(
    ("scores", "outcome"),
    [
        ({"qfe-exp": HIGH, "qfe-probs": LOW, "none": LOW, "mlp-d": LOW}, "better"),
        ({"qfe-exp": HIGH, "none": LOW, "qfe-frozen": HIGH}, "better"),
        ({"qfe-exp": HIGH, "none": LOW, "fourier": HIGH}, "not distinguishable"),
        ({"qfe-exp": LOW, "qfe-probs": HIGH, "none": HIGH}, "not distinguishable"),
        ({"qfe-exp": LOW, "qfe-probs": LOW, "none": LOW, "mlp-d": HIGH}, "worse"),
        ({"none": LOW, "a-qfe-plugin": HIGH}, "better"),
        ({"a-plugin": HIGH, "none": LOW}, "not distinguishable"),
        ({"qfe-exp": LOW, "none": LOW, "a-plugin": HIGH}, "worse"),
        ({"none": LOW, "mlp-d": HIGH}, "worse"),
        ({"qfe-exp": HIGH}, "not distinguishable"),
    ],
)
def test_the_embedding_helps_only_if_it_beats_every_classical_baseline(scores, outcome):
    assert judge(scores, 1 / 4).outcome == outcome


@pytest.mark.parametrize(
    "names",
    [("a-plugin", "none"), ("mlp-d", "none"), ("qfe-exp", "qfe-probs"), ("qfe-exp", "qfe-frozen")],
)
def test_no_embedding_helps_without_a_quantum_and_a_classical_side(names):
    verdict = judge(dict(zip(names, [HIGH, LOW], strict=True)), 1 / 4)
    assert verdict.comparisons[0].outcome == "better"
    assert "helps" not in str(verdict)


def test_beating_a_model_that_is_worse_than_guessing_is_no_success():
    verdict = judge({"qfe-exp": right(*[51] * 5), "none": right(*[20] * 5)}, 1 / 4)
    assert (verdict.outcome, verdict.beats_guessing) == ("not distinguishable", False)
    assert str(verdict).startswith("No model beat guessing")


def test_the_papers_utilities_weigh_z_scores_on_the_front():
    # The front's z-scores, times √1.5: accuracy (1, 0, −1), interval (−1, 1, 0), size (−1, 0, 1).
    trials = [
        trial(0, 0.8, 0.03, 3_000),
        trial(1, 0.7, 0.01, 2_000),
        trial(2, 0.6, 0.02, 1_000),
        trial(3, 0.1, 0.50, 10**6),
    ]
    selected = PROTOCOLS["paper"].select(trials, 1)
    numbers = {utility: chosen.number for utility, (chosen,) in selected.items()}
    assert numbers == {"Best Accuracy": 0, "Best All": 1, "Low Parameters": 2}


def test_an_objective_on_which_the_front_agrees_decides_nothing():
    trials = [trial(0, 0.6, 0.0, 10), trial(1, 0.7, 0.0, 20)]
    selected = PROTOCOLS["paper"].select(trials, 1)
    assert (selected["Best Accuracy"], selected["Low Parameters"]) == ([trials[1]], [trials[0]])


def test_the_default_keeps_the_lowest_losses_that_did_not_diverge():
    trials = [trial(0, 1, 0, 1, 0.9), trial(1, 1, 0, 1, 0.7, diverged=1), trial(2, 0, 0, 1, 0.8)]
    assert PROTOCOLS["default"].select(trials, 2) == {"Lowest Loss": [trials[2], trials[0]]}
