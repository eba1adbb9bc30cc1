"""What is known of PennyLane's devices, and how to start one."""

import inspect
from dataclasses import dataclass
from typing import Self

import numpy as np
import pennylane as qml
from pennylane.devices import Device

from qgcore.errors import InputError, check_choice

DEFAULT, MIXED, TENSOR = "default.qubit", "default.mixed", "default.tensor"
LOCAL_FAMILIES = ("default.", "lightning.", "reference.")

_STATE_VECTORS = (
    DEFAULT,
    "reference.qubit",
    "lightning.qubit",
    "lightning.gpu",
    "lightning.kokkos",
)
_EXACT_UNLESS_CONFIGURED = (MIXED, TENSOR, "default.clifford")
_UNSUITABLE = {
    "default.gaussian": "simulates modes of light, not qubits",
    "default.qutrit": "simulates qutrits, not qubits",
    "default.qutrit.mixed": "simulates qutrits, not qubits",
    "null.qubit": "simulates nothing, and answers with zeros",
}


@dataclass(frozen=True)
class Choice:
    """A device by name, or one that the user has configured."""

    name: str
    configured: Device | None = None

    @classmethod
    def of(cls, device: str | Device) -> Self:
        if not isinstance(device, str | Device):
            raise InputError(f"A PennyLane device is a name or a qml.device(…), not {device!r}.")
        choice = cls(device) if isinstance(device, str) else cls(device.name, device)
        if choice.name in _UNSUITABLE:
            raise InputError(
                f"PennyLane's {choice.name} {_UNSUITABLE[choice.name]}. Use 'pennylane'."
            )
        if isinstance(device, str):
            check_choice("PennyLane device", device, qml.plugin_devices.keys() - _UNSUITABLE.keys())
        return choice

    @property
    def is_plain(self) -> bool:
        """A transform, such as qml.add_noise, keeps a device's name but may change its answers."""
        return not hasattr(self.configured, "original_device")

    @property
    def is_pure(self) -> bool:
        return self.is_plain and self.name in _STATE_VECTORS

    @property
    def is_exact(self) -> bool:
        return self.is_pure or (self.configured is None and self.name in _EXACT_UNLESS_CONFIGURED)

    @property
    def is_dense(self) -> bool:
        return self.name in (*_STATE_VECTORS, MIXED)

    def start(self, n_qubits: int, rng: np.random.Generator | None) -> Device:
        """The device. One that takes a seed gets it from ``rng``, if there is one."""
        if self.configured is not None:
            return self.configured
        try:
            options = inspect.signature(qml.plugin_devices[self.name].load()).parameters
            seeding = {"seed": int(rng.integers(2**31))} if rng and "seed" in options else {}
            return qml.device(self.name, wires=n_qubits, **seeding)
        except (ImportError, TypeError, qml.exceptions.DeviceError) as error:
            raise InputError(
                f"PennyLane could not start {self.name} ({' '.join(str(error).split())}). "
                "Install what it needs, or configure it yourself and pass it as "
                "get_backend('pennylane', device=…)."
            ) from error
