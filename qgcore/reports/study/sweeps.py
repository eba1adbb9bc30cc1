"""The settings that a study's arms vary, and the figure of the score against each."""

from collections import defaultdict
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from qgcore.reports.study.figures import MARKERS, draw_guessing, error_bar
from qgcore.reports.style import literal
from qgcore.study import Study
from qgcore.study.arms import Arm, spelled

_TITLES = {"share": "Share of the training graphs", "shots": "Shots", "qubits": "Qubits"}


def swept_settings(arms: list[Arm]) -> list[str]:
    """Those in which alone some two arms differ."""
    names = dict.fromkeys(name for arm in arms for name in arm.settings)
    return [name for name in names if any(len(s) > 1 for s in _series(arms, name).values())]


def draw_sweep(figure: Figure, study: Study, setting: str) -> None:
    """A line through each embedder's arms, and a level for each arm that lacks the setting."""
    axes, arms = figure.subplots(), study.design.arms
    series = _series(arms, setting)
    values = list(dict.fromkeys(arm.settings[setting] for own in series.values() for arm in own))
    is_ordered = all(isinstance(value, Real | None) for value in values)
    if is_ordered:
        values.sort(key=lambda value: np.inf if value is None else value)
    for index, (label, own) in enumerate(series.items()):
        points = sorted((values.index(arm.settings[setting]), arm.name) for arm in own)
        scores = [study.scores[name] for _, name in points]
        # Side by side, so that no interval hides another.
        nudge = min(0.05, 0.4 / len(series)) * (index - (len(series) - 1) / 2)
        axes.errorbar(
            [position + nudge for position, _ in points],
            [score.score for score in scores],
            np.hstack([error_bar(score.score, score.interval) for score in scores]),
            color=f"C{index}",
            marker=MARKERS[index % len(MARKERS)],
            linestyle="-" if is_ordered else "",
            elinewidth=1,
            capsize=2,
            label=literal(label),
        )
    level = (arm.name for arm in arms if setting not in arm.settings)
    for index, name in enumerate(level, start=len(series)):
        axes.axhline(study.scores[name].score, color=f"C{index}", lw=1.2, label=literal(name))
    draw_guessing(axes, study)
    axes.set_xticks(range(len(values)), [literal(spelled(value)) for value in values])
    axes.set(xlabel=_TITLES.get(setting, literal(setting)), xlim=(-0.4, len(values) - 0.6))
    axes.set_ylabel(f"{study.metric_title} on test graphs")
    figure.legend(loc="outside right upper")


def _series(arms: list[Arm], setting: str) -> dict[str, list[Arm]]:
    series: dict[str, Any] = defaultdict(list)
    for arm in arms:
        if setting in arm.settings:
            series[arm.without(setting).name].append(arm)
    return series
