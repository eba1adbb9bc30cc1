"""Devices from other vendors' plugins, which get only what all of them read in the same way."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml

from qgcore.backends import Request
from qgcore.ir import Counts, Probabilities
from qgcore_pennylane.tapes import Runner


class VendorRunner(Runner):
    def exact(self, request: Request, values: Sequence[Any]) -> Any:
        if not isinstance(measurement := request.circuit.measurement, Probabilities):
            return super().exact(request, values)
        # Braket gives wrong probabilities for wires that are not in the device's order.
        ordered = sorted(measurement.qubits)
        circuit = request.circuit.replace(measurement=Probabilities(ordered))
        found = super().exact(replace(request, circuit=circuit), values)
        axes = [1 + ordered.index(qubit) for qubit in measurement.qubits]
        return found.reshape(-1, *[2] * len(axes)).transpose(0, *axes).reshape(found.shape)

    def sample(self, request: Request, shots: int) -> list[dict[str, int]]:
        measurement = request.circuit.measurement
        assert isinstance(measurement, Counts)
        # Braket refuses qml.sample without an observable.
        counts = qml.counts(wires=[self.wires[qubit] for qubit in measurement.qubits])
        rows = np.ravel(self._take_shots(request, counts, shots))
        return [{str(bits): int(n) for bits, n in row.items()} for row in rows]
