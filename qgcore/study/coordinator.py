"""Hands out a study's unfinished work, and records what comes back."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any

from qgcore.data import GraphSet
from qgcore.learning.processes import Workers
from qgcore.learning.recipe import Recipe
from qgcore.progress import report
from qgcore.study.design import Design
from qgcore.study.folder import Folder
from qgcore.study.jobs import Fitter, Traits
from qgcore.study.proposals import propose
from qgcore.study.protocols import NO_EDGES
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
    fitter: Callable[[Recipe, int], Fitter]

    def surveyed(self) -> Design:
        """Build each embedder on a worker, so that none fails hours into the study."""
        design = self.design

        def prepare(embedder: str) -> Callable[[], Traits]:
            fitter = self.fitter(design.recipe_for(embedder, {}), design.seed)
            return partial(fitter.survey, self.graphs.subset(design.folds[0].train[:8]))

        found = dict(self.workers.run(deque(design.embedders), prepare))
        idle = set.intersection(*(set(traits.idle_settings) for traits in found.values()))
        return replace(
            design,
            data=design.data | {"unused": [*design.data["unused"], *sorted(idle)]},
            with_circuits=[name for name in design.embedders if found[name].has_circuits],
            quantum=[name for name in design.embedders if found[name].is_quantum],
        )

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
        design, search, subject = self.design, job.search, job.subject
        graphs = self.graphs
        if search.embedder == NO_EDGES:
            graphs = graphs.without_edges()
        split = design.folds[search.fold]
        training = graphs.subset(split.train)
        recipe = design.recipe_for(search.embedder, subject.settings)
        seed = design.seed_for(search.fold, subject.number)
        if isinstance(subject, Trial):
            unlabelled = replace(graphs.subset(split.test), labels=None)
            return partial(self.fitter(recipe, seed).retrain, subject.number, training, unlabelled)
        inner = design.rules.inner_splits(training, design.seed)
        fitter = self.fitter(design.rules.trial_recipe(recipe, len(inner[0].train)), seed)
        return partial(fitter.try_out, subject, training, inner)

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
