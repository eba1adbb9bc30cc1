"""The Backend interface, and backends by name."""

from qgcore.backends.base import Backend, Capabilities, Usage
from qgcore.backends.cost import SECONDS_PER_JOB, SECONDS_PER_SHOT, Budget, Cost
from qgcore.backends.fusion import Diagonal, Step, fuse_diagonals
from qgcore.backends.journal import Job, JobStatus, read_jobs
from qgcore.backends.lookup import BackendStatus, Provider, get_backend, list_backends
from qgcore.backends.memory import check_memory
from qgcore.backends.noise import NOISY_GATES, Channel, Noise, NoisySimulator
from qgcore.backends.request import (
    Answer,
    CalibratedCounts,
    Gradient,
    Pullback,
    Request,
    join_pullbacks,
)
from qgcore.backends.statevector import Evolve, StateVectorSimulator, marginal

__all__ = [
    "NOISY_GATES",
    "SECONDS_PER_JOB",
    "SECONDS_PER_SHOT",
    "Answer",
    "Backend",
    "BackendStatus",
    "Budget",
    "CalibratedCounts",
    "Capabilities",
    "Channel",
    "Cost",
    "Diagonal",
    "Evolve",
    "Gradient",
    "Job",
    "JobStatus",
    "Noise",
    "NoisySimulator",
    "Provider",
    "Pullback",
    "Request",
    "StateVectorSimulator",
    "Step",
    "Usage",
    "check_memory",
    "fuse_diagonals",
    "get_backend",
    "join_pullbacks",
    "list_backends",
    "marginal",
    "read_jobs",
]
