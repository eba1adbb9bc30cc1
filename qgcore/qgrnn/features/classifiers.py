"""The paper's five classifiers, as a check that recovered features keep their meaning."""

from typing import NamedTuple

import numpy as np

HELD_OUT_SHARE = 0.2
MOST_TRAINING_ROWS = 10_000  # An SVM's cost grows with the square of this.


class Accuracy(NamedTuple):
    original: float
    recovered: float


def hold_out(labels: np.ndarray, candidates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A mask over all rows: a fifth of each class, or as much of that as ``candidates`` holds."""
    quotas = np.round(HELD_OUT_SHARE * np.bincount(labels)).astype(int)
    is_held_out = np.zeros(len(labels), bool)
    for row in rng.permutation(candidates):
        is_held_out[row] = quotas[labels[row]] > 0
        quotas[labels[row]] -= 1
    return is_held_out


def score_classifiers(
    training: tuple[np.ndarray, np.ndarray],
    original: np.ndarray,
    recovered: np.ndarray,
    labels: np.ndarray,
    seed: int | None,
) -> dict[str, Accuracy]:
    """Train on ``training``'s values and labels, and score both versions of the held-out rows."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    chosen = np.random.default_rng(seed).permutation(len(training[0]))[:MOST_TRAINING_ROWS]
    values, classes = (array[chosen] for array in training)
    n_classes = len(np.unique(classes))
    if not len(labels) or not 1 < n_classes <= len(classes) / 2 or not np.ptp(values, axis=0).any():
        return {}
    scaler = StandardScaler().fit(values)
    values, both = scaler.transform(values), scaler.transform(np.vstack([original, recovered]))
    models = {
        "Logistic regression": LogisticRegression(max_iter=1000),
        "Decision tree": DecisionTreeClassifier(random_state=seed),
        "Random forest": RandomForestClassifier(random_state=seed),
        "Naive Bayes": GaussianNB(),
        "Support vector machine": SVC(),
    }
    accuracies = {}
    for name, model in models.items():
        is_right = model.fit(values, classes).predict(both).reshape(2, -1) == labels
        accuracies[name] = Accuracy(*is_right.mean(axis=1).tolist())
    return accuracies
