"""Gradients for a backend without its own, from pairs of runs at displaced parameters."""

from collections import defaultdict
from functools import lru_cache
from math import pi, prod
from typing import Literal, NamedTuple, get_args

import numpy as np

from qgcore.backends import Backend, Request, check_memory
from qgcore.errors import InputError
from qgcore.execution.checks import answer_shape
from qgcore.ir import GATES, Circuit, Gate, Operation, Parameter, State, decompose

GradientMethod = Literal["auto", "backend", "shift", "difference", "spsa"]
"""How a gradient is found. `qgcore.differentiate` explains each."""
GRADIENT_METHODS = get_args(GradientMethod)

# How far a difference turns all of one parameter's gates together, in radians. An exact step
# balances truncation against rounding, near 1e-9; a sampled one must stand clear of shot noise.
EXACT_STEP = 5e-5
SAMPLED_STEP = 0.2

MAX_SHIFTS_PER_PARAMETER = 3
CHUNK_VALUES = 2**24

_SHIFTABLE_GATES = frozenset(
    name for name, kind in GATES.items() if kind.is_pauli_rotation or not kind.takes_angle
)


class Probes(NamedTuple):
    """The gradient is the sum over k of (f(+steps[k]) − f(−steps[k])) · credit[k]."""

    request: Request
    steps: np.ndarray
    """(probes, the inputs of ``request``)."""
    credit: np.ndarray
    """(probes, the original inputs and then weights)."""

    def displaced(self) -> Request:
        """Each row once for each step, forwards and then backwards."""
        base, repeats = self.request, 2 * len(self.steps)
        inputs = base.inputs[:, None, None] + np.stack([self.steps, -self.steps], axis=1)
        inputs = inputs.reshape(base.rows * repeats, -1).astype(base.inputs.dtype)
        states = {name: rows.repeat(repeats, axis=0) for name, rows in base.states.items()}
        return Request(base.circuit, inputs, base.weights, states)

    def slopes(self, values: np.ndarray, cotangent: np.ndarray) -> np.ndarray:
        """Each row's gradient, from the answer to the `displaced` request."""
        values = values.reshape(len(cotangent), len(self.steps), 2, -1)
        changes = values[:, :, 0] - values[:, :, 1]
        return np.vecdot(cotangent.reshape(len(cotangent), 1, -1), changes).real @ self.credit


class GradientEstimator:
    """Chooses how to displace a request's parameters."""

    def __init__(self, request: Request, backend: Backend, method: GradientMethod) -> None:
        circuit = request.circuit
        names = [name for kind in request.wrt for name in getattr(circuit, kind)]
        moved = frozenset(names).intersection(_total_turns(circuit))
        is_state = isinstance(circuit.measurement, State)
        if method == "auto":
            shifts = sum(n for gate, n in circuit.gate_counts.items() if _name(gate) in moved)
            is_dear = shifts > MAX_SHIFTS_PER_PARAMETER * len(moved) and not backend.shots
            method = "difference" if is_state or is_dear else "shift"
        if method == "shift" and is_state:
            raise InputError(
                "Parameter shift does not apply to a State. Use gradient='difference'."
            )
        self._backend, self._method, self._moved = backend, method, moved
        self.n_probes = len(_one_input_per_gate(circuit, moved)[1] if method == "shift" else moved)
        if method == "spsa":
            self.n_probes = min(1, self.n_probes)

        width = prod(answer_shape(request)[1:]) + self.n_probes + len(circuit.columns)
        width += sum(state.shape[1] for state in request.states.values())
        row_values = max(1, 2 * self.n_probes * width)
        # Each call to a paid backend is a job to pay for.
        is_paid = backend.capabilities.costs_money
        self.rows_at_once = max(1, request.rows if is_paid else CHUNK_VALUES // row_values)
        check_memory(
            24 * row_values * min(request.rows, self.rows_at_once),
            f"A gradient from {2 * self.n_probes:,} circuits a row",
            "Use gradient='spsa', or a backend with its own gradients, such as 'native'.",
        )

    def probes(self, chunk: Request) -> Probes:
        if self._method == "shift":
            return _shift_probes(chunk, self._moved)
        is_spsa = self._method == "spsa"
        return _difference_probes(chunk, self._moved, self._backend, all_at_once=is_spsa)


def _shift_probes(request: Request, moved: frozenset[str]) -> Probes:
    original = request.circuit
    circuit, angles = _one_input_per_gate(original, moved)
    columns = [np.broadcast_to(request.angle(angle), request.rows) for angle in angles]
    inputs = np.column_stack([request.inputs, *columns]).astype(request.inputs.dtype)
    credit = np.zeros((len(angles), len(original.columns)))
    for probe, angle in enumerate(angles):
        credit[probe, original.columns[angle.name]] = angle.scale / 2
    steps = pi / 2 * np.eye(len(angles), inputs.shape[1], k=len(original.inputs))
    return Probes(Request(circuit, inputs, request.weights, request.states), steps, credit)


@lru_cache(maxsize=32)
def _one_input_per_gate(circuit: Circuit, moved: frozenset[str]) -> tuple[Circuit, list[Parameter]]:
    """Give each Pauli rotation of a moved parameter an input of its own, and list their angles."""
    operations: list[Operation] = list(circuit.preparations)
    angles: list[Parameter] = []
    inputs = list(circuit.inputs)
    for gate in decompose(circuit, _SHIFTABLE_GATES).gates():
        if isinstance(gate.angle, Parameter) and gate.angle.name in moved:
            inputs.append(f"_shift{len(angles)}")
            angles.append(gate.angle)
            gate = Gate(gate.name, gate.qubits, Parameter(inputs[-1]))
        operations.append(gate)
    return circuit.replace(operations=operations, inputs=inputs), angles


def _difference_probes(
    request: Request, moved: frozenset[str], backend: Backend, *, all_at_once: bool
) -> Probes:
    circuit = weights_as_inputs(request.circuit)
    inputs = np.hstack([request.inputs, np.tile(request.weights, (request.rows, 1))], dtype=float)
    turn, turns = SAMPLED_STEP if backend.shots else EXACT_STEP, _total_turns(circuit)
    sizes = np.array([turn / turns[name] if name in moved else 0 for name in circuit.inputs])
    if all_at_once:
        steps = sizes * backend.rng.choice([-1, 1], size=(1, len(sizes)))
    else:
        steps = np.diag(sizes)[sizes > 0]
    credit = np.divide(0.5, steps, out=np.zeros_like(steps), where=steps != 0)
    return Probes(Request(circuit, inputs, np.empty(0), request.states), steps, credit)


@lru_cache(maxsize=32)
def weights_as_inputs(circuit: Circuit) -> Circuit:
    """The circuit with its weights as further inputs, so that each row has weights of its own."""
    return circuit.replace(inputs=circuit.inputs + circuit.weights, weights=())


@lru_cache(maxsize=32)
def _total_turns(circuit: Circuit) -> dict[str, float]:
    """For each parameter that has any effect, how far one unit of it turns all its gates."""
    turns: dict[str, float] = defaultdict(float)
    for gate, count in circuit.gate_counts.items():
        if isinstance(gate.angle, Parameter) and gate.angle.scale * count:
            turns[gate.angle.name] += abs(gate.angle.scale) * count
    return dict(turns)


def _name(gate: Gate) -> str | None:
    return gate.angle.name if isinstance(gate.angle, Parameter) else None
