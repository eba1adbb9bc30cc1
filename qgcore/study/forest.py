"""The control for molecules: a random forest on Morgan fingerprints, with no graph network."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from qgcore.data import GraphSet, fingerprints
from qgcore.study.jobs import Fitted, Fitter

TREES = 200
USUAL = {"max_features": 0.1, "min_samples_leaf": 1}
SPACE: dict[str, BaseDistribution] = {
    "max_features": FloatDistribution(0.02, 0.3, log=True),
    "min_samples_leaf": IntDistribution(1, 3),
}


@dataclass(frozen=True)
class ForestFitter(Fitter):
    """Each target has a forest of its own, which leaves out that target's gaps."""

    settings: dict[str, Any]

    def fit(self, graphs: GraphSet, asked: GraphSet, validation: GraphSet | None) -> Fitted:
        """The trees' nodes count as its parameters."""
        from scipy.sparse import csr_array
        from sklearn.ensemble import RandomForestRegressor

        seen, unseen = (csr_array(fingerprints(part), dtype=np.float32) for part in (graphs, asked))
        task, truth = self.task, self.task.truth(graphs)
        outputs, nodes = [], 0
        for target, ideal in zip(truth.T, np.hsplit(task.ideal(truth), len(truth.T)), strict=True):
            known = np.flatnonzero(np.isfinite(target))
            # Squared error on one-hot classes is the Gini criterion, so a regressor serves all.
            wanted = ideal.squeeze().astype(float)
            # Trees stop splitting at a variance near 0, which must not depend on the units.
            scale = np.nanstd(wanted) or 1
            forest = RandomForestRegressor(TREES, random_state=self.seed, **self.settings)
            forest.fit(seen[known], wanted[known] / scale)
            outputs.append(forest.predict(unseen) * scale)
            nodes += sum(tree.tree_.node_count for tree in forest.estimators_)
        return Fitted(np.column_stack(outputs), nodes, diverged=False)
