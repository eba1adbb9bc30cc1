"""Helpers for plugins that simulate: measurements, adjoint gradients, noise and threads."""

from qgcore.simulation.devices import HeldDevice, drawing_from, seeded_by
from qgcore.simulation.fusion import KEPT_STEPS, Diagonal, Step, spectrum
from qgcore.simulation.keeping import kept_if_room
from qgcore.simulation.noise import NOISY_GATES, Channel, Noise, NoisySimulator
from qgcore.simulation.options import with_sdk_options
from qgcore.simulation.paulis import z_signs
from qgcore.simulation.statevector import Evolve, StateVectorSimulator, marginal, slope_by_states
from qgcore.simulation.threads import default_threads, parallel_map

__all__ = [
    "KEPT_STEPS",
    "NOISY_GATES",
    "Channel",
    "Diagonal",
    "Evolve",
    "HeldDevice",
    "Noise",
    "NoisySimulator",
    "StateVectorSimulator",
    "Step",
    "default_threads",
    "drawing_from",
    "kept_if_room",
    "marginal",
    "parallel_map",
    "seeded_by",
    "slope_by_states",
    "spectrum",
    "with_sdk_options",
    "z_signs",
]
