"""The Backend interface, and backends by name."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from qgcore.backends.base import Backend, Capabilities, Usage
from qgcore.backends.chips import ChipMap
from qgcore.backends.lookup import BackendStatus, Provider, get_backend, list_backends
from qgcore.backends.memory import check_memory
from qgcore.backends.request import (
    LEAST_CONTRAST,
    Answer,
    CalibratedCounts,
    CorrectedCounts,
    Gradient,
    Pullback,
    Request,
)

__all__ = [
    "LEAST_CONTRAST",
    "Answer",
    "Backend",
    "BackendStatus",
    "CalibratedCounts",
    "Capabilities",
    "ChipMap",
    "CorrectedCounts",
    "Gradient",
    "Provider",
    "Pullback",
    "Request",
    "Usage",
    "check_memory",
    "get_backend",
    "list_backends",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # Plugins may import these two from here. They load late, as they stand on this package.
        if name in ("Diagonal", "StateVectorSimulator"):
            return resolve_name(f"qgcore.simulation:{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
