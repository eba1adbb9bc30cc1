"""The `pennylane` backend."""

from collections.abc import Iterator, Sequence

import numpy as np
import pennylane as qml
from pennylane.devices import Device

from qgcore.backends import (
    NOISY_GATES,
    Answer,
    Capabilities,
    Noise,
    NoisySimulator,
    Pullback,
    Request,
    check_memory,
)
from qgcore.errors import InputError, RunError, check_choice
from qgcore.ir import GATES, Circuit, Counts, Expectation, Parameter, Probabilities, State
from qgcore_pennylane import gradients
from qgcore_pennylane.tapes import Runner, numpy_values

STATE_VECTOR_DEVICES = frozenset(
    {"default.qubit", "reference.qubit", "lightning.qubit", "lightning.gpu", "lightning.kokkos"}
)
MIXED_DEVICE = "default.mixed"
LOCAL_FAMILIES = ("default.", "lightning.", "reference.", "null.")

# How many amplitudes or shots one tape may hold, over all its rows.
SLICE_VALUES = 2**19
MAX_GRAPH_BYTES = 2**30


class PennyLaneBackend(NoisySimulator):
    """Runs on a PennyLane device. `Noise` explains the rates, and `Backend` the rest.

    Args:
        device: A device's name, or one that you have configured, whose first wires are then the
            qubits. The default is ``default.qubit`` or, with noise, ``default.mixed``.
        free: True says that a device charges nothing. Any but a known local simulator is
            otherwise held to the budget.
    """

    def __init__(
        self,
        *,
        device: str | Device | None = None,
        depolarizing: float = 0.0,
        readout: float = 0.0,
        free: bool = False,
        shots: int | None = None,
        seed: int | None = None,
        reuse: bool | None = None,
    ) -> None:
        noise = Noise(depolarizing, readout)
        if device is None:
            device = MIXED_DEVICE if noise else "default.qubit"
        if isinstance(device, Device):
            kind, wires, shots = device.name, device.wires, shots or device.shots.total_shots
        elif isinstance(device, str):
            check_choice("PennyLane device", device, qml.plugin_devices)
            kind, wires = device, None
        else:
            raise InputError(f"A PennyLane device is a name or a qml.device(…), not {device!r}.")
        super().__init__(noise, shots=shots, seed=seed, reuse=reuse)
        if noise and kind != MIXED_DEVICE:
            raise InputError(f"{kind} cannot simulate noise. Use 'pennylane:{MIXED_DEVICE}'.")
        if not shots and getattr(device, "c_dtype", None) == np.complex64:
            raise InputError(
                f"Gradients by finite differences would drown in this {kind}'s single precision. "
                "Leave c_dtype at np.complex128."
            )
        self.device, self._kind = device, kind

        # A transform, such as qml.add_noise, keeps the device's name but may change its answers.
        is_pure = kind in STATE_VECTOR_DEVICES and not hasattr(device, "original_device")
        measurements: set[type] = {Probabilities, Counts}
        if not noise:
            measurements |= {Expectation, State} if is_pure else {Expectation}
        self.capabilities = Capabilities(
            measurements=measurements,
            gates=NOISY_GATES if noise else GATES.keys(),
            repeats=True,
            preparations=is_pure,
            max_qubits=len(wires) if wires else None,
            dense=kind in (*STATE_VECTOR_DEVICES, MIXED_DEVICE),
            noisy=bool(noise) or not (is_pure or device in (MIXED_DEVICE, "default.tensor")),
            costs_money=not (free is True or kind.startswith(LOCAL_FAMILIES)),
        )
        self._runner(n_qubits=1)

    def run(self, requests: Sequence[Request]) -> list[Answer]:
        try:
            return [self._answer(request) for request in requests]
        except qml.exceptions.DeviceError as error:
            raise RunError(f"PennyLane's {self._kind} cannot run the circuit: {error}") from error

    def can_differentiate(self, circuit: Circuit) -> bool:
        has_parameters = any(isinstance(gate.angle, Parameter) for gate in +circuit.gate_counts)
        if self.capabilities.noisy or not has_parameters:
            return False
        if self._kind == "default.qubit":
            return gradients.graph_bytes_per_row(circuit) <= MAX_GRAPH_BYTES
        return self._kind.startswith("lightning.") and isinstance(circuit.measurement, Expectation)

    def differentiate(self, request: Request) -> tuple[np.ndarray, Pullback]:
        method = gradients.backpropagate if self._kind == "default.qubit" else gradients.adjoint
        return method(self._runner(request.circuit.n_qubits), request)

    def seconds_per_row(self, circuit: Circuit) -> float:
        amplitudes = 2.0 ** min(self._index_bits(circuit), 60)
        if self._kind == MIXED_DEVICE:
            seconds = circuit.n_gates * amplitudes * (2e-7 if self.noise else 1e-7)
        elif self._kind == "default.qubit":
            seconds = 1e-6 + circuit.n_gates * amplitudes * 5e-9
        else:
            seconds = 5e-5 + circuit.n_gates * (4e-6 + 5e-10 * amplitudes)
        return seconds + (1e-4 + 2e-7 * self.shots if self.shots else 0)

    def _index_bits(self, circuit: Circuit) -> int:
        copies = 2 if self._kind == MIXED_DEVICE else 1
        return copies * circuit.n_qubits if self.capabilities.dense else 0

    def _answer(self, request: Request) -> Answer:
        runner = self._runner(request.circuit.n_qubits)
        parts = self._slices(request)
        if isinstance(request.circuit.measurement, Counts):
            assert self.shots is not None
            return [counts for part in parts for counts in runner.sample(part, self.shots)]
        return np.vstack([runner.exact(part, numpy_values(part)) for part in parts])

    def _slices(self, request: Request) -> Iterator[Request]:
        n_qubits, shots = request.circuit.n_qubits, self.shots or 0
        amplitudes = 2 ** self._index_bits(request.circuit)
        check_memory(
            64 * amplitudes + 24 * shots * n_qubits,
            f"One circuit of {n_qubits} qubits on {self!r}",
            "Use fewer qubits or shots.",
        )
        size = max(1, SLICE_VALUES // (amplitudes + shots))
        return (request.take(slice(row, row + size)) for row in range(0, request.rows, size))

    def _runner(self, n_qubits: int) -> Runner:
        device = self.device
        if isinstance(device, str):
            seeding = {"seed": int(self.rng.integers(2**31))} if self.shots else {}
            try:
                device = qml.device(device, wires=n_qubits, **seeding)
            except (ImportError, TypeError, qml.exceptions.DeviceError) as error:
                raise InputError(
                    f"PennyLane could not start {self.device}: {error} Install what it needs, or "
                    "configure it yourself and pass it as get_backend('pennylane', device=…)."
                ) from error
        return Runner(device, list(device.wires or range(n_qubits))[:n_qubits], self.noise)
