"""Better, worse, or not distinguishable: paired differences between folds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from qgcore.study.protocols import FROZEN
from qgcore.study.statistics import corrected, is_above_zero

Outcome = Literal["better", "worse", "not distinguishable"]


@dataclass(frozen=True)
class Contrast:
    """The accuracy of ``embedder`` minus that of ``baseline``."""

    embedder: str
    baseline: str
    difference: float
    interval: tuple[float, float]
    """All the intervals of a study hold together, with 95% confidence."""
    outcome: Outcome

    def __str__(self) -> str:
        low, high = map(points, self.interval)
        return f"{points(self.difference)} points, from {low} to {high}"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    """``better`` if some quantum embedder beats guessing and every classical baseline, and
    ``worse`` if each embedder under test loses to a baseline."""
    headline: str
    reasons: list[str]
    """A sentence for each embedder under test."""
    comparisons: list[Contrast]
    beats_guessing: bool
    """Whether any model did, by more than chance allows."""

    def __str__(self) -> str:
        return " ".join([self.headline, *self.reasons])


def judge(
    correct: Mapping[str, Sequence[np.ndarray]],
    guessed: Sequence[np.ndarray],
    quantum: Collection[str],
    overlap: float,
) -> Verdict:
    """Compare each embedder under test with each baseline.

    Under test are the quantum embedders. If that is all of them or none, it is the first alone.

    Args:
        correct: For each embedder and fold, 1 or 0 for each test graph.
        guessed: The same for guessing.
        overlap: As for `corrected`.
    """
    leads = ([a - b for a, b in zip(folds, guessed, strict=True)] for folds in correct.values())
    learned = any(is_above_zero(lead, overlap, len(correct)) for lead in leads)
    tested = [name for name in correct if name in quantum and name != FROZEN]
    if len(tested) in (0, len(correct)):
        tested = list(correct)[:1]
    baselines = [name for name in correct if name not in tested]
    if not baselines:
        headline = "One embedder gives nothing to compare." if learned else _GUESSING
        return Verdict("not distinguishable", headline, [], [], learned)

    def compare(embedder: str, baseline: str) -> Contrast:
        paired = [a - b for a, b in zip(correct[embedder], correct[baseline], strict=True)]
        mean, low, high = corrected(paired, overlap, len(tested) * len(baselines)).clipped(-1, 1)
        outcome: Outcome = "better" if low > 0 else "worse" if high < 0 else "not distinguishable"
        return Contrast(embedder, baseline, mean, (low, high), outcome)

    comparisons = [compare(embedder, baseline) for embedder in tested for baseline in baselines]
    # The frozen circuit shows whether training the circuit matters. It is no classical rival.
    rivals = [name for name in baselines if name != FROZEN] or baselines
    deciding = [
        min((c for c in comparisons if c.embedder == name and c.baseline in rivals), key=_standing)
        for name in tested
    ]
    outcome = max(deciding, key=_standing).outcome
    if tested[0] not in quantum:
        headline = "No verdict on quantum embeddings, since none was under test."
    elif all(name in quantum for name in rivals):
        headline = f"{outcome.capitalize()}, among circuits alone: no classical baseline ran."
    else:
        headline = _HEADLINES[outcome]
    if outcome == "better" and not (learned and tested[0] in quantum):
        outcome = "not distinguishable"
    reasons = [_reason(comparison, len(rivals)) for comparison in deciding]
    return Verdict(outcome, headline if learned else _GUESSING, reasons, comparisons, learned)


def points(difference: float) -> str:
    """A difference of accuracies in percentage points.

    >>> points(-0.0123), points(0.05)
    ('−1.2', '+5.0')
    """
    return f"{100 * difference:+z.1f}".replace("-", "−")


_GUESSING = "No model beat guessing, so this study cannot tell whether an embedding helps."
_HEADLINES: dict[Outcome, str] = {
    "better": "Better: the embedding helps on these graphs.",
    "worse": "Worse: a baseline does better on these graphs.",
    "not distinguishable": "Not distinguishable at this size: no sign that the embedding helps.",
}


def _standing(comparison: Contrast) -> tuple[int, float]:
    rank = ["worse", "not distinguishable", "better"].index(comparison.outcome)
    return rank, comparison.difference


def _reason(comparison: Contrast, n_rivals: int) -> str:
    relation = {
        "better": "better than every baseline, even" if n_rivals > 1 else "better than",
        "worse": "worse than",
        "not distinguishable": "not distinguishable from",
    }[comparison.outcome]
    return f"{comparison.embedder} is {relation} {comparison.baseline} ({comparison})."
