"""The choices that shape a network. They can be checked without importing torch."""

from collections.abc import Callable
from typing import Any, NamedTuple

PAPER_CONVOLUTIONS = ("gcn", "graphconv", "sage", "gat")
CONVOLUTIONS = (*PAPER_CONVOLUTIONS, "gin", "gine", "edgesum")
POOLINGS = ("sum", "mean", "max")

Convolution = str | Callable[[int, int], Any]
"""One of `CONVOLUTIONS`, the name of a PyG class, or a function from two widths to a module."""


class Architecture(NamedTuple):
    conv: Convolution
    layers: int
    hidden: int
    pooling: str
    dropout: float
