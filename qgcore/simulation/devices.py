"""An SDK's device inside a backend: where its samples come from, and what a pickle holds of it."""

import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import RLock
from typing import Any, Generic, TypeVar

import cloudpickle
import numpy as np

from qgcore.errors import InputError

Device = TypeVar("Device")

_GLOBAL_STREAM = RLock()


class HeldDevice(Generic[Device]):
    """Holds an SDK's device for a backend, so that the backend can be pickled safely.

    The device is pickled too only if ``is_local``, since any other device may hold a token. In a
    copy that was made without it, `get` raises an `InputError`.
    """

    def __init__(self, device: Device, *, is_local: bool) -> None:
        self._device: Device | None = device
        self._is_local = is_local

    def get(self) -> Device:
        if self._device is None:
            raise InputError(
                "This backend was pickled without its device, which may hold a token or cannot be "
                "copied. Make it again, as in layer.backend = get_backend(…, device=…)."
            )
        return self._device

    def __getstate__(self) -> dict[str, Any]:
        # A device that cannot be copied must not cost the user the weights that are being saved.
        with suppress(TypeError, pickle.PicklingError):
            return {"device": cloudpickle.dumps(self._device if self._is_local else None)}
        return {"device": pickle.dumps(None)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._device, self._is_local = pickle.loads(state["device"]), True


def seeded_by(device: object, settings: dict[str, Any]) -> dict[str, Any]:
    """Return a backend's ``settings``, with a seed from the device's generator if they have none.

    A user who has seeded their own simulator then gets repeatable samples through qgcore too.
    """
    if settings.get("seed") is None and (generators := _generators(device)):
        return settings | {"seed": int.from_bytes(generators[0].bytes(4))}
    return settings


@contextmanager
def drawing_from(rng: np.random.Generator, device: object) -> Iterator[None]:
    """Within the block, a simulator's samples follow from ``rng``. Its own stream is kept.

    SDKs cannot seed a simulator again, and every copy or fork of one would repeat its samples.
    """
    with ExitStack() as stack:
        if not (generators := _generators(device)):
            stack.enter_context(_GLOBAL_STREAM)
        for own in generators or [np.random]:
            seed = rng.integers(2**32, size=4)
            if isinstance(own, np.random.Generator):
                bits = own.bit_generator
                stack.callback(setattr, bits, "state", bits.state)
                bits.state = type(bits)(seed).state
            else:
                stack.callback(own.set_state, own.get_state())
                own.seed(seed)
        yield


def _generators(device: object) -> list[Any]:
    kinds = np.random.Generator | np.random.RandomState
    return [value for value in getattr(device, "__dict__", {}).values() if isinstance(value, kinds)]
