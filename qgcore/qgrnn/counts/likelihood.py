"""The likelihood of counts. A point is a model's coefficients, and then its `Rates`.

It is a sum over views. A small system is one view of all its qubits, which is the full likelihood.
A large one has a view for each edge, and the sum is then a composite likelihood.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from qgcore.backends import Backend
from qgcore.qgrnn.counts import lindblad
from qgcore.qgrnn.counts.clusters import Clusters, Strengths, grow
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.rates import NUISANCES, Rates
from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.counts.tallies import columns_of, tally
from qgcore.qgrnn.counts.views import Views
from qgcore.qgrnn.counts.wiring import Wiring
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.qgrnn.hamiltonians.trotter import Schedule

CHUNK_CELLS = 2**21
BLUR, MOST_BLUR = 0.1, 0.4


@dataclass(frozen=True, eq=False)
class Likelihood:
    """An `Objective`: half the deviance, which is −log-likelihood less a constant.

    The settings are in order of time. Coefficients have a normal prior of width ``prior``.
    """

    terms: Terms
    rates: Rates
    blocks: list[Views]
    """The views of each size."""
    nuisances: frozenset[str] = frozenset()
    """Those of `NUISANCES` that are fitted. The others stay at zero."""
    prior: float = np.inf
    is_analogue: bool = False
    """Whether it is a record of exact evolution. No gate has then erred, and errors by basis would
    only hide which way a spin turns."""

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        terms: Terms,
        backend: Backend,
        views: Sequence[tuple[int, ...]] | None = None,
        rates: Rates | None = None,
    ) -> "Likelihood":
        """For these views, each in a cluster of itself alone, or else for the whole system."""
        experiment, views = experiment.by_time, views or [tuple(range(terms.n_nodes))]
        settings, blocks = experiment.settings, []
        rates = rates or Rates.of(terms, settings)
        for width in sorted(set(map(len, views))):
            qubits = np.array([view for view in views if len(view) == width])
            wiring = _wire(terms, rates, settings, qubits, qubits.tolist())
            columns = columns_of(experiment, qubits)
            own = Views(
                qubits, settings, columns, tally(experiment, qubits, columns), wiring, backend
            )
            blocks.append(replace(own, tallies=own.noise.blinded(own.tallies)))
        return cls(terms, rates, blocks)

    @property
    def settings(self) -> Settings:
        return self.blocks[0].settings

    @property
    def is_whole(self) -> bool:
        return self.blocks[0].width == self.terms.n_nodes

    @cached_property
    def shots(self) -> np.ndarray:
        return self.blocks[0].by_setting(self.blocks[0].shots[0, 0])

    @cached_property
    def views(self) -> list[list[int]]:
        return [view for block in self.blocks for view in block.qubits.tolist()]

    @cached_property
    def membership(self) -> csr_array:
        """(views, nodes): 1 where a view has a node."""
        nodes, ends = np.concatenate(self.views), np.cumsum([0, *map(len, self.views)])
        return csr_array((np.ones(len(nodes)), nodes, ends), (len(ends) - 1, self.terms.n_nodes))

    @property
    def overlap(self) -> float:
        """In how many views a qubit's counts are typically used."""
        uses = self.membership.sum(axis=0)
        return float(uses @ uses / uses.sum())

    @cached_property
    def is_free(self) -> np.ndarray:
        """For each coordinate of a point, whether it is fitted."""
        is_held = self.rates.among(set(NUISANCES) - self.nuisances)
        if self.is_analogue:
            is_held[self.rates.parts["bases"]] = True
            is_held[1 : self.rates.parts["depolarising"].stop] = "decay" in self.nuisances
        return np.r_[np.ones(self.terms.size, bool), ~is_held]

    def take(self, start: int, stop: int) -> "Likelihood":
        return replace(self, blocks=[block.take(start, stop) for block in self.blocks])

    def accurate_to(self, accuracy: float, points: np.ndarray) -> "Likelihood":
        phase = self.settings.times[-1] * self.terms.frequency(points[:, : self.terms.size])
        exact = Schedule.for_accuracy(accuracy, phase * (not self.terms.is_diagonal.all()))
        return self._with_views(exact=exact)

    def allowing(self, *nuisances: str) -> "Likelihood":
        """With these fitted too. Decay acts throughout if it can, and otherwise at the end."""
        fitted = self.nuisances.union(nuisances)
        is_small = self.is_whole and self.terms.n_nodes <= lindblad.MAX_QUBITS
        is_open = "decay" in fitted and is_small and not self.settings.steps.any()
        return replace(self._with_views(is_open=is_open), nuisances=fitted)

    def closed(self) -> "Likelihood":
        """With any decay at the end, so that circuits can do the work."""
        return self._with_views(is_open=False) if self.blocks[0].is_open else self

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        (lower, upper), free = self.rates.bounds(), np.full(self.terms.size, np.inf)
        return np.r_[-free, lower], np.r_[free, upper]

    def clustered(self, strengths: Strengths, width: int) -> "Likelihood":
        """With each view in a cluster of up to ``width`` nodes."""
        blocks = []
        for block in self.blocks:
            members = [grow(view, strengths, width) for view in block.qubits.tolist()]
            wiring = _wire(self.terms, self.rates, self.settings, block.qubits, members)
            blocks.append(replace(block, wiring=wiring, correction=None))
        return replace(self, blocks=blocks)

    def corrected(self, truer: "Likelihood", point: np.ndarray) -> "Likelihood":
        """A model that is as cheap as this one, and near ``point`` as good as a truer one."""
        blocks = []
        for own, other in zip(self._with_views(correction=None).blocks, truer.blocks, strict=True):
            cheap, true = (
                each.ideal(each.wiring.variables(point[None]))[0][0] for each in (own, other)
            )
            blocks.append(replace(own, correction=true - cheap))
        return replace(self, blocks=blocks)

    def split(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return points[..., : self.terms.size], points[..., self.terms.size :]

    def noiseless(self, coefficients: np.ndarray) -> np.ndarray:
        """The points of these coefficients."""
        return np.hstack([coefficients, np.zeros((len(coefficients), self.rates.size))])

    def __call__(self, points: np.ndarray, _: object = None) -> tuple[np.ndarray, np.ndarray]:
        losses, gradients = self._prior(points)
        for rows, block in self._chunks(len(points)):
            noisy, pullback = block.predict(block.wiring.variables(points[rows]))
            losses[rows] += misfits(block.tallies, noisy).sum(axis=1)
            gradients[rows] += block.wiring.collect(pullback(-block.tallies / noisy))
        return losses, gradients

    def blurred(self, coefficients: np.ndarray, _: object = None) -> tuple[np.ndarray, np.ndarray]:
        """A smoother `Objective`, of the coefficients alone.

        The counts are blurred as the model is. A blur of the model alone would pass for motion,
        and where little moves, the fit would stop all real motion to make up for it.
        """
        losses, gradients = self._prior(points := self.noiseless(coefficients))
        for rows, block in self.closed()._chunks(len(points)):
            ideal, pullback = block.ideal(block.wiring.variables(points[rows]))
            tallies, noisy, blur = _blur(block, ideal)
            losses[rows] += misfits(tallies, noisy).sum(axis=1)
            slopes = block.by_setting((blur - 1) * tallies / noisy)
            gradients[rows] += block.wiring.collect(pullback(slopes).sum(axis=2))
        return losses, self.split(gradients)[0]

    def blurred_losses(self, coefficients: np.ndarray) -> np.ndarray:
        """The same losses by view, without the prior or the gradients, at a third of the cost."""
        points, losses = self.noiseless(coefficients), dict[int, list[np.ndarray]]()
        for rows, block in self.closed()._chunks(len(points)):
            ideal = block.ideal(block.wiring.variables(points[rows]))[0]
            losses.setdefault(block.width, []).append(misfits(*_blur(block, ideal)[:2]))
        return np.hstack([np.vstack(own) for own in losses.values()])

    def view_losses(self, point: np.ndarray) -> np.ndarray:
        """Half the deviance of each view, at one point."""
        return np.hstack([misfits(block.tallies, block.chances(point)) for block in self.blocks])

    def information(self, point: np.ndarray, *, with_rates: bool = True) -> csr_array:
        """The Fisher information at one point, summed over the views, without the prior."""
        total = csr_array((len(point), len(point)))
        for block in self.blocks:
            own = np.zeros((*block.wiring.fixed.shape, block.wiring.fixed.shape[1]))
            for part, noisy, slopes in block.jacobians(point, with_rates=with_rates):
                slopes *= np.sqrt(part.shots / noisy)
                rows = slopes.reshape(*slopes.shape[:2], -1).swapaxes(0, 1)
                own += rows @ rows.mT
            total += block.wiring.join(own)
        return total

    def _with_views(self, **changes: object) -> "Likelihood":
        return replace(self, blocks=[replace(block, **changes) for block in self.blocks])  # type: ignore[arg-type]

    def _prior(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pulls = points * (np.arange(points.shape[1]) < self.terms.size) / self.prior**2
        return np.vecdot(pulls, points) / 2, pulls

    def _chunks(self, count: int) -> Iterator[tuple[slice, Views]]:
        for block in self.blocks:
            size = max(1, CHUNK_CELLS // max(block.tallies.size, block.n_inputs))
            yield from ((slice(start, start + size), block) for start in range(0, count, size))


def misfits(tallies: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Half the deviance of each view."""
    shares = tallies / tallies.sum(axis=-2, keepdims=True).clip(min=1e-300)
    return (tallies * np.log(shares.clip(min=1e-300) / chances)).sum(axis=(-2, -1))


def _blur(block: Views, ideal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The blurred counts, each view's chances under its likeliest blur, which takes in real noise
    too, and that blur."""
    even, ideal = 0.5**block.width, block.noise.blinded(block.by_column(ideal)).clip(min=0)
    tallies = (1 - BLUR) * block.tallies + BLUR * even * block.shots
    towards, blur = even - ideal, np.full((*ideal.shape[:2], 1, 1), BLUR)
    for _ in range(3):  # Newton's steps.
        scores = towards / (ideal + blur * towards)
        slope, bend = (np.einsum("mvoc,voc->mv", x, tallies) for x in (scores, scores**2))
        blur = (blur + (slope / (bend + 1))[..., None, None]).clip(BLUR, MOST_BLUR)
    return tallies, ideal + blur * towards, blur


def _wire(
    terms: Terms, rates: Rates, settings: Settings, qubits: np.ndarray, members: list[list[int]]
) -> Wiring:
    has_steps = bool(settings.steps.any())
    clusters = Clusters.around(terms, members, qubits.shape[1], has_steps=has_steps)
    return Wiring.of(terms, rates, qubits, clusters)
