"""``default.mixed`` on torch's tensors, with which it applies a channel several times as fast."""

from collections.abc import Mapping, Sequence
from typing import Any

import pennylane as qml
from pennylane.operation import Operator
from pennylane.ops.qubit.attributes import diagonal_in_z_basis
from pennylane.tape import QuantumScript

from qgcore_pennylane.tapes import Runner


class MixedRunner(Runner):
    def _execute(self, tape: QuantumScript, values: Sequence[Any]) -> Any:
        # The device takes square roots of its probabilities, so the slope at a zero is NaN.
        reduced = tape.copy(measurements=[qml.density_matrix(tape.measurements[0].wires)])
        return qml.math.real(qml.math.einsum("...ii->...i", super()._execute(reduced, values)))

    def _operation(self, step: Any, value_of: Mapping[str, Any]) -> Operator:
        operation = super()._operation(step, value_of)
        # The device rounds these gates' tensors to single precision, or cuts them from the graph.
        if operation.num_params and operation in diagonal_in_z_basis:
            return qml.QubitUnitary(operation.matrix(), operation.wires)
        return operation
