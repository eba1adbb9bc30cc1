"""Runs any circuit on any backend, supplying whatever the backend lacks.

A request passes through ``checks``, ``reuse``, ``gradients``, ``measuring``, ``lowering`` and
``submission``, in that order. All of it is NumPy; only ``bridge`` imports torch.
"""

from qgcore.execution.api import differentiate, run, run_all
from qgcore.execution.checks import make_request
from qgcore.execution.gradients import GradientMethod

__all__ = ["GradientMethod", "differentiate", "make_request", "run", "run_all"]
