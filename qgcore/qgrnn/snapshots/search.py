"""The search for the graphs behind snapshots: the cheapest way first, and dearer ones as needed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from qgcore.backends import Backend
from qgcore.ir.measurements import FidelityMethod
from qgcore.qgrnn.fitting.descent import Descent, adam, minimize
from qgcore.qgrnn.fitting.simulators import is_exact
from qgcore.qgrnn.hamiltonians.lookalikes import aliases
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.qgrnn.hamiltonians.trotter import MAX_STEPS, Schedule, affordable_starts
from qgcore.qgrnn.snapshots import guesses
from qgcore.qgrnn.snapshots.certificate import infidelities
from qgcore.qgrnn.snapshots.fidelity import FidelityLoss
from qgcore.qgrnn.snapshots.states import COUNT, SnapshotBatch

QUICK_SNAPSHOTS = 4
LEAST_VARIANCE = 0.02
"""Of any mix of terms, in a state that is to pin every coefficient on its own."""
MOST_SNAPSHOTS = 32
ROUGH_ACCURACY = 0.02
ITERATIONS = 60
SAMPLED_ITERATIONS = 6

# A fit that leaves this much infidelity at short times is not worth carrying to longer ones.
HOPELESS_LOSS = 0.05

MOST_RESTARTS, MOST_HOPS, RANDOM_ROUNDS = 64, 12, 3
BATCH_AMPLITUDES = 2**19

PAPER_STEP, PAPER_RATE, PAPER_EPOCHS = 0.01, 0.5, 150


@dataclass
class SnapshotSearch:
    """Fits to the graphs of ``batch``, whose times are positive and rising.

    Methods take the indices of some graphs, and a point for each. ``histories`` grow as they work.
    """

    terms: Terms
    batch: SnapshotBatch
    backend: Backend
    accuracy: float
    method: FidelityMethod = "auto"
    histories: list[list[float]] = field(init=False)

    def __post_init__(self) -> None:
        self.histories = [[] for _ in self.batch.initial]
        times = self.batch.times
        # Beside much longer ones, a very short snapshot holds little but rounding errors.
        self._rows = np.flatnonzero(times >= min(times[-1] / 100, 0.005))

    def quick(self) -> np.ndarray:
        """Fit every graph to its shortest snapshots, where the loss has one clear valley.

        One is enough if its state is rich, and each further one means more and deeper circuits.
        """
        graphs = np.arange(len(self.batch.initial))
        rows = self._rows[: max(QUICK_SNAPSHOTS, self._least_snapshots)]
        if is_exact(self.backend) and self.terms.is_ising and self._is_rich(rows[0]):
            rows = rows[:1]
        points = guesses.first_guess(self.terms, self.batch.at_rows(rows))
        rows = rows[self.batch.times[rows] <= 8 * self.batch.times[rows[0]]]
        losses = infidelities(self.terms, points, self.batch.at_rows(rows)).mean(axis=1)
        if len(near := graphs[losses < HOPELESS_LOSS]):
            points[near] = self._descend(near, points[near], rows, self.accuracy).points
        return points

    def thorough(self, graphs: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Follow ``points`` from short times to long, and polish those that arrive."""
        points, alive = points.copy(), np.arange(len(graphs))
        stages = [(rows, ROUGH_ACCURACY) for rows in self._windows()]
        for rows, accuracy in [*stages, (stages[-1][0], self.accuracy)]:
            descent = self._descend(graphs[alive], points[alive], rows, accuracy)
            points[alive] = descent.points
            if not len(alive := alive[descent.losses < HOPELESS_LOSS]):
                break
        return points

    def restarts(self, graph: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Rounds of `thorough` fits to one graph from other starts, the likeliest first."""
        own = self.batch.of_graphs(np.array([graph]))
        starts = np.zeros((1, self.terms.size))
        if self.terms.is_ising:
            starts = np.vstack([guesses.from_energies(self.terms, own), starts])
        # Equations that hardly constrain H can put it absurdly far away.
        for start in starts[np.abs(starts).max(axis=1) * own.times[0] < 100]:
            yield self.thorough(np.array([graph]), start[None])
        if count := min(
            MOST_RESTARTS, affordable_starts(self.terms, QUICK_SNAPSHOTS, own.times[0])
        ):
            yield self.thorough(np.array([graph]), self._hop(graph, count)[None])
            unit = 1 if self.terms.fixed else 0.5 / own.times[-1]
            for _ in range(RANDOM_ROUNDS):
                yield self.thorough(np.full(count, graph), unit * self.terms.draw(rng, count))

    def paper(self, graphs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The paper's Table 1: Adam from a random start, on first-order steps of at most 0.01."""
        rows = np.unique(np.linspace(0, len(self.batch.times) - 1, COUNT).round().astype(int))
        batch = self.batch.of_graphs(graphs).at_rows(rows)
        steps = min(MAX_STEPS, int(np.ceil(batch.times[-1] / PAPER_STEP - 1e-9)) or 1)
        loss = FidelityLoss(self.terms, batch, Schedule(1, steps), self.backend, self.method)
        start = rng.uniform(-0.5, 0.5, (len(graphs), self.terms.size))
        descent = adam(loss, start, rate=PAPER_RATE, epochs=PAPER_EPOCHS)
        return self._recorded(graphs, descent).points

    @property
    def _least_snapshots(self) -> int:
        """Enough that their amplitudes outnumber the coefficients."""
        return 1 if self.terms.is_ising else 1 + (2 * self.terms.size >> self.terms.n_nodes)

    def _is_rich(self, row: int) -> bool:
        """Whether this snapshot alone pins every coefficient, judging by the first few graphs."""
        sample = self.batch.at_rows(slice(row, row + 1)).of_graphs(slice(9))
        softest = np.linalg.eigvalsh(guesses.curvature(self.terms, sample))[:, 0]
        return bool(np.median(softest) >= 2 * LEAST_VARIANCE * sample.times[0] ** 2)

    def _hop(self, graph: int, count: int) -> np.ndarray:
        """If even the shortest time is long, its phases have wrapped: try each other winding."""
        rows, lowest = next(self._windows()), np.inf
        shortest = self.batch.of_graphs(np.array([graph])).at_rows(rows)
        candidates = guesses.first_guess(self.terms, shortest)
        for _ in range(self.terms.size):
            losses = infidelities(self.terms, candidates, shortest.at_rows(slice(1)))[:, 0]
            chosen = candidates[np.argsort(losses)[: min(count, MOST_HOPS)]]
            descent = self._descend(np.full(len(chosen), graph), chosen, rows, ROUGH_ACCURACY)
            if descent.losses.min() > lowest - 1e-3:
                break
            point, lowest = descent.points[descent.losses.argmin()], descent.losses.min()
            if not len(candidates := aliases(self.terms, point, shortest.times[0])):
                break
        return point

    def _windows(self) -> Iterator[np.ndarray]:
        """Snapshots up to a time that doubles, thinned out if they are many."""
        times, count = self.batch.times[self._rows], 0
        while count < len(times):
            count = int(np.searchsorted(times, 2 * times[count], side="right"))
            count = max(count, min(len(times), self._least_snapshots))
            spread = np.linspace(0, count - 1, min(count, max(MOST_SNAPSHOTS, self.terms.size)))
            yield self._rows[spread.round().astype(int)]

    def _descend(
        self, graphs: np.ndarray, points: np.ndarray, rows: np.ndarray, accuracy: float
    ) -> Descent:
        batch = self.batch.at_rows(rows).of_graphs(graphs)
        if self.backend.shots:
            accuracy = ROUGH_ACCURACY
        schedule = Schedule.for_accuracy(accuracy, batch.times[-1] * self.terms.frequency(points))
        descent = minimize(
            FidelityLoss(self.terms, batch, schedule, self.backend, self.method),
            points,
            guesses.curvature(self.terms, batch),
            tolerance=accuracy / 2,
            stride=0.5 / batch.times[-1],
            iterations=SAMPLED_ITERATIONS if self.backend.shots else ITERATIONS,
        )
        return self._recorded(graphs, descent)

    def _recorded(self, graphs: np.ndarray, descent: Descent) -> Descent:
        # Where restarts share a graph, the best one writes last and is kept.
        columns = {graphs[column]: column for column in np.argsort(-descent.losses)}
        for graph, column in columns.items():
            losses = descent.history[:, column]
            self.histories[graph] += losses[~np.isnan(losses)].tolist()
        return descent


def graphs_at_once(terms: Terms, snapshots: int) -> int:
    """A batch that is large enough to be efficient, and small enough to show progress."""
    return max(1, BATCH_AMPLITUDES // (max(snapshots, terms.size) << terms.n_nodes))
