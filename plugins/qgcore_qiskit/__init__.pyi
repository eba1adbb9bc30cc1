from .conversion import from_qiskit as from_qiskit
from .translation import to_qiskit as to_qiskit
