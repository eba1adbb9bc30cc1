import numpy as np
import pytest
from scipy import stats

from qgcore.learning.metrics import CLASS_METRICS
from qgcore.learning.splits import Split
from qgcore.learning.tasks import Regression, classification
from qgcore.study import verdict as verdicts
from qgcore.study.arms import Arm
from qgcore.study.protocols import DefaultProtocol, PaperProtocol
from qgcore.study.records import Trial
from qgcore.study.scoring import Examiner
from qgcore.study.statistics import bootstrap, pareto_front


def right(*counts, of=100):
    return [(np.arange(of) < count).astype(int) for count in counts]


def examiner(truth, folds, metric="accuracy", task=None):
    """Folds of consecutive graphs. A single one is the last half."""
    every = np.arange(len(truth))
    tests = np.split(every, folds) if folds > 1 else np.split(every, 2)[1:]
    splits = [Split(np.setdiff1d(every, test), test) for test in tests]
    return Examiner(task or classification(["a", "b"]), metric, np.c_[truth].astype(float), splits)


def _share(name):
    return {"share": float(name.split("=")[1])} if "=" in name else {}


def judge(correct):
    """Models that are right where ``correct`` says, on graphs of two alternating classes."""
    folds, size = np.shape(next(iter(correct.values())))
    truth = np.arange(size) % 2
    outputs = {
        name: [np.eye(2)[np.where(fold, truth, 1 - truth)] for fold in own]
        for name, own in correct.items()
    }
    arms = [Arm(n.split(":")[0], _share(n), is_quantum="qfe" in n) for n in correct]
    return verdicts.judge(arms, outputs, examiner(np.tile(truth, folds), folds))


def trial(number, accuracy, half_width, parameters, loss=1.0, diverged=0):
    return Trial(number, {}, {}, [accuracy], half_width, loss, parameters, diverged, 0.0)


def test_bootstrap_matches_scipy():
    values = np.random.default_rng(0).uniform(0.5, 0.9, 12)
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=1).confidence_interval
    assert bootstrap(values)[1:] == pytest.approx(expected, abs=0.003)


def test_corrected_interval_widens_students_by_nadeau_and_bengios_factor():
    scores = np.array([0.7, 0.75, 0.68, 0.8, 0.77])
    plain = stats.ttest_1samp(scores, 0).confidence_interval(1 - 0.05 / 3)
    mean, low, high = examiner(np.arange(500) % 2, 5).estimate(scores, comparisons=3)
    assert mean == pytest.approx(0.74)
    assert high - low == pytest.approx((plain.high - plain.low) * np.sqrt(1 + 5 / 4))


def test_one_split_gets_an_interval_from_its_graphs():
    truth, (correct,) = np.arange(600) % 2, right(210, of=300)
    one = examiner(truth, 1)
    samples = one.samples([np.eye(2)[np.where(correct, truth[300:], 1 - truth[300:])]])
    expected = stats.ttest_1samp(correct, 0).confidence_interval()
    assert one.estimate(samples)[1:] == pytest.approx(expected)


def test_the_jackknife_of_a_mean_error_is_students_interval():
    truth, errors = np.random.default_rng(0).normal(size=(2, 160))
    one = examiner(truth, 1, "mae", Regression(name="regression", metric="mae"))
    expected = stats.ttest_1samp(np.abs(errors[80:]), 0).confidence_interval()
    assert one.estimate(one.samples([np.c_[truth + errors][80:]]))[1:] == pytest.approx(expected)


def test_the_interval_of_one_splits_roc_auc_covers_the_true_area():
    rng, truth, covered = np.random.default_rng(0), np.arange(400) % 7 < 2, 0
    one = examiner(truth, 1, "roc-auc")
    for _ in range(200):
        chances = stats.norm.cdf(truth[200:] + rng.normal(size=200))
        _, low, high = one.estimate(one.samples([np.c_[1 - chances, chances]]))
        covered += low < stats.norm.cdf(0.5**0.5) < high
    assert 180 <= covered <= 198


@pytest.mark.parametrize("metric", CLASS_METRICS)
def test_noise_does_not_beat_guessing_on_a_rare_class_and_knowledge_does(metric):
    rng, truth = np.random.default_rng(0), (np.arange(200) % 10 == 0).astype(int)
    folds = examiner(truth, 5, metric)
    assert sum(folds.beats_guessing(rng.dirichlet([1, 1], (5, 40)), 1) for _ in range(20)) <= 1
    assert folds.beats_guessing(np.split(np.eye(2)[truth], 5), 9)


def test_a_lower_error_is_better_in_any_units():
    truth, noise = np.random.default_rng(0).normal(size=(2, 500)) * 1e-9
    task = Regression(name="regression", metric="rmse")
    outputs = {n: np.split(np.c_[truth + size * noise], 5) for n, size in [("q", 0.2), ("c", 0.6)]}
    arms = [Arm("q", is_quantum=True), Arm("c")]
    found = verdicts.judge(arms, outputs, examiner(truth, 5, "rmse", task))
    assert found.outcome == "better"
    assert found.comparisons[0].difference == pytest.approx(-0.4e-9, rel=0.1, abs=0)


def test_pareto_front_keeps_ties_and_drops_the_beaten():
    assert pareto_front([[1, 1], [1, 1], [0, 2], [0, 1], [1, 0]]).tolist() == [0, 1, 2]


def test_folds_that_all_differ_by_one_graph_prove_nothing():
    verdict = judge({"qfe-exp": right(*[71] * 5), "none": right(*[70] * 5)})
    assert verdict.outcome == "not distinguishable"


def test_equal_models_rarely_show_any_difference():
    rng = np.random.default_rng(0)
    names = ["qfe-exp", "qfe-probs", "mlp-d", "mlp-2d", "none", "fourier"]
    studies = [judge({n: rng.binomial(1, 0.7, (10, 60)) for n in names}) for _ in range(100)]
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
        ({"qfe-exp": HIGH, "none:share=0.5": LOW}, "not distinguishable"),
        ({"qfe-exp:share=0.5": HIGH, "none:share=0.5": LOW, "none:share=1.0": HIGH}, "better"),
        ({"qfe-exp:share=0.5": HIGH, "none:share=0.5": LOW, "mlp-d": HIGH}, "not distinguishable"),
        ({"qfe-exp": HIGH}, "not distinguishable"),
    ],
)
def test_the_embedding_helps_only_if_it_beats_every_classical_baseline(scores, outcome):
    assert judge(scores).outcome == outcome


@pytest.mark.parametrize(
    "names",
    [
        ("a-plugin", "none"),
        ("mlp-d", "none"),
        ("qfe-exp", "qfe-probs"),
        ("qfe-exp", "qfe-frozen"),
        ("qfe-exp", "fingerprint"),
    ],
)
def test_no_embedding_helps_without_a_quantum_and_a_classical_side(names):
    verdict = judge(dict(zip(names, [HIGH, LOW], strict=True)))
    assert verdict.comparisons[0].outcome == "better"
    assert "helps" not in str(verdict)


def test_beating_a_model_that_is_worse_than_guessing_is_no_success():
    verdict = judge({"qfe-exp": right(*[51] * 5), "none": right(*[20] * 5)})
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
    selected = PaperProtocol(True).select(trials, 1)
    numbers = {utility: chosen.number for utility, (chosen,) in selected.items()}
    assert numbers == {"Best Accuracy": 0, "Best All": 1, "Low Parameters": 2}


def test_an_objective_on_which_the_front_agrees_decides_nothing():
    trials = [trial(0, 0.6, 0.0, 10), trial(1, 0.7, 0.0, 20)]
    selected = PaperProtocol(True).select(trials, 1)
    assert (selected["Best Accuracy"], selected["Low Parameters"]) == ([trials[1]], [trials[0]])


def test_the_default_keeps_the_lowest_losses_that_did_not_diverge():
    trials = [trial(0, 1, 0, 1, 0.9), trial(1, 1, 0, 1, 0.7, diverged=1), trial(2, 0, 0, 1, 0.8)]
    assert DefaultProtocol(True).select(trials, 2) == {"Lowest Loss": [trials[2], trials[0]]}
