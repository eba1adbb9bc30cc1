"""Starting, resuming and extending a study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from qgcore.errors import InputError
from qgcore.storage import PathLike, check_writable
from qgcore.study.arms import Sweep
from qgcore.study.coordinator import Coordinator
from qgcore.study.design import RESUMED_WITH, Design
from qgcore.study.folder import Folder
from qgcore.study.jobs import BackendChoice
from qgcore.study.planning import plan
from qgcore.study.results import Study
from qgcore.study.workers import open_workers


def run_study(
    data: Any,
    out: PathLike,
    *,
    target: str | Sequence[str] | None = None,
    task: str | None = None,
    metric: str | None = None,
    smiles: str | None = None,
    features: str | Sequence[str] | None = None,
    neighbours: int | None = None,
    protocol: str = "default",
    embedders: str | Iterable[str] | None = None,
    arms: Iterable[str | Mapping[str, Any]] | None = None,
    sweep: Sweep | None = None,
    structure: str | None = None,
    trials: int | None = None,
    folds: int | None = None,
    split: str | None = None,
    splits: PathLike | Iterable[Any] | None = None,
    ensemble: int | None = None,
    seed: int | None = None,
    backend: str = "native",
    shots: int | None = None,
    reuse: bool | None = None,
    backend_options: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    force: bool = False,
    **settings: Any,
) -> Study:
    """Tune and test each arm on the same folds, keeping all finished work in ``out``.

    The same call resumes an interrupted study, and more ``trials`` extend one. On a CPU the result
    depends on neither that nor the workers. Arguments left as None follow the protocol.

    Args:
        data: Anything that `load_graphs` takes, with its ``target``, ``task``, ``smiles``,
            ``features`` and ``neighbours``.
        metric: The one that the verdict rests on. By default the targets decide.
        embedders: Registered names, or the controls ``no-edges`` and ``fingerprint``.
        arms: Embedders with settings of their own, as ``"qfe-exp:qubits=4,shots=100"`` or
            ``{"embedder": "qfe-exp", "qubits": 4}``. Given alone, they are the whole study.
        sweep: One setting with its values, as ``{"shots": [64, 1024]}``. Each of ``embedders``
            that it would change gets an arm for each value.
        structure: ``quantum``, ``quench`` or ``walk``. Each of ``embedders``, by default only
            ``none``, then runs with those features and without, and random walks are the control.
        trials: For each arm and outer fold. A resumed study keeps its number by default,
            and never drops below what it has run.
        split: What stays on one side of a fold: ``random``, ``scaffold`` or ``group:COLUMN``.
        splits: Your own outer folds, as `train` takes them.
        ensemble: How many of the best trials are retrained and averaged.
        backend: The name of one that costs no money.
        backend_options: Its own keywords for `get_backend`, such as ``{"depolarizing": 0.01}``.
            They are stored with the study, but for any named as a token, key or password.
        workers: Local processes or, with a scheduler, the most jobs at a time.
        scheduler: The address of a Dask scheduler.
        force: Use a folder that holds other files, and discard a different study there.
        settings: Fields of `Recipe` to fix, such as ``hidden=32`` or ``circuit=``. The search
            leaves them out.
    """
    folder = Folder(out)
    is_vacant = not any(folder.path.glob("[!.]*"))  # A killed start leaves hidden files.
    check_writable(folder.path, force=force or folder.holds_study or is_vacant)
    if folder.path.is_file():
        raise InputError(f"{out} is a file, and a study needs a folder. Choose another path.")
    problem: dict[str, Any] = {"target": target, "task": task, "metric": metric, "split": split}
    problem |= {"smiles": smiles, "features": features, "neighbours": neighbours}
    choice = BackendChoice(backend, shots, reuse, dict(backend_options or {}))
    with open_workers(workers, scheduler) as pool:
        if not folder.holds_study:  # One that is there may have no work left.
            pool.warm_up("qgcore.learning.fitting")
        asked, graphs = plan(
            data,
            problem,
            protocol=protocol,
            embedders=embedders,
            arms=arms,
            sweep=sweep,
            structure=structure,
            trials=trials,
            folds=folds,
            splits=splits,
            ensemble=ensemble,
            seed=seed,
            backend=choice,
            settings=settings,
        )
        coordinator = Coordinator(asked, graphs, pool, choice, str(device))
        fresh = None if _continued(folder, asked, force) else coordinator.surveyed()
        with folder.locked():
            # Asked again, since another run may have started here meanwhile.
            if not (design := _continued(folder, asked, force)):
                design = fresh or coordinator.surveyed()
                folder.journal.unlink(missing_ok=True)
            if design.edge_fingerprint is None:
                graphs = graphs.without_edge_features()
            folder.mend_journal()
            searches = folder.read_searches(design)
            reached = max(max(search.trials, default=-1) for search in searches) + 1
            design = replace(design, trials=max(asked.trials if trials else design.trials, reached))
            release = asked.versions["qgcore"]
            latest = design.versions.get(RESUMED_WITH, design.versions["qgcore"])
            if release != latest and not design.is_finished(searches):
                design = replace(design, versions=design.versions | {RESUMED_WITH: release})
                searches = folder.read_searches(design)
            folder.write_design(design)
            replace(coordinator, design=design, graphs=graphs).finish(searches, folder)
    return Study(folder.path, design, searches)


def _continued(folder: Folder, asked: Design, force: bool) -> Design | None:
    """The folder's design, if ``asked`` continues it. None if the folder is ours to start in."""
    if not folder.holds_study:
        return None
    stored = folder.read_design()
    if not (difference := stored.difference(asked)):
        return stored
    if not force:
        raise InputError(
            f"{folder.path} holds a study with {difference}. Repeat its settings to resume it, "
            "choose another folder, or discard it with --force (force=True)."
        )
    return None
