"""The graphs of an outer fold that an arm may learn from, and how its trials divide them."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from qgcore.data import GraphSet
from qgcore.learning.splits import Split
from qgcore.study.protocols import StudyProtocol


@dataclass(frozen=True, eq=False)
class Portion:
    graphs: GraphSet
    fold: Split
    share: float
    seed: int
    has_edges: bool = True

    @property
    def training(self) -> np.ndarray:
        """That share of each class, at random. A smaller share is part of any larger one."""
        order = np.random.default_rng(self.seed).permutation(self.fold.train)
        classes = self.graphs.strata[order]
        members = (order[classes == label] for label in np.unique(classes))
        return np.sort(np.concatenate([m[: ceil(round(self.share * len(m), 6))] for m in members]))

    def for_trials(self, rules: StudyProtocol) -> tuple[GraphSet, list[Split]]:
        """Some graphs with their inner splits. A ``valid`` list alone decides tuning."""
        train, valid = self.training, self.fold.valid
        if valid is None:
            return self._part(train), rules.inner_splits(self.graphs.subset(train), self.seed)
        inner = Split(np.arange(len(train)), len(train) + np.arange(len(valid)))
        return self._part(np.concatenate([train, valid])), [inner]

    def for_retraining(self) -> tuple[GraphSet, GraphSet, GraphSet | None]:
        """The training graphs, the test graphs without their targets, and any ``valid`` ones."""
        asked, valid = self._part(self.fold.test).without_targets(), self.fold.valid
        return self._part(self.training), asked, None if valid is None else self._part(valid)

    def _part(self, positions: np.ndarray) -> GraphSet:
        graphs = self.graphs.subset(positions)
        return graphs if self.has_edges else graphs.without_edges()
