"""Measurements and adjoint gradients, for any simulator that can apply gates to given states."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from qgcore.backends.base import Backend, Capabilities
from qgcore.backends.fusion import Diagonal, Step, fuse_diagonals
from qgcore.backends.memory import check_memory
from qgcore.backends.paulis import Paulis
from qgcore.backends.request import Gradient, Pullback, Request
from qgcore.ir import GATES, Circuit, Expectation, Gate, Parameter, Probabilities, State

Evolve = Callable[[np.ndarray, Iterable[Step]], np.ndarray]
"""Applies steps to states of shape (1 or 2, 2**n, rows), which it may overwrite."""

KEPT_AMPLITUDES = 2**21
"""Past this, a pullback runs the rows again, so that memory does not grow with their number."""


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

        def pullback(cotangent: np.ndarray) -> Gradient:
            parts = np.split(cotangent, np.cumsum([chunk.rows for chunk in chunks[:-1]]))
            pairs = zip(chunks, parts, strict=True)
            return Gradient.of_chunks([simulate(chunk).pull_back(own) for chunk, own in pairs])

        return np.concatenate([simulate(chunk).answer() for chunk in chunks]), pullback

    def _chunks(self, request: Request, copies: int) -> list[Request]:
        """``copies`` of a chunk's states must fit in memory."""
        n_qubits = request.circuit.n_qubits
        check_memory(copies * 16 << n_qubits, f"{n_qubits} qubits on {self.name!r}", "Use fewer.")
        return list(request.chunks(self.chunk_amplitudes >> n_qubits))

    def _simulate(self, request: Request) -> "_Simulation":
        evolve = self.bind(request)
        initial = np.array(request.initial_states().T[None], complex, order="C")
        return _Simulation(request, evolve, evolve(initial, fuse_diagonals(request.circuit))[0])


def marginal(populations: np.ndarray, qubits: Sequence[int]) -> np.ndarray:
    """From the probabilities of all qubits, (2**n, rows), to those of some, (rows, 2**k)."""
    size, rows = populations.shape
    by_qubit = populations.reshape(*[2] * (size.bit_length() - 1), rows)
    ordered = np.moveaxis(by_qubit, qubits, range(len(qubits)))
    return ordered.reshape(2 ** len(qubits), -1, rows).sum(axis=1).T


class _Simulation(NamedTuple):
    request: Request
    evolve: Evolve
    states: np.ndarray
    """The final ones, (2**n, rows)."""

    def answer(self) -> np.ndarray:
        match self.request.circuit.measurement:
            case Expectation(paulis):
                return _paulis(paulis).between(self.states, self.states).real.T
            case Probabilities(qubits):
                return marginal(self.states.real**2 + self.states.imag**2, qubits)
        return self.states.T

    def pull_back(self, cotangent: np.ndarray) -> Gradient:
        """Walks the states and the loss's slope by them back through the circuit, side by side."""
        circuit = self.request.circuit
        pair = np.empty((2, *self.states.shape), complex)
        pair[0], pair[1] = self.states, self._by_states(cotangent.T)
        by_row = np.zeros((len(circuit.inputs + circuit.weights), self.request.rows))
        for undone, generators, columns, shares in _layers(circuit, self.request.wrt):
            pair = self.evolve(pair, undone) if undone else pair
            by_row[columns] += shares @ generators.between(pair[1], pair[0]).imag
        by_inputs, by_weights = np.split(by_row, [len(circuit.inputs)])
        return Gradient(by_inputs.T, by_weights.sum(axis=1))

    def _by_states(self, cotangent: np.ndarray) -> np.ndarray:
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


class _Layer(NamedTuple):
    """Rotations whose slopes can all be read from one pair of states."""

    undone: list[Step]
    """What leads back to those states from the previous layer's."""
    generators: Paulis
    columns: list[int]
    """The parameters that turn them, counting through the inputs and then the weights."""
    shares: np.ndarray
    """(columns, generators)."""


_paulis = lru_cache(maxsize=64)(Paulis)


@lru_cache(maxsize=32)
def _layers(circuit: Circuit, wrt: frozenset[str]) -> list[_Layer]:
    """From the last gate back. A rotation joins a layer if it commutes with the gates between."""
    wanted = {name for kind in wrt for name in getattr(circuit, kind)}
    inverse = cache(lambda step: step.inverse())
    groups: list[tuple[list[Step], list[Gate]]] = [([], [])]
    passed: list[Step] = []
    seen: set[tuple[int, str]] = set()
    for step in reversed(fuse_diagonals(circuit)):
        gates = step.gates if isinstance(step, Diagonal) else (step,)
        if turned := [g for g in gates if getattr(g.angle, "name", None) in wanted]:
            axes = _axes(turned)
            if any((qubit, other) in seen for qubit, axis in axes for other in {*"XYZ"} - {axis}):
                groups.append((passed, []))
                passed, seen = [], set()
            groups[-1][1].extend(turned)
        passed.append(inverse(step))
        seen |= _axes(gates)
    read = cache(lambda rotations: _generators(rotations, circuit))
    return [_Layer(undone, *read(tuple(rotations))) for undone, rotations in groups if rotations]


def _axes(gates: Iterable[Gate]) -> set[tuple[int, str]]:
    """Each qubit with each Pauli that the gates are made of there. A rotation has one on each."""
    return {
        (qubit, letter)
        for gate in gates
        for factor in GATES[gate.name].factors
        for qubit, letter in zip(gate.qubits, factor.pauli, strict=True)
        if letter != "I"
    }


def _generators(
    rotations: Sequence[Gate], circuit: Circuit
) -> tuple[Paulis, list[int], np.ndarray]:
    """The slope of exp(−iθP/2) is Im⟨the loss's slope by the state|P|the state⟩ / 2."""
    column_of = {name: column for column, name in enumerate(circuit.inputs + circuit.weights)}
    terms = []
    for gate in rotations:
        assert isinstance(gate.angle, Parameter)
        for pauli, _, slope in GATES[gate.name].factors:
            letters = dict(zip(gate.qubits, pauli, strict=True))
            string = "".join(letters.get(qubit, "I") for qubit in range(circuit.n_qubits))
            terms.append((string, column_of[gate.angle.name], gate.angle.scale * slope / 2))
    strings, owners, shares = zip(*terms, strict=True)
    columns = sorted(set(owners))
    return Paulis(strings), columns, np.equal.outer(columns, owners) * shares
