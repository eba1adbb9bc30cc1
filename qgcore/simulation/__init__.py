"""Helpers for plugins that simulate: measurements, adjoint gradients, fusion and noise."""

from qgcore.simulation.fusion import Diagonal, Step, fuse_diagonals
from qgcore.simulation.noise import NOISY_GATES, Channel, Noise, NoisySimulator
from qgcore.simulation.statevector import Evolve, StateVectorSimulator, marginal

__all__ = [
    "NOISY_GATES",
    "Channel",
    "Diagonal",
    "Evolve",
    "Noise",
    "NoisySimulator",
    "StateVectorSimulator",
    "Step",
    "fuse_diagonals",
    "marginal",
]
