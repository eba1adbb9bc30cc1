"""The counts of some views, each a few qubits, and what a model predicts for them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qgcore.backends import Backend
from qgcore.qgrnn.counts.lindblad import evolve_openly
from qgcore.qgrnn.counts.noise import CountsNoise
from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.counts.wiring import Wiring
from qgcore.qgrnn.hamiltonians.trotter import Schedule

CHUNK_SLOPES = 2**22
NUDGE = 1e-6
LEAST_CHANCE = 1e-15


@dataclass(frozen=True, eq=False)
class Views:
    """Views of k qubits each. Arrays of counts or chances have shape (…, views, 2**k, columns).

    A column holds the shots of one setting in which the same qubits have no outcome.
    """

    qubits: np.ndarray
    settings: Settings
    columns: np.ndarray
    """As `columns_of` gives them."""
    tallies: np.ndarray
    wiring: Wiring
    backend: Backend
    exact: Schedule = Schedule(2, 1)  # noqa: RUF009
    is_open: bool = False
    """Whether decay acts throughout, by Lindblad's equation."""
    correction: np.ndarray | None = None
    """(views, 2**k, settings): what wider clusters and finer steps add to the ideal chances."""

    @property
    def width(self) -> int:
        return self.qubits.shape[1]

    @property
    def n_inputs(self) -> int:
        """About how many angles the circuits of one model take."""
        return self.wiring.fixed.size * len(self.settings.times)

    @cached_property
    def sources(self) -> np.ndarray:
        """The setting of each column."""
        return self.columns >> self.width

    @cached_property
    def shots(self) -> np.ndarray:
        return self.tallies.sum(axis=1, keepdims=True)

    @cached_property
    def noise(self) -> CountsNoise:
        lost = self.columns % 2**self.width
        kept = (np.arange(2**self.width)[:, None] & lost == 0) if lost.any() else None
        settings = self.settings.take(self.sources).on(self.qubits)
        return CountsNoise(self.wiring.rates, settings, kept, not self.is_open)

    def take(self, start: int, stop: int) -> "Views":
        """For some consecutive settings."""
        own, rows = slice(*np.searchsorted(self.sources, [start, stop])), slice(start, stop)
        return replace(
            self,
            settings=self.settings.take(rows),
            columns=self.columns[own] - (start << self.width),
            tallies=np.ascontiguousarray(self.tallies[..., own]),
            correction=None if self.correction is None else self.correction[..., rows],
        )

    def ideal(self, variables: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The chances in each setting before `noise`, and their pullback to the variables, as
        (models, views, settings or 1, variables)."""
        order, times = self.wiring.rates, self.settings.times
        values, rates = self.split(variables)
        durations = order.durations(rates, times)
        if self.is_open:
            terms, decay = self.wiring.clusters.shapes[0].terms, rates[..., order.parts["decay"]]
            ideal, back = evolve_openly(
                terms, values, decay / order.longest, durations, self.settings
            )
        else:
            ideal, back = self.wiring.clusters.evolve(
                values, durations, self.settings, self.exact, self.backend
            )

        def pullback(slopes: np.ndarray) -> np.ndarray:
            by_values, by_decay, by_durations = back(slopes)
            by_timing = by_durations[..., None] * np.c_[order.longest * (times > 0), times]
            gradients = np.zeros((*by_values.shape[:3], variables.shape[-1]))
            by_strings, by_rates = self.split(gradients)
            by_strings[:], by_rates[..., order.parts["decay"]] = by_values, by_decay / order.longest
            by_rates[..., -2:] = by_timing.sum(axis=2, keepdims=True) if self.is_open else by_timing
            return gradients

        return ideal if self.correction is None else ideal + self.correction, pullback

    def predict(self, variables: np.ndarray) -> tuple[np.ndarray, Callable]:
        """The chances of what was counted, and their pullback to the variables."""
        ideal, through_evolution = self.ideal(variables)
        noisy, through_noise = self.noise.apply(self.split(variables)[1], self.by_column(ideal))

        def pullback(slopes: np.ndarray) -> np.ndarray:
            by_rates, by_ideal = through_noise(slopes * (noisy > LEAST_CHANCE))
            gradients = through_evolution(self.by_setting(by_ideal)).sum(axis=2)
            self.split(gradients)[1][:] += by_rates
            return gradients

        return noisy.clip(min=LEAST_CHANCE), pullback

    def chances(self, point: np.ndarray) -> np.ndarray:
        return self.predict(self.wiring.variables(point[None]))[0][0]

    def jacobians(
        self, point: np.ndarray, *, with_rates: bool = True
    ) -> Iterator[tuple["Views", np.ndarray, np.ndarray]]:
        """In runs of settings: their views, chances, and slopes by each variable along axis 0."""
        variables, count = self.wiring.variables(point[None]), len(self.settings.times)
        size = max(1, CHUNK_SLOPES * count // (variables.shape[-1] * self.tallies.size))
        for start in range(0, count, size):
            part = self.take(start, start + size)
            yield part, *part._jacobian(variables, with_rates)

    def _jacobian(self, variables: np.ndarray, with_rates: bool) -> tuple[np.ndarray, np.ndarray]:
        order, (values, rates) = self.wiring.rates, self.split(variables)
        n_values, (ideal, pullback) = values.shape[-1], self.ideal(variables)
        is_moving = order.among(["offset", "clock", *["decay"] * self.is_open]) & with_rates
        moving = np.flatnonzero(np.r_[self.wiring.is_learned, is_moving])
        if self.width > 2 or self.is_open:
            nudges = NUDGE / np.where(moving < n_values, order.longest, 1)
            moved = variables + (nudges[:, None] * np.eye(variables.shape[-1])[moving])[:, None]
            changes = (self.ideal(moved)[0] - ideal) / nudges[:, None, None, None]
        else:  # With so few outcomes, a pullback for each is cheaper. The last is 1 less the rest.
            outcomes = np.eye(2**self.width)[:-1, :, None]
            rows = [pullback(outcome + 0 * ideal)[0][..., moving] for outcome in outcomes]
            changes = np.stack([*rows, -sum(rows)]).transpose(3, 1, 0, 2)
        ideal = self.by_column(ideal)
        noisy = self.noise.apply(rates, ideal)[0]
        slopes = np.zeros((variables.shape[-1], *noisy.shape[1:]))
        slopes[moving] = self.noise.apply(rates, self.by_column(changes))[0]
        if with_rates:
            nudged = self.noise.apply(rates + NUDGE * np.eye(order.size)[:, None], ideal)[0]
            slopes[n_values:] += (nudged - noisy) / NUDGE
        return noisy[0].clip(min=LEAST_CHANCE), slopes

    def split(self, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n_values = self.wiring.is_learned.size
        return variables[..., :n_values], variables[..., n_values:]

    def by_column(self, values: np.ndarray) -> np.ndarray:
        return values if len(self.columns) == values.shape[-1] else values[..., self.sources]

    def by_setting(self, values: np.ndarray) -> np.ndarray:
        """The transpose of `by_column`."""
        if len(self.columns) == (count := len(self.settings.times)):
            return values
        return np.add.reduceat(values, np.searchsorted(self.sources, range(count)), axis=-1)
