"""Which settings moved the validation score."""

import numpy as np
import optuna
from optuna.importance import FanovaImportanceEvaluator, get_param_importances

from qgcore.study.proposals import quietly
from qgcore.study.results import Study

TREES = 16


def importances(study: Study, embedder: str) -> dict[str, float]:
    """Each setting's fANOVA share of the first objective. Empty if no trials differ.

    The folds are pooled, each centred on its own mean, so that a short search has enough trials.
    """
    space = study.design.space_for(embedder)
    pooled = []
    for search in study.of(embedder):
        gains = study.design.rules.gains(trials := search.ordered)[:, 0]
        pooled += [
            optuna.create_trial(params=trial.settings, distributions=space, value=gain)
            for trial, gain in zip(trials, gains - gains.mean(), strict=True)
        ]
    if not space or np.allclose([trial.values for trial in pooled], 0):
        return {}
    with quietly():
        scratch = optuna.create_study()
    scratch.add_trials(pooled)
    evaluator = FanovaImportanceEvaluator(n_trees=TREES, seed=0)
    shares = get_param_importances(scratch, evaluator=evaluator)
    return {name: float(shares[name]) for name in space}
