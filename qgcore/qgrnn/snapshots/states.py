"""Snapshots: states before and after a graph has evolved them for a known time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from qgcore.backends import check_memory
from qgcore.errors import InputError, check_choice, check_count
from qgcore.ir import NORM_TOLERANCE
from qgcore.qgrnn.hamiltonians.exact import evolve
from qgcore.qgrnn.hamiltonians.ising import as_numbers
from qgcore.qgrnn.hamiltonians.sources import GraphLike, as_vector
from qgcore.qgrnn.hamiltonians.terms import Terms, check_nodes
from qgcore.qgrnn.snapshots.archives import read_archive, write_archive
from qgcore.seeds import random_stream
from qgcore.storage import PathLike, staged_stream, versions
from qgcore.summaries import counted

InitialStates = Literal["random", "product", "low-energy"]

FORMAT = "qgcore snapshots"
MAX_SNAPSHOTS = 100_000

# The paper's Table 1.
COUNT = 15
MAX_TIME = 0.5


@dataclass(frozen=True, eq=False)
class Snapshots:
    """State vectors before and after an evolution of known duration.

    ``evolved[k]`` is exp(−iH·``times[k]``) applied to ``initial[k]``, up to a phase.

    States have shape (k, 2**n), with node 0 as the most significant bit. One initial state may
    stand for all. It unpacks into its three arrays: ``learn_hamiltonian(*snapshots)``.
    """

    initial: np.ndarray
    evolved: np.ndarray
    times: np.ndarray
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        initial, evolved = _states("initial", self.initial), _states("evolved", self.evolved)
        times = np.atleast_1d(as_numbers("times", self.times).squeeze())
        if initial.shape == evolved[:1].shape:
            initial = np.broadcast_to(initial, evolved.shape)
        if initial.shape != evolved.shape or times.shape != evolved.shape[:1]:
            raise InputError(
                "Snapshots need initial (k, 2**n), evolved (k, 2**n) and times (k,), not "
                f"{initial.shape}, {evolved.shape} and {times.shape}. Give one row to each."
            )
        check_count("The number of snapshots", len(times), most=MAX_SNAPSHOTS)
        if times.min() < 0:
            raise InputError(
                f"Time {times.argmin()} is negative ({times.min():g}). Swap that snapshot's "
                "initial and evolved states, and make its time positive."
            )
        self.__dict__.update(initial=initial, evolved=evolved, times=times)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.initial, self.evolved, self.times))

    def __str__(self) -> str:
        size = f"{counted(len(self.times), 'snapshot')} of {counted(self.n_nodes, 'node')}"
        return f"{size}, at times up to {self.times.max():.3g}"

    @property
    def n_nodes(self) -> int:
        return self.initial.shape[1].bit_length() - 1

    def as_batch(self) -> "SnapshotBatch":
        return SnapshotBatch(self.initial[None], self.evolved[None], self.times)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write an .npz file with the arrays ``initial``, ``evolved`` and ``times``."""
        arrays = {"initial": self.initial, "evolved": self.evolved, "times": self.times}
        with staged_stream(path, force=force) as file:
            write_archive(file, FORMAT, arrays, settings=self.settings, versions=versions())

    @classmethod
    def load(cls, path: PathLike) -> "Snapshots":
        """Read what `save` wrote, or what ``np.savez`` did with the same three names."""
        names = "initial", "evolved", "times"
        initial, evolved, times = read_archive(path, FORMAT, names, needs_header=False)
        return cls(initial, evolved, times)


class SnapshotBatch(NamedTuple):
    """Snapshots of many graphs at the same times: (graphs, k, 2**n) twice, and (k,)."""

    initial: np.ndarray
    evolved: np.ndarray
    times: np.ndarray

    def of_graphs(self, graphs: np.ndarray | slice) -> "SnapshotBatch":
        return SnapshotBatch(self.initial[graphs], self.evolved[graphs], self.times)

    def at_rows(self, rows: np.ndarray | slice) -> "SnapshotBatch":
        return SnapshotBatch(self.initial[:, rows], self.evolved[:, rows], self.times[rows])


def take_snapshots(
    graph: GraphLike,
    count: int = COUNT,
    *,
    max_time: float = MAX_TIME,
    states: InitialStates = "random",
    seed: int | None = 0,
) -> Snapshots:
    """Evolve ``count`` fresh initial states exactly, for random times up to ``max_time``.

    ``states`` are ``random`` (Haar), ``product`` (each qubit random on its own) or ``low-energy``
    (random states cooled towards the ground state in imaginary time).

    >>> from qgcore.qgrnn import IsingGraph
    >>> take_snapshots(IsingGraph([1.0, 2.0]), 5).evolved.shape
    (5, 4)
    """
    terms, coefficients = as_vector(graph)
    check_nodes(terms.n_nodes)
    check_count("The number of snapshots", count, most=MAX_SNAPSHOTS)
    check_choice("kind of initial state", states, get_args(InitialStates))
    check_memory(96 * count << terms.n_nodes, f"{count:,} snapshots", "Take fewer.")
    rng = random_stream(seed)
    batch = take_batch(terms, coefficients[None], spread_times(count, max_time, rng), rng, states)
    settings = {"count": int(count), "max_time": float(max_time), "states": states, "seed": seed}
    return Snapshots(batch.initial[0], batch.evolved[0], batch.times, settings)


def take_batch(
    terms: Terms,
    coefficients: np.ndarray,
    times: np.ndarray,
    rng: np.random.Generator,
    states: InitialStates = "random",
) -> SnapshotBatch:
    shape = len(coefficients), len(times)
    if states == "product":
        initial = np.ones((*shape, 1))
        for _ in range(terms.n_nodes):
            initial = (initial[..., None] * _haar(rng, *shape, 1, 2)).reshape(*shape, -1)
    else:
        initial = _haar(rng, *shape, 2**terms.n_nodes)
    if states == "low-energy":
        coldness = np.full(len(times), 2 / max(1.0, terms.frequency(coefficients) / 2))
        initial = normalised(evolve(terms, coefficients, initial, -1j * coldness))
    return SnapshotBatch(initial, evolve(terms, coefficients, initial, times), times)


def spread_times(count: int, max_time: float, rng: np.random.Generator) -> np.ndarray:
    """Rising times, one at random in each equal part of the range, so that some are short."""
    if not 0 < max_time < np.inf:
        raise InputError(f"The longest time must be a positive number, not {max_time}.")
    return max_time * (np.arange(count) + rng.uniform(0.5, 1, count)) / count


def normalised(states: np.ndarray) -> np.ndarray:
    return states / np.sqrt(np.vecdot(states, states).real)[..., None]


def _haar(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return normalised(rng.standard_normal((*shape, 2)).view(complex)[..., 0])


def _states(name: str, values: ArrayLike) -> np.ndarray:
    states = np.atleast_2d(as_numbers(f"{name} states", values, complex))
    if states.shape[2:] == (1,):  # Column vectors, as QuTiP has them.
        states = states[..., 0]
    if states.ndim != 2 or states.shape[1].bit_count() != 1 or states.shape[1] == 1:
        raise InputError(
            f"The {name} states must have shape (k, 2**n), not {states.shape}. "
            "Give each snapshot a row of 2**n amplitudes."
        )
    check_nodes(states.shape[1].bit_length() - 1)
    norms = np.linalg.norm(states, axis=1)
    if not np.abs(norms - 1).max(initial=0) <= NORM_TOLERANCE:
        row = np.abs(norms - 1).argmax()
        raise InputError(
            f"Row {row} of the {name} states is not normalised: its norm is {norms[row]:.6g}. "
            "Divide each state by its norm."
        )
    return states / norms[:, None]
