"""Hands out a study's unfinished work, and records what comes back."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any

from qgcore.data import GraphSet
from qgcore.learning.processes import Workers
from qgcore.progress import report
from qgcore.study.arms import FINGERPRINT, NO_EDGES, Arm
from qgcore.study.design import Design
from qgcore.study.folder import Folder
from qgcore.study.forest import ForestFitter
from qgcore.study.jobs import BackendChoice, Fitter, NetworkFitter
from qgcore.study.portions import Portion
from qgcore.study.proposals import propose
from qgcore.study.records import Proposal, Trial, Tuning


@dataclass(frozen=True, eq=False)
class Assignment:
    """A proposal to try, or a finished trial to retrain."""

    search: Tuning
    subject: Proposal

    def __str__(self) -> str:
        return f"trial {self.subject.number} of {self.search.name}"


@dataclass
class Coordinator:
    design: Design
    graphs: GraphSet
    workers: Workers
    backend: BackendChoice
    device: str
    with_structures: dict[str, GraphSet] = field(default_factory=dict)
    """The graphs with each kind of structure so far, which serves every fold and trial."""

    def surveyed(self) -> Design:
        """Build each arm's model on a worker, so that none fails hours into the study."""
        design, arms = self.design, {arm.name: arm for arm in self.design.arms}

        def prepare(name: str) -> Callable[[], Any]:
            fitter, graphs = self._fitter(arms[name], {}, design.seed), self._graphs_of(arms[name])
            training = graphs.subset(design.folds[0].train)
            return partial(fitter.survey, arms[name], training, graphs.without_targets())

        found = dict(self.workers.run(deque(arms), prepare))
        networks = [set(settings) for _, settings in found.values() if settings is not None]
        idle = (
            set.intersection(*networks) if networks else {f"the setting {n}" for n in design.fixed}
        )
        data = design.data | {"unused": [*design.data["unused"], *sorted(idle)]}
        return replace(design, data=data, arms=[found[name][0] for name in arms])

    def finish(self, searches: list[Tuning], folder: Folder) -> None:
        # Searches advance abreast, so that the pace so far foretells the time left.
        rounds = zip_longest(*map(self._next_jobs, searches))
        waiting = deque(filter(None, chain.from_iterable(rounds)))
        unfinished = Counter(job.search for job in waiting)
        self._report(searches, unfinished)
        for job, result in self.workers.run(waiting, self._prepare):
            folder.record(self.design, job.search, result)
            unfinished[job.search] -= 1
            if not unfinished[job.search]:
                waiting += (jobs := self._next_jobs(job.search))
                unfinished[job.search] = len(jobs)
            self._report(searches, unfinished)

    def _next_jobs(self, search: Tuning) -> list[Assignment]:
        subjects = propose(self.design, search) or self.design.lacks_retraining(search)
        return [Assignment(search, subject) for subject in subjects]

    def _prepare(self, job: Assignment) -> Callable[[], Any]:
        design, arm, subject = self.design, job.search.arm, job.subject
        fold = design.folds[job.search.fold]
        portion = Portion(
            self._graphs_of(arm), fold, arm.share, design.seed, arm.embedder != NO_EDGES
        )
        seed = design.seed_for(job.search.fold, subject.number)
        if isinstance(subject, Trial):
            training, asked, valid = portion.for_retraining()
            fitter = self._fitter(arm, subject.settings, seed)
            if valid is not None:
                fitter = fitter.keeping_best_epoch(len(training))
            return partial(fitter.retrain, subject.number, training, asked, valid)
        graphs, inner = portion.for_trials(design.rules)
        fitter = self._fitter(arm, subject.settings, seed, trial_size=len(inner[0].train))
        return partial(fitter.try_out, subject, graphs, inner)

    def _graphs_of(self, arm: Arm) -> GraphSet:
        if "structure" not in arm.settings:
            return self.graphs
        recipe, backend = self.design.recipe_for(arm, {}), self.backend.of(arm)
        key = repr([recipe.structure, recipe.structure_steps, arm.backend_settings])
        if key not in self.with_structures:
            opened = backend.open(self.design.seed)
            self.with_structures[key] = recipe.with_structure(self.graphs, opened)
        return self.with_structures[key]

    def _fitter(self, arm: Arm, settings: dict[str, Any], seed: int, trial_size: int = 0) -> Fitter:
        design = self.design
        if arm.embedder == FINGERPRINT:
            return ForestFitter(design.task, seed, settings)
        recipe = design.recipe_for(arm, settings)
        if trial_size:
            recipe = design.rules.trial_recipe(recipe, trial_size)
        return NetworkFitter(design.task, seed, recipe, self.backend.of(arm), self.device)

    def _report(self, searches: list[Tuning], unfinished: Counter[Tuning]) -> None:
        """Progress is counted in retrainings. Until a search is over, theirs is a guess."""
        design, cost = self.design, self.design.rules.trial_cost
        trials, planned = sum(len(s.trials) for s in searches), design.trials * len(searches)
        retrained = sum(len(search.retrainings) for search in searches)
        guess = min(design.ensemble, design.trials)
        left = sum(unfinished[s] if len(s.trials) == design.trials else guess for s in searches)
        detail = f"{trials:,} of {planned:,} trials"
        if trials == planned:
            detail += f", {left:,} to retrain"
        done, total = trials * cost + retrained, planned * cost + (retrained + left)
        report(f"Studying {design.data['name']}", done, total, detail)
