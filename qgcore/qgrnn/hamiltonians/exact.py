"""Exact evolution by Chebyshev series. It shares nothing with the ansatz, so each checks the other.

SciPy's ``expm_multiply`` takes one Hamiltonian and one time a call; here every row has its own.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from qgcore.errors import InputError
from qgcore.ir import PauliString
from qgcore.qgrnn.hamiltonians.terms import Terms, bit_mask

MAX_PHASE = 1e5
"""The most radians, as time × energy, that an evolution may span."""

CHUNK_AMPLITUDES = 2**15
CHUNK_WEIGHTS = 2**19
LEAST_CHUNK_ROWS = 4
QUBITS_IN_A_BLOCK = 4


def evolve(
    terms: Terms, coefficients: np.ndarray, states: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """exp(−iHt)|ψ⟩ for graphs (graphs, size), their states (graphs, k, 2**n), and times (k,).

    A time of −iβ gives exp(−βH)|ψ⟩.
    """
    evolved = np.empty((len(coefficients), *states.shape[1:]), complex)
    states = np.broadcast_to(states, evolved.shape)
    rows = max(LEAST_CHUNK_ROWS, CHUNK_AMPLITUDES >> terms.n_nodes)
    graphs = max(1, rows // len(times))
    # Each time has about one weight for each radian.
    radians = np.abs(times).max() * np.abs(terms.values(coefficients)).sum(axis=1).max()
    if radians * rows > CHUNK_WEIGHTS:
        rows = max(1, int(CHUNK_WEIGHTS / radians))
    for first in range(0, len(coefficients), graphs):
        own = coefficients[first : first + graphs]
        energies, (strength, off_diagonal) = terms.energies(own), _off_diagonal(terms, own)
        for start in range(0, len(times), rows):
            chunk = slice(first, first + graphs), slice(start, start + rows)
            evolved[chunk] = _series(
                energies, strength, off_diagonal, states[chunk], times[chunk[1]]
            )
    return evolved


def apply_string(string: PauliString, vectors: np.ndarray) -> np.ndarray:
    """The string applied along the first axis.

    >>> apply_string(PauliString("Y", (1,)), np.eye(4)[0]).imag.astype(int).tolist()
    [0, 1, 0, 0]
    """
    n, pairs = len(vectors).bit_length() - 1, list(zip(*string, strict=True))
    flips, signs = (bit_mask((q for c, q in pairs if c in kind), n) for kind in ("XY", "YZ"))
    sources = np.arange(len(vectors)) ^ flips
    phases = 1j ** string.letters.count("Y") * (1.0 - 2 * (np.bitwise_count(sources & signs) % 2))
    return vectors[sources] * phases.reshape(-1, *[1] * (vectors.ndim - 1))


def mix(transverse: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Σ g_i X_i applied to the columns of ``vectors``, a few qubits to each matrix product.

    >>> mix(np.array([1.0, 2.0]), np.eye(4, 1)).ravel().tolist()
    [0.0, 2.0, 1.0, 0.0]
    """
    first, *others = _blocks(tuple(transverse.tolist()))
    image, before = first @ vectors.reshape(len(first), -1), len(first)
    for block in others:
        image += (block @ vectors.reshape(before, len(block), -1)).reshape(image.shape)
        before *= len(block)
    return image.reshape(vectors.shape)


@lru_cache(maxsize=8)
def _blocks(transverse: tuple[float, ...]) -> list[np.ndarray]:
    """Σ g_i X_i over each run of qubits, as a dense matrix."""
    blocks = []
    for strengths in np.array_split(transverse, -(-len(transverse) // QUBITS_IN_A_BLOCK)):
        index = np.arange(2 ** len(strengths))[:, None]
        blocks.append(np.zeros((len(index), len(index))))
        blocks[-1][index, index ^ (1 << np.arange(len(strengths))[::-1])] = strengths
    return blocks


def _off_diagonal(
    terms: Terms, coefficients: np.ndarray
) -> tuple[float, Callable[[np.ndarray], np.ndarray]]:
    """A bound on that part of H, and its action on amplitudes laid out as (2**n, graphs, k)."""
    values = terms.values(coefficients)
    is_shared = (values == values[0]).all(axis=0)
    transverse, others = np.zeros(terms.n_nodes), []
    for place in np.flatnonzero(~terms.is_diagonal):
        if (string := terms.strings[place]).letters == "X" and is_shared[place]:
            transverse[string.qubits] = values[0, place]
        else:
            others.append((string, values[:, place, None]))

    def apply(vectors: np.ndarray) -> np.ndarray:
        image = mix(transverse, _parts(vectors)).view(complex).reshape(vectors.shape)
        for string, own in others:
            image += own * apply_string(string, vectors)
        return image

    return np.abs(values[:, ~terms.is_diagonal]).sum(axis=1).max(), apply


def _parts(vectors: np.ndarray) -> np.ndarray:
    """To a real matrix, real and imaginary parts are just more columns."""
    return vectors.view(float).reshape(len(vectors), -1)


def _series(
    energies: np.ndarray,
    strength: float,
    off_diagonal: Callable[[np.ndarray], np.ndarray],
    states: np.ndarray,
    times: np.ndarray,
) -> np.ndarray:
    """The series itself, on amplitudes laid out as (2**n, graphs, k)."""
    centre = (energies.max() + energies.min()) / 2
    radius = max(energies.max() - centre + strength, 1e-9)
    diagonal = (energies - centre).repeat(2 * len(times), axis=1)

    def doubled_image(vectors: np.ndarray) -> np.ndarray:
        image = _parts(off_diagonal(vectors))
        image += diagonal * _parts(vectors)
        image *= 2 / radius
        return image.view(complex).reshape(vectors.shape)

    weights = _weights(radius * times) * np.exp(-1j * centre * times)
    previous = np.ascontiguousarray(states.transpose(2, 0, 1), complex)
    current = doubled_image(previous) / 2
    total = weights[0] * previous + weights[1] * current
    for weight in weights[2:]:
        following = doubled_image(current)
        following -= previous
        total += weight * following
        previous, current = current, following
    return total.transpose(1, 2, 0)


def _weights(phases: np.ndarray) -> np.ndarray:
    """The Chebyshev coefficients of exp(−i·phase·x), as (terms, phases)."""
    longest = np.abs(phases).max()
    if not longest <= MAX_PHASE:
        raise InputError(
            f"The evolution spans {longest:,.7g} radians (time × energy), past the limit of "
            f"{MAX_PHASE:,.0f}. Use shorter times, or smaller fields and couplings."
        )
    count = int(longest + 10 * np.cbrt(longest)) + 5
    nodes = np.cos(np.pi * np.arange(2 * count) / count)
    weights = np.fft.fft(np.exp(-1j * np.outer(nodes, phases)), axis=0)[:count] / count
    weights[0] /= 2
    return weights
