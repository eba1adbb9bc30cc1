"""Whether a model trains on measured grids, in how many rounds, and at what price."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import torch

from qgcore.backends import Backend
from qgcore.data import GraphSet
from qgcore.errors import InputError
from qgcore.execution import dry_run, refusal
from qgcore.execution.reuse import grid_scales
from qgcore.ir import Circuit, Expectation, Parameter, Probabilities
from qgcore.learning.cost import structure_cost
from qgcore.learning.device.grids import measure_grids
from qgcore.learning.recipe import Recipe
from qgcore.qfe.embedders import Embedder, QuantumEmbedder
from qgcore.spending import Cost, read_jobs

MOST_INPUTS = 7
"""A grid has 3**inputs points, and every node is interpolated from all of them in every step."""
MOST_ROUNDS = 8
MOST_REPEATS = 4
"""All nodes share a grid's shot noise, so pooling does not average it away, and repeats must."""
SHARE_OF_BUDGET = 0.8
"""What is optional stays within it, since a job may be charged more than its price."""


class Effort(NamedTuple):
    """How much a run measures."""

    rounds: int
    """On the circuit's weights."""
    repeats: int = 1
    """How often each grid of the final training and of the tests is measured."""


@dataclass(frozen=True, eq=False)
class DeviceWork:
    """Some fits of one recipe on a backend, of which the first ``n_tested`` are then tested."""

    recipe: Recipe
    graphs: Sequence[GraphSet]
    """Those that get features of structure, one set at a time."""
    backend: Backend
    n_fits: int = 1
    n_tested: int = 0
    _prices: dict[tuple[int, bool, int], Cost] = field(default_factory=dict, init=False)

    @cached_property
    def besides(self) -> Cost:
        """What the same run spends on features of structure."""
        return sum((structure_cost(self.recipe, own, self.backend) for own in self.graphs), Cost())

    @cached_property
    def uses_grids(self) -> bool:
        """If not, every step of training runs its own circuits, as on a simulator."""
        able = self.backend.capabilities
        if not (self.backend.reuse and (able.costs_money or able.noisy)) or self._obstacle:
            return False
        return able.costs_money or self._job(1).qpu_seconds > 0  # A twin quotes its device.

    @cached_property
    def effort(self) -> Effort:
        """The least that trains the model, and more if the budget allows.

        Repeats come before further rounds, since they cost far less and shot noise costs accuracy.
        """
        if not self._has_weights:
            return Effort(rounds=0)
        most = MOST_REPEATS if self.backend.shots else 1
        ladder = [Effort(1, repeats) for repeats in range(1, most + 1)]
        ladder += [Effort(rounds, most) for rounds in range(2, MOST_ROUNDS + 1)]
        return [ladder[0], *takewhile(self._is_affordable, ladder[1:])][-1]

    @property
    def cost(self) -> Cost:
        return self._price(self.effort)

    def settle(self) -> Effort | None:
        """Fix the effort before anything is spent. A twin keeps only to a stated budget."""
        if not self.uses_grids:
            return None
        budget = self.backend.budget
        is_stated = budget.are_seconds_stated or budget.shots is not None
        if is_stated and not self.backend.capabilities.costs_money and (reason := self._refusal):
            raise InputError(f"{reason} {self.advice()}".strip())
        return self.effort

    def advice(self) -> str:
        """After a refusal: why the price is so high, and which model would fit."""
        if not self._embedder.circuits:
            return ""
        stepwise = "Every step of training would run circuits, because"
        if not (self._obstacle or self.backend.reuse):
            return f"{stepwise} nodes may not share them. Allow that with --reuse (reuse=True)."
        why = [f"{stepwise} {self._obstacle}."] if self._obstacle else []
        return " ".join([*why, *self._narrower(), *self._frozen()])

    def _narrower(self) -> list[str]:
        if self.recipe.circuit or isinstance(self.recipe.ansatz, Circuit):
            return []
        for width in range(min(self._embedder.in_features - 1, MOST_INPUTS), 0, -1):
            if price := self._price_with(replace(self.recipe, qubits=width)):
                return [
                    f"The widest model that fits is --qubits {width} (qubits={width}), {price}."
                ]
        return []

    def _frozen(self) -> list[str]:
        if self.recipe.embedder != "qfe-probs":
            return []
        price = self._price_with(replace(self.recipe, embedder="qfe-frozen"))
        sentence = f"With the circuit's weights untrained (--embedder qfe-frozen), it fits {price}."
        return [sentence] if price else []

    def _price_with(self, recipe: Recipe) -> str | None:
        """The least that another recipe costs, in words, if it would be allowed."""
        other = replace(self, recipe=recipe)
        try:
            if not other.uses_grids or other._refusal:
                return None
        except InputError:
            return None  # An ansatz need not exist at every width.
        seconds, shots = other._least.qpu_seconds, other._least.shots
        return f"from {seconds:,.0f} QPU seconds" if seconds else f"from {shots:,} shots"

    @property
    def _refusal(self) -> str | None:
        backend = self.backend
        return refusal({backend: self._least}) or backend.budget.refusal(
            self._least, backend.name, on_free_plan=True
        )

    def _is_affordable(self, effort: Effort) -> bool:
        budget, cost = self.backend.budget, self._price(effort)
        # What an interrupted run has paid for is not paid again, so it must not shorten the run.
        may_resume = any(job.is_open and not job.is_owned for job in read_jobs())
        limits = [
            (budget.seconds, budget.spent, cost.qpu_seconds),
            (budget.shots, budget.shots_spent, cost.shots),
        ]
        fits = [
            needed <= SHARE_OF_BUDGET * (limit if may_resume else limit - spent)
            for limit, spent, needed in limits
            if limit is not None and needed
        ]
        return bool(fits) and all(fits)

    @cached_property
    def _least(self) -> Cost:
        return self._price(Effort(rounds=int(self._has_weights)))

    def _price(self, effort: Effort) -> Cost:
        """No data chose the first weights, so their grids serve all the fits."""
        rounds, repeats = effort
        if not rounds:
            return self.besides + self._job(1) + self._job(min(1, self.n_tested))
        jobs = [self._job(1, shifts=True)]
        if rounds > 1:
            jobs.append((rounds - 1) * self._job(self.n_fits, shifts=True))
        jobs += [self._job(n_grids, repeats=repeats) for n_grids in (self.n_fits, self.n_tested)]
        return sum(jobs, self.besides)

    def _job(self, n_grids: int, *, shifts: bool = False, repeats: int = 1) -> Cost:
        if not n_grids:
            return Cost()
        if (key := (n_grids, shifts, repeats)) not in self._prices:
            circuit = self._embedder.circuits[0].circuit
            weights = [np.ones(len(circuit.weights))] * n_grids
            measure = partial(measure_grids, circuit, weights, shifts=shifts, repeats=repeats)
            self._prices[key] = dry_run(measure, self.backend)
        return self._prices[key]

    @cached_property
    def _embedder(self) -> Embedder:
        with torch.random.fork_rng([]):
            return self.recipe.make_embedder(self.graphs[0].n_features, self.backend)

    @property
    def _has_weights(self) -> bool:
        (layer,) = self._embedder.circuits
        return layer.weights.requires_grad and any(
            isinstance(angle, Parameter) and angle.scale and angle.name in layer.circuit.weights
            for angle in layer.circuit.angles
        )

    @cached_property
    def _obstacle(self) -> str | None:
        """Why no grid can stand in for the embedder's circuit."""
        embedder = self._embedder
        if not isinstance(embedder, QuantumEmbedder) or len(embedder.circuits) != 1:
            return "the embedder is not one circuit for each node"
        circuit = embedder.layer.circuit
        if not isinstance(circuit.measurement, Probabilities | Expectation):
            return "the circuit measures neither probabilities nor expectations"
        if circuit.has_expressions:
            return "the circuit has formulas in its angles, or inputs in its amplitudes"
        if grid_scales(circuit) is None:
            return "a grid needs each input to turn exactly one Pauli rotation"
        if len(circuit.inputs) > MOST_INPUTS:
            return f"a grid serves at most {MOST_INPUTS} inputs"
        return None
