"""Measurements and adjoint gradients, for any simulator that can apply gates to given states."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from qgcore.backends.base import Backend, Capabilities
from qgcore.backends.memory import check_memory
from qgcore.backends.request import Gradient, Pullback, Request, join_pullbacks
from qgcore.ir import Circuit, Expectation, Probabilities, State
from qgcore.simulation.adjoint import layers, meets_inputs
from qgcore.simulation.fusion import Step, fuse_diagonals
from qgcore.simulation.paulis import Paulis

Evolve = Callable[[np.ndarray, Iterable[Step]], np.ndarray]
"""Applies steps to states of shape (1 or 2, 2**n, rows), which it may overwrite."""

KEPT_AMPLITUDES = 2**21
"""Past this, a pullback runs the rows again, so that memory does not grow with their number."""

_paulis = lru_cache(maxsize=64)(Paulis)


class StateVectorSimulator(Backend):
    """A plugin writes `bind`. Its gradients then take three passes, however many the parameters."""

    capabilities = Capabilities(
        measurements={Expectation, Probabilities, State}, repeats=True, preparations=True
    )
    chunk_amplitudes = 2**16
    """Rows come in chunks of this size, which should stay in the processor's cache."""

    @abstractmethod
    def bind(self, request: Request) -> Evolve:
        """What applies the circuit's steps, and their inverses, at each of the rows' angles."""

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [
            np.concatenate([self._simulate(c).answer() for c in self._chunks(request, copies=5)])
            for request in requests
        ]

    def can_differentiate(self, circuit: Circuit) -> bool:
        return True

    def differentiate(self, request: Request) -> tuple[np.ndarray, Pullback]:
        chunks = self._chunks(request, copies=8)
        is_small = request.rows << request.circuit.n_qubits <= KEPT_AMPLITUDES
        simulate = cache(self._simulate) if is_small else self._simulate

        def pull_back(chunk: Request, cotangent: np.ndarray) -> Gradient:
            return self._pull_back(simulate(chunk), cotangent)

        pullback = join_pullbacks((chunk.rows, partial(pull_back, chunk)) for chunk in chunks)
        return np.concatenate([simulate(chunk).answer() for chunk in chunks]), pullback

    def _chunks(self, request: Request, copies: int) -> list[Request]:
        """``copies`` of a chunk's states must fit in memory."""
        n_qubits = request.circuit.n_qubits
        check_memory(copies * 16 << n_qubits, f"{n_qubits} qubits on {self.name!r}", "Use fewer.")
        return list(request.chunks(self.chunk_amplitudes >> n_qubits))

    def _simulate(self, request: Request) -> "_Simulation":
        initial = np.array(request.initial_states().T[None], complex, order="C")
        (final,) = self.bind(request)(initial, fuse_diagonals(request.circuit))
        return _Simulation(request, final)

    def _pull_back(self, simulation: "_Simulation", cotangent: np.ndarray) -> Gradient:
        """Walks the states and the loss's slope by them back through the circuit, side by side."""
        request, states = simulation
        circuit, slopes = request.circuit, simulation.by_states(cotangent.T)
        if request.rows > 2 * len(states) and not meets_inputs(circuit, request.wrt):
            # Only Σ |state⟩⟨slope| over the rows matters, and 2**n pairs give the same sum.
            states, slopes = states @ slopes.conj().T, np.eye(len(states))
        evolve = self.bind(request.take(slice(states.shape[1])))
        pair = np.array([states, slopes], complex, order="C")
        by_row = np.zeros((len(circuit.inputs + circuit.weights), states.shape[1]))
        for undone, generators, columns, shares in layers(circuit, request.wrt):
            pair = evolve(pair, undone) if undone else pair
            by_row[columns] += shares @ generators.between(pair[1], pair[0]).imag
        by_inputs, by_weights = np.split(by_row, [len(circuit.inputs)])
        by_inputs = by_inputs.T if "inputs" in request.wrt else np.zeros_like(request.inputs)
        return Gradient(by_inputs, by_weights.sum(axis=1))


def marginal(populations: np.ndarray, qubits: Sequence[int]) -> np.ndarray:
    """From the probabilities of all qubits, (2**n, rows), to those of some, (rows, 2**k)."""
    size, rows = populations.shape
    by_qubit = populations.reshape(*[2] * (size.bit_length() - 1), rows)
    ordered = np.moveaxis(by_qubit, qubits, range(len(qubits)))
    return ordered.reshape(2 ** len(qubits), -1, rows).sum(axis=1).T


class _Simulation(NamedTuple):
    request: Request
    states: np.ndarray
    """The final ones, (2**n, rows)."""

    def answer(self) -> np.ndarray:
        match self.request.circuit.measurement:
            case Expectation(paulis):
                return _paulis(paulis).between(self.states, self.states).real.T
            case Probabilities(qubits):
                return marginal(self.states.real**2 + self.states.imag**2, qubits)
        return self.states.T

    def by_states(self, cotangent: np.ndarray) -> np.ndarray:
        """The loss's slope by the states, from its slope by the transposed answer."""
        n_qubits = self.request.circuit.n_qubits
        match self.request.circuit.measurement:
            case Expectation(paulis):
                return _paulis(paulis).combined(2 * cotangent, self.states)
            case Probabilities(qubits):
                shape = [2] * len(qubits) + [1] * (n_qubits - len(qubits))
                slopes = np.moveaxis(2 * cotangent.reshape(*shape, -1), range(len(qubits)), qubits)
                by_qubit = slopes * self.states.reshape(*[2] * n_qubits, -1)
                return by_qubit.reshape(self.states.shape)
        return cotangent
