"""Qiskit: the Aer simulator as a backend, and circuits to and from Qiskit's own."""

from qgcore.backends import Provider

provider = Provider(
    "qgcore_qiskit.backend:QiskitBackend",
    "Qiskit's Aer simulator: exact, with shots or with noise",
    requires=("qiskit", "qiskit_aer"),
    install='pip install ".[qiskit]"',
)
