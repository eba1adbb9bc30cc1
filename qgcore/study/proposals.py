"""Which settings to try next.

A proposal depends only on the seed and on whole earlier generations. So the order in which trials
finish, the number of workers and any interruption leave no mark on a study.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from qgcore.study import forest
from qgcore.study.design import Design
from qgcore.study.records import Proposal, Trial, Tuning


def propose(design: Design, search: Tuning) -> list[Proposal]:
    """What is missing from the first unfinished generation: nothing, once the search is over."""
    rules, space = design.rules, design.space_for(search.arm)
    missing = next(number for number in count() if number not in search.trials)
    if missing >= design.trials:
        return []
    start = missing - missing % rules.generation
    with quietly():
        study = optuna.create_study(directions=list(rules.objectives.values()))
        study.add_trials(to_optuna(design, search, search.trials[n]) for n in range(start))
        if rules.starts_from_recipe and not start:
            study.enqueue_trial({name: (design.recipe | forest.USUAL)[name] for name in space})
        for number in range(start, min(start + rules.generation, design.trials)):
            study.sampler = rules.sampler(design.seed_for(search.fold, number))
            study.ask(space)
    return [
        Proposal(asked.number, asked.params, asked.system_attrs)
        for asked in study.trials[start:]
        if asked.number not in search.trials
    ]


def to_optuna(design: Design, search: Tuning, trial: Trial) -> FrozenTrial:
    scores: dict[str, Any] = asdict(trial)
    return optuna.create_trial(
        params=scores.pop("settings"),
        system_attrs=scores.pop("sampler_notes"),
        user_attrs=scores,
        distributions=design.space_for(search.arm),
        values=design.rules.values(trial),
    )


def from_optuna(stored: FrozenTrial) -> Trial:
    # Version 1 of the format knew only accuracies.
    found = {"scores" if k == "accuracies" else k: v for k, v in stored.user_attrs.items()}
    return Trial(settings=stored.params, sampler_notes=stored.system_attrs, **found)


@contextmanager
def quietly() -> Iterator[None]:
    """Optuna would announce each of the hundreds of studies that are made here."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
