"""Chooses how the `qiskit` backend runs."""

from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator

from qgcore.backends import Backend, Noise
from qgcore.errors import InputError, check_choice
from qgcore_qiskit.aer import METHODS, AerBackend
from qgcore_qiskit.batch import StateVectorBackend
from qgcore_qiskit.sampler import SamplerBackend

LOCAL_PACKAGES = ("qiskit_aer.", "qiskit.providers.", "qiskit_ibm_runtime.fake_provider.")


def create(
    *,
    device: str | BackendV2 | None = None,
    depolarizing: float = 0.0,
    readout: float = 0.0,
    free: bool = False,
    shots: int | None = None,
    seed: int | None = None,
    reuse: bool | None = None,
) -> Backend:
    """The `qiskit` backend. `Noise` explains the rates, and `Backend` the last three arguments.

    Args:
        device: One of Aer's `METHODS`, or an `AerSimulator` or other `BackendV2` that you have
            configured. The default is ``statevector`` or, with noise, ``density_matrix``.
        free: True says that a device charges nothing. Any but a known local simulator is
            otherwise held to the budget.
    """
    noise = Noise(depolarizing, readout)
    settings = {"shots": shots, "seed": seed, "reuse": reuse}
    if isinstance(device, str):
        check_choice("Aer method", device, METHODS)
    if device in (None, "statevector") and not (noise or shots):
        return StateVectorBackend(shots=shots, seed=seed, reuse=reuse)
    if isinstance(device, str | None):
        # Aer's default drops Schmidt coefficients of up to 1e-8, which would show in answers.
        device = AerSimulator(
            method=device or "automatic", matrix_product_state_truncation_threshold=1e-28
        )
    if not isinstance(device, BackendV2):
        raise InputError(f"A Qiskit device is an Aer method or a BackendV2, not {device!r}.")

    if _is_ideal_aer(device):
        method = device.options.method
        if method in (None, "automatic"):
            method = "density_matrix" if noise else "statevector"
        if method in METHODS:
            return AerBackend(device, method, noise, **settings)
    if noise:
        raise InputError(
            f"Qiskit's {device.name!r} runs as it is configured. Drop depolarizing and readout."
        )
    is_free = free is True or type(device).__module__.startswith(LOCAL_PACKAGES)
    return SamplerBackend(device, costs_money=not is_free, **settings)


def _is_ideal_aer(device: BackendV2) -> bool:
    if not isinstance(device, AerSimulator) or device.configuration().coupling_map:
        return False
    return device.options.noise_model is None or device.options.noise_model.is_ideal()
