"""The default recipe's optimiser: Muon (Jordan et al. 2024) for matrices, and AdamW for the rest.

Muon evens out the singular values of each step, so a network learns in about half the epochs.
Torch has one too, but it works in bfloat16, which most processors lack.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

NARROWEST_MATRIX = 16
"""A narrower one maps inputs or outputs, and has few directions to even out."""
MOMENTUM = 0.9
ITERATIONS = 5
QUINTIC = (3.4445, -4.775, 2.0315)
"""Jordan's odd polynomial, which drives every singular value to between 0.7 and 1.2."""
ADAM_STEP = 0.2
"""The usual size of an entry of Adam's step. Matching it lets both share one learning rate."""


class Muon(torch.optim.AdamW):
    """Its one group holds AdamW's weights, and the ``lr`` and ``weight_decay`` of all."""

    def __init__(self, weights: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        others: list[Tensor] = []
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for weight in weights:
            is_matrix = weight.ndim == 2 and min(weight.shape) >= NARROWEST_MATRIX
            (by_shape[weight.shape] if is_matrix else others).append(weight)
        super().__init__(others, lr, weight_decay=weight_decay, fused=True)
        self.stacks = [(alike, alike[0].new_zeros(len(alike), *s)) for s, alike in by_shape.items()]

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for matrices, _ in self.stacks:
            for matrix in matrices:
                matrix.grad = None

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        super().step()
        lr, decay = (self.param_groups[0][name] for name in ("lr", "weight_decay"))
        for matrices, momentum in self.stacks:
            slopes = torch.stack([0 * m if m.grad is None else m.grad for m in matrices])
            momentum.lerp_(slopes, 1 - MOMENTUM)
            steps = orthogonalised(slopes.lerp_(momentum, MOMENTUM))
            size = lr * ADAM_STEP * max(steps.shape[1:]) ** 0.5
            for matrix, step in zip(matrices, steps, strict=True):
                matrix.mul_(1 - lr * decay).sub_(step, alpha=size)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Each matrix with its singular vectors, and singular values near 1, by Newton and Schulz."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = QUINTIC
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x
