"""Circuits as plain data, for JSON."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, get_args

from qgcore.errors import InputError
from qgcore.ir.angles import Expression, Parameter, as_angle
from qgcore.ir.circuit import Circuit
from qgcore.ir.gates import Gate
from qgcore.ir.measurements import Expectation, Measurement
from qgcore.ir.operations import Operation, Prepare, Repeat
from qgcore.ir.paulis import PauliSum

_MEASUREMENTS = {kind.__name__.lower(): kind for kind in get_args(Measurement)}
_OPERATION_KEYS = (
    {"gate", "qubits", "angle"},
    {"repeat", "body"},
    {"prepare", "qubits"},
    {"embed", "qubits"},
)


def to_dict(circuit: Circuit) -> dict[str, Any]:
    """The circuit as data that `json.dumps` accepts and `from_dict` reads back exactly."""
    return {
        "n_qubits": circuit.n_qubits,
        "inputs": circuit.inputs,
        "weights": circuit.weights,
        "operations": [_encode(operation) for operation in circuit.operations],
        "measurement": circuit.measurement and _encode_measurement(circuit.measurement),
    }


def from_dict(data: Mapping[str, Any]) -> Circuit:
    """The circuit that `to_dict` wrote."""
    try:
        return Circuit(
            data["n_qubits"],
            map(_decode, data["operations"]),
            _decode_measurement(**data["measurement"]) if data["measurement"] else None,
            inputs=data["inputs"],
            weights=data["weights"],
        )
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"The stored circuit is damaged ({error!r}). Save it again.") from error


def _encode(operation: Operation) -> dict[str, Any]:
    if isinstance(operation, Repeat):
        return {"repeat": operation.times, "body": [_encode(step) for step in operation.body]}
    if isinstance(operation, Gate):
        angle = _encode_angle(operation.angle)
        return {"gate": operation.name, "qubits": operation.qubits, "angle": angle}
    state = operation.state
    if operation.is_embedding:
        return {"embed": [_encode_angle(value) for value in state], "qubits": operation.qubits}
    stored = state if isinstance(state, str) else [(z.real, z.imag) for z in state]
    return {"prepare": stored, "qubits": operation.qubits}


def _decode(data: Mapping[str, Any]) -> Any:
    if not any(data.keys() <= keys for keys in _OPERATION_KEYS):
        raise ValueError(f"no operation has the keys {', '.join(data)}")
    if "repeat" in data:
        return Repeat(map(_decode, data["body"]), data["repeat"])
    if "embed" in data:
        return Prepare(data["qubits"], map(_decode_angle, data["embed"]))
    if "prepare" in data:
        state = data["prepare"]
        return Prepare(
            data["qubits"], state if isinstance(state, str) else [complex(*z) for z in state]
        )
    return Gate(data["gate"], data["qubits"], _decode_angle(data["angle"]))


def _encode_angle(angle: Any) -> Any:
    return asdict(angle) if isinstance(angle, Parameter | Expression) else angle


def _decode_angle(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    if "function" not in data:
        return Parameter(**data)
    arguments = tuple(as_angle(_decode_angle(argument)) for argument in data["arguments"])
    return Expression(data["function"], arguments, data["scale"], data["offset"])


def _encode_measurement(measurement: Measurement) -> dict[str, Any]:
    fields = asdict(measurement)
    if isinstance(measurement, Expectation):
        fields = {"paulis": fields["observables"]}
    return {"kind": type(measurement).__name__.lower(), **fields}


def _decode_measurement(kind: str, **fields: Any) -> Measurement:
    if kind == "expectation":
        fields["paulis"] = [PauliSum(**p) if isinstance(p, dict) else p for p in fields["paulis"]]
    return _MEASUREMENTS[kind](**fields)
