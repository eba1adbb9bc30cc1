"""Turns the caller's values into a `Request`, and refuses one that a backend cannot run."""

from collections.abc import Collection, Mapping
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from qgcore.backends import Backend, Gradient, Request, check_memory
from qgcore.errors import InputError, check_choice
from qgcore.ir import NORM_TOLERANCE, Circuit, Counts, Expectation, Fidelity, Probabilities, State

ALWAYS_FITS = 2**24
"""Bytes. Small calls are spared the wording of a refusal that cannot come."""


def make_request(
    circuit: Circuit,
    inputs: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    states: Mapping[str, ArrayLike] | None = None,
    wrt: Collection[str] = Gradient._fields,
) -> Request:
    """Check values against a circuit, and bring them to one precision and one number of rows."""
    check_circuit(circuit)
    if circuit.measurement is None:
        raise InputError("The circuit has no measurement. Add one: circuit.replace(measurement=…).")
    wanted = frozenset([wrt] if isinstance(wrt, str) else wrt)
    for name in wanted.difference(Gradient._fields):
        check_choice("kind of parameter", name, Gradient._fields)
    rows = np.empty((1, 0), np.float32) if inputs is None else _real("inputs", inputs)
    shared = _real("weights", np.empty(0, np.float32) if weights is None else weights).ravel()
    if rows.ndim != 2 or rows.shape[1] != len(circuit.inputs):
        raise InputError(
            f"The circuit takes inputs of shape (rows, {len(circuit.inputs)}), "
            f"not {None if inputs is None else rows.shape}."
        )
    if len(shared) != len(circuit.weights):
        raise InputError(f"The circuit takes {len(circuit.weights)} weights, not {len(shared)}.")
    is_single = (inputs is not None or weights is not None) and (
        rows.dtype == shared.dtype == np.float32
    )
    dtype = np.float32 if is_single else np.float64

    states = states or {}
    if states.keys() != circuit.state_widths.keys():
        raise InputError(
            f"The circuit needs the states {sorted(circuit.state_widths)}, not {sorted(states)}."
        )
    # A pullback runs later, so it needs values of its own that the caller cannot change.
    copy = bool(wanted)
    rows, shared = rows.astype(dtype, copy=copy), shared.astype(dtype)
    amplitudes = {
        name: _states(name, states[name], width, dtype, copy)
        for name, width in circuit.state_widths.items()
    }
    if amplitudes:
        lengths = {name: len(array) for name, array in {"inputs": rows, **amplitudes}.items()}
        if len(set(lengths.values()) - {1}) > 1:
            raise InputError(f"The numbers of rows differ: {lengths}. Give one row, or all.")
        count = max(set(lengths.values()) - {1}, default=1)
        rows = _with_rows(rows, count)
        amplitudes = {name: _with_rows(array, count) for name, array in amplitudes.items()}
    return Request(circuit, rows, shared, amplitudes, wanted)


def check_circuit(circuit: object) -> None:
    if not isinstance(circuit, Circuit):
        raise InputError(
            f"Only a qgcore.Circuit runs, not a {type(circuit).__module__}."
            f"{type(circuit).__name__}. Convert an SDK's with its plugin's from_qiskit, "
            "from_pennylane or from_cirq."
        )


def check_runnable(request: Request, backend: Backend) -> None:
    """Refuse a measurement that the backend cannot make, or an answer too large to hold."""
    measurement, offered = request.circuit.measurement, backend.capabilities.measurements
    needs_state = isinstance(measurement, State) or (
        isinstance(measurement, Fidelity) and measurement.method == "overlap"
    )
    if backend.shots is None and (isinstance(measurement, Counts) or offered == {Counts}):
        raise InputError(
            f"Counts on {backend.name!r} need a number of shots. Set --shots (shots=)."
        )
    if needs_state and (backend.shots or State not in offered):
        raise InputError(
            f"{backend!r} gives no state vectors. Use 'native' with no shots, or measure "
            "something that a device can: probabilities, or fidelity by 'uncompute' or 'swap'."
        )
    if (
        not isinstance(measurement, Counts)
        and (size := prod(answer_shape(request))) > ALWAYS_FITS // 16
    ):
        check_memory(
            size * answer_dtype(request).itemsize,
            f"The answer for {request.rows:,} row(s) on {request.circuit.n_qubits} qubits",
            "Use fewer qubits or rows, or measure expectations.",
        )


def check_width(circuit: Circuit, itemsize: int, backend: Backend) -> None:
    """Refuse a circuit that the backend cannot hold, before anything of its size is built."""
    n_qubits, able = circuit.n_qubits, backend.capabilities
    if able.max_qubits is not None and n_qubits > able.max_qubits:
        raise InputError(
            f"The circuit needs {n_qubits} qubits, and {backend.name!r} has {able.max_qubits}. "
            "Use fewer qubits, or a wider backend."
        )
    # A simulator needs the state and about one working copy.
    if able.dense and (n_bytes := 4 * itemsize << n_qubits) > ALWAYS_FITS:
        check_memory(
            n_bytes,
            f"Simulating {n_qubits} qubits",
            "Use fewer qubits, or the backend 'qiskit:matrix_product_state'. Light cones do not "
            "serve states, fidelities, noise or narrow=False.",
        )


def answer_shape(request: Request) -> tuple[int, ...]:
    return request.rows, *row_shape(request.circuit)


def row_shape(circuit: Circuit) -> tuple[int, ...]:
    """The shape of one row's answer."""
    match circuit.measurement:
        case Expectation(observables=observables):
            return (len(observables),)
        case Probabilities(qubits):
            return (2 ** len(qubits),)
        case State():
            return (2**circuit.n_qubits,)
    return ()


def answer_dtype(request: Request) -> np.dtype:
    dtype, is_complex = request.inputs.dtype, isinstance(request.circuit.measurement, State)
    return np.promote_types(dtype, np.complex64) if is_complex else dtype


def _real(name: str, values: ArrayLike) -> np.ndarray:
    array = _numbers(name, values)
    if array.dtype.kind == "c":
        raise InputError(f"The {name} are angles, so they must be real, not complex.")
    return array


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
        is_finite = np.isfinite(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be a rectangular array of numbers.") from error
    if np.count_nonzero(is_finite) < array.size:
        where = np.argwhere(~is_finite)[0].tolist()
        raise InputError(
            f"The {name} hold {array[tuple(where)]} at index {where}. Fill in or remove that value."
        )
    return array


def _states(name: str, values: ArrayLike, n_qubits: int, dtype: type, copy: bool) -> np.ndarray:
    states = np.atleast_2d(_numbers(f"{name!r} states", values))
    # A large state in single precision is not doubled.
    is_single = states.dtype == np.complex64 and dtype is np.float32
    states = states.astype(np.complex64 if is_single else complex, copy=copy)
    if states.ndim != 2 or states.shape[1] != 2**n_qubits:
        raise InputError(
            f"The {name!r} states must have shape (rows, {2**n_qubits}), not {states.shape}."
        )
    # Sums in single precision drift, so they are kept short.
    pieces = states.reshape(len(states), -(-(2**n_qubits) // 1024), min(1024, 2**n_qubits))
    norms = np.sqrt(np.vecdot(pieces, pieces).real.sum(axis=1, dtype=float))
    worst = np.abs(norms - 1).max(initial=0)
    if worst > NORM_TOLERANCE:
        row = np.abs(norms - 1).argmax()
        raise InputError(
            f"Row {row} of the {name!r} states has norm {norms[row]:.6g}, not 1. "
            "Divide each state by its norm."
        )
    is_normal = worst < (1e-6 if is_single else 1e-13)
    return states if is_normal else (states / norms[:, None]).astype(states.dtype, copy=False)


def _with_rows(array: np.ndarray, rows: int) -> np.ndarray:
    return array if len(array) == rows else np.broadcast_to(array, (rows, array.shape[1]))
