"""PennyLane: its devices as backends, and circuits to and from PennyLane's own."""

from qgcore.backends import Provider

provider = Provider(
    "qgcore_pennylane.backend:PennyLaneBackend",
    "PennyLane's devices: exact with their own gradients, with shots or with noise",
    requires=("pennylane",),
    install='pip install ".[pennylane]"',
)
