"""Helpers for plugins that simulate: measurements, adjoint gradients, fusion and noise."""

from qgcore.simulation.devices import HeldDevice, drawing_from, seed_from
from qgcore.simulation.fusion import Diagonal, Step, fuse_diagonals
from qgcore.simulation.noise import NOISY_GATES, Channel, Noise, NoisySimulator
from qgcore.simulation.statevector import Evolve, StateVectorSimulator, marginal

__all__ = [
    "NOISY_GATES",
    "Channel",
    "Diagonal",
    "Evolve",
    "HeldDevice",
    "Noise",
    "NoisySimulator",
    "StateVectorSimulator",
    "Step",
    "drawing_from",
    "fuse_diagonals",
    "marginal",
    "seed_from",
]
