"""The quantum feature embedding as a torch module."""

from math import pi
from typing import Literal, get_args

import torch

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, check_choice, check_count
from qgcore.execution.bridge import apply_circuit
from qgcore.execution.gradients import GRADIENT_METHODS, GradientMethod
from qgcore.ir import (
    Ansatz,
    Circuit,
    Counts,
    Expectation,
    Gate,
    Parameter,
    Probabilities,
    get_ansatz,
    parameters,
)

Measure = Literal["exp", "probs"]

MAX_QUBITS = 1_000
MAX_LAYERS = 1_000


class QFE(torch.nn.Module):
    """Embeds each node's angles: RY(x_i) on qubit i, a trainable ansatz, and a measurement.

    Args:
        measure: ``exp`` gives the n values ⟨Z_i⟩, and ``probs`` the 2**n probabilities.
        backend: A name, or what `get_backend` returned. It can be reassigned at any time.
        ansatz: A registered name, an `Ansatz`, or a finished `Circuit`. If it has inputs, they
            are the node's angles again, so it needs one for each qubit.
        gradient: See `qgcore.differentiate`.

    Attributes:
        weights: (layers, n_qubits), uniform on [0, 2π) at first. For another ansatz it is
            (layers, weights in a layer), or flat if those differ or it is a finished circuit.

    >>> layer = QFE(n_qubits=3, layers=2, measure="probs")
    >>> layer(torch.zeros(5, 3)).shape
    torch.Size([5, 8])
    """

    def __init__(
        self,
        n_qubits: int,
        layers: int = 2,
        measure: Measure = "exp",
        backend: str | Backend = "native",
        ansatz: str | Ansatz | Circuit = "entangler",
        gradient: GradientMethod = "auto",
    ) -> None:
        super().__init__()
        check_count("n_qubits", n_qubits, most=MAX_QUBITS)
        check_count("layers", layers, most=MAX_LAYERS)
        check_choice("measure", measure, get_args(Measure))
        check_choice("gradient method", gradient, GRADIENT_METHODS)
        self.n_qubits, self.layers, self.measure = n_qubits, layers, measure
        self.out_features = n_qubits if measure == "exp" else 2**n_qubits
        self.backend = backend
        self.gradient = gradient

        is_finished = isinstance(ansatz, Circuit)
        self.ansatz = (
            ansatz if isinstance(ansatz, Circuit) else get_ansatz(ansatz).build(n_qubits, layers)
        )
        self.circuit = _embedding_circuit(self.ansatz, n_qubits, measure)
        count = len(self.circuit.weights)
        shape = (count,) if is_finished or count % layers else (layers, count // layers)
        self.weights = torch.nn.Parameter(torch.empty(shape))
        self.reset_parameters()

    @property
    def backend(self) -> Backend:
        return self._backend

    @backend.setter
    def backend(self, backend: str | Backend) -> None:
        self._backend = get_backend(backend)

    def reset_parameters(self) -> None:
        torch.nn.init.uniform_(self.weights, 0, 2 * pi)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """From angles in radians, (…, n_qubits), to embeddings, (…, out_features)."""
        if not isinstance(x, torch.Tensor):
            raise InputError(f"QFE takes a tensor, not {type(x).__name__}. Use torch.as_tensor(x).")
        if x.shape[-1:] != (self.n_qubits,):
            raise InputError(
                f"This QFE takes {self.n_qubits} angles for each node, not shape {tuple(x.shape)}. "
                f"Reduce the features to {self.n_qubits} columns, or change n_qubits."
            )
        if x.ndim != 2:
            return self.forward(x.reshape(-1, self.n_qubits)).view(*x.shape[:-1], self.out_features)
        return apply_circuit(self.circuit, x, self.weights, self.backend, self.gradient)

    def extra_repr(self) -> str:
        return f"{self.n_qubits}, layers={self.layers}, measure={self.measure!r}, {self.backend!r}"


def _embedding_circuit(ansatz: Circuit, n_qubits: int, measure: Measure) -> Circuit:
    if ansatz.n_qubits != n_qubits or len(ansatz.inputs) not in (0, n_qubits):
        raise InputError(
            f"QFE's ansatz needs {n_qubits} qubits and 0 or {n_qubits} inputs, and this one has "
            f"{ansatz.n_qubits} and {len(ansatz.inputs)}. Declare trainable parameters as weights."
        )
    qubits = range(n_qubits)
    measurement = (
        Expectation.each_qubit("Z", n_qubits) if measure == "exp" else Probabilities(qubits)
    )
    is_plain = ansatz.measurement in (measurement, Probabilities(qubits), Counts(qubits))
    if ansatz.measurement is not None and (ansatz.inputs or not is_plain):
        raise InputError(
            "This circuit has its own measurement, so it is a whole model, and QFE would encode "
            "and measure it in its own way. To use only its gates as an ansatz, pass "
            "circuit.replace(measurement=None)."
        )
    if ansatz.preparations:
        raise InputError("QFE's ansatz cannot prepare a state: the node's angles do that.")
    prefix = "x"
    while any(name.startswith(prefix) for name in ansatz.weights):
        prefix = f"_{prefix}"
    angles = [Parameter(name) for name in ansatz.inputs] or parameters(prefix, n_qubits)
    return ansatz.replace(
        operations=[*(Gate("ry", q, angle) for q, angle in enumerate(angles)), *ansatz.operations],
        inputs=angles,
        measurement=measurement,
    )
