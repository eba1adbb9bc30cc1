"""What a twin's qubits do during a delay: they decay, and their couplers' static ZZ acts.

The Hamiltonian is 2π Σ ζ·n₁n₂ over the couplers among the waiting qubits, where n is 1 in |1⟩. So a
qubit whose neighbours are all in |0⟩ has no detuning.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, pi
from typing import cast

import numpy as np

from qgcore_qiskit.ibm.density import Transfer
from qgcore_qiskit.ibm.noise import relaxation, transfer_matrix
from qgcore_qiskit.ibm.tiles import Link

RADIANS_PER_SLICE = 0.1
"""Slices place each decay at a slice's end, which moves a probability by less than 1e-4."""
NEGLIGIBLE_COHERENCE = 1e-3
"""Noisy gates leave about this much in a qubit that was meant to be in the Z basis."""


@dataclass(frozen=True, eq=False)
class Wait:
    seconds: float
    zz: dict[Link, float]
    """In hertz."""
    lives: dict[int, tuple[float, float]]
    """T1 and T2 of each qubit that waits."""

    name = "delay"

    def on(self, qubits: Sequence[int]) -> "Wait":
        """For some of its qubits, which have no ZZ with the rest."""
        zz = {pair: hertz for pair, hertz in self.zz.items() if pair[0] in qubits}
        return Wait(self.seconds, zz, {qubit: self.lives[qubit] for qubit in qubits})

    def channels(self) -> Iterator[Transfer]:
        """Decay does not commute with ZZ, so the two take turns in thin slices."""
        phases = {pair: 2 * pi * hertz * self.seconds for pair, hertz in self.zz.items()}
        n_slices = max(1, ceil(max(map(abs, phases.values()), default=0) / RADIANS_PER_SLICE))
        half = self.seconds / n_slices / 2
        decay = [Transfer((q,), relaxation(*own, half)[None]) for q, own in self.lives.items()]
        turns = [
            Transfer(
                pair, transfer_matrix(np.diag([1, 1, 1, np.exp(-1j * phase / n_slices)]))[None]
            )
            for pair, phase in phases.items()
        ]
        if len(decay) == 2 and turns:  # A lone pair's slices multiply out.
            both = np.kron(*(relaxation(*self.lives[q], half) for q in turns[0].qubits))
            whole = np.linalg.matrix_power(both @ turns[0].matrix @ both, n_slices)
            yield Transfer(turns[0].qubits, whole)
            return
        for _ in range(n_slices):
            yield from (*decay, *turns, *decay)


def sample_around_wait(
    steps: Sequence[Transfer | Wait],
    read: Sequence[int],
    size: tuple[int, int],
    rng: np.random.Generator,
) -> np.ndarray | None:
    """(rows, shots, read) at any width, for one wait between one-qubit gates; otherwise None.

    A qubit that starts or is read in the Z basis acts as a classical bit, which may decay at some
    moment. Its neighbours only gain a phase until then. So shots can be drawn exactly, as long as
    every coupler has such a qubit.
    """
    waits = [step for step in steps if isinstance(step, Wait)]
    if len(waits) != 1 or any(isinstance(s, Transfer) and len(s.qubits) > 1 for s in steps):
        return None
    wait, qubits = waits[0], list(waits[0].lives)
    place, middle = {qubit: index for index, qubit in enumerate(qubits)}, steps.index(wait)
    # Each qubit's Pauli coefficients before the wait, and what they add to its chance of a 1 after.
    states = np.tile([1.0, 0, 0, 1], (len(qubits), size[0], 1))
    effects = np.tile([0.5, 0, 0, -0.5], (len(qubits), size[0], 1))
    for (qubit,), matrix in cast(Sequence[Transfer], steps[:middle]):
        states[place[qubit]] = np.matvec(matrix, states[place[qubit]])
    for (qubit,), matrix in cast(Sequence[Transfer], steps[:middle:-1]):
        effects[place[qubit]] = np.vecmat(effects[place[qubit]], matrix)
    coherent = (states[..., 1] + 1j * states[..., 2]) * (effects[..., 1] - 1j * effects[..., 2])
    is_quantum = (2 * abs(coherent) > NEGLIGIBLE_COHERENCE) & np.isin(qubits, read)[:, None]
    rates = np.zeros((len(qubits), len(qubits)))
    for (first, second), hertz in wait.zz.items():
        if (is_quantum[place[first]] & is_quantum[place[second]]).any():
            return None
        rates[place[first], place[second]] = rates[place[second], place[first]] = 2 * pi * hertz

    t1, t2 = np.array(list(wait.lives.values())).T
    bits = np.empty((*size, len(qubits)), bool)
    for row, (state, effect) in enumerate(zip(states.swapaxes(0, 1), effects.swapaxes(0, 1))):  # noqa: B905
        excited = (1 - state[:, 3]) / 2
        lifetimes = t1 * rng.standard_exponential(bits.shape[1:])
        lifetimes[rng.random(bits.shape[1:]) >= excited] = 0
        phases = lifetimes.clip(max=wait.seconds) @ rates
        fringes = (coherent[:, row] * np.exp(-wait.seconds / t2 - 1j * phases)).real
        survived = np.where(
            is_quantum[:, row], excited * np.exp(-wait.seconds / t1), lifetimes > wait.seconds
        )
        chances = effect[:, 0] + effect[:, 3] * (1 - 2 * survived) + is_quantum[:, row] * fringes
        bits[row] = rng.random(chances.shape) < chances
    return bits[:, :, [place[qubit] for qubit in read]]
