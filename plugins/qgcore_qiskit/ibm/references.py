"""Rows whose answers are known, and the shrinkage of every other answer that they reveal.

With each of its angles at 0 or π, a circuit such as QFE's only permutes basis states. Its outcome
is then certain, while the device runs the very same pulses as for any other row.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from qgcore.backends import Request
from qgcore.execution import run
from qgcore.ir import Circuit, Counts, Parameter, Probabilities

PATTERNS = 4
CANDIDATES = 16
LEAST_KEPT = 0.25
"""A parity is magnified by at most its inverse, which bounds the noise that comes with it."""


class References(NamedTuple):
    rows: Request
    """`PATTERNS` rows, in which the circuit's weights are inputs too."""
    outcomes: tuple[str, ...]


def find_references(circuit: Circuit) -> References | None:
    """Rows with certain outcomes, in which each bit is about as often 0 as 1, if there are any."""
    assert isinstance(circuit.measurement, Counts)
    angles = {a.name: a for a in circuit.angles if isinstance(a, Parameter) and a.scale}
    if not angles:  # The only row to learn from would be the one that is asked for.
        return None
    names, width = circuit.inputs + circuit.weights, len(circuit.measurement.qubits)
    free = circuit.replace(
        inputs=names, weights=(), measurement=Probabilities(circuit.measurement.qubits)
    )
    values = np.pi * np.random.default_rng(0).integers(2, size=(CANDIDATES, len(names)))
    for column, name in enumerate(names):
        if angle := angles.get(name):
            values[:, column] = (values[:, column] - angle.offset) / angle.scale
    chances = run(free, values, reuse=False)
    certain = np.flatnonzero(chances.max(axis=1) > 1 - 1e-9)
    if len(certain) < PATTERNS:
        return None
    outcomes = chances.argmax(axis=1)
    choices = np.array(list(combinations(certain, PATTERNS)))
    ones = (outcomes[:, None] >> np.arange(width) & 1)[choices].mean(axis=1)
    chosen = choices[((ones - 0.5) ** 2).sum(axis=1).argmin()]
    return References(
        Request(free, values[chosen], np.empty(0)),
        tuple(f"{outcome:0{width}b}" for outcome in outcomes[chosen]),
    )


def unshrunk(frequencies: np.ndarray, references: np.ndarray, known: Sequence[str]) -> np.ndarray:
    """``frequencies`` with each parity divided by the share of it that the references kept.

    Both are (rows, 2**k), and the references go through the ``known`` outcomes in turn.
    """
    signs = hadamard(frequencies.shape[1], np.int8)
    expected = signs[np.resize([int(outcome, 2) for outcome in known], len(references))]
    kept = (references @ signs * expected).mean(axis=0).clip(min=LEAST_KEPT)
    return frequencies @ signs / (kept * len(signs)) @ signs
