"""PennyLane: its devices as backends, and circuits to and from PennyLane's own."""

import lazy_loader

from qgcore.backends import Provider

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

provider = Provider(
    "qgcore_pennylane.backend:create",
    "PennyLane's devices: exact, with shots or with noise. A device alone is pennylane:NAME",
    requires=("pennylane",),
    install='pip install ".[pennylane]"',
)
