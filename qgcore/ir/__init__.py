"""The circuit IR. Qubit 0 is the leftmost, most significant bit; rotations are exp(−iθP/2)."""

from qgcore.ir.angles import (
    Angle,
    Expression,
    Parameter,
    apply_function,
    fold,
    parameter_names,
    parameters,
)
from qgcore.ir.ansatz import Ansatz, get_ansatz
from qgcore.ir.circuit import Circuit
from qgcore.ir.decomposition import decompose, rewrite_gates
from qgcore.ir.drawing import draw
from qgcore.ir.functions import FUNCTIONS
from qgcore.ir.gates import DELAY, GATES, Gate, gate_matrix
from qgcore.ir.importing import (
    CircuitBuilder,
    check_no_options,
    element_names,
    expectation_of,
    is_input_name,
    split_parameters,
)
from qgcore.ir.measurements import Counts, Expectation, Fidelity, Measurement, Probabilities, State
from qgcore.ir.operations import NORM_TOLERANCE, Operation, Prepare, Repeat, unroll
from qgcore.ir.paulis import PauliString, PauliSum, PauliTerm, pauli_rotation, trotter_steps
from qgcore.ir.qasm import from_qasm, to_qasm
from qgcore.ir.serialization import from_dict, to_dict
from qgcore.ir.symbolic import fold_elementary, from_sympy, to_sympy
from qgcore.ir.synthesis import MAX_MATRIX_QUBITS, Unitary

__all__ = [
    "DELAY",
    "FUNCTIONS",
    "GATES",
    "MAX_MATRIX_QUBITS",
    "NORM_TOLERANCE",
    "Angle",
    "Ansatz",
    "Circuit",
    "CircuitBuilder",
    "Counts",
    "Expectation",
    "Expression",
    "Fidelity",
    "Gate",
    "Measurement",
    "Operation",
    "Parameter",
    "PauliString",
    "PauliSum",
    "PauliTerm",
    "Prepare",
    "Probabilities",
    "Repeat",
    "State",
    "Unitary",
    "apply_function",
    "check_no_options",
    "decompose",
    "draw",
    "element_names",
    "expectation_of",
    "fold",
    "fold_elementary",
    "from_dict",
    "from_qasm",
    "from_sympy",
    "gate_matrix",
    "get_ansatz",
    "is_input_name",
    "parameter_names",
    "parameters",
    "pauli_rotation",
    "rewrite_gates",
    "split_parameters",
    "to_dict",
    "to_qasm",
    "to_sympy",
    "trotter_steps",
    "unroll",
]
