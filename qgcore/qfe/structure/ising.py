"""The Ising steps as a circuit, and how nodes that are left out of one act on those inside.

Every qubit starts at RY(`TILT`). A step is RZZ(`COUPLING` × weight) on each edge, and then
RX(`MIXING`) on each node.
"""

from collections.abc import Callable, Mapping, Sequence
from math import cos
from typing import NamedTuple

import numpy as np

from qgcore.backends import Request
from qgcore.ir import Angle, Gate

TILT, COUPLING, MIXING = 1.1, 0.6, 0.8


class Measuring(NamedTuple):
    """A request, and what to do with its answer."""

    request: Request
    keep: Callable[[np.ndarray], None]


def ising_steps(couplings: Mapping[tuple[int, int], Angle], reaches: Sequence[int]) -> list[Gate]:
    """A step for each of ``reaches``, with only the gates on so many of the first qubits."""
    gates = []
    for reach in reaches:
        gates += [Gate("rzz", pair, angle) for pair, angle in couplings.items() if pair[0] < reach]
        gates += [Gate("rx", qubit, MIXING) for qubit in range(reach)]
    return gates


def log_dephasing(angles: np.ndarray) -> np.ndarray:
    """The logarithm of the mean of exp(iθZ) on a tilted qubit, for each angle θ.

    A qubit that takes part in nothing after its first RZZ(θ) acts as a coin, which turns its
    neighbour by RZ(θ) or RZ(−θ). This mean is all that the neighbour keeps of it, and those of
    several coins multiply. It is never 0, since the tilt is not a quarter turn.
    """
    return np.log(np.cos(angles) + 1j * cos(TILT) * np.sin(angles))
