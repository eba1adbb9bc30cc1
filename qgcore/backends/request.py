"""What a backend is asked, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from qgcore.ir import Angle, Circuit, Parameter, Prepare

LEAST_CONTRAST = 0.1
"""A readout whose two flip rates leave less of the signal is past correcting."""


@dataclass(frozen=True, eq=False)
class Request:
    """One circuit over a batch of rows. A backend receives it checked, and within its abilities."""

    circuit: Circuit
    inputs: np.ndarray
    """(rows, len(circuit.inputs)), float32 or float64: the precision that the caller wants."""
    weights: np.ndarray
    """(len(circuit.weights),), of the same dtype."""
    states: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each name in ``circuit.state_widths``, (rows, 2**width) normalised amplitudes."""
    wrt: frozenset[str] = frozenset({"inputs", "weights"})
    """The gradients that `Backend.differentiate` must find. Another may be left as zeros."""

    @property
    def rows(self) -> int:
        return len(self.inputs)

    def take(self, rows: slice | np.ndarray) -> "Request":
        """The same request for some of its rows."""
        states = {name: state[rows] for name, state in self.states.items()}
        return Request(self.circuit, self.inputs[rows], self.weights, states, self.wrt)

    def angle(self, angle: Angle) -> np.ndarray:
        """A gate's angle in float64: of shape (rows,) if it depends on an input, else a scalar."""
        if not isinstance(angle, Parameter):
            return np.array(angle)
        column, n_inputs = self.circuit.columns[angle.name], len(self.circuit.inputs)
        value = self.inputs[:, column] if column < n_inputs else self.weights[column - n_inputs]
        return angle.scale * np.asarray(value, dtype=float) + angle.offset

    def amplitudes(self, preparation: Prepare, dtype: DTypeLike = complex) -> np.ndarray:
        """What a preparation loads, as (rows, 2**k)."""
        if isinstance(preparation.state, str):
            return self.states[preparation.state].astype(dtype, copy=False)
        state = np.array(preparation.state, dtype)
        return np.broadcast_to(state, (self.rows, len(state)))

    def initial_states(self, dtype: DTypeLike = complex) -> np.ndarray:
        """All preparations as one state for each row, (rows, 2**n). ``circuit.gates()`` follow."""
        n_qubits, preparations = self.circuit.n_qubits, self.circuit.preparations
        order = [qubit for preparation in preparations for qubit in preparation.qubits]
        factors = [self.amplitudes(preparation, dtype) for preparation in preparations]
        if idle := [qubit for qubit in range(n_qubits) if qubit not in order]:
            factors.append(np.tile(np.eye(1, 2 ** len(idle), dtype=dtype), (self.rows, 1)))
        states = factors[0]
        for factor in factors[1:]:
            states = (states[:, :, None] * factor[:, None, :]).reshape(self.rows, -1)
        if order + idle == list(range(n_qubits)):
            return states
        axes = 1 + np.argsort(order + idle)
        return states.reshape(self.rows, *[2] * n_qubits).transpose(0, *axes).reshape(self.rows, -1)


@dataclass(frozen=True, eq=False)
class CalibratedCounts:
    """Raw counts, with the readout errors that estimates made from them should correct."""

    counts: Sequence[Mapping[str, int]]
    flip_rates: np.ndarray
    """(measured qubits, 2): how often a 0 reads as 1, and a 1 as 0."""


@dataclass(frozen=True, eq=False)
class CorrectedCounts:
    """Raw counts, with the backend's own estimate of what they would be without its errors."""

    counts: Sequence[Mapping[str, int]]
    frequencies: np.ndarray
    """(rows, 2**measured qubits). Estimates are made from these, so they should be unbiased."""


Answer = np.ndarray | Sequence[Mapping[str, int]] | CalibratedCounts | CorrectedCounts
"""An array of the shape that the measurement documents or, for `Counts`, a mapping for each row."""


class Gradient(NamedTuple):
    """Shaped like the request's ``inputs`` and ``weights``."""

    inputs: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_chunks(cls, parts: Sequence["Gradient"]) -> "Gradient":
        """The gradient of a whole request, from those of its consecutive chunks of rows."""
        if len(parts) == 1:
            return parts[0]
        by_inputs, by_weights = zip(*parts, strict=True)
        return cls(np.concatenate(by_inputs), np.sum(by_weights, axis=0))


Pullback = Callable[[np.ndarray], Gradient]
"""Takes ∂loss/∂values to the loss's gradient. For a state, it takes ∂loss/∂re + i·∂loss/∂im."""
