"""The nuisances that a fit to counts allows for, as one vector."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from qgcore.qgrnn.counts.settings import Settings, Z
from qgcore.qgrnn.hamiltonians.terms import Edge, Terms

NUISANCES = "offset", "clock", "decay"
"""Those that are fitted only if they are needed, since each widens the errors."""

LEAST_DEPOLARISING = 1e-6  # Leaves no outcome impossible.
MOST_DAMPING, MOST_FLIPS, MOST_DECAY, MOST_MISTIMING = 5.0, 0.4, 30.0, 0.25


@dataclass(frozen=True)
class Rates:
    """The order of a vector of nuisances, whose unit of time is ``longest``.

    - ``depolarising``: constant, or growing with the time or the steps.
    - ``bases``: each qubit's errors when measured in X, Y and Z.
    - ``edges``: for circuits, errors on both qubits of each edge.
    - ``flips``: for each qubit the chance that a 0 reads as 1, and a 1 as 0.
    - ``decay``: each qubit's rates of pure dephasing and of relaxation to 0.
    - ``offset`` and ``clock``: a time t > 0 really lasts t + offset + clock × t.
    """

    n_qubits: int
    edges: tuple[Edge, ...]
    longest: float
    grows_with_time: bool
    most_steps: int
    """0 if all settings have as many."""

    @classmethod
    def of(cls, terms: Terms, settings: Settings) -> "Rates":
        times, steps = settings.times, settings.steps
        edges, most_steps = terms.edges * bool(steps.any()), int(steps.max() * (np.ptp(steps) > 0))
        return cls(terms.n_nodes, edges, float(times.max()) or 1.0, np.ptp(times) > 0, most_steps)

    @cached_property
    def parts(self) -> dict[str, slice]:
        n, n_spans = self.n_qubits, 1 + int(self.grows_with_time) + bool(self.most_steps)
        sizes = {"depolarising": n_spans, "bases": 3 * n, "edges": len(self.edges)}
        sizes |= {"flips": 2 * n, "decay": 2 * n, "offset": 1, "clock": 1}
        ends = accumulate(sizes.values())
        return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}

    @property
    def size(self) -> int:
        return self.parts["clock"].stop

    def among(self, names: Collection[str]) -> np.ndarray:
        is_named = np.zeros(self.size, bool)
        for name in names:
            is_named[self.parts[name]] = True
        return is_named

    def by_qubit(self, rates: np.ndarray, name: str) -> np.ndarray:
        """A view of one part, as (…, qubits, its rates for each)."""
        return rates[..., self.parts[name]].reshape(*rates.shape[:-1], self.n_qubits, -1)

    def uniform(self, depolarising: float) -> np.ndarray:
        """The rates of constant depolarisation alone."""
        return depolarising * np.eye(1, self.size)[0]

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        is_timing = self.among(["offset", "clock"])
        kinds = [self.among(["flips"]), self.among(["decay"]), is_timing]
        most = np.select(kinds, [MOST_FLIPS, MOST_DECAY, MOST_MISTIMING], MOST_DAMPING)
        return self.uniform(LEAST_DEPOLARISING) - is_timing * MOST_MISTIMING, most

    def spans(self, settings: Settings) -> np.ndarray:
        """How much of each kind of depolarisation each setting meets."""
        spans = [np.ones(len(settings.times))]
        spans += [settings.times / self.longest] * bool(self.grows_with_time)
        return np.array(spans + [settings.steps / max(1, self.most_steps)] * bool(self.most_steps))

    def durations(self, rates: np.ndarray, times: np.ndarray) -> np.ndarray:
        """How long each setting really evolves, along a last axis."""
        offset, clock = rates[..., -2:-1] * self.longest, rates[..., -1:]
        return (times + offset + clock * times) * (times > 0)

    def evened(self, rates: np.ndarray) -> np.ndarray:
        """The rates with no errors on edges, and with each qubit's the same in every basis."""
        rates = rates * ~self.among(["edges"])
        means = self.by_qubit(rates, "bases").mean(axis=-1)
        rates[..., self.parts["bases"]] = means.repeat(3, axis=-1)
        return rates

    def depolarising(self, rates: np.ndarray, settings: Settings) -> float:
        """The mean chance that a shot is pure noise."""
        return float(1 - np.exp(-rates[self.parts["depolarising"]] @ self.spans(settings)).mean())

    def misreadings(self, rates: np.ndarray) -> np.ndarray:
        """How often each qubit's 0 and 1 come out wrong when measured in Z."""
        flipped = (1 - np.exp(-self.by_qubit(rates, "bases")[:, Z:])) / 2
        flips = self.by_qubit(rates, "flips")
        return flips + flipped * (1 - flips.sum(axis=1, keepdims=True))

    def seen_by(self, views: np.ndarray) -> tuple["Rates", list[tuple[int, int, int]]]:
        """The order of rates on each row of qubits, and (view, own place, place here) for each
        rate that adds to one of them. An edge that leaves a view flips its end in every basis."""
        width, places = views.shape[1], np.arange(self.size)
        is_whole = width == self.n_qubits
        edges = self.edges if is_whole else ((0, 1),) * (width == 2 and bool(self.edges))
        own, links = replace(self, n_qubits=width, edges=edges), []
        own_places = np.arange(own.size)
        at_qubit: list[list[tuple[int, Edge]]] = [[] for _ in range(self.n_qubits)]
        for place, edge in enumerate(self.edges, self.parts["edges"].start):
            for qubit in edge:
                at_qubit[qubit].append((place, edge))
        shared = ["depolarising", "offset", "clock", *["edges"] * is_whole]
        common = list(zip(own_places[own.among(shared)], places[self.among(shared)], strict=True))
        for view, qubits in enumerate(views.tolist()):
            pairs = common.copy()
            for name in "bases", "flips", "decay":
                here = self.by_qubit(places, name)[qubits].ravel()
                pairs += zip(own_places[own.parts[name]], here, strict=True)
            for position, qubit in enumerate([] if is_whole else qubits):
                for place, edge in at_qubit[qubit]:
                    if list(edge) != qubits:
                        pairs += [(k, place) for k in own.by_qubit(own_places, "bases")[position]]
                    elif not position:
                        pairs.append((own.parts["edges"].start, place))
            links += [(view, *pair) for pair in pairs]
        return own, links
