"""A study on disk: its design as JSON, and its finished work in an Optuna journal.

Each trial or retraining is one line of the journal, written when it is over. A kill can
therefore leave no trial half recorded, or marked as running for ever.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from filelock import FileLock, Timeout
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from qgcore.errors import InputError
from qgcore.learning.tasks import classification
from qgcore.storage import PathLike, check_format, reading, staged
from qgcore.study.arms import Arm
from qgcore.study.design import RESUMED_WITH, Design
from qgcore.study.proposals import from_optuna, quietly, to_optuna
from qgcore.study.records import Retraining, Trial, Tuning

FORMAT, VERSION = "qgcore study", 2
DESIGN_FILE, JOURNAL_FILE, LOCK_FILE = "study.json", "optuna.log", ".lock"
_CURE = "Restore it, or run the study in a new folder."


class Folder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.design_file = self.path / DESIGN_FILE
        self.journal = self.path / JOURNAL_FILE

    @property
    def holds_study(self) -> bool:
        return self.design_file.is_file()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Sole use of the folder. The system releases it however the process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / LOCK_FILE).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another study is running in {self.path}. Wait for it, or choose another folder."
            ) from None
        with held:
            yield

    def read_design(self) -> Design:
        if not self.holds_study:
            raise InputError(
                f"There is no study in {self.path}. Give the folder that `qg study` wrote."
            )
        with reading(self.design_file, FORMAT, _CURE):
            stored = json.loads(self.design_file.read_bytes())
            check_format(stored, FORMAT, VERSION, self.design_file)
            design = stored["design"] if stored["version"] > 1 else _upgraded(**stored["design"])
            return Design(**design | {"arms": [Arm(**arm) for arm in design["arms"]]})

    def write_design(self, design: Design) -> None:
        with staged(self.design_file, force=True) as draft:
            stored = {"format": FORMAT, "version": VERSION, "design": asdict(design)}
            draft.write_text(json.dumps(stored))

    def mend_journal(self) -> None:
        """Clear what a kill during a write leaves: part of a line, and Optuna's own lock."""
        self.journal.with_name(f"{JOURNAL_FILE}.lock").unlink(missing_ok=True)
        if self.journal.exists():
            os.truncate(self.journal, self.journal.read_bytes().rfind(b"\n") + 1)

    def read_searches(self, design: Design) -> list[Tuning]:
        """One for each fold and embedder, with the work that is on record."""
        folds = range(len(design.splits))
        searches = [Tuning(arm, fold) for fold in folds for arm in design.arms]
        if not self.journal.exists():
            return searches
        with reading(self.journal, FORMAT, _CURE):
            names = optuna.get_all_study_names(self._storage)
            for search in searches:
                if search.name in names:
                    self._fill(search, _retraining_key(design))
        return searches

    def record(self, design: Design, search: Tuning, result: Trial | Retraining) -> None:
        """Put ``result`` on disk, and then in ``search``."""
        with quietly():
            study = self._optuna_study(design, search)
        if isinstance(result, Trial):
            study.add_trial(to_optuna(design, search, result))
            search.trials[result.number] = result
        else:
            plain = asdict(result) | {"outputs": result.outputs.tolist()}
            study.set_user_attr(f"{_retraining_key(design)}{result.number}", plain)
            search.retrainings[result.number] = result

    @cached_property
    def _storage(self) -> JournalStorage:
        return JournalStorage(JournalFileBackend(str(self.journal)))

    def _optuna_study(self, design: Design, search: Tuning) -> optuna.Study:
        if search.trials:
            return optuna.load_study(study_name=search.name, storage=self._storage)
        return optuna.create_study(
            study_name=search.name,
            storage=self._storage,
            directions=list(design.rules.objectives.values()),
            load_if_exists=True,
        )

    def _fill(self, search: Tuning, retraining_key: str) -> None:
        study = optuna.load_study(study_name=search.name, storage=self._storage)
        # The dashboard can add trials and notes of its own.
        for stored in study.get_trials(deepcopy=False):
            if "number" in stored.user_attrs:
                search.trials[stored.user_attrs["number"]] = from_optuna(stored)
        for key, plain in study.user_attrs.items():
            if key.startswith(retraining_key):
                # Version 1 of the format knew only probabilities.
                plain["outputs"] = np.array(plain.pop("probabilities", None) or plain["outputs"])
                search.retrainings[plain["number"]] = Retraining(**plain)


def _retraining_key(design: Design) -> str:
    """A release that continues a study retrains afresh, so that one kind of model is compared."""
    release = design.versions.get(RESUMED_WITH)
    return f"qgcore {release} retrained trial " if release else "retrained trial "


def _upgraded(
    embedders: list[str], with_circuits: list[str], labels: list[int], **design: Any
) -> dict[str, Any]:
    """A design of version 1, in the terms of version 2."""
    unrecorded = ("feature_names", "edge_feature_names", "unused", "skipped")
    design["data"] |= {name: [] for name in unrecorded} | {"crossing_copies": None}
    design |= {"problem": {}, "edge_fingerprint": None, "rows": None}
    design["task_settings"] = classification(design["data"]["classes"]).settings()
    design["recipe"] |= {"networks": 1}
    design["truth"] = [[label] for label in labels]
    design["arms"] = [
        {"embedder": name, "is_quantum": name in with_circuits, "has_layers": name in with_circuits}
        for name in embedders
    ]
    return design
