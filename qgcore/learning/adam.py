"""Adam through torch's functional form, since its optimiser classes take a second to import."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """``torch.optim.Adam`` or, with ``decoupled`` weight decay, ``AdamW``."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float, *, decoupled: bool) -> None:
        self._weight_decay, self._decoupled = weight_decay, decoupled
        self._states = [
            (w, torch.zeros_like(w), torch.zeros_like(w), w.new_zeros((), dtype=torch.float32))
            for w in weights
        ]

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Move the weights that have a gradient, and clear it."""
        moved = [state for state in self._states if state[0].grad is not None]
        if not moved:
            return
        weights, means, squares, steps = map(list, zip(*moved, strict=True))
        adam(
            weights,
            [weight.grad for weight in weights],
            means,
            squares,
            [],
            steps,
            fused=True,
            decoupled_weight_decay=self._decoupled,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for weight in weights:
            weight.grad = None
