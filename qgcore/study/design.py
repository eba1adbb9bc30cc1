"""Everything that decides a study's result, as plain data."""

import hashlib
import json
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
from optuna.distributions import BaseDistribution, json_to_distribution

from qgcore.data import GraphSet
from qgcore.learning.recipe import Recipe, make_recipe
from qgcore.learning.splits import Split
from qgcore.study.protocols import NO_EDGES, PROTOCOLS, StudyProtocol
from qgcore.study.records import Trial, Tuning

COMMAND_LINE_SETTINGS = ("qubits", "ansatz", "layers", "hidden", "epochs")


class DataFacts(TypedDict):
    name: str
    source: str | None  # the name or path that was given, unless the graphs were Python objects
    graphs: int
    nodes: int
    features: int
    classes: list[str]
    # Version 1 of the format did not record these.
    feature_names: list[str]
    unused: list[str]
    crossing_copies: int | None


@dataclass(frozen=True, kw_only=True)
class Design:
    data: DataFacts
    fingerprint: str = field(repr=False)
    labels: list[int] = field(repr=False)
    splits: list[dict[str, list[int]]] = field(repr=False)
    has_own_splits: bool
    protocol: str
    embedders: list[str]
    with_circuits: list[str]
    """The embedders that hold a circuit, whose depth is searched."""
    quantum: list[str]
    """Those that say that they are quantum."""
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

    @property
    def rules(self) -> StudyProtocol:
        return PROTOCOLS[self.protocol]

    @cached_property
    def folds(self) -> list[Split]:
        return [Split(np.array(split["train"]), np.array(split["test"])) for split in self.splits]

    @property
    def overlap(self) -> float:
        """Test graphs for each training graph."""
        return sum(len(f.test) for f in self.folds) / sum(len(f.train) for f in self.folds)

    def space_for(self, embedder: str) -> dict[str, BaseDistribution]:
        return {
            name: json_to_distribution(text)
            for name, text in self.space.items()
            if name != "circuit_layers" or embedder in self.with_circuits
        }

    def recipe_for(self, embedder: str, settings: dict[str, Any]) -> Recipe:
        kind = "none" if embedder == NO_EDGES else embedder
        return make_recipe(**self.recipe | settings | {"embedder": kind})

    def seed_for(self, fold: int, number: int) -> int:
        """The same for every embedder, which takes some luck out of their differences."""
        return int(np.random.SeedSequence([self.seed, fold, number]).generate_state(1)[0])

    def selected(self, search: Tuning) -> dict[str, list[Trial]]:
        return self.rules.select(search.ordered, self.ensemble)

    def lacks_retraining(self, search: Tuning) -> list[Trial]:
        """The selected trials that have not been retrained yet."""
        chosen = {t.number: t for trials in self.selected(search).values() for t in trials}
        return [trial for number, trial in chosen.items() if number not in search.retrainings]

    def difference(self, asked: "Design") -> str | None:
        """What keeps ``asked`` from continuing this study, in words.

        Only what the user chose counts. A study keeps the folds, recipe and search space that it
        began with, whatever this release's defaults.
        """
        if self.fingerprint != asked.fingerprint:
            return f"other graphs or labels ({self.data['name']})"
        names = ("protocol", "embedders", "seed", "ensemble", "backend", "shots", "reuse")
        mine, theirs = (
            {name: getattr(design, name) for name in names}
            | {"backend options": design.backend_options, "folds": len(design.splits)}
            | {name: design.fixed.get(name) for name in self.fixed | asked.fixed}
            for design in (self, asked)
        )
        for name in mine:
            if mine[name] != theirs.get(name):
                return f"{name} {mine[name]}, not {theirs.get(name)}"
        is_given = self.has_own_splits or asked.has_own_splits
        return "other splits" if is_given and self.splits != asked.splits else None

    def command(self, out: str, splits_file: str) -> str:
        """The shell command that runs this study, or Python where the command cannot."""
        rules, n_folds = self.rules, len(self.splits)
        usual = {
            "protocol": "default",
            "embedders": list(rules.embedders),
            "ensemble": rules.ensemble,
            "backend": "native",
            "shots": None,
            "reuse": None,
            "backend_options": {},
        }
        given = {name: getattr(self, name) for name in usual if getattr(self, name) != usual[name]}
        given |= {"splits": splits_file} if self.has_own_splits else {"folds": n_folds}
        given |= {"trials": self.trials, "seed": self.seed, **self.fixed, "out": out}
        source = self.data["source"]
        if source is None or self.fixed.keys() - COMMAND_LINE_SETTINGS:
            arguments = ", ".join(f"{name}={value!r}" for name, value in given.items())
            return f"qgcore.run_study({repr(source) if source else 'graphs'}, {arguments})"
        words = ["qg", "study", source]
        for name, value in given.pop("backend_options", {}).items():
            is_own = name != "min_signal"
            words += ["--option", f"{name}={value}"] if is_own else ["--min-signal", str(value)]
        for name, value in given.items():
            if isinstance(value, bool):
                words.append(f"--{name}" if value else f"--no-{name}")
            else:
                words += [f"--{name}", ",".join(value) if isinstance(value, list) else str(value)]
        return shlex.join(words)


def fingerprint(graphs: GraphSet) -> str:
    """A hash of all that a model sees, so that the same graphs may move or be renamed."""
    arrays = [*map(np.asarray, (graphs.features, graphs.edges, graphs.node_offsets, graphs.labels))]
    digest = hashlib.sha256(json.dumps([array.shape for array in arrays]).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()
