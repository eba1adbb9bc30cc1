"""Cirq: its simulators as backends, and circuits to and from Cirq's own."""

import lazy_loader

from qgcore.backends import Provider

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

provider = Provider(
    "qgcore_cirq.backend:create",
    "Cirq's simulators: exact, with shots or with noise. Cirq alone is cirq:state_vector",
    requires=("cirq",),
    install='pip install ".[cirq]"',
)
