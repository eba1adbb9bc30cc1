"""The options that every SDK's backend takes."""

from collections.abc import Callable
from typing import Any

from qgcore.backends.base import Backend
from qgcore.simulation.noise import Noise


def with_sdk_options(choose: Callable[..., Backend]) -> Callable[..., Backend]:
    """Make a `Provider`'s target of ``choose(device, noise, free, **settings)``.

    ``device`` is a name, one that the user has configured, or None for the quickest route. ``free``
    says that it charges nothing, though it is no known local simulator.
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
