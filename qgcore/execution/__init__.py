"""Runs any circuit on any backend, supplying whatever the backend lacks.

``pipeline`` shows the steps in their order. All of it is NumPy; only ``bridge`` imports torch.
"""

from qgcore.execution.api import differentiate, run, run_all
from qgcore.execution.checks import make_request
from qgcore.execution.counts import frequencies
from qgcore.execution.gradients import GradientMethod
from qgcore.execution.jobs import cancel_jobs, forget_jobs, list_jobs, reopen_jobs
from qgcore.execution.spending import Work, check_worst_case, dry_run, surviving_signal
from qgcore.execution.submission import refusal

__all__ = [
    "GradientMethod",
    "Work",
    "cancel_jobs",
    "check_worst_case",
    "differentiate",
    "dry_run",
    "forget_jobs",
    "frequencies",
    "list_jobs",
    "make_request",
    "refusal",
    "reopen_jobs",
    "run",
    "run_all",
    "surviving_signal",
]
