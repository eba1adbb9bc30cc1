"""Qiskit: the Aer simulator as a backend, and circuits to and from Qiskit's own."""

import lazy_loader

from qgcore.backends import Provider

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

provider = Provider(
    "qgcore_qiskit.backend:create",
    "Qiskit's Aer: exact, with shots or with noise. Aer alone is qiskit:statevector",
    requires=("qiskit", "qiskit_aer"),
    install='pip install ".[qiskit]"',
)
