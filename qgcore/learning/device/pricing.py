"""Whether a model trains on measured grids, in how many rounds, and at what price."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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
SHARE_OF_BUDGET = 0.8
"""Further rounds stay within it, since a job may be charged more than its price."""


@dataclass(frozen=True, eq=False)
class DeviceWork:
    """Some fits of one recipe on a backend, of which the first ``n_tested`` are then tested."""

    recipe: Recipe
    graphs: Sequence[GraphSet]
    """Those that get features of structure, one set at a time."""
    backend: Backend
    n_fits: int = 1
    n_tested: int = 0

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
    def rounds(self) -> int:
        """On the circuit's weights: at least one if they train, and more if the budget allows."""
        if not self._has_weights:
            return 0
        budget, least, further = self.backend.budget, self._least, self._further
        # What an interrupted run has paid for is not paid again, so it must not shorten the run.
        may_resume = any(job.is_open and not job.is_owned for job in read_jobs())
        limits = [
            (budget.seconds, budget.spent, least.qpu_seconds, further.qpu_seconds),
            (budget.shots, budget.shots_spent, least.shots, further.shots),
        ]
        spare = [
            (SHARE_OF_BUDGET * (limit if may_resume else limit - spent) - needed) // each
            for limit, spent, needed, each in limits
            if limit is not None and each
        ]
        return int(np.clip(1 + min(spare, default=0), 1, MOST_ROUNDS))

    @property
    def cost(self) -> Cost:
        return self._least + max(0, self.rounds - 1) * self._further

    def settle(self) -> int:
        """Fix any rounds before anything is spent. A twin keeps only to a stated budget."""
        if not self.uses_grids:
            return 0
        budget = self.backend.budget
        is_stated = budget.are_seconds_stated or budget.shots is not None
        if is_stated and not self.backend.capabilities.costs_money and (reason := self._refusal):
            raise InputError(f"{reason} {self.advice()}".strip())
        return self.rounds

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

    @cached_property
    def _least(self) -> Cost:
        """No data chose the first weights, so their grids serve all the fits."""
        if not self._has_weights:
            return self.besides + self._job(1) + self._job(min(1, self.n_tested))
        first = self._job(1, shifts=True)
        return self.besides + first + self._job(self.n_fits) + self._job(self.n_tested)

    @cached_property
    def _further(self) -> Cost:
        return self._job(self.n_fits, shifts=True)

    def _job(self, n_grids: int, *, shifts: bool = False) -> Cost:
        if not n_grids:
            return Cost()
        circuit = self._embedder.circuits[0].circuit
        weights = [np.ones(len(circuit.weights))] * n_grids
        return dry_run(lambda on: measure_grids(circuit, weights, on, shifts=shifts), self.backend)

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
