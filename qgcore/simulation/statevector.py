"""Measurements and adjoint gradients, for any simulator that can apply gates to given states."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

import numpy as np

from qgcore.backends.base import Backend, Capabilities
from qgcore.backends.memory import check_memory
from qgcore.backends.request import Gradient, Pullback, Request
from qgcore.ir import Circuit, Expectation, Measurement, Probabilities, State
from qgcore.simulation.adjoint import layers, meets_inputs
from qgcore.simulation.fusion import Step, fuse_diagonals, split_shared_tail
from qgcore.simulation.keeping import kept_if_room
from qgcore.simulation.paulis import Paulis

Evolve = Callable[[np.ndarray, Iterable[Step]], np.ndarray]
"""Applies steps to states of shape (1 or 2, 2**n, rows), which it may overwrite."""

_paulis = lru_cache(maxsize=64)(Paulis)


class StateVectorSimulator(Backend):
    """A base for backends whose library can apply gates to a batch of state vectors.

    A plugin writes `bind`. It then gets every measurement, and adjoint gradients, which cost about
    three runs however many parameters there are.
    """

    capabilities = Capabilities(
        measurements={Expectation, Probabilities, State}, repeats=True, preparations=True
    )
    chunk_amplitudes = 2**16
    """Rows come in chunks of this size, which should stay in the processor's cache."""

    @abstractmethod
    def bind(self, request: Request) -> Evolve:
        """What applies the circuit's steps, and their inverses, at each of the rows' angles."""

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [_measure(r.circuit.measurement, self._simulate(r, copies=5)) for r in requests]

    def can_differentiate(self, circuit: Circuit) -> bool:
        return True

    def differentiate(self, request: Request) -> tuple[np.ndarray, Pullback]:
        n_bytes = 16 * request.rows << request.circuit.n_qubits
        states = kept_if_room(partial(self._simulate, request, copies=8), n_bytes)
        answer = _measure(request.circuit.measurement, states())
        return answer, lambda cotangent: self._pull_back(request, states(), cotangent)

    def seconds_per_row(self, circuit: Circuit) -> float:
        return 3e-7 + circuit.n_gates * 4e-9 * 2.0 ** min(circuit.n_qubits, 60)

    def rows_per_call(self, circuit: Circuit) -> int:
        return max(1, self.chunk_amplitudes >> circuit.n_qubits)

    def _simulate(self, request: Request, copies: int) -> np.ndarray:
        """The final states, (2**n, rows). So many ``copies`` of them must fit in memory."""
        circuit, n_qubits = request.circuit, request.circuit.n_qubits
        check_memory(copies * 16 << n_qubits, f"{n_qubits} qubits on {self.name!r}", "Use fewer.")
        initial = np.zeros((1, 2**n_qubits, request.rows), complex)
        initial[0, 0] = 1
        if circuit.preparations:
            initial[0] = request.initial_states().T
        head, tail = split_shared_tail(circuit)
        if request.rows < 4 << n_qubits or len(tail) <= n_qubits:
            return self.bind(request)(initial, fuse_diagonals(circuit))[0]
        # For this many rows, the tail is quicker as one matrix: what it makes of each basis state.
        basis = np.eye(2**n_qubits, dtype=complex)[None]
        matrix = self.bind(request.take(slice(2**n_qubits)))(basis, tail)[0]
        return matrix @ self.bind(request)(initial, head)[0]

    def _pull_back(self, request: Request, states: np.ndarray, cotangent: np.ndarray) -> Gradient:
        """Walks the states and the loss's slope by them back through the circuit, side by side."""
        circuit = request.circuit
        slopes = slope_by_states(circuit.measurement, states, cotangent.T)
        if request.rows > 2 * len(states) and not meets_inputs(circuit, request.wrt):
            # Only Σ |state⟩⟨slope| over the rows matters, and 2**n pairs give the same sum.
            states, slopes = states @ slopes.conj().T, np.eye(len(states))
        evolve = self.bind(request.take(slice(states.shape[1])))
        pair = np.array([states, slopes], complex, order="C")
        by_row = np.zeros((len(circuit.columns), states.shape[1]))
        for undone, generators, columns, shares in layers(circuit, request.wrt):
            pair = evolve(pair, undone) if undone else pair
            by_row[columns] += shares @ generators.between(pair[1], pair[0]).imag
        by_inputs, by_weights = np.split(by_row, [len(circuit.inputs)])
        by_inputs = by_inputs.T if "inputs" in request.wrt else np.zeros_like(request.inputs)
        return Gradient(by_inputs, by_weights.sum(axis=1))


def marginal(populations: np.ndarray, qubits: Sequence[int]) -> np.ndarray:
    """Sum the probabilities of all n qubits, of shape (2**n, rows), over those not in ``qubits``.

    The result has shape (rows, 2**k), with the first of ``qubits`` as the leftmost bit.
    """
    size, rows = populations.shape
    by_qubit = populations.reshape(*[2] * (size.bit_length() - 1), rows)
    ordered = np.moveaxis(by_qubit, qubits, range(len(qubits)))
    return ordered.reshape(2 ** len(qubits), -1, rows).sum(axis=1).T


def slope_by_states(
    measurement: Measurement | None, states: np.ndarray, cotangent: np.ndarray
) -> np.ndarray:
    """The gradient of a loss by the final states, given that by the measured values.

    ``states`` and the result have shape (2**n, rows), and ``cotangent`` has (outputs, rows).
    """
    match measurement:
        case Expectation(paulis):
            return _paulis(paulis).combined(2 * cotangent, states)
        case Probabilities(qubits):
            n_qubits = len(states).bit_length() - 1
            shape = [2] * len(qubits) + [1] * (n_qubits - len(qubits))
            slopes = np.moveaxis(2 * cotangent.reshape(*shape, -1), range(len(qubits)), qubits)
            return (slopes * states.reshape(*[2] * n_qubits, -1)).reshape(states.shape)
    return cotangent


def _measure(measurement: Measurement | None, states: np.ndarray) -> np.ndarray:
    match measurement:
        case Expectation(paulis):
            return _paulis(paulis).between(states, states).real.T
        case Probabilities(qubits):
            return marginal(states.real**2 + states.imag**2, qubits)
    return states.T.copy()  # A pullback may still need the states.
