"""What a QNode adds to its quantum function: transforms, shots and a device."""

import warnings
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qgcore.errors import InputError

# These change how results are computed and not what they are, so skipping them loses nothing.
_REWRITES = {
    getattr(qml.transforms, name).tape_transform
    for name in (
        "broadcast_expand",
        "cancel_inverses",
        "combine_global_phases",
        "commute_controlled",
        "compile",
        "decompose",
        "merge_amplitude_embedding",
        "merge_rotations",
        "remove_barrier",
        "single_qubit_fusion",
        "split_non_commuting",
        "split_to_single_terms",
        "unitary_to_rot",
    )
}


def transformed(tape: QuantumScript, node: qml.QNode) -> QuantumScript:
    """The tape after the node's transforms, which must leave one circuit and its results alone."""
    transforms = list(node.compile_pipeline)
    while transforms and transforms[-1].tape_transform in _REWRITES:
        transforms.pop()
    for transform in transforms:
        if transform.tape_transform is None or transform.is_informative:
            raise _refusal(transform)
        tapes, finish = transform.tape_transform(tape, *transform.args, **transform.kwargs)
        if len(tapes) != 1 or not _passes_on(finish):
            raise _refusal(transform)
        (tape,) = tapes
    return tape


def check_settings(source: Any) -> None:
    """Speak up about a QNode's or tape's settings that belong to a backend in qgcore."""
    device = getattr(source, "device", None)
    if hasattr(device, "original_device"):
        raise InputError(
            "The QNode's device is transformed, as by qml.add_noise, and a circuit cannot hold "
            "that. Transform the QNode, or convert its func and pass the device to get_backend."
        )
    if getattr(device, "readout_err", None):
        raise InputError(
            "The QNode's device has readout errors, and a circuit holds no noise. Convert the "
            "node's func, and set the backend's readout."
        )
    if shots := getattr(source, "shots", None):
        warnings.warn(
            "A converted circuit has no shots of its own, and gives exact results. To sample, run "
            f"it on qgcore.get_backend(shots={shots.total_shots}).",
            stacklevel=3,
        )


def _passes_on(finish: Any) -> bool:
    """Whether a transform's last step hands back the very result that it was given."""
    result = np.zeros(1)
    try:
        return finish((result,)) is result
    except (TypeError, ValueError, IndexError):
        return False


def _refusal(transform: Any) -> InputError:
    name = getattr(transform.tape_transform, "__name__", transform)
    return InputError(
        f"The QNode's transform {name} does more than rewrite its circuit: it runs several, or "
        "changes their results. Convert the QNode without it."
    )
