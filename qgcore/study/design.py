"""Everything that decides a study's result, as plain data."""

import hashlib
import json
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
from optuna.distributions import BaseDistribution, json_to_distribution

from qgcore.ir import from_dict
from qgcore.learning.metrics import METRICS
from qgcore.learning.recipe import Recipe, make_recipe
from qgcore.learning.splits import Split
from qgcore.learning.tasks import Task, read_task
from qgcore.study import forest
from qgcore.study.arms import CIRCUIT_SETTINGS, FINGERPRINT, NO_EDGES, Arm
from qgcore.study.protocols import PROTOCOLS, StudyProtocol
from qgcore.study.records import Trial, Tuning
from qgcore.study.scoring import Examiner

RESUMED_WITH = "resumed with qgcore"
PYTHON_ONLY_SETTINGS = ("tries", "label_smoothing", "feature_noise", "embedding_noise")


class DataFacts(TypedDict):
    name: str
    source: str | None  # the name or path that was given, unless the graphs were Python objects
    graphs: int
    nodes: int
    features: int
    classes: list[str]
    # Version 1 of the format did not record these.
    feature_names: list[str]
    edge_feature_names: list[str]
    unused: list[str]
    skipped: list[str]
    crossing_copies: int | None


@dataclass(frozen=True, kw_only=True)
class Design:
    data: DataFacts
    problem: dict[str, Any]
    """What the user said of the target, task, metric, split and columns."""
    fingerprint: str = field(repr=False)
    """Of the nodes, edges and targets, so that the same graphs may move or be renamed."""
    edge_fingerprint: str | None = field(repr=False)
    """Of the edge features. Studies of version 1 saw none."""
    task_settings: dict[str, Any] = field(repr=False)
    truth: list[list[float | None]] = field(repr=False)
    rows: list[int] | None = field(repr=False)
    """Each graph's row in the source, if some rows were skipped."""
    splits: list[dict[str, list[int]]] = field(repr=False)
    has_own_splits: bool
    protocol: str
    arms: list[Arm]
    trials: int
    ensemble: int
    seed: int
    backend: str
    shots: int | None
    reuse: bool | None
    backend_options: dict[str, Any] = field(default_factory=dict)
    """Without any that is a secret."""
    fixed: dict[str, Any]
    """The user's settings, which are left out of the search."""
    recipe: dict[str, Any] = field(repr=False)
    space: dict[str, str] = field(repr=False)
    """Optuna's distributions, in its JSON."""
    versions: dict[str, str] = field(repr=False)

    @cached_property
    def task(self) -> Task:
        return read_task(self.task_settings)

    @property
    def rules(self) -> StudyProtocol:
        return PROTOCOLS[self.protocol](METRICS[self.task.metric].higher_is_better)

    @property
    def embedders(self) -> list[str]:
        """The arms' names."""
        return [arm.name for arm in self.arms]

    @cached_property
    def folds(self) -> list[Split]:
        return [Split(**{k: np.array(part) for k, part in split.items()}) for split in self.splits]

    @property
    def splits_by_row(self) -> list[dict[str, list[int]]]:
        """The folds as --splits takes them."""
        rows = self.rows or range(len(self.truth))
        return [{k: [rows[i] for i in part] for k, part in split.items()} for split in self.splits]

    @cached_property
    def examiners(self) -> dict[str, Examiner]:
        """One for each metric of the task, the headline first."""
        task, truth = self.task, np.array(self.truth, float)
        return {m: Examiner(task, m, truth, self.folds) for m in (task.metric, *task.metrics)}

    @property
    def examiner(self) -> Examiner:
        return self.examiners[self.task.metric]

    def space_for(self, arm: Arm) -> dict[str, BaseDistribution]:
        if arm.embedder == FINGERPRINT:
            return forest.SPACE
        return {
            name: json_to_distribution(text)
            for name, text in self.space.items()
            if name not in arm.settings and (name != "circuit_layers" or arm.has_layers)
        }

    def recipe_for(self, arm: Arm, settings: dict[str, Any]) -> Recipe:
        kind = "none" if arm.embedder == NO_EDGES else arm.embedder
        chosen = self.recipe | settings | arm.recipe_settings | {"embedder": kind}
        if arm.circuit:  # It was built to size when the study was planned.
            chosen |= dict.fromkeys(["qubits", *CIRCUIT_SETTINGS])
        # Never the stored name, which would have a study's folder choose a module to import.
        chosen["circuit"] = arm.circuit and from_dict(arm.circuit)
        return make_recipe(**chosen)

    def seed_for(self, fold: int, number: int) -> int:
        """The same for every embedder, which takes some luck out of their differences."""
        return int(np.random.SeedSequence([self.seed, fold, number]).generate_state(1)[0])

    def selected(self, search: Tuning) -> dict[str, list[Trial]]:
        return self.rules.select(search.ordered, self.ensemble)

    def lacks_retraining(self, search: Tuning) -> list[Trial]:
        """The selected trials that have not been retrained yet."""
        chosen = {t.number: t for trials in self.selected(search).values() for t in trials}
        return [trial for number, trial in chosen.items() if number not in search.retrainings]

    def is_finished(self, searches: list[Tuning]) -> bool:
        return not any(len(s.trials) < self.trials or self.lacks_retraining(s) for s in searches)

    def difference(self, asked: "Design") -> str | None:
        """What keeps ``asked`` from continuing this study, in words.

        Only what the user chose counts. A study keeps the folds, recipe and search space that it
        began with, whatever this release's defaults.
        """
        has_other_edges = self.edge_fingerprint not in (None, asked.edge_fingerprint)
        if self.fingerprint != asked.fingerprint or has_other_edges:
            return f"other graphs or labels ({self.data['name']})"
        names_metric = "metric" in self.problem | asked.problem
        names = ("protocol", "embedders", "seed", "ensemble", "backend", "shots", "reuse")
        mine, theirs = (
            {name: getattr(design, name) for name in names}
            | {"backend options": design.backend_options, "folds": len(design.splits)}
            | {"task": design.task.name, "metric": names_metric and design.task.metric}
            | {"split": design.problem.get("split", "random")}
            | {name: design.fixed.get(name) for name in self.fixed | asked.fixed}
            for design in (self, asked)
        )
        for name in mine:
            if mine[name] != theirs.get(name):
                return f"{name} {mine[name]}, not {theirs.get(name)}"
        for arm, other in zip(self.arms, asked.arms, strict=True):
            if arm.circuit and arm.circuit != other.circuit:
                return f"another circuit for {arm.name}"
        is_given = self.has_own_splits or asked.has_own_splits or "split" in self.problem
        return "other splits" if is_given and self.splits != asked.splits else None

    def command(self, out: str, splits_file: str) -> str:
        """The shell command that runs this study, or Python where the command cannot."""
        usual: dict[str, Any] = {
            "protocol": "default",
            "backend": "native",
            "shots": None,
            "reuse": None,
            "backend_options": {},
        }
        given = self.problem | {k: getattr(self, k) for k in usual if getattr(self, k) != usual[k]}
        given["arms" if any(arm.settings for arm in self.arms) else "embedders"] = self.embedders
        given |= {"splits": splits_file} if self.has_own_splits else {"folds": len(self.splits)}
        given |= {"trials": self.trials, "ensemble": self.ensemble, "seed": self.seed}
        given |= self.fixed | {"out": out}
        source = self.data["source"]
        if source is None or self.fixed.keys() & PYTHON_ONLY_SETTINGS:
            arguments = ", ".join(f"{name}={value!r}" for name, value in given.items())
            return f"qgcore.run_study({repr(source) if source else 'graphs'}, {arguments})"
        words = ["qg", "study", source]
        for name, value in given.pop("backend_options", {}).items():
            is_own = name != "min_signal"
            words += ["--option", f"{name}={value}"] if is_own else ["--min-signal", str(value)]
        for name, value in given.items():
            if name == "arms":
                words += [word for arm in value for word in ("--arm", arm)]
            elif isinstance(value, bool):
                words.append(f"--{name}" if value else f"--no-{name}")
            else:
                text = ",".join(value) if isinstance(value, list) else str(value)
                words += [f"--{name.replace('_', '-')}", text]
        return shlex.join(words)


def digest(*arrays: np.ndarray) -> str:
    found = hashlib.sha256(json.dumps([array.shape for array in arrays]).encode())
    for array in arrays:
        found.update(array.tobytes())
    return found.hexdigest()
