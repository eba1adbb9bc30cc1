"""From a user's arguments to a checked `Design`, before any work starts."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.distributions import distribution_to_json

from qgcore.data import GraphSet, fingerprints, load_graphs
from qgcore.errors import InputError, check_choice, check_count
from qgcore.learning.metrics import METRICS
from qgcore.learning.recipe import make_recipe
from qgcore.learning.splits import Split, check_targets, choose_folds, crossing_copies
from qgcore.learning.tasks import make_task
from qgcore.qfe.own_circuits import suited_embedders
from qgcore.qfe.structure.kinds import NO_STRUCTURE
from qgcore.seeds import check_seed
from qgcore.storage import versions
from qgcore.study.arms import FINGERPRINT, Arm, Sweep, heeds, read_arms
from qgcore.study.design import DataFacts, Design, digest
from qgcore.study.jobs import BackendChoice
from qgcore.study.portions import Portion
from qgcore.study.protocols import PROTOCOLS, SWEPT_EMBEDDERS
from qgcore.summaries import counted, plain

MAX_TRIALS = 10_000

_SECRET = re.compile("token|key|password|secret|credential", re.IGNORECASE)


def plan(
    data: Any,
    problem: dict[str, Any],
    *,
    protocol: str,
    embedders: str | Iterable[str] | None,
    arms: Iterable[str | Mapping[str, Any]] | None,
    sweep: Sweep | None,
    structure: str | None,
    trials: int | None,
    folds: int | None,
    splits: Any,
    ensemble: int | None,
    seed: int | None,
    backend: BackendChoice,
    settings: dict[str, Any],
) -> tuple[Design, GraphSet]:
    """`run_study` explains the arguments. Only a worker can tell which arms are quantum."""
    check_choice("protocol", protocol, PROTOCOLS)
    problem, settings = _given(problem), _given(settings)
    if "embedder" in settings:
        raise InputError("A study compares several embedders. Name them as embedders=[...].")
    if trials is not None:
        check_count("trials", trials, most=MAX_TRIALS)

    reading = {name: value for name, value in problem.items() if name not in ("metric", "split")}
    graphs = load_graphs(data, **reading)
    check_targets(graphs)
    task = make_task(graphs, problem.get("metric"))
    rules = PROTOCOLS[protocol](METRICS[task.metric].higher_is_better)
    usual = rules.usual(graphs)
    check_seed(seed := rules.seed if seed is None else seed)
    check_count("ensemble", ensemble := usual.ensemble if ensemble is None else ensemble)
    if ensemble > 1 and not rules.has_ensembles:
        raise InputError("The paper's protocol tests single models. Leave out the ensemble.")

    base = make_recipe(protocol, **usual.settings | settings)
    recipe, fixed = base.settings(), _fixed(settings, base.settings())
    del recipe["embedder"]
    structure = None if structure == NO_STRUCTURE else structure
    if embedders is None and structure and not base.circuit:
        embedders = ["none"]
    if embedders is None:
        embedders = SWEPT_EMBEDDERS if sweep else usual.embedders if arms is None else ()
        if base.circuit:
            embedders = suited_embedders(embedders, base.circuit)
            embedders = [str(base.embedder), *embedders] if sweep else embedders
    if base.circuit:  # Each arm that runs it has its own copy, and the others take its width.
        recipe |= {"circuit": None, "qubits": len(base.circuit.inputs)}
        recipe["circuit_layers"] = base.circuit_layers
    listed = read_arms(embedders, arms or (), sweep, structure)
    listed = [_with_circuit(arm, protocol, settings) for arm in listed]
    chosen = list({arm.name: arm for arm in listed}.values())
    options = _recorded_options(backend)
    for arm in chosen:
        _check_backend(backend.of(arm), arm)
        if arm.embedder == FINGERPRINT:
            fingerprints(graphs.subset([0]))

    graphs, outer = choose_folds(
        graphs,
        task,
        folds=folds,
        split=problem.get("split"),
        splits=splits,
        usual=usual.folds,
        seed=seed,
        together=base.keeps_copies_together,
    )
    space = rules.space(base)
    design = Design(
        data=_describe(data, graphs, outer),
        problem=plain(problem),
        fingerprint=digest(graphs.features, graphs.edges, graphs.node_offsets, _targets(graphs)),
        edge_fingerprint=digest(graphs.edge_features),
        task_settings=task.settings(),
        truth=plain(task.truth(graphs)),
        rows=graphs.rows.tolist() if graphs.skipped else None,
        splits=[split.to_json() for split in outer],
        has_own_splits=splits is not None,
        protocol=protocol,
        arms=chosen,
        trials=int(trials or usual.trials),
        ensemble=int(ensemble),
        seed=int(seed),
        backend=backend.name,
        shots=plain(backend.shots),
        reuse=backend.reuse,
        backend_options=options,
        fixed=fixed,
        recipe=recipe,
        space={name: distribution_to_json(space[name]) for name in space if name not in fixed},
        versions=versions("torch", "optuna", "scikit-learn"),
    )
    _check_folds(design, graphs)
    return design, graphs


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _targets(graphs: GraphSet) -> Any:
    return graphs.values if graphs.labels is None else graphs.labels


def _fixed(settings: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """The user's settings as JSON data."""
    fixed = {name: stored[name] or plain(value) for name, value in settings.items()}
    if "circuit" in settings:
        fixed["circuit"] = _circuit_name(settings["circuit"], stored["circuit"])
    if objects := [
        name for name, value in fixed.items() if not isinstance(value, str | int | float)
    ]:
        raise InputError(f"A study stores its settings, so give {objects[0]} by name.")
    return fixed


def _with_circuit(arm: Arm, protocol: str, settings: dict[str, Any]) -> Arm:
    """Check the arm's settings, and load the circuit that it or the whole study was given."""
    shared = {k: v for k, v in settings.items() if k != "circuit" or heeds(arm.embedder, k)}
    if "circuit" in arm.settings or "ansatz" in arm.settings:
        shared = {k: v for k, v in shared.items() if k not in ("circuit", "ansatz")}
    circuit = make_recipe(protocol, **shared | arm.recipe_settings).settings()["circuit"]
    if "circuit" in arm.settings:
        name = _circuit_name(arm.settings["circuit"], circuit)
        arm = replace(arm, settings=arm.settings | {"circuit": name})
    return replace(arm, circuit=circuit)


def _circuit_name(given: object, loaded: dict[str, Any]) -> str:
    if isinstance(given, str | os.PathLike) and "\n" not in os.fspath(given):
        return os.fspath(given)
    return f"circuit-{digest(np.array(json.dumps(loaded)))[:6]}"


def _describe(data: Any, graphs: GraphSet, outer: list[Split]) -> DataFacts:
    used = np.concatenate([part for split in outer for part in split if part is not None])
    left_out = len(graphs) - len(np.unique(used))
    return {
        "name": graphs.name,
        "source": os.fspath(data) if isinstance(data, str | os.PathLike) else None,
        "graphs": len(graphs),
        "nodes": graphs.n_nodes,
        "features": graphs.n_features,
        "classes": list(graphs.class_names),
        "feature_names": list(graphs.feature_names),
        "edge_feature_names": list(graphs.edge_feature_names),
        "unused": [
            *graphs.unused,
            *[f"{counted(left_out, 'graph')} (in no split)"] * bool(left_out),
        ],
        "skipped": [f"{row.place} ({row.reason})" for row in graphs.skipped],
        "crossing_copies": sum(crossing_copies(graphs, split) for split in outer),
    }


def _recorded_options(backend: BackendChoice) -> dict[str, Any]:
    options = {name: value for name, value in backend.options.items() if not _SECRET.search(name)}
    try:
        return json.loads(json.dumps(plain(options)))
    except TypeError as error:
        raise InputError(
            f"A study stores its backend's options, so give numbers, text or lists ({error})."
        ) from error


def _check_backend(backend: BackendChoice, arm: Arm) -> None:
    if secrets := list(filter(_SECRET.search, arm.backend_settings)):
        raise InputError(f"An arm's settings are stored, so give {secrets[0]} with --option.")
    if taken := backend.options.keys() & {"shots", "seed", "reuse", "budget"}:
        raise InputError(f"A study sets its backend's {min(taken)}. Leave it out of the options.")
    if not isinstance(name := backend.name, str):
        raise InputError(f"Each worker makes its own backend, so give a name, not {name!r}.")
    if backend.open(seed=0).capabilities.costs_money:
        raise InputError(
            f"{name} costs money, and a study would send it a job for every training step of "
            "every trial. Study on a simulator, with --shots if you like, and take one trained "
            "model to the device with `qg predict`."
        )


def _check_folds(design: Design, graphs: GraphSet) -> None:
    task = design.task
    for share in {arm.share for arm in design.arms}:
        for number, fold in enumerate(design.folds, start=1):
            portion = Portion(graphs, fold, share, design.seed)
            try:
                part, inner = portion.for_trials(design.rules)
                for training in (part.subset(split.train) for split in inner):
                    check_targets(training)
                    task.fitted(task.truth(training))
            except InputError as error:
                cure = "Add graphs, or remove the rarest class or target"
                raise InputError(
                    f"The {len(portion.training)} training graphs of fold {number} are too few to "
                    f"set some aside for tuning. {cure if share == 1 else 'Use a larger share'}."
                ) from error
