"""Refuses to train through a circuit whose outputs hardly depend on its inputs."""

from collections.abc import Iterator
from copy import deepcopy
from math import pi

import numpy as np
import torch

from qgcore.backends import Backend, get_backend
from qgcore.data import GraphSet
from qgcore.errors import InputError
from qgcore.learning.model import GraphModel
from qgcore.qfe.embedders import QuantumEmbedder
from qgcore.qfe.sampling import seconds_per_row
from qgcore.summaries import counted

FAINTEST_SPREAD = 0.006
"""On the scale of an expectation. Training recovers from a start of 0.01, and hardly below this."""
NOISE_RATIO = 10
"""Noise may be this many times the spread, since a graph's nodes and outputs average it away."""
DRAWS = 7
FEWEST_ROWS, MOST_ROWS = 16, 128
USUAL_SECONDS, MOST_SECONDS = 0.25, 20
"""For one draw. A circuit that is slower to simulate goes unjudged."""


class DeadCircuitError(InputError):
    """The circuit's outputs hardly depend on its inputs."""


def check_signal(model: GraphModel, graphs: GraphSet) -> None:
    """Refuse a model if most starts leave every output the same for all nodes, within noise.

    It simulates a copy of the model, exactly and for free, and no seed of the user's has a say.
    """
    if not isinstance(model.embedder, QuantumEmbedder):
        return
    try:
        backend = _free_backend(model.backend)
        seconds = seconds_per_row(model.embedder.layer.circuit, backend, MOST_ROWS)
        rows = int(np.clip(USUAL_SECONDS / max(seconds, 1e-9), FEWEST_ROWS, MOST_ROWS))
        rows = min(rows, graphs.n_nodes)
        features = np.random.default_rng(0).choice(graphs.features, rows, replace=False)
        # Graphs without features leave nothing to embed, and are told apart by their edges.
        if (features == features[0]).all() or rows * seconds > MOST_SECONDS:
            return
        shot_noise = model.backend.shots**-0.5 if model.backend.shots else 0.0
        with torch.random.fork_rng([]), torch.no_grad():
            torch.default_generator.manual_seed(0)
            probe = deepcopy(model).cpu().eval()
            probe.backend = backend
            x = torch.as_tensor(probe.preprocessing.transform(features))
            spread = _dead_spread(probe, x, max(FAINTEST_SPREAD, shot_noise / NOISE_RATIO))
            angle_spread = probe.projection(x).std(dim=0).max().item()
    except InputError:
        return  # It cannot be simulated, or has a fault that training itself will name.
    if spread is not None:
        raise DeadCircuitError(_explanation(model, spread, angle_spread))


def _free_backend(backend: Backend) -> Backend:
    """Never the user's own, whose budget, usage and random stream must stay as they are."""
    able = backend.capabilities
    return get_backend("native" if able.dense or able.costs_money or able.noisy else backend.name)


def _dead_spread(probe: GraphModel, x: torch.Tensor, floor: float) -> float | None:
    """The best output's usual spread, or None if that is enough.

    A circuit that is faint only while its weights are small will grow out of it, so weights from
    a whole turn get a second hearing.
    """
    usual, deviation = [], probe.recipe.circuit_weight_spread
    is_trained = probe.circuits[0].weights.requires_grad
    for start in dict.fromkeys([deviation if is_trained else None, None]):
        spreads = []
        for spread in _spreads(probe, x, start):
            spreads.append(spread)
            heard = sum(each >= floor for each in spreads)
            if heard > DRAWS // 2:
                return None
            if len(spreads) - heard > DRAWS // 2:
                break
        usual.append(float(np.median(spreads)))
    return usual[0]


def _spreads(probe: GraphModel, x: torch.Tensor, deviation: float | None) -> Iterator[float]:
    """For start after start, the largest spread among the outputs that rounding does not drown."""
    rescale, weights = probe.embedder.rescale, probe.circuits[0].weights
    while True:
        getattr(probe.projection, "reset_parameters", lambda: None)()
        weights.copy_(
            torch.randn_like(weights) * deviation
            if deviation
            else torch.rand_like(weights) * 2 * pi
        )
        values = probe.embed_nodes(x)
        rounding = torch.finfo(values.dtype).eps * values.abs().amax(dim=0)
        is_clear = values.std(dim=0) > NOISE_RATIO * rounding
        yield (rescale(values).std(dim=0) * is_clear).max().item()


def _explanation(model: GraphModel, spread: float, angle_spread: float) -> str:
    shots = model.backend.shots
    if spread >= FAINTEST_SPREAD and shots:
        limit = f"the noise of {counted(shots, 'shot')} is {shots**-0.5:.1g}"
        enough = int(2 / (NOISE_RATIO * spread) ** 2) + 1
        more = f"Use at least {enough} shots, or strengthen the signal. "
    else:
        limit, more = f"training needs {FAINTEST_SPREAD}", ""
    if angle_spread < NOISE_RATIO * FAINTEST_SPREAD:
        cure = f"Its inputs vary by only {angle_spread:.1g}: scale the features to span about 1."
    elif model.recipe.circuit or model.recipe.ansatz == "brickwork":
        cure = (
            "Check that the inputs reach the measurement (RZ does nothing to |0⟩), and use fewer "
            "layers, local gates, and local observables with no large constant term. "
            "`qg inspect` shows each output's spread."
        )
    else:
        cure = (
            "Use --ansatz brickwork (ansatz=), which keeps its signal at any width, "
            "or fewer qubits."
        )
    return (
        f"This circuit on {counted(model.circuits[0].n_qubits, 'qubit')} would feed the network "
        f"almost a constant: its best output varies by {spread:.1g} from node to node, and "
        f"{limit}. {more}{cure}"
    )
