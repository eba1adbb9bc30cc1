"""The Embedder interface, and the paper's five kinds."""

import logging
from abc import ABC, abstractmethod
from typing import ClassVar, Protocol, Self

from torch import Tensor, nn

from qgcore.backends import Backend, check_memory
from qgcore.errors import InputError
from qgcore.ir import Ansatz, Circuit, Expectation, Probabilities
from qgcore.qfe.layer import QFE, QuantumLayer
from qgcore.qfe.own_circuits import MOST_USUAL_OUTCOME_QUBITS, Measure, centres_and_scales, measured
from qgcore.summaries import counted

BYTES_PER_FEATURE = 2**16
"""About what one feature of an embedding takes in training, over a batch and its gradients."""
SECONDS_PER_VALUE = 3e-8
"""About what one core takes to train through one value of one node."""
LONGEST_UNANNOUNCED = 600
_ONE_VALUE_A_QUBIT = "For one value a qubit, use --embedder qfe-exp --ansatz brickwork."


class CircuitSettings(Protocol):
    """The part of a `Recipe` that the built-in embedders read."""

    @property
    def circuit_layers(self) -> int: ...

    @property
    def ansatz(self) -> str | Ansatz | Circuit: ...


class Embedder(nn.Module, ABC):
    """A torch module from (nodes, in_features) to (nodes, out_features).

    Pass a subclass as ``embedder=``, or register it under the entry-point group
    ``qgcore.embedders`` to have it found by name. All that it learns or draws at random must be
    in its ``state_dict``. Any `QuantumLayer` inside it follows the model's backend.

    >>> class Squares(Embedder):
    ...     def forward(self, x):
    ...         return x * x
    >>> Squares(4).out_features
    4
    """

    sees_edges: ClassVar[bool] = False
    """If a subclass sets it, it is called as ``forward(x, edge_index)``, as a PyG layer is."""

    def __init__(self, in_features: int, out_features: int | None = None) -> None:
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features or in_features

    @classmethod
    def from_recipe(cls, in_features: int, recipe: CircuitSettings, backend: Backend) -> Self:
        """How a model makes its embedder. Override it to use more than the width."""
        return cls(in_features)

    @classmethod
    def from_circuit(cls, circuit: Circuit, backend: Backend) -> Self:
        """Takes the place of `from_recipe` if the user gave a circuit. It has its encoding."""
        raise InputError(
            f"The embedder {cls.__name__} would not run your circuit. Leave out the embedder, or "
            "use qfe-exp, qfe-probs or qfe-frozen."
        )

    @property
    def circuits(self) -> list[QuantumLayer]:
        return [module for module in self.modules() if isinstance(module, QuantumLayer)]

    @property
    def is_quantum(self) -> bool:
        """Whether a study may credit this embedder's score to a circuit.

        It is true of an embedder that holds a `QuantumLayer`. One that runs its circuits some other
        way declares ``is_quantum = True`` in its class.
        """
        return bool(self.circuits)

    @property
    def follows_ansatz(self) -> bool:
        """Whether the settings ``ansatz`` and ``circuit_layers`` have any effect on it."""
        return self.is_quantum

    @abstractmethod
    def forward(self, x: Tensor) -> Tensor: ...

    def rescale(self, embeddings: Tensor) -> Tensor:
        """The embeddings on the scale of an expectation: of size about 1, and 0 for no signal.

        The default protocol adds its noise on this scale.
        """
        return embeddings


class QuantumEmbedder(Embedder):
    """A `QFE`, or the user's own circuit, held as ``layer``."""

    measure: ClassVar[Measure]

    def __init__(self, layer: QuantumLayer) -> None:
        super().__init__(layer.in_features, layer.out_features)
        self.layer, measurement = layer, layer.circuit.measurement
        if isinstance(measurement, Probabilities):
            check_outcomes_fit(len(measurement.qubits))
        has_sums = isinstance(measurement, Expectation) and measurement.has_sums
        self._scales = centres_and_scales(layer.circuit) if has_sums else None

    @classmethod
    def from_recipe(cls, in_features: int, recipe: CircuitSettings, backend: Backend) -> Self:
        return cls(QFE(in_features, recipe.circuit_layers, cls.measure, backend, recipe.ansatz))

    @classmethod
    def from_circuit(cls, circuit: Circuit, backend: Backend) -> Self:
        return cls(QuantumLayer(measured(circuit, cls.measure), backend))

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x)

    def rescale(self, embeddings: Tensor) -> Tensor:
        if isinstance(self.layer.circuit.measurement, Probabilities):
            return (embeddings - 1 / self.out_features) * self.out_features**0.5
        if self._scales is None:
            return embeddings
        centres, scales = map(embeddings.new_tensor, self._scales)
        return (embeddings - centres) / scales


class ExpectationEmbedder(QuantumEmbedder):
    """``qfe-exp``: ⟨Z⟩ on each of the D qubits."""

    measure = "exp"


class ProbabilityEmbedder(QuantumEmbedder):
    """``qfe-probs``: the probabilities of the 2**D outcomes."""

    measure = "probs"


class NarrowMLP(Embedder):
    """``mlp-d``: D → D → D with ReLU after both, for about as many parameters as QFE."""

    def __init__(self, in_features: int, hidden: int | None = None) -> None:
        super().__init__(in_features)
        hidden = hidden or in_features
        self.layers = nn.Sequential(
            nn.Linear(in_features, hidden), nn.ReLU(), nn.Linear(hidden, in_features), nn.ReLU()
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)


class WideMLP(NarrowMLP):
    """``mlp-2d``: D → 2**D → D, as wide as QFE's state."""

    def __init__(self, in_features: int) -> None:
        check_outcomes_fit(in_features)
        super().__init__(in_features, hidden=2**in_features)


class NoEmbedder(Embedder):
    """``none``: the inputs themselves."""

    def forward(self, x: Tensor) -> Tensor:
        return x


def announce_if_slow(embedder: Embedder, n_nodes: int, epochs: int) -> None:
    """Say beforehand if an embedder's 2**n values for each node will make a fit take long."""
    is_mlp = isinstance(embedder, WideMLP)
    n_values = 2**embedder.in_features if is_mlp else embedder.out_features
    seconds = n_values * n_nodes * epochs * SECONDS_PER_VALUE
    if n_values > 2**MOST_USUAL_OUTCOME_QUBITS and seconds > LONGEST_UNANNOUNCED:
        logging.getLogger("qgcore").warning(
            f"With {n_values:,} values for each node, this fit will take roughly "
            f"{counted(round(seconds / 60), 'minute')} on one core, and a run fits a model for "
            f"each fold. Each qubit fewer halves that. {_ONE_VALUE_A_QUBIT}"
        )


def check_outcomes_fit(n_qubits: int) -> None:
    check_memory(
        BYTES_PER_FEATURE * 2**n_qubits,
        f"Training with 2^{n_qubits} values a node",
        f"Use fewer qubits. {_ONE_VALUE_A_QUBIT}",
    )
