"""The options that every SDK's backend takes."""

from collections.abc import Callable
from typing import Any

from qgcore.backends.base import Backend
from qgcore.simulation.noise import Noise


def with_sdk_options(choose: Callable[..., Backend]) -> Callable[..., Backend]:
    """A decorator that gives a plugin's factory the options that every SDK's backend takes.

    The result takes ``device``, ``depolarizing``, ``readout``, ``free``, ``shots``, ``seed`` and
    ``reuse``. It calls ``choose(device, noise, free, **settings)``, where `Noise` holds the two
    rates and the settings are the last three options.

    ``device`` is a name, a device that the user has configured, or None for the quickest route.
    ``free`` is the user's promise that a device charges nothing, though it is no known simulator.
    """

    def create(
        *,
        device: Any = None,
        depolarizing: float = 0.0,
        readout: float = 0.0,
        free: bool = False,
        shots: int | None = None,
        seed: int | None = None,
        reuse: bool | None = None,
    ) -> Backend:
        noise = Noise(depolarizing, readout)
        return choose(device, noise, free is True, shots=shots, seed=seed, reuse=reuse)

    return create
