"""The default engine: a state-vector simulator in Numba, with adjoint gradients."""

from qgcore.backends import Provider

provider = Provider(
    "qgcore_native.backend:NativeBackend",
    "qgcore's own state-vector simulator: exact or with shots, with adjoint gradients",
)
