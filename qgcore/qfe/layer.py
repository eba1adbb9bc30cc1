"""Circuits as torch modules: any circuit, and the quantum feature embedding."""

from collections.abc import Mapping
from math import pi, prod
from typing import get_args

import torch
from numpy.typing import ArrayLike

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, check_choice, check_count
from qgcore.execution.bridge import CircuitCall
from qgcore.execution.checks import check_circuit, row_shape
from qgcore.execution.gradients import GRADIENT_METHODS, GradientMethod
from qgcore.ir import (
    Ansatz,
    Circuit,
    Counts,
    Expectation,
    Measurement,
    Probabilities,
    get_ansatz,
)
from qgcore.qfe.own_circuits import MAX_LAYERS, MAX_QUBITS, Measure, with_encoding


class QuantumLayer(torch.nn.Module):
    """Any circuit as a torch module. ``layer(x)`` runs it with each row of ``x`` as its inputs.

    Args:
        circuit: A `Circuit`, with its own encoding. If it has no measurement, the layer gives ⟨Z⟩
            on each qubit. In place of `Counts`, it gives their frequencies, which have a gradient.
        backend: A name, or what `get_backend` returned. It can be reassigned at any time.
        measurement: Replaces the circuit's own.
        gradient: See `qgcore.differentiate`.

    Attributes:
        weights: (len(circuit.weights),), uniform on [0, 2π) at first.

    >>> from qgcore.ir import Gate, Parameter
    >>> x, w = Parameter("x"), Parameter("w")
    >>> layer = QuantumLayer(Circuit(2, [Gate("ry", 0, w * x)], inputs=[x], weights=[w]))
    >>> layer(torch.zeros(5, 1)).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        circuit: Circuit,
        backend: str | Backend = "native",
        *,
        measurement: Measurement | None = None,
        gradient: GradientMethod = "auto",
    ) -> None:
        super().__init__()
        check_circuit(circuit)
        check_choice("gradient method", gradient, GRADIENT_METHODS)
        measurement = measurement or circuit.measurement
        if isinstance(measurement, Counts):
            measurement = Probabilities(measurement.qubits)
        measurement = measurement or Expectation.each_qubit("Z", circuit.n_qubits)
        if measurement != circuit.measurement:
            circuit = circuit.replace(measurement=measurement)
        self.circuit, self.n_qubits = circuit, circuit.n_qubits
        self.in_features, self.out_features = len(circuit.inputs), prod(row_shape(circuit))
        self.backend = backend
        self.gradient = gradient
        self.weights = torch.nn.Parameter(torch.empty(len(circuit.weights)))
        self.reset_parameters()

    @property
    def backend(self) -> Backend:
        return self._backend

    @backend.setter
    def backend(self, backend: str | Backend) -> None:
        self._backend = get_backend(backend)

    def reset_parameters(self) -> None:
        torch.nn.init.uniform_(self.weights, 0, 2 * pi)

    def forward(
        self, x: torch.Tensor | None = None, states: Mapping[str, ArrayLike] | None = None
    ) -> torch.Tensor:
        """From inputs, (…, in_features), to the measurement, (…, out_features).

        A circuit without inputs needs no ``x``. ``states`` are those that the circuit names, as
        for `qgcore.run`. They have no gradient: for that, prepare a state from inputs.
        """
        if x is None and not self.in_features:
            x = self.weights.new_empty(0)
        if not isinstance(x, torch.Tensor):
            raise InputError(
                f"The layer takes a tensor, not {type(x).__name__}. Use torch.as_tensor(x)."
            )
        if x.shape[-1:] != (self.in_features,):
            raise InputError(
                f"This layer takes {self.in_features} inputs for each row, not shape "
                f"{tuple(x.shape)}. Map the features to {self.in_features} columns, or use a "
                "circuit with another number of inputs."
            )
        call = CircuitCall(self.circuit, self.backend, self.gradient, states)
        if x.ndim == 2:
            values = call(x, self.weights)
            return values if values.ndim == 2 else values[:, None]
        values = call(x.reshape(prod(x.shape[:-1]), self.in_features), self.weights)
        has_own_rows = x.ndim == 1 and len(values) != 1  # The states may bring several.
        return values.reshape(*((-1,) if has_own_rows else x.shape[:-1]), self.out_features)

    def extra_repr(self) -> str:
        return (
            f"{self.in_features} → {self.out_features} on {self.n_qubits} qubits, {self.backend!r}"
        )


class QFE(QuantumLayer):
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
        check_count("n_qubits", n_qubits, most=MAX_QUBITS)
        check_count("layers", layers, most=MAX_LAYERS)
        check_choice("measure", measure, get_args(Measure))
        built = (
            ansatz if isinstance(ansatz, Circuit) else get_ansatz(ansatz).build(n_qubits, layers)
        )
        super().__init__(_embedding_circuit(built, n_qubits, measure), backend, gradient=gradient)
        self.ansatz, self.layers, self.measure = built, layers, measure
        if built is not ansatz and (count := len(self.weights)) % layers == 0:
            self.weights = torch.nn.Parameter(self.weights.detach().view(layers, count // layers))

    def extra_repr(self) -> str:
        return f"{self.n_qubits}, layers={self.layers}, measure={self.measure!r}, {self.backend!r}"


def _embedding_circuit(ansatz: Circuit, n_qubits: int, measure: Measure) -> Circuit:
    if ansatz.n_qubits != n_qubits:
        raise InputError(
            f"QFE's ansatz needs {n_qubits} qubits, and this one has {ansatz.n_qubits}. "
            "Change n_qubits, or the ansatz."
        )
    qubits = range(n_qubits)
    measurement = (
        Expectation.each_qubit("Z", n_qubits) if measure == "exp" else Probabilities(qubits)
    )
    is_plain = ansatz.measurement in (measurement, Probabilities(qubits), Counts(qubits))
    if ansatz.measurement is not None and (ansatz.inputs or not is_plain):
        raise InputError(
            "This circuit has its own measurement, so it is a whole model, and QFE would encode "
            "and measure it in its own way. Use qgcore.QuantumLayer(circuit). To use only its "
            "gates as an ansatz, pass circuit.replace(measurement=None)."
        )
    return with_encoding(ansatz).replace(measurement=measurement)
