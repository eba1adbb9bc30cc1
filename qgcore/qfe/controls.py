"""Embedders that test what a QFE's accuracy is owed to."""

from functools import lru_cache
from math import prod
from typing import Self

import numpy as np
import torch
from torch import Tensor

from qgcore.backends import Backend
from qgcore.errors import InputError
from qgcore.execution import run
from qgcore.ir import GATES, Circuit, Parameter
from qgcore.qfe.embedders import CircuitSettings, Embedder, ProbabilityEmbedder, check_outcomes_fit
from qgcore.qfe.layer import QFE, QuantumLayer
from qgcore.qfe.own_circuits import has_frequencies, measured

MOST_FREQUENCIES = 501
FAINTEST_AMPLITUDE = 1e-6
_ONE_ROTATION = np.array([-1.0, 0.0, 1.0])


class FrozenCircuit(ProbabilityEmbedder):
    """``qfe-frozen``: ``qfe-probs`` with random weights that training leaves alone."""

    def __init__(self, layer: QuantumLayer) -> None:
        super().__init__(layer)
        layer.weights.requires_grad_(False)

    @classmethod
    def from_circuit(cls, circuit: Circuit, backend: Backend) -> Self:
        return cls(QuantumLayer(measured(circuit), backend))


class FourierFeatures(Embedder):
    """``fourier``: 2**D classical features, the cosines and sines of ω·x for random ω.

    Whatever its weights, a QFE's outputs are sums of such terms. Each entry of ω is one of the
    frequencies that the circuit has in that input: −1, 0 or 1, unless the ansatz takes the input
    again. So this draws on the same functions, and is as wide as ``qfe-probs``, with no circuit.

    >>> FourierFeatures(3)(torch.zeros(1, 3)).tolist()
    [[1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0]]
    """

    follows_ansatz = True
    frequencies: Tensor

    def __init__(self, in_features: int, circuit: Circuit | None = None) -> None:
        super().__init__(in_features, 2**in_features)
        check_outcomes_fit(in_features)
        spectra = input_spectra(circuit) if circuit else [_ONE_ROTATION] * in_features
        # Spectra are symmetric, so the lower half of their grid has one of ω and −ω for each ω.
        half, count = max(1, prod(map(len, spectra)) // 2), self.out_features // 2
        _check_few(half, 2**62)
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        codes, drawn = rng.choice(half, count, replace=half < count), []
        for spectrum in spectra:
            codes, digits = np.divmod(codes, len(spectrum))
            drawn.append(spectrum[digits])
        self.register_buffer("frequencies", torch.tensor(np.array(drawn), dtype=torch.float32))

    @classmethod
    def from_recipe(cls, in_features: int, recipe: CircuitSettings, backend: Backend) -> Self:
        with torch.random.fork_rng([]):
            layer = QFE(in_features, recipe.circuit_layers, "probs", ansatz=recipe.ansatz)
        return cls(in_features, layer.circuit)

    @classmethod
    def from_circuit(cls, circuit: Circuit, backend: Backend) -> Self:
        if not has_frequencies(circuit):
            raise InputError(
                "The Fourier control needs angles that are multiples of the inputs, and this "
                "circuit takes its inputs in another way. Leave that control out."
            )
        return cls(len(circuit.inputs), measured(circuit))

    def forward(self, x: Tensor) -> Tensor:
        phases = x @ self.frequencies
        return torch.cat([phases.cos(), phases.sin()], dim=1)


@lru_cache(maxsize=16)
def input_spectra(circuit: Circuit) -> list[np.ndarray]:
    """For each input, the frequencies of the circuit's answer in it, of both signs and in order."""
    return [
        _present(circuit, column, _possible(circuit, name))
        for column, name in enumerate(circuit.inputs)
    ]


def _possible(circuit: Circuit, name: str) -> np.ndarray:
    """A rotation by a multiple of the input adds that multiple, subtracts it, or does neither."""
    sums = np.zeros(1)
    for gate in circuit.gates():
        if isinstance(gate.angle, Parameter) and gate.angle.name == name:
            for factor in GATES[gate.name].factors:
                steps = gate.angle.scale * factor.slope * _ONE_ROTATION
                sums = np.unique(np.add.outer(sums, steps).round(9))
                _check_few(len(sums), MOST_FREQUENCIES)
    return sums


def _present(circuit: Circuit, column: int, possible: np.ndarray) -> np.ndarray:
    """Those that show in a simulation, since rotations may merge, cancel or go unmeasured."""
    if np.array_equal(possible, _ONE_ROTATION):
        return _ONE_ROTATION
    rng, rows = np.random.default_rng(0), 4 * len(possible)
    inputs = np.tile(rng.uniform(0, 2 * np.pi, len(circuit.inputs)), (rows, 1))
    inputs[:, column] = rng.uniform(0, 2 * np.pi / np.diff(possible).min(), rows)
    answers = run(circuit, inputs, rng.uniform(0, 2 * np.pi, len(circuit.weights)))
    waves = np.exp(1j * np.outer(inputs[:, column], possible))
    amplitudes = np.abs(np.linalg.lstsq(waves, answers)[0]).sum(axis=1)
    return possible[amplitudes + amplitudes[::-1] > FAINTEST_AMPLITUDE]


def _check_few(count: int, most: int) -> None:
    if count > most:
        raise InputError(
            "This ansatz takes its inputs so often that the Fourier control cannot list its "
            "frequencies. Use fewer circuit layers, or leave that control out."
        )
