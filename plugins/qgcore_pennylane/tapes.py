"""Runs a request on a PennyLane device as one tape, broadcast over its rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from qgcore.backends import Request
from qgcore.ir import Counts, Expectation, State
from qgcore.simulation import Noise
from qgcore_pennylane.translation import measurements, to_operation


@dataclass(frozen=True)
class Runner:
    device: qml.devices.Device
    wires: Sequence[Hashable]
    """The device's wire for each qubit."""
    noise: Noise

    @qml.QueuingManager.stop_recording()
    def tape(self, request: Request, values: Sequence[Any]) -> QuantumScript:
        """The request's circuit at ``values``: one for each input, and then each weight."""
        circuit = request.circuit
        if circuit.preparations:
            states = request.initial_states()
            states = qml.math.convert_like(states.astype(complex), values[0]) if values else states
            first = [qml.StatePrep(states if request.rows > 1 else states[0], self.wires)]
        else:
            # A device with no wires of its own would forget idle qubits. Braket takes one a gate.
            busy = {qubit for gate in +circuit.gate_counts for qubit in gate.qubits}
            first = [qml.Identity(w) for qubit, w in enumerate(self.wires) if qubit not in busy]
        value_of = dict(zip(circuit.inputs + circuit.weights, values, strict=True))
        rest = map(cache(lambda step: self._operation(step, value_of)), self.noise.steps(circuit))
        return QuantumScript([*first, *rest], measurements(circuit, self.wires))

    def exact(self, request: Request, values: Sequence[Any]) -> Any:
        """The answer, as the kind of array that ``values`` are."""
        result = self._execute(self.tape(request, values), values)
        measurement = request.circuit.measurement
        if isinstance(measurement, Expectation):
            columns = result if len(measurement.paulis) > 1 else [result]
            result = qml.math.stack(columns, axis=-1)
        elif isinstance(measurement, State):
            # The device's spare wires come last, and stay at 0.
            result = result[..., :: result.shape[-1] >> len(self.wires)]
        # A tape in which nothing varies by row gives just one.
        return qml.math.broadcast_to(result, (request.rows, result.shape[-1]))

    def sample(self, request: Request, shots: int) -> list[dict[str, int]]:
        assert isinstance(request.circuit.measurement, Counts)
        read = [self.wires[qubit] for qubit in request.circuit.measurement.qubits]
        # qml.counts builds a string for each shot, which takes far longer than drawing it.
        results = self._take_shots(request, qml.sample(wires=read), shots)
        digits = np.array(results, np.uint8, order="C").reshape(request.rows, shots, -1) + ord("0")
        tallies = (np.unique(row, return_counts=True) for row in digits.view(f"S{len(read)}"))
        return [
            dict(zip(seen.astype(str).tolist(), n.tolist(), strict=True)) for seen, n in tallies
        ]

    def _take_shots(self, request: Request, measurement: Any, shots: int) -> Any:
        tape = self.tape(request, numpy_values(request))
        tape = tape.copy(measurements=[measurement], shots=shots)
        return qml.execute([tape] * (1 if tape.batch_size else request.rows), self.device)

    def _operation(self, step: Any, value_of: Mapping[str, Any]) -> Operator:
        return to_operation(step, value_of, self.wires)

    def _execute(self, tape: QuantumScript, values: Sequence[Any]) -> Any:
        method = None if qml.math.get_interface(*values) == "numpy" else "backprop"
        return qml.execute([tape], self.device, diff_method=method)[0]


def split_values(inputs: Any, weights: Any) -> list[Any]:
    """A value for each parameter. One row is not broadcast: devices disagree on its shape."""
    return [*(inputs.T if len(inputs) > 1 else inputs[0]), *weights]


def numpy_values(request: Request) -> list[Any]:
    return split_values(request.inputs.astype(float), request.weights.astype(float))
