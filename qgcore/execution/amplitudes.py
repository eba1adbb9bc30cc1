"""The gradient by a prepared state's real amplitudes, from further runs of the circuit.

The part of it along the state itself is arbitrary, since normalising the state takes that away.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from qgcore.backends import Backend, Request
from qgcore.execution.chunks import CHUNK_AMPLITUDES
from qgcore.execution.observables import as_strings
from qgcore.ir import Circuit, Expectation, Fidelity, Prepare, State
from qgcore.ir.operations import inverse
from qgcore.simulation import slope_by_states

Run = Callable[[Request], np.ndarray]

MAX_UNDONE_QUBITS = 24
STEP = 0.75
"""Any step is exact. A long one stands clear of shot noise, and one of 1 could cancel the state."""


def slopes_by_amplitudes(
    request: Request,
    name: str,
    moving: Sequence[int],
    cotangent: np.ndarray,
    backend: Backend,
    run: Run,
) -> np.ndarray:
    """∂loss/∂amplitudes of the state ``name``, (rows, 2**k). The ``moving`` ones are needed."""
    circuit, able = request.circuit, backend.capabilities
    has_states = State in able.measurements and not (backend.shots or able.noisy)
    can_undo = isinstance(circuit.measurement, State) or (
        has_states and circuit.n_qubits <= MAX_UNDONE_QUBITS
    )
    slopes = np.zeros(request.states[name].shape)
    per_row = 2**circuit.n_qubits if can_undo else 2 * len(moving) << circuit.state_widths[name]
    size = max(1, request.rows if able.costs_money else CHUNK_AMPLITUDES // per_row)
    for start in range(0, request.rows, size):
        rows = slice(start, start + size)
        chunk = request.take(rows)
        if can_undo:
            slopes[rows] = _by_undoing(chunk, name, cotangent[rows], run)
        else:
            slopes[rows, moving] = _by_displacing(chunk, name, moving, cotangent[rows], run)
    return slopes


def _by_undoing(request: Request, name: str, cotangent: np.ndarray, run: Run) -> np.ndarray:
    """Two runs: one for the final state, and one that takes the loss's slope back from there."""
    circuit = request.circuit
    forwards, backwards = _there_and_back(circuit)
    states = {each: request.states[each] for each in forwards.state_widths}
    final = run(replace(request, circuit=forwards, states=states)).astype(complex)
    slope = _by_final_states(request, final, cotangent)
    # A backend may change the global phase. So the slope's part along the state is set to a known
    # positive value, by which the phase can be found again.
    along = 1e-30 + np.sqrt(np.vecdot(slope, slope).real)
    slope = slope + (along - np.vecdot(final, slope))[:, None] * final
    norms = np.sqrt(np.vecdot(slope, slope).real)[:, None]
    undone = run(replace(request, circuit=backwards, states={"slope": slope / norms}))
    initial = request.initial_states()
    undone = undone * (norms * np.sign(np.vecdot(undone, initial))[:, None])

    qubits = next(step.qubits for step in circuit.preparations if step.state == name)

    def by_register(states: np.ndarray) -> np.ndarray:
        split = states.reshape(request.rows, *[2] * circuit.n_qubits)
        moved = np.moveaxis(split, np.add(qubits, 1), range(1, len(qubits) + 1))
        return moved.reshape(request.rows, 2 ** len(qubits), -1)

    others = np.einsum("ra,rab->rb", request.states[name], by_register(initial))
    return np.einsum("rb,rab->ra", others.conj(), by_register(undone)).real


def _by_final_states(request: Request, final: np.ndarray, cotangent: np.ndarray) -> np.ndarray:
    circuit = request.circuit
    if isinstance(circuit.measurement, Fidelity):
        targets = request.states[circuit.measurement.target]
        return (2 * cotangent * np.vecdot(targets, final))[:, None] * targets
    if isinstance(circuit.measurement, Expectation):
        circuit, shares = as_strings(circuit)
        cotangent = cotangent @ shares.T
    assert circuit.measurement is not None
    return slope_by_states(circuit.measurement, final.T, cotangent.T).T


def _by_displacing(
    request: Request, name: str, moving: Sequence[int], cotangent: np.ndarray, run: Run
) -> np.ndarray:
    """Two runs for each amplitude. Answers are quadratic in it, so the difference is exact."""
    repeats = 2 * len(moving)
    displaced = request.take(np.arange(request.rows).repeat(repeats))
    states = displaced.states[name].reshape(request.rows, len(moving), 2, -1)
    states[:, np.arange(len(moving)), :, moving] += [STEP, -STEP]
    squares = np.vecdot(states, states).real
    states /= np.sqrt(squares)[..., None]
    values = run(displaced).reshape(*squares.shape, -1) * squares[..., None]
    changes = values[:, :, 0] - values[:, :, 1]
    return np.vecdot(cotangent.reshape(request.rows, 1, -1), changes) / (2 * STEP)


@lru_cache(maxsize=16)
def _there_and_back(circuit: Circuit) -> tuple[Circuit, Circuit]:
    forwards = circuit.replace(measurement=State())
    start = Prepare(range(circuit.n_qubits), "slope")
    steps = [step for step in circuit.operations if not isinstance(step, Prepare)]
    return forwards, forwards.replace(operations=[start, *inverse(steps)])
