"""Every setting of a model and its training, as one immutable value that builds their parts.

Torch is imported only by the methods that build, since a study's coordinator does without it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from math import cos, pi
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

from qgcore import registry
from qgcore.errors import InputError, check_choice
from qgcore.gnn.architecture import CONVOLUTIONS, POOLINGS, Architecture, Convolution
from qgcore.ir import Ansatz, Circuit, to_dict
from qgcore.learning.ranges import check_ranges
from qgcore.qfe.loading import open_circuit
from qgcore.qfe.own_circuits import as_embedding, usual_measure
from qgcore.qfe.structure.kinds import KINDS, NO_STRUCTURE, USUAL_STEPS
from qgcore.summaries import plain

if TYPE_CHECKING:
    from torch import nn, optim

    from qgcore.backends import Backend
    from qgcore.data import GraphSet
    from qgcore.gnn.networks import Network
    from qgcore.learning.preprocessing import Preprocessing
    from qgcore.qfe.embedders import Embedder

EPOCH_SCALE, EPOCH_RANGE, MOST_STEPS = 280, (6, 200), 4_000
"""Without ``epochs``, n graphs get `EPOCH_SCALE` / ∜n, within the steps and then the range."""
TOTAL_DECAY, MOST_DECAY = 480, 0.6
"""Without a ``weight_decay``, it is the total over the steps, so long fits are not worn down."""
BATCHES, BATCH_RANGE = 14, (32, 64)
"""Without a ``batch_size``, an epoch has this many batches, if their size stays in the range."""
WARM_UP_FRACTION = 0.2
MOST_COMPONENTS = 128

_CIRCUIT_SHAPE = ("qubits", "circuit_layers", "ansatz")
_TRAINING = (
    "lr", "weight_decay", "batch_size", "epochs", "patience", "label_smoothing", "embedding_noise",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The default protocol: scaled features, two residual networks, Muon and one cycle of rates.

    >>> Recipe(embedder="qfe-exp").qubits_for(n_features=21)
    6
    """

    protocol: ClassVar[str] = "default"
    usual_qubits: ClassVar[int] = 6
    fewest_qubits: ClassVar[int] = 3
    """Angles repeat, so on fewer qubits an outlier could pass for an ordinary value."""
    keeps_copies_together: ClassVar[bool] = True
    rescales_embeddings: ClassVar[bool] = True
    circuit_weight_spread: ClassVar[float | None] = 0.3
    """Large rotations hide much of the input from the measurement, below the shot noise."""

    embedder: str | type[Embedder] = "qfe-probs"
    """The name of an installed embedder, or a subclass of `Embedder`."""
    qubits: int | None = None
    """The width of every embedder's input. By default the features', up to ``usual_qubits``."""
    circuit_layers: int = 2
    """The depth of the ansatz."""
    ansatz: str | Ansatz | Circuit = "entangler"
    """The trained part of the circuit, which follows the encoding of the features."""
    circuit: Circuit | None = None
    """The user's own, with its encoding, in place of the three settings above."""
    structure: str = NO_STRUCTURE
    """Features from the edges alone, as `AddQuantumPE` makes them, for the network to read."""
    structure_steps: int = USUAL_STEPS
    """How many features of ``structure`` each node and edge gets."""
    networks: int = 2
    """How many graph networks read the embeddings. Their answers are averaged."""
    conv: Convolution = "edgesum"
    """The graph convolution: a built-in name, a PyG class, or a function of two widths."""
    layers: int = 4
    """How many convolutions each network has."""
    hidden: int = 64
    """The width of each convolution."""
    pooling: str = "sum+mean+max"
    """``sum``, ``mean`` or ``max``, or several joined by ``+``."""
    dropout: float = 0.05
    """The share of each convolution's outputs that training drops."""
    lr: float = 1e-2
    """The highest learning rate."""
    weight_decay: float | None = None
    """By default it is smaller for longer fits."""
    batch_size: int | None = None
    """The graphs in one step. By default it is from 32 to 64, by the size of the data."""
    epochs: int | None = None
    """The most passes over the graphs. By default a larger set gets fewer."""
    patience: int | None = None
    """Stop after this many epochs without a lower loss on validation graphs."""
    tries: int = 1
    """How often training may start afresh because it stopped before epoch 60."""
    label_smoothing: float = 0.1
    """How far training moves each label towards the shares of the classes."""
    feature_noise: float = 0.1
    """The deviation of the noise that training adds to the scaled features."""
    embedding_noise: float = 0.03
    """Likewise for the embeddings: 1/√shots is the noise of sampling them."""

    def __post_init__(self) -> None:
        check_ranges(vars(self))
        if self.circuit is not None and not (
            isinstance(self.circuit, Circuit)
            and as_embedding(self.circuit) is self.circuit
            and all(getattr(self, name) == getattr(Recipe, name) for name in _CIRCUIT_SHAPE)
        ):
            raise InputError("Give a circuit and its size to qgcore.make_recipe, which loads it.")
        if isinstance(self.embedder, str):
            check_choice("embedder", self.embedder, registry.installed("embedder"))
        check_choice("structure", self.structure, [*KINDS, NO_STRUCTURE])
        if not callable(self.conv) and not str(self.conv).endswith("Conv"):
            check_choice("convolution", self.conv, CONVOLUTIONS)
        for pooling in str(self.pooling).split("+"):
            check_choice("pooling", pooling, POOLINGS)

    def qubits_for(self, n_features: int) -> int:
        if self.circuit:
            return len(self.circuit.inputs)
        fewest = 1 if isinstance(self.ansatz, Circuit) else self.fewest_qubits
        return self.qubits or _within((fewest, self.usual_qubits), n_features)

    def batch_ends(self, n_graphs: int) -> list[int]:
        """Where an epoch's batches end. None is short, since batch norm needs a fair sample."""
        count = max(1, n_graphs // (self.batch_size or _within(BATCH_RANGE, n_graphs // BATCHES)))
        return [n_graphs * (batch + 1) // count for batch in range(count)]

    def epochs_for(self, n_graphs: int) -> int:
        """A larger set needs fewer passes, and more steps."""
        usual = min(EPOCH_SCALE / n_graphs**0.25, MOST_STEPS / len(self.batch_ends(n_graphs)))
        return self.epochs or _within(EPOCH_RANGE, round(usual))

    def decay_for(self, steps: int) -> float:
        given = self.weight_decay
        return min(TOTAL_DECAY / steps, MOST_DECAY) if given is None else given

    @property
    def architecture(self) -> Architecture:
        return Architecture(*(getattr(self, name) for name in Architecture._fields))

    @property
    def structure_width(self) -> int:
        return 0 if self.structure == NO_STRUCTURE else self.structure_steps

    def with_structure(self, graphs: GraphSet, backend: Backend) -> GraphSet:
        """The graphs with any features of ``structure``, which their subsets then keep."""
        if not self.structure_width:
            return graphs
        from qgcore.qfe.structure.sets import Probe, with_structure

        return with_structure(graphs, Probe(self.structure, self.structure_steps), backend)

    def make_inputs(self, n_features: int) -> tuple[Preprocessing, nn.Module]:
        """The fixed and the learned step from raw features to the embedder's inputs."""
        from qgcore.learning.preprocessing import Preprocessing, Projection

        width = self.qubits_for(n_features)
        components = min(n_features, max(width, MOST_COMPONENTS))
        return Preprocessing(n_features, components), Projection(components, width)

    def make_embedder(self, n_features: int, backend: Backend) -> Embedder:
        from qgcore.qfe.embedders import Embedder

        kind = self.embedder
        found = registry.load("embedder", kind) if isinstance(kind, str) else kind
        if not (isinstance(found, type) and issubclass(found, Embedder)):
            raise InputError(
                f"The embedder {kind!r} is not a subclass of qgcore.Embedder. Give a name or a "
                "class: each fold needs a new one."
            )
        if self.circuit:
            return found.from_circuit(self.circuit, backend)
        return found.from_recipe(self.qubits_for(n_features), self, backend)

    def make_network(self, in_features: int, edge_features: int, n_outputs: int) -> Network:
        from qgcore.gnn.networks import ResidualNetwork

        return ResidualNetwork(self.architecture, in_features, edge_features, n_outputs)

    def make_optimiser(self, weights: Iterable[nn.Parameter], steps: int) -> optim.Optimizer:
        from qgcore.learning.muon import Muon

        return Muon(weights, self.lr, self.decay_for(steps))

    def lr_at(self, progress: float) -> float:
        """Over the training, from 0 to 1: up along a cosine, and down along a longer one."""
        span = WARM_UP_FRACTION if progress < WARM_UP_FRACTION else 1 - WARM_UP_FRACTION
        return self.lr * (1 + cos(pi * (progress - WARM_UP_FRACTION) / span)) / 2

    def idle(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with the reason."""
        idle = {} if self.patience else {"tries": "without a patience, training never stops early"}
        if isinstance(self.ansatz, Circuit):
            idle["circuit_layers"] = "the ansatz is a finished circuit"
        if not self.structure_width:
            idle["structure_steps"] = "there is no structure"
        return idle

    def retrained(self, **settings: Any) -> Self:
        """A copy with changes that leave the model's shape alone."""
        for name in settings:
            check_choice("training setting", name, _TRAINING)
        return replace(self, **settings)

    def settings(self) -> dict[str, Any]:
        """The arguments of `make_recipe` as JSON data, with None for a Python object."""
        settings = {name: _plain(getattr(self, name)) for name in ("protocol", *SETTINGS)}
        if self.circuit:
            settings |= dict.fromkeys(_CIRCUIT_SHAPE) | {"circuit": plain(to_dict(self.circuit))}
        return settings


@dataclass(frozen=True, kw_only=True)
class PaperRecipe(Recipe):
    """The model and training of Richard (2024): raw features, PyG's ``BasicGNN`` shape, Adam.

    The paper tunes the embedder's depth, the network and the optimiser, so their defaults here
    are merely one point of its search space.
    """

    protocol: ClassVar[str] = "paper"
    usual_qubits: ClassVar[int] = 4
    fewest_qubits: ClassVar[int] = 1
    keeps_copies_together: ClassVar[bool] = False
    rescales_embeddings: ClassVar[bool] = False
    circuit_weight_spread: ClassVar[float | None] = None

    embedder: str | type[Embedder] = "qfe-exp"
    networks: int = 1
    conv: Convolution = "gcn"
    layers: int = 3
    pooling: str = "mean"
    dropout: float = 0.1
    weight_decay: float | None = 1e-4
    batch_size: int | None = 1_024
    epochs: int | None = 200
    patience: int | None = 30
    tries: int = 5
    label_smoothing: float = 0.0
    feature_noise: float = 0.0
    embedding_noise: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("pooling", self.pooling, POOLINGS)

    def qubits_for(self, n_features: int) -> int:
        if (width := super().qubits_for(n_features)) > n_features:
            unit = "input" if self.circuit else "qubit"
            raise InputError(
                f"The paper's protocol gives each {unit} one feature, and these graphs have "
                f"{n_features}. Use at most that many {unit}s, not {width}."
            )
        return width

    def idle(self) -> dict[str, str]:
        inner = ["hidden"] if self.conv == "gat" else ["hidden", "dropout"]
        return super().idle() | dict.fromkeys(inner * (self.layers == 1), "there is one layer")

    def batch_ends(self, n_graphs: int) -> list[int]:
        size = self.batch_size or n_graphs
        return [*range(size, n_graphs, size), n_graphs]

    def make_inputs(self, n_features: int) -> tuple[Preprocessing, nn.Module]:
        from torch.nn import Identity

        from qgcore.learning.preprocessing import Reduction

        return Reduction(n_features, self.qubits_for(n_features)), Identity()

    def make_network(self, in_features: int, edge_features: int, n_outputs: int) -> Network:
        from qgcore.gnn.networks import PlainNetwork

        return PlainNetwork(self.architecture, in_features, edge_features, n_outputs)

    def make_optimiser(self, weights: Iterable[nn.Parameter], steps: int) -> optim.Optimizer:
        from torch.optim import Adam

        return Adam(weights, self.lr, weight_decay=self.decay_for(steps), fused=True)

    def lr_at(self, progress: float) -> float:
        return self.lr


PROTOCOLS = {kind.protocol: kind for kind in (Recipe, PaperRecipe)}
SETTINGS = tuple(field.name for field in fields(Recipe))


def make_recipe(protocol: str = "default", **settings: Any) -> Recipe:
    """A protocol's recipe with some settings changed. A setting of None keeps its default.

    ``circuit`` is anything that `load_circuit` takes.

    >>> make_recipe("paper", hidden=127).batch_size
    1024
    """
    check_choice("protocol", protocol, PROTOCOLS)
    for name in settings:
        check_choice("setting", name, SETTINGS)
    kind, given = PROTOCOLS[protocol], {k: v for k, v in settings.items() if v is not None}
    if "circuit" in given:
        if "ansatz" in given:
            raise InputError("A circuit takes the place of the ansatz. Give one or the other.")
        size = given.pop("qubits", None), given.pop("circuit_layers", None)
        circuit = as_embedding(open_circuit(given["circuit"]).build(*size, kind.usual_qubits))
        given["circuit"] = circuit
        if circuit.measurement or usual_measure(circuit) == "exp":
            given.setdefault("embedder", f"qfe-{usual_measure(circuit)}")
    return kind(**given)


def _within(limits: tuple[int, int], value: int) -> int:
    return min(max(value, limits[0]), limits[1])


def _plain(value: Any) -> Any:
    if isinstance(value, type) and value.__module__.startswith("torch_geometric.nn.conv."):
        return value.__name__
    if isinstance(value, Real):
        return int(value) if hasattr(value, "__index__") else float(value)
    return value if isinstance(value, str) else None
