"""QGRNN's ansatz: Trotter steps of a Hamiltonian's evolution."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qgcore.errors import InputError
from qgcore.ir import Ansatz, Circuit, Gate, Parameter, PauliString, Repeat, parameters
from qgcore.qgrnn.hamiltonians.terms import TYPICAL_FREQUENCY, Terms

_SUZUKI = 1 / (4 - 4 ** (1 / 3))

# Each order's share of the step for the inner layers, and then for the X layer after them.
_STAGES = {
    1: [(1.0, 1.0)],
    2: [(1.0, 1.0)],
    4: [
        (_SUZUKI, _SUZUKI),
        (_SUZUKI, (1 - 3 * _SUZUKI) / 2),
        (1 - 4 * _SUZUKI, (1 - 3 * _SUZUKI) / 2),
        (_SUZUKI, _SUZUKI),
        (_SUZUKI, _SUZUKI),
    ],
}

# A coefficient's bias is below this × (step × frequency)^order, measured on random graphs.
_BIAS = {2: 0.1, 4: 1e-3}

MAX_STEPS = 1000
ROUND_WORK = 2 * 10**8  # Gates × amplitudes, in one evaluation of every start.


class Trotter(Ansatz):
    """exp(−iHt) as ``layers`` equal steps that share their weights (the paper's equation 8).

    The weights are coefficients times the step δ: h_i·δ for each node, J_ij·δ for each edge, and
    last δ itself or, with ``transverse``, g_i·δ for each node.

    Args:
        order: A step of order 1 is the diagonal terms and then X. One of order 2 is half X, the
            diagonal terms, half X. One of order 4 is five of those, in Suzuki's proportions.
        edges: Pairs of qubits. By default, every pair.

    >>> Trotter().build(n_qubits=3, layers=50).weights
    ('h0', 'h1', 'h2', 'J0_1', 'J0_2', 'J1_2', 'step')
    """

    def __init__(
        self,
        order: int = 2,
        edges: Iterable[Iterable[int]] | None = None,
        *,
        transverse: bool = False,
    ) -> None:
        if order not in _STAGES:
            raise InputError(f"A Trotter step is of order 1, 2 or 4, not {order!r}.")
        self.order, self.transverse = order, transverse
        self.edges = None if edges is None else tuple(edges)

    def build(self, n_qubits: int, layers: int) -> Circuit:
        terms = Terms.of(n_qubits, self.edges, self.transverse)
        nodes = range(n_qubits)
        weights = [f"h{node}" for node in nodes] + [f"J{i}_{j}" for i, j in terms.edges]
        weights += [f"g{node}" for node in nodes] if self.transverse else ["step"]
        steps = _steps(terms, list(map(Parameter, weights)), self.order, layers)
        return Circuit(n_qubits, steps, weights=weights)


def is_mixed(string: PauliString) -> bool:
    """Whether its letters differ. Only among such strings does the order of a step depend on how
    the qubits are numbered."""
    return len(set(string.letters)) > 1


def _steps(
    terms: Terms, phases: Sequence[Parameter], order: int, count: int
) -> list[Gate | Repeat]:
    """``phases`` are the coefficients times the step, and then the step itself.

    The layers are the strings of X, those of Y, the mixed ones in order, and those of Z. That does
    not depend on which strings are there, so any model that holds a circuit's terms reproduces it.
    Files of counts rely on this order, which is why `ir.trotter_steps` cannot stand in.
    """
    angles = [2 * phases[owner] for owner in terms.owners]
    angles += [2 * term.coefficient * phases[-1] for term in terms.fixed]
    layers: dict[str, list] = {"X": [], "Y": [], "mixed": [], "Z": []}
    for string, angle in sorted(zip(terms.strings, angles, strict=True), key=lambda t: _rank(t[0])):
        layers["mixed" if is_mixed(string) else string.letters[0]].append((string, angle))

    def turns(layer: list, share: float) -> list[Gate]:
        return [Gate(f"r{s.letters.lower()}", s.qubits, share * a) for s, a in layer if share]

    def inner(share: float) -> list[Gate]:
        between, diagonal = layers["Y"] + layers["mixed"], turns(layers["Z"], share)
        if order == 1:
            return diagonal + turns(between[::-1], share)
        return turns(between, share / 2) + diagonal + turns(between[::-1], share / 2)

    stages = _STAGES[order]
    step = [gate for first, second in stages for gate in inner(first) + turns(layers["X"], second)]
    # Neighbouring half layers of X merge, which leaves the last layer half too long.
    half = 0 if order == 1 else stages[0][0] / 2
    return [*turns(layers["X"], half), Repeat(step, count), *turns(layers["X"], -half)]


def _rank(string: PauliString) -> tuple:
    if is_mixed(string):
        return (math.inf, string)
    # On a line, even edges and then odd ones make two layers, not a staircase.
    span = string.qubits[-1] - string.qubits[0]
    return (span, span and string.qubits[0] // span % 2, string)


class Schedule(NamedTuple):
    """How an evolution is cut. Rows share the count and differ in step size, so in one circuit."""

    order: int
    steps: int

    @classmethod
    def for_accuracy(cls, accuracy: float, phase: float) -> "Schedule":
        """The cheapest whose bias is about ``accuracy``, where ``phase`` is time × frequency."""
        options = [
            cls(order, _rounded_up(phase / min(1.0, (accuracy / bias) ** (1 / order))))
            for order, bias in _BIAS.items()
        ]
        order, steps = min(options, key=lambda option: option.steps * len(_STAGES[option.order]))
        return cls(order, min(steps, MAX_STEPS))

    def circuit(self, terms: Terms) -> Circuit:
        """The ansatz, with its weights as inputs so that each row has its own graph and time."""
        phases = parameters("phase", terms.size + bool(terms.fixed))
        return Circuit(terms.n_nodes, _steps(terms, phases, *self), inputs=phases)

    def inputs(self, terms: Terms, coefficients: np.ndarray, times: np.ndarray) -> np.ndarray:
        """A row for each graph at each time, graph by graph."""
        if terms.fixed:
            coefficients = np.column_stack([coefficients, np.ones(len(coefficients))])
        rows = coefficients[:, None] * (times / self.steps)[:, None]
        return rows.reshape(-1, coefficients.shape[1])

    def pull_back(self, terms: Terms, by_inputs: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The transpose of `inputs`: a gradient for each graph."""
        by_row = by_inputs[:, : terms.size].reshape(-1, len(times), terms.size)
        return times / self.steps @ by_row


def affordable_starts(terms: Terms, rows: int, time: float) -> int:
    """How many starts of ``rows`` circuits a round of a search may have, on any backend."""
    typical = Schedule.for_accuracy(0.1, TYPICAL_FREQUENCY * max(time, 0.5))
    return ROUND_WORK // (rows * typical.circuit(terms).n_gates << terms.n_nodes)


def _rounded_up(steps: float) -> int:
    """One of 1, 2, 3, 4, 6, 8, 12…, so that similar fits share a compiled circuit."""
    power = 2 ** math.ceil(math.log2(max(1.0, steps)))
    return 3 * power // 4 if power > 2 and steps <= 0.75 * power else power
