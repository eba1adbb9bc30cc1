"""What a model is asked to predict, and all that follows from that."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qgcore.data import GraphSet

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Task(ABC):
    columns: tuple[str, ...]
    """A name for each of the model's outputs."""

    @abstractmethod
    def truth(self, graphs: GraphSet) -> np.ndarray:
        """The graphs' targets, in this task's terms."""

    @abstractmethod
    def last_layer(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def loss(self, last: Tensor, truth: Tensor, smoothing: float = 0.0) -> Tensor:
        """The mean loss of what `last_layer` gave."""


class Classification(Task):
    """One class for each graph. The columns are the classes."""

    def truth(self, graphs: GraphSet) -> np.ndarray:
        """Each graph's class, matched by name, or −1 if the task has no such class."""
        position = {name: index for index, name in enumerate(self.columns)}
        return np.array([position.get(name, -1) for name in graphs.class_names])[graphs.labels]

    def last_layer(self, x: Tensor) -> Tensor:
        return x.log_softmax(dim=1)

    def loss(self, last: Tensor, truth: Tensor, smoothing: float = 0.0) -> Tensor:
        return -last.gather(1, truth[:, None]).mean().lerp(last.mean(), smoothing)
