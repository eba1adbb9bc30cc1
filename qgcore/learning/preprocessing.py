"""From raw node features to an embedder's inputs, fitted on training graphs alone."""

from math import inf

import numpy as np
import torch
from torch import Tensor, nn

OUTLIER_FRACTION = 0.005
WIDEST_SPAN = 8
"""A feature spans at most this many units of scale, so that rare categories do not dominate."""
FARTHEST_OUTLIER = 10
"""In units of scale, past the usual values."""
WHITENING_FLOOR = 0.1
"""Added to each principal variance, so that directions with none are not blown up."""
MOST_FEATURES_FOR_EXACT_PCA = 1_000
NODES_AT_ONCE = 2**16
"""In one step of preprocessing, and in the sample that gives the principal axes."""
ANGLE_CENTRE = 1.0
ANGLE_SPREAD = 0.4


class Preprocessing(nn.Module):
    """``(clip(x, low, high) − mean) / scale @ axes``. Until it is fitted it changes nothing.

    Past ``usual_low`` and ``usual_high``, which are on the standardised scale, a value grows only
    as its logarithm. An outlier then stands out, and does not drown the rest.
    """

    low: Tensor
    high: Tensor
    mean: Tensor
    scale: Tensor
    usual_low: Tensor
    usual_high: Tensor
    axes: Tensor

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        neutral = {"low": -inf, "high": inf, "mean": 0.0, "scale": 1.0}
        for name, value in (neutral | {"usual_low": -inf, "usual_high": inf}).items():
            self.register_buffer(name, torch.full((in_features,), value))
        self.register_buffer("axes", torch.eye(in_features, out_features))

    def forward(self, features: Tensor) -> Tensor:
        return self._standardise(features) @ self.axes

    def transform(self, features: np.ndarray) -> np.ndarray:
        """`forward` for any number of nodes."""
        out = self.axes.new_empty(len(features), self.axes.shape[1])
        for start in range(0, len(features), NODES_AT_ONCE):
            rows = slice(start, start + NODES_AT_ONCE)
            out[rows] = self(self.axes.new_tensor(features[rows]))
        return out.numpy(force=True)

    def fit(self, features: np.ndarray) -> None:
        """Standardise, damp outliers, and even out the variances of the principal components."""
        low, high, mean, scale = np.transpose([_usual_values(column) for column in features.T])
        self._set(low=features.min(axis=0), high=features.max(axis=0), mean=mean, scale=scale)
        self._set(usual_low=(low - mean) / scale, usual_high=(high - mean) / scale)
        if len(features) > NODES_AT_ONCE:
            rng = np.random.default_rng(0)
            features = features[rng.choice(len(features), NODES_AT_ONCE, replace=False)]
        standard = self._standardise(self.axes.new_tensor(features)).numpy(force=True)
        axes, variances = _principal_axes(standard, self.axes.shape[1])
        self._set(axes=axes / np.sqrt(variances + WHITENING_FLOOR))

    def _standardise(self, features: Tensor) -> Tensor:
        x = (features.clamp(self.low, self.high) - self.mean) / self.scale
        usual = x.clamp(self.usual_low, self.usual_high)
        excess = x - usual
        return usual + excess.abs().log1p().clamp(max=FARTHEST_OUTLIER).copysign(excess)

    def _set(self, **buffers: np.ndarray) -> None:
        for name, values in buffers.items():
            self.get_buffer(name).copy_(torch.from_numpy(values))


class Reduction(Preprocessing):
    """The paper's treatment: no scaling, and PCA only if there are too many features."""

    def fit(self, features: np.ndarray) -> None:
        in_features, out_features = self.axes.shape
        if out_features < in_features:
            mean = features.mean(axis=0, dtype=float)
            self._set(mean=mean, axes=_principal_axes(features - mean, out_features)[0])


class Projection(nn.Linear):
    """A learned linear map from whitened features to angles, which start well within a turn."""

    def reset_parameters(self) -> None:
        nn.init.orthogonal_(self.weight)
        nn.init.constant_(self.bias, ANGLE_CENTRE)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight.T, alpha=ANGLE_SPREAD)


def _usual_values(column: np.ndarray) -> tuple[float, float, float, float]:
    """The range that holds all but a feature's outliers, and its mean and scale within that."""
    column = column.astype(float)
    low, high = np.quantile(column, [OUTLIER_FRACTION, 1 - OUTLIER_FRACTION])
    if low == high and (rare := column[column != low]).size:
        typical = np.quantile(rare, 0.5, method="nearest")
        low, high = min(low, typical), max(high, typical)
    usual = column.clip(low, high)
    return (
        low,
        high,
        usual.mean(),
        max(usual.std(), (high - low) / WIDEST_SPAN) if low < high else 1,
    )


def _principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading axes as columns, signed as scikit-learn signs them, and their variances."""
    if centred.shape[1] > MOST_FEATURES_FOR_EXACT_PCA and count <= len(centred):
        from sklearn.utils.extmath import randomized_svd

        _, singular, rows = randomized_svd(centred, count, random_state=0)
        variances, axes = singular**2 / len(centred), rows.T
    else:
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)]), variances
