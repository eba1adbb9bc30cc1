"""The Workload interface, and how its answers are scored."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qgcore.backends import Backend

FALSE_ALARM = 1e-4
"""The chance that shot noise alone makes a sound backend fail one part of an `Assessment`."""


@dataclass(frozen=True, eq=False)
class Agreement:
    """Numbers from a backend, beside the exact ones."""

    found: np.ndarray
    exact: np.ndarray
    allowed: np.ndarray | float
    """How far each may be out."""
    standard_errors: np.ndarray | None = None
    """Of each number, if it was sampled."""

    @property
    def errors(self) -> np.ndarray:
        return np.abs(self.found - self.exact)

    @property
    def max_error(self) -> float:
        return float(self.errors.max())

    @property
    def max_deviation(self) -> float | None:
        """The largest error in standard errors, if the numbers were sampled."""
        if self.standard_errors is None:
            return None
        return float((self.errors / self.standard_errors).max())

    def holds(self, tolerance: float = 0.0) -> bool:
        """Whether every error is within what is allowed, or else within ``tolerance``."""
        return bool((self.errors <= np.maximum(self.allowed, tolerance)).all())


@dataclass(frozen=True)
class Assessment:
    values: Agreement
    gradient: Agreement | None = None
    signal: Agreement | None = None
    """The share of the exact values' contrast that is left. It shows a loss too even for any one
    value to show."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What else the workload found, in words or as shares, such as a model's accuracy."""
    is_circular: bool = False
    """Whether the exact answer came from the backend's own simulator, so that it proves nothing."""

    def holds(self, tolerance: float = 0.0) -> bool:
        return all(p.holds(tolerance) for p in (self.values, self.gradient, self.signal) if p)


class Workload(ABC):
    """Work that any backend can do, and whose exact answer is known."""

    title: str
    settings: dict[str, Any]

    @abstractmethod
    def run(self, backend: Backend) -> Any:
        """Everything that happens on the backend. Only this is timed."""

    @abstractmethod
    def score(self, answer: Any, backend: Backend) -> Assessment:
        """Judge what `run` returned. It runs nothing on the backend."""

    def worst_case(self, backend: Backend) -> object:
        """What `qgcore.dry_run` should rehearse. Work that adapts to its answers overrides it."""
        return self.run(backend)
