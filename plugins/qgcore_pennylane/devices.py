"""What is known of PennyLane's devices, and how to start one."""

from copy import copy

import pennylane as qml
from pennylane.devices import Device

from qgcore.errors import InputError, check_choice
from qgcore.simulation import HeldDevice

DEFAULT, MIXED, TENSOR = "default.qubit", "default.mixed", "default.tensor"
BRAKET = "braket.local.qubit"
OWN_FAMILIES = ("default.", "lightning.", "reference.")

_STATE_VECTORS = (
    DEFAULT,
    "reference.qubit",
    "lightning.qubit",
    "lightning.gpu",
    "lightning.kokkos",
)
_EXACT_UNLESS_CONFIGURED = (MIXED, TENSOR, "default.clifford", BRAKET)
_UNSUITABLE = {
    "default.gaussian": "simulates modes of light, not qubits",
    "default.qutrit": "simulates qutrits, not qubits",
    "default.qutrit.mixed": "simulates qutrits, not qubits",
    "null.qubit": "simulates nothing, and answers with zeros",
}


class Choice:
    """A device by name, or one that the user has configured."""

    def __init__(self, device: str | Device) -> None:
        if not isinstance(device, str | Device):
            raise InputError(f"A PennyLane device is a name or a qml.device(…), not {device!r}.")
        is_named = isinstance(device, str)
        self.name = name = device if isinstance(device, str) else device.name
        if name in _UNSUITABLE:
            raise InputError(f"PennyLane's {name} {_UNSUITABLE[name]}. Use 'pennylane'.")
        if is_named:
            check_choice("PennyLane device", name, qml.plugin_devices.keys() - _UNSUITABLE.keys())
        # A transform, such as qml.add_noise, keeps a device's name but may change its answers.
        self.is_plain = not hasattr(device, "original_device")
        self.is_pure = self.is_plain and name in _STATE_VECTORS
        self.is_exact = self.is_pure or (is_named and name in _EXACT_UNLESS_CONFIGURED)
        self.is_dense = name in (*_STATE_VECTORS, MIXED, BRAKET)
        self.is_local = name.startswith((*OWN_FAMILIES, BRAKET))
        self._configured = None if is_named else HeldDevice(device, is_local=self.is_local)

    def start(self, n_qubits: int) -> Device:
        if self._configured:
            # Lightning keeps its last state, after which it cannot be pickled.
            return copy(self._configured.get()) if self.is_pure else self._configured.get()
        try:
            return qml.device(self.name, wires=n_qubits)
        except (ImportError, TypeError, qml.exceptions.DeviceError) as error:
            raise InputError(
                f"PennyLane could not start {self.name} ({' '.join(str(error).split())}). "
                "Install what it needs, or configure it yourself and pass it as "
                "get_backend('pennylane', device=…)."
            ) from error
