"""From raw node features to an embedder's inputs, fitted on training graphs alone."""

import numpy as np
import torch
from torch import Tensor, nn

OUTLIER_FRACTION = 0.005
WIDEST_SPAN = 8
"""A feature spans at most this many units of scale, so that rare categories do not dominate."""
WHITENING_FLOOR = 0.1
"""Added to each principal variance, so that directions with none are not blown up."""
MOST_FEATURES_FOR_EXACT_PCA = 1_000
ANGLE_CENTRE = 1.0
ANGLE_SPREAD = 0.4


class Preprocessing(nn.Module):
    """``(clip(x, low, high) − mean) / scale @ axes``. Until it is fitted it changes nothing."""

    low: Tensor
    high: Tensor
    mean: Tensor
    scale: Tensor
    axes: Tensor

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.register_buffer("low", torch.full((in_features,), -torch.inf))
        self.register_buffer("high", torch.full((in_features,), torch.inf))
        self.register_buffer("mean", torch.zeros(in_features))
        self.register_buffer("scale", torch.ones(in_features))
        self.register_buffer("axes", torch.eye(in_features, out_features))

    def forward(self, features: Tensor) -> Tensor:
        return (features.clamp(self.low, self.high) - self.mean) / self.scale @ self.axes

    def fit_reduction(self, features: np.ndarray) -> None:
        """The paper's treatment: no scaling, and PCA only if there are too many features."""
        in_features, out_features = self.axes.shape
        if out_features < in_features:
            mean = features.mean(axis=0, dtype=float)
            self._set(mean=mean, axes=_principal_axes(features - mean, out_features)[0])

    def fit_whitening(self, features: np.ndarray) -> None:
        """Clip outliers, standardise, and even out the variances of the principal components."""
        low, high = np.quantile(features, [OUTLIER_FRACTION, 1 - OUTLIER_FRACTION], axis=0)
        is_rare = low == high
        low = np.where(is_rare, features.min(axis=0), low).astype(float)
        high = np.where(is_rare, features.max(axis=0), high).astype(float)
        clipped = features.clip(low, high)
        mean = clipped.mean(axis=0)
        scale = np.where(low < high, np.maximum(clipped.std(axis=0), (high - low) / WIDEST_SPAN), 1)
        clipped -= mean
        clipped /= scale
        axes, variances = _principal_axes(clipped, self.axes.shape[1])
        axes /= np.sqrt(variances + WHITENING_FLOOR)
        self._set(low=low, high=high, mean=mean, scale=scale, axes=axes)

    def _set(self, **buffers: np.ndarray) -> None:
        for name, values in buffers.items():
            self.get_buffer(name).copy_(torch.from_numpy(values))


class Projection(nn.Linear):
    """A learned linear map from whitened features to angles, which start well within a turn."""

    def reset_parameters(self) -> None:
        nn.init.orthogonal_(self.weight)
        nn.init.constant_(self.bias, ANGLE_CENTRE)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight.T, alpha=ANGLE_SPREAD)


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
