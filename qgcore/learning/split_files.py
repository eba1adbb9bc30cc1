"""Reading and checking the splits that a user gives."""

import json
import os
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from qgcore.data import read_bytes, read_table
from qgcore.errors import InputError
from qgcore.storage import PathLike

MAX_BYTES = 200_000_000
_SHAPE = 'a list of {"train": [...], "test": [...]} with graph indices from 0, and perhaps "valid"'
_PARTS = ("train", "test", "valid")
_ALIASES = {"val": "valid", "validation": "valid"}


def read_parts(source: PathLike | Iterable[Any], positions: np.ndarray) -> list[dict[str, Any]]:
    """Each split's lists by name. ``positions`` has each row's graph, or -1 if it was skipped."""
    name = "the splits"
    if isinstance(source, str | os.PathLike):
        name, source = os.fspath(source), _read_file(Path(source).expanduser())
    if isinstance(source, Mapping):
        source = [source]
    entries = list(source) if isinstance(source, Iterable) else []
    if not entries:
        raise InputError(f"There is no split in {name}. Give {_SHAPE}.")
    return [
        _checked(entry, positions, f"Split {number} of {name}")
        for number, entry in enumerate(entries, start=1)
    ]


def _read_file(path: Path) -> Any:
    if path.is_dir():
        files = (file for file in path.glob("[!.]*") if ".csv" in file.name.lower())
        return _unrepeated((file.name.partition(".")[0], _read_list(file)) for file in files)
    try:
        return json.loads(read_bytes(path, MAX_BYTES), object_pairs_hook=_unrepeated)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). It should hold {_SHAPE}.") from error


def _read_list(file: Path) -> np.ndarray:
    table = read_table(file, header=False)
    if len(table) > 1 and len(table.columns) > 1:
        raise table.error(0, "there are several columns. Give one graph index on each line.")
    return np.ravel([table.integers(column) for column in table.columns])


def _unrepeated(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    for name, part in pairs:
        if parts.setdefault(name, part) is not part:
            raise InputError(f"A split has two lists named {name!r}. Remove one.")
    return parts


def _checked(entry: Any, positions: np.ndarray, where: str) -> dict[str, Any]:
    parts = {
        name: _indices(given, len(positions), name, where)
        for name, given in _parts(entry, where).items()
    }
    for first, second in combinations(parts, 2):
        if (shared := np.intersect1d(parts[first], parts[second], assume_unique=True)).size:
            raise InputError(
                f"{where} has graph {shared[0]} in both {first} and {second}, which would inflate "
                "the score. Remove it from one."
            )
    kept = {name: positions[rows][positions[rows] >= 0] for name, rows in parts.items()}
    if empty := [name for name, part in kept.items() if not part.size]:
        raise InputError(f"{where} has only skipped rows in its {empty[0]} list. Add others.")
    return kept


def _parts(entry: Any, where: str) -> dict[str, Any]:
    if isinstance(entry, Mapping):
        keys = [_ALIASES.get(str(key).lower(), str(key).lower()) for key in entry]
        if unknown := [key for key in keys if key not in _PARTS or keys.count(key) > 1]:
            raise InputError(
                f"{where} has an unknown or repeated key, {unknown[0]!r}. Give {_SHAPE}."
            )
        parts = dict(zip(keys, entry.values(), strict=True))
    elif hasattr(entry, "to_json"):
        parts = entry.to_json()
    else:
        pair = list(entry) if isinstance(entry, Iterable) else []
        parts = dict(zip(("train", "test"), pair, strict=True)) if len(pair) == 2 else {}
    if not {"train", "test"} <= parts.keys():
        raise InputError(f"{where} lacks a train or a test list. Give {_SHAPE}.")
    return parts


def _indices(given: Any, n_rows: int, part: str, where: str) -> np.ndarray:
    needs = f"{where} needs one or more whole numbers as its {part} list"
    try:
        indices = np.asarray(given)
    except ValueError:  # Inner lists of different lengths.
        indices = np.empty(0)
    if indices.ndim != 1 or not indices.size or indices.dtype.kind not in "iuf":
        raise InputError(f"{needs}, with no text, nulls or inner lists.")
    if (fractions := indices[indices != np.floor(indices)]).size:
        raise InputError(f"{needs}, and has {fractions[0]}.")
    if (outside := indices[(indices < 0) | (indices >= n_rows)]).size:
        raise InputError(
            f"{where} names graph {outside[0]}, but the graphs run from 0 to {n_rows - 1}."
        )
    indices = np.sort(indices).astype(np.int64)
    if (repeated := indices[1:][np.diff(indices) == 0]).size:
        raise InputError(f"{where} lists graph {repeated[0]} twice. List it once.")
    return indices
