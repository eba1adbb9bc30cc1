"""Which settings moved the validation score."""

from math import ceil

import numpy as np
import optuna
from optuna.importance import FanovaImportanceEvaluator, get_param_importances

from qgcore.study.arms import Arm
from qgcore.study.proposals import quietly
from qgcore.study.results import Study

TREES = 16
TRIALS_FOR_A_SETTING = 10
"""With fewer, a forest shares out pure noise as readily as an effect."""


def trials_needed(study: Study) -> int:
    """In each fold, for `importances`. A fold's first trial only tells how hard that fold is."""
    pooled = TRIALS_FOR_A_SETTING * max(len(study.design.space_for(a)) for a in study.design.arms)
    return 1 + ceil(pooled / len(study.design.folds))


def importances(study: Study, arm: Arm) -> dict[str, float]:
    """Each setting's fANOVA share of the first objective. Empty with too few trials that differ.

    The folds are pooled, each centred on its own mean.
    """
    space = study.design.space_for(arm)
    if not space or study.design.trials < trials_needed(study):
        return {}
    pooled = []
    for search in study.of(arm.name):
        gains = study.design.rules.gains(trials := search.ordered)[:, 0]
        pooled += [
            optuna.create_trial(params=trial.settings, distributions=space, value=gain)
            for trial, gain in zip(trials, gains - gains.mean(), strict=True)
        ]
    if np.allclose([trial.values for trial in pooled], 0):
        return {}
    with quietly():
        scratch = optuna.create_study()
    scratch.add_trials(pooled)
    evaluator = FanovaImportanceEvaluator(n_trees=TREES, seed=0)
    shares = get_param_importances(scratch, evaluator=evaluator)
    return {name: float(shares[name]) for name in space}
