"""The Backend interface, and backends by name."""

from qgcore.backends.base import Backend, Capabilities, Usage
from qgcore.backends.lookup import BackendStatus, Provider, get_backend, list_backends
from qgcore.backends.memory import check_memory
from qgcore.backends.request import Answer, CalibratedCounts, Gradient, Pullback, Request

__all__ = [
    "Answer",
    "Backend",
    "BackendStatus",
    "CalibratedCounts",
    "Capabilities",
    "Gradient",
    "Provider",
    "Pullback",
    "Request",
    "Usage",
    "check_memory",
    "get_backend",
    "list_backends",
]
