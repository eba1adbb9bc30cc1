"""Gradients for any backend: its own, or from pairs of runs at displaced parameters."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from math import pi, prod
from typing import Literal, NamedTuple, get_args

import numpy as np

from qgcore.backends import Backend, Gradient, Request, check_memory
from qgcore.errors import InputError
from qgcore.execution.checks import answer_shape
from qgcore.execution.evaluation import evaluate, evaluate_with_own_gradient
from qgcore.execution.plan import Evaluation
from qgcore.ir import GATES, Circuit, Gate, Operation, Parameter, State, decompose

GradientMethod = Literal["auto", "backend", "shift", "difference", "spsa"]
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


def evaluate_with_pullback(
    request: Request, backend: Backend, method: GradientMethod
) -> Evaluation:
    """The answer and its pullback, which runs the displaced circuits only when it is called."""
    if method in ("auto", "backend"):
        if evaluation := evaluate_with_own_gradient(request, backend):
            return evaluation
        if method == "backend":
            raise InputError(f"{backend!r} cannot differentiate this circuit. Use gradient='auto'.")
    circuit = request.circuit
    names = [name for kind in request.wrt for name in getattr(circuit, kind)]
    moved = frozenset(names).intersection(_total_turns(circuit))
    is_state = isinstance(circuit.measurement, State)
    if method == "auto":
        shifts = sum(n for gate, n in circuit.gate_counts.items() if _name(gate) in moved)
        is_dear = shifts > MAX_SHIFTS_PER_PARAMETER * len(moved) and not backend.shots
        method = "difference" if is_state or is_dear else "shift"
    if method == "shift" and is_state:
        raise InputError("Parameter shift does not apply to a State. Use gradient='difference'.")

    def make_probes(chunk: Request) -> Probes:
        if method == "shift":
            return _shift_probes(chunk, moved)
        return _difference_probes(chunk, moved, backend, all_at_once=method == "spsa")

    probe_count = len(_one_input_per_gate(circuit, moved)[1]) if method == "shift" else len(moved)
    pullback = _pullback(request, backend, make_probes, probe_count)
    return evaluate([request], backend)[0], pullback


def _pullback(
    request: Request, backend: Backend, make_probes: Callable[[Request], Probes], probe_count: int
) -> Callable[[np.ndarray], Gradient]:
    n_inputs, n_weights = request.inputs.shape[1], len(request.weights)
    width = prod(answer_shape(request)[1:]) + probe_count + n_inputs + n_weights
    width += sum(state.shape[1] for state in request.states.values())
    row_values = 2 * probe_count * width
    check_memory(
        24 * row_values,
        f"A gradient from {2 * probe_count:,} circuits a row",
        "Use gradient='spsa', or a backend with its own gradients, such as 'native'.",
    )
    size = max(1, CHUNK_VALUES // max(1, row_values))

    # A second call, with another cotangent, must not pay for the same circuits again.
    @lru_cache(maxsize=1)
    def measure(start: int) -> tuple[np.ndarray, np.ndarray]:
        probes = make_probes(request.take(slice(start, start + size)))
        base = probes.request
        inputs = base.inputs[:, None, None] + np.stack([probes.steps, -probes.steps], axis=1)
        repeats = 2 * len(probes.steps)
        states = {name: rows.repeat(repeats, axis=0) for name, rows in base.states.items()}
        displaced = Request(
            base.circuit,
            inputs.reshape(base.rows * repeats, -1).astype(base.inputs.dtype),
            base.weights,
            states,
        )
        values = evaluate([displaced], backend)[0].reshape(base.rows, len(probes.steps), 2, -1)
        return values[:, :, 0] - values[:, :, 1], probes.credit

    def pullback(cotangent: np.ndarray) -> Gradient:
        by_row = np.zeros((request.rows, n_inputs + n_weights))
        for start in range(0, request.rows if probe_count else 0, size):
            changes, credit = measure(start)
            slopes = cotangent[start : start + size].reshape(len(changes), 1, -1)
            by_row[start : start + size] = np.vecdot(slopes, changes).real @ credit
        return Gradient(by_row[:, :n_inputs], by_row[:, n_inputs:].sum(axis=0))

    return pullback


def _shift_probes(request: Request, moved: frozenset[str]) -> Probes:
    original = request.circuit
    circuit, angles = _one_input_per_gate(original, moved)
    columns = [np.broadcast_to(request.angle(angle), request.rows) for angle in angles]
    inputs = np.column_stack([request.inputs, *columns]).astype(request.inputs.dtype)
    credit = np.zeros((len(angles), len(original.inputs + original.weights)))
    column_of = {name: column for column, name in enumerate(original.inputs + original.weights)}
    for probe, angle in enumerate(angles):
        credit[probe, column_of[angle.name]] = angle.scale / 2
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
    circuit = _weights_as_inputs(request.circuit)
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
def _weights_as_inputs(circuit: Circuit) -> Circuit:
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
