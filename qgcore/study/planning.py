"""From a user's arguments to a checked `Design`, before any work starts."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from optuna.distributions import distribution_to_json

from qgcore import registry
from qgcore.data import GraphSet, load_graphs
from qgcore.errors import InputError, check_choice, check_count
from qgcore.learning.recipe import make_recipe
from qgcore.learning.splits import (
    Split,
    crossing_copies,
    read_splits,
    stratified_folds,
    training_labels,
)
from qgcore.seeds import check_seed
from qgcore.storage import versions
from qgcore.study.design import Design, fingerprint
from qgcore.study.jobs import BackendChoice
from qgcore.study.protocols import NO_EDGES, PROTOCOLS, StudyProtocol
from qgcore.summaries import counted, plain

MAX_TRIALS = 10_000

_SECRET = re.compile("token|key|password|secret|credential", re.IGNORECASE)


def plan(
    data: Any,
    *,
    protocol: str,
    embedders: str | Iterable[str] | None,
    trials: int | None,
    folds: int | None,
    splits: Any,
    ensemble: int | None,
    seed: int | None,
    backend: BackendChoice,
    settings: dict[str, Any],
) -> tuple[Design, GraphSet]:
    """`run_study` explains the arguments. Only a worker can tell which embedders are quantum."""
    check_choice("protocol", protocol, PROTOCOLS)
    rules = PROTOCOLS[protocol]
    names = _embedder_names(rules.embedders if embedders is None else embedders)
    check_count("trials", trials := rules.trials if trials is None else trials, most=MAX_TRIALS)
    check_seed(seed := rules.seed if seed is None else seed)
    check_count("ensemble", ensemble := rules.ensemble if ensemble is None else ensemble)
    if protocol == "paper" and ensemble > 1:
        raise InputError("The paper's protocol tests single models. Leave out the ensemble.")
    if folds is not None and splits is not None:
        raise InputError("Splits decide the folds, so give either folds or splits, not both.")
    settings = {name: value for name, value in settings.items() if value is not None}
    base = make_recipe(protocol, **rules.settings | settings)
    recipe = base.settings()
    fixed = {name: recipe[name] for name in settings}
    if "embedder" in fixed:
        raise InputError("A study compares several embedders. Name them as embedders=[...].")
    if objects := [name for name, value in fixed.items() if value is None]:
        raise InputError(f"A study stores its settings, so give {objects[0]} by name.")
    del recipe["embedder"]
    options = _recorded_options(backend)
    _check_backend(backend)

    graphs = load_graphs(data)
    labels = training_labels(graphs)
    if splits is None:
        count = rules.folds if folds is None else folds
        outer = stratified_folds(graphs, count, seed, base.keeps_copies_together)
    else:
        outer = read_splits(splits, len(graphs))
    _check_inner_splits(graphs, outer, rules, seed)
    design = Design(
        data={
            "name": graphs.name,
            "source": os.fspath(data) if isinstance(data, str | os.PathLike) else None,
            "graphs": len(graphs),
            "nodes": graphs.n_nodes,
            "features": graphs.n_features,
            "classes": list(graphs.class_names),
            "feature_names": list(graphs.feature_names),
            "unused": _unused(graphs, outer),
            "crossing_copies": sum(crossing_copies(graphs, split) for split in outer),
        },
        fingerprint=fingerprint(graphs),
        labels=labels.tolist(),
        splits=[split.to_json() for split in outer],
        has_own_splits=splits is not None,
        protocol=protocol,
        embedders=names,
        with_circuits=[],
        quantum=[],
        trials=int(trials),
        ensemble=int(ensemble),
        seed=int(seed),
        backend=backend.name,
        shots=plain(backend.shots),
        reuse=backend.reuse,
        backend_options=options,
        fixed=fixed,
        recipe=recipe,
        space={k: distribution_to_json(v) for k, v in rules.space.items() if k not in fixed},
        versions=versions("torch", "optuna", "scikit-learn"),
    )
    return design, graphs


def _unused(graphs: GraphSet, outer: list[Split]) -> list[str]:
    parts = [part for split in outer for part in split if part is not None]
    left_out = len(graphs) - len(np.unique(np.concatenate(parts)))
    return [*graphs.unused, *[f"{counted(left_out, 'graph')} (in no split)"] * bool(left_out)]


def _embedder_names(embedders: str | Iterable[str]) -> list[str]:
    given = embedders.replace(",", " ").split() if isinstance(embedders, str) else list(embedders)
    if not given or not all(isinstance(name, str) for name in given):
        raise InputError(
            f"A study takes one or more embedders by name, not {embedders!r}. Register your own "
            "under the entry-point group qgcore.embedders, so that every worker can find it."
        )
    for name in given:
        check_choice("embedder", name, [*registry.installed("embedder"), NO_EDGES])
    return list(dict.fromkeys(given))


def _recorded_options(backend: BackendChoice) -> dict[str, Any]:
    if taken := backend.options.keys() & {"shots", "seed", "reuse", "budget"}:
        raise InputError(f"A study sets its backend's {min(taken)}. Leave it out of the options.")
    options = {name: value for name, value in backend.options.items() if not _SECRET.search(name)}
    try:
        return json.loads(json.dumps(plain(options)))
    except TypeError as error:
        raise InputError(
            f"A study stores its backend's options, so give numbers, text or lists ({error})."
        ) from error


def _check_backend(backend: BackendChoice) -> None:
    if not isinstance(name := backend.name, str):
        raise InputError(f"Each worker makes its own backend, so give a name, not {name!r}.")
    if backend.open(seed=0).capabilities.costs_money:
        raise InputError(
            f"{name} costs money, and a study would send it a job for every training step of "
            "every trial. Study on a simulator, with --shots if you like, and take one trained "
            "model to the device with `qg predict`."
        )


def _check_inner_splits(
    graphs: GraphSet, outer: list[Split], rules: StudyProtocol, seed: int
) -> None:
    for number, split in enumerate(outer, start=1):
        try:
            rules.inner_splits(graphs.subset(split.train), seed)
        except InputError as error:
            raise InputError(
                f"The {len(split.train)} training graphs of fold {number} are too few to set some "
                "aside for tuning. Add graphs, or remove the rarest class."
            ) from error
