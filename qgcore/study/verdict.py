"""Better, worse, or not distinguishable: paired differences between folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from qgcore.learning.metrics import METRICS
from qgcore.study.arms import FINGERPRINT, FROZEN, NO_EDGES, Arm
from qgcore.study.scoring import Examiner, Outputs

Outcome = Literal["better", "worse", "not distinguishable"]

_GUESSING = "No model beat guessing, so this study cannot tell whether an embedding helps."
_HEADLINES: dict[Outcome, str] = {
    "better": "Better: the embedding helps on these graphs.",
    "worse": "Worse: a baseline does better on these graphs.",
    "not distinguishable": "Not distinguishable at this size: no sign that the embedding helps.",
}


@dataclass(frozen=True)
class Contrast:
    """The score of the arm ``embedder`` minus that of the arm ``baseline``."""

    embedder: str
    baseline: str
    difference: float
    """The mean over the folds, in the metric's own units."""
    interval: tuple[float, float]
    """All the intervals of a study hold together, with 95% confidence."""
    outcome: Outcome
    """``better`` or ``worse`` if the interval leaves out zero, else ``not distinguishable``."""
    metric: str

    def cells(self) -> tuple[str, str]:
        """The difference and its interval as text. Those of accuracies are in points.

        >>> Contrast("a", "b", -0.0123, (-0.05, 0.02), "worse", "accuracy").cells()
        ('−1.2', '−5.0 to +2.0')
        """
        numbers = [self.scale * number for number in (self.difference, *self.interval)]
        is_usual = 0.01 <= max(map(abs, numbers)) < 1e4
        spec = "+z.1f" if self.scale > 1 else "+z.3f" if is_usual else "+.2e"
        difference, low, high = (f"{number:{spec}}".replace("-", "−") for number in numbers)
        return difference, f"{low} to {high}"

    @property
    def scale(self) -> int:
        """What a difference is multiplied by, to be shown in `unit`."""
        return 100 if self.metric == "accuracy" else 1

    @property
    def unit(self) -> str:
        return "points" if self.scale > 1 else METRICS[self.metric].title

    def __str__(self) -> str:
        difference, interval = self.cells()
        return f"{difference} {'in ' * (self.scale == 1)}{self.unit}; 95% interval {interval}"


@dataclass(frozen=True)
class Verdict:
    """Whether the quantum embedding helps: a study's ``verdict``. Printing it gives the reasons."""

    outcome: Outcome
    """``better`` if some quantum arm beats every classical baseline, and ``worse`` if each arm
    under test loses to one."""
    headline: str
    """The outcome as one sentence."""
    reasons: list[str]
    """A sentence for each arm under test."""
    comparisons: list[Contrast]
    """Each pair of arms that was compared."""
    beats_guessing: bool
    """Whether any model did, by more than chance allows. If none did, nothing is ``better``."""

    def __str__(self) -> str:
        return " ".join([self.headline, *self.reasons])


def judge(arms: Sequence[Arm], outputs: Mapping[str, Outputs], examiner: Examiner) -> Verdict:
    """Compare each arm under test with each baseline.

    Under test are the quantum arms. If that is all of them or none, it is the first alone.
    """
    samples = {arm.name: examiner.samples(outputs[arm.name]) for arm in arms}
    learned = any(examiner.beats_guessing(outputs[arm.name], len(arms)) for arm in arms)
    tested = [arm for arm in arms if arm.is_quantum and arm.embedder != FROZEN]
    if len(tested) in (0, len(arms)):
        tested = list(arms[:1])
    baselines = [arm for arm in arms if arm not in tested]
    if not baselines:
        headline = "One embedder gives nothing to compare." if learned else _GUESSING
        return Verdict("not distinguishable", headline, [], [], learned)

    pairs = [(arm, other) for arm in tested for other in _peers(arm, baselines)]
    for position, arm in enumerate(tested):  # Two circuits, or two points of a sweep.
        kin = [a for a in tested[:position] if (a.embedder, a.share) == (arm.embedder, arm.share)]
        pairs += [(arm, first) for first in kin[:1]]

    def compare(arm: Arm, other: Arm) -> Contrast:
        least, most = METRICS[examiner.metric].bounds
        estimate = examiner.estimate(samples[arm.name] - samples[other.name], len(pairs))
        mean, low, high = estimate.clipped(least - most, most - least)
        outcome: Outcome = "not distinguishable"
        if low > 0 or high < 0:
            outcome = "better" if examiner.sign * mean > 0 else "worse"
        return Contrast(arm.name, other.name, mean, (low, high), outcome, examiner.metric)

    def standing(contrast: Contrast) -> tuple[int, float]:
        rank = ["worse", "not distinguishable", "better"].index(contrast.outcome)
        return rank, examiner.sign * contrast.difference

    contrasts = {(arm.name, other.name): compare(arm, other) for arm, other in pairs}
    deciding, reasons = [], []
    for arm in tested:
        # The frozen circuit shows whether training the circuit matters. It is no classical rival.
        peers = _peers(arm, baselines)
        rivals = [other for other in peers if other.embedder != FROZEN] or peers
        contrast = min((contrasts[arm.name, other.name] for other in rivals), key=standing)
        deciding.append((contrast, arm, rivals))
        reasons.append(
            _reason(contrast, len(rivals), not any(other.is_quantum for other in rivals))
        )
    best, arm, rivals = max(deciding, key=lambda entry: standing(entry[0]))
    outcome, headline = _conclusion(best.outcome, arm, rivals, learned)
    return Verdict(outcome, headline, reasons, list(contrasts.values()), learned)


def _peers(arm: Arm, baselines: list[Arm]) -> list[Arm]:
    """A baseline that ran with several shares of the data is met at this arm's own."""
    matched = {other.without("share").name for other in baselines if other.share == arm.share}
    return [b for b in baselines if b.share == arm.share or b.without("share").name not in matched]


def _conclusion(
    outcome: Outcome, arm: Arm, rivals: list[Arm], learned: bool
) -> tuple[Outcome, str]:
    """Only a circuit that learned, and beat classical models with as much data, has helped."""
    if not learned:
        headline = _GUESSING
    elif not arm.is_quantum:
        headline = "No verdict on quantum embeddings, since none was under test."
    elif outcome == "better" and all(rival.share < arm.share for rival in rivals):
        headline = "No verdict, since every baseline trained on fewer graphs."
    elif all(rival.is_quantum for rival in rivals):
        return outcome, f"{outcome.capitalize()}, among circuits alone: no classical baseline ran."
    elif outcome == "better" and all(r.embedder in (NO_EDGES, FINGERPRINT) for r in rivals):
        return outcome, "Better, perhaps thanks to the network alone: compare with none to tell."
    else:
        return outcome, _HEADLINES[outcome]
    return "not distinguishable" if outcome == "better" else outcome, headline


def _reason(contrast: Contrast, n_rivals: int, are_classical: bool) -> str:
    every = f"every {'classical ' * are_classical}baseline"
    relation = {
        "better": f"better than {every}, even" if n_rivals > 1 else "better than",
        "worse": "worse than",
        "not distinguishable": "not distinguishable from",
    }[contrast.outcome]
    return f"{contrast.embedder} is {relation} {contrast.baseline} ({contrast})."
