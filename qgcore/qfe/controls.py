"""Embedders that test what a QFE's accuracy is owed to."""

import numpy as np
import torch
from torch import Tensor

from qgcore.backends import check_memory
from qgcore.qfe.embedders import BYTES_PER_FEATURE, Embedder, ProbabilityEmbedder
from qgcore.qfe.layer import QFE


class FrozenCircuit(ProbabilityEmbedder):
    """``qfe-frozen``: ``qfe-probs`` with random weights that training leaves alone."""

    def __init__(self, layer: QFE) -> None:
        super().__init__(layer)
        layer.weights.requires_grad_(False)


class FourierFeatures(Embedder):
    """``fourier``: 2**D classical features, the cosines and sines of ω·x for random ω.

    Whatever its weights, a QFE's outputs are sums of such terms with ω in {−1, 0, 1}**D. So this
    draws on the same functions, and is as wide as ``qfe-probs``, with no circuit.

    >>> FourierFeatures(3)(torch.zeros(1, 3)).tolist()
    [[1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0]]
    """

    frequencies: Tensor

    def __init__(self, in_features: int) -> None:
        super().__init__(in_features, 2**in_features)
        check_memory(
            BYTES_PER_FEATURE * self.out_features,
            f"Training with 2^{in_features} Fourier features",
            "Use fewer qubits.",
        )
        # In base 3, the numbers below 11…1 are one of ω + 1 and −ω + 1 for each ω other than 0.
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        codes = rng.choice(3**in_features // 2, self.out_features // 2, replace=False)
        digits = codes // 3 ** np.arange(in_features)[:, None] % 3
        self.register_buffer("frequencies", torch.tensor(digits - 1, dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        phases = x @ self.frequencies
        return torch.cat([phases.cos(), phases.sin()], dim=1)
