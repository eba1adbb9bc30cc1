from .conversion import from_qiskit as from_qiskit
from .export import to_qiskit as to_qiskit
