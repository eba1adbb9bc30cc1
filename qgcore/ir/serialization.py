"""Circuits as plain data, for JSON."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, get_args

from qgcore.errors import InputError
from qgcore.ir.angles import Parameter
from qgcore.ir.circuit import Circuit
from qgcore.ir.gates import Gate
from qgcore.ir.measurements import Measurement
from qgcore.ir.operations import Operation, Prepare, Repeat

_MEASUREMENTS = {kind.__name__.lower(): kind for kind in get_args(Measurement)}


def to_dict(circuit: Circuit) -> dict[str, Any]:
    """The circuit as data that `json.dumps` accepts and `from_dict` reads back exactly."""
    measurement = circuit.measurement
    return {
        "n_qubits": circuit.n_qubits,
        "inputs": circuit.inputs,
        "weights": circuit.weights,
        "operations": [_encode(operation) for operation in circuit.operations],
        "measurement": measurement
        and {"kind": type(measurement).__name__.lower(), **asdict(measurement)},
    }


def from_dict(data: Mapping[str, Any]) -> Circuit:
    """The circuit that `to_dict` wrote."""
    try:
        fields = dict(data["measurement"] or {})
        return Circuit(
            data["n_qubits"],
            map(_decode, data["operations"]),
            _MEASUREMENTS[fields.pop("kind")](**fields) if fields else None,
            inputs=data["inputs"],
            weights=data["weights"],
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The stored circuit is damaged ({error!r}). Save it again.") from error


def _encode(operation: Operation) -> dict[str, Any]:
    if isinstance(operation, Repeat):
        return {"repeat": operation.times, "body": [_encode(step) for step in operation.body]}
    if isinstance(operation, Prepare):
        state = operation.state
        stored = state if isinstance(state, str) else [(z.real, z.imag) for z in state]
        return {"prepare": stored, "qubits": operation.qubits}
    angle = asdict(operation.angle) if isinstance(operation.angle, Parameter) else operation.angle
    return {"gate": operation.name, "qubits": operation.qubits, "angle": angle}


def _decode(data: Mapping[str, Any]) -> Any:
    if "repeat" in data:
        return Repeat(map(_decode, data["body"]), data["repeat"])
    if "prepare" in data:
        state = data["prepare"]
        return Prepare(
            data["qubits"], state if isinstance(state, str) else [complex(*z) for z in state]
        )
    angle = data["angle"]
    return Gate(
        data["gate"], data["qubits"], Parameter(**angle) if isinstance(angle, dict) else angle
    )
