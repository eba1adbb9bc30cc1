"""Cirq: its simulators as backends, and circuits to and from Cirq's own."""

from qgcore.backends import Provider

provider = Provider(
    "qgcore_cirq.backend:CirqBackend",
    "Cirq's simulators: exact, with shots or with noise",
    requires=("cirq",),
    install='pip install ".[cirq]"',
)
