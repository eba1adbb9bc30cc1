"""A `QNode` or `TorchLayer` as a circuit, for ``--circuit``, which has no way to pass shapes."""

import inspect
from collections.abc import Collection
from typing import Any

import pennylane as qml

from qgcore import InputError
from qgcore.ir import Circuit, is_input_name
from qgcore_pennylane.conversion import from_pennylane


def from_layer(source: Any) -> Circuit:
    """A `QNode` has ``weight_shapes`` and ``n_inputs`` as attributes, or beside it in its module.

    A `TorchLayer` knows its shapes. By default there is an input for each of the device's wires.
    """
    shapes = None
    if hasattr(source, "qnode_weights"):
        shapes = {name: tuple(weights.shape) for name, weights in source.qnode_weights.items()}
        source = source.qnode
    if not isinstance(source, qml.QNode):
        return from_pennylane(source)
    known = getattr(inspect.unwrap(source.func), "__globals__", {}) | vars(source)
    arguments = inspect.signature(source.func).parameters
    if shapes is None:
        shapes = {k: v for k, v in known.get("weight_shapes", {}).items() if k in arguments}
    n_inputs = known.get("n_inputs", len(source.device.wires or ())) * ("inputs" in arguments)
    given = [*shapes, *["inputs"] * bool(n_inputs)]
    if unknown := [k for k, v in arguments.items() if k not in given and v.default is v.empty]:
        raise InputError(
            f"The QNode does not say what shape {unknown[0]!r} has. {_cure(unknown, arguments)} "
            "Or pass it through qgcore_pennylane.from_pennylane."
        )
    return from_pennylane(source, shapes, n_inputs=n_inputs)


def _cure(unknown: list[str], arguments: Collection[str]) -> str:
    """An example in the function's own names."""
    weights = [name for name in unknown if not is_input_name(name)]
    settings = [f"weight_shapes = {dict.fromkeys(weights, (2, 4))}"] * bool(weights)
    settings += ["n_inputs = 4"] * ("inputs" in unknown or "inputs" not in arguments)
    renaming = "" if "inputs" in arguments else " The argument for data must be called 'inputs'."
    return f"Define the shapes beside it, as in {' and '.join(settings)}.{renaming}"
