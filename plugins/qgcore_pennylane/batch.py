"""Simulates all of a request's rows with the kernels of ``default.qubit``, with no tape."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pennylane as qml
from pennylane.devices.qubit import apply_operation

from qgcore.backends import Request
from qgcore.simulation import KEPT_STEPS, Diagonal, Evolve, StateVectorSimulator, Step
from qgcore_pennylane.tapes import numpy_values
from qgcore_pennylane.translation import to_operation


class PennyLaneStateBackend(StateVectorSimulator):
    """State vectors, through `apply_operation`, broadcast over the rows."""

    computed_by = "qgcore with PennyLane"
    counterpart = "pennylane:default.qubit"
    chunk_amplitudes = 2**19

    def bind(self, request: Request) -> Evolve:
        circuit = request.circuit
        value_of = dict(zip(circuit.inputs + circuit.weights, numpy_values(request), strict=True))
        # Wire 0 is the axis that holds the adjoint method's pair of states.
        wires = range(1, circuit.n_qubits + 1)

        @lru_cache(KEPT_STEPS)
        def translate(step: Step) -> np.ndarray | qml.operation.Operator:
            if not isinstance(step, Diagonal):
                return to_operation(step, value_of, wires)
            return np.moveaxis(step.phases_by_qubit(request)[None], -1, 0)

        @qml.QueuingManager.stop_recording()
        def evolve(states: np.ndarray, steps: Iterable[Step]) -> np.ndarray:
            tensor = np.moveaxis(states.reshape(len(states), *[2] * len(wires), -1), -1, 0)
            for own in map(translate, steps):
                if isinstance(own, np.ndarray):
                    tensor = tensor * own
                else:
                    tensor = apply_operation(own, tensor, is_state_batched=True)
            return np.moveaxis(tensor, 0, -1).reshape(states.shape)

        return evolve
