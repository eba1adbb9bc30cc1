"""One way in for every source of graphs."""

import os
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data.assembly import assemble
from qgcore.data.downloads import fetch
from qgcore.data.graphs import TASKS, Encoding, GraphSet
from qgcore.data.raw import RawGraphs, ReadOptions
from qgcore.data.sources.digits import read_digits
from qgcore.data.sources.folders import find_sets, read_path
from qgcore.data.sources.graph_tables import read_graph_tables
from qgcore.data.sources.labels import aligned, relabelled
from qgcore.data.sources.objects import gathered, read_objects
from qgcore.data.sources.own import unpack
from qgcore.errors import InputError, check_choice, check_count

MAX_NEIGHBOURS = 100
TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
_NAME = re.compile(r"\w[\w-]*", re.ASCII)


def load_graphs(
    source: Any,
    *,
    labels: Iterable[Any] | None = None,
    encoding: Encoding | None = None,
    target: str | Sequence[str] | None = None,
    task: str | None = None,
    smiles: str | None = None,
    features: str | Sequence[str] | None = None,
    neighbours: int | None = None,
) -> GraphSet:
    """Read a set of graphs. Isolated nodes and edgeless graphs stay; self-loops do not.

    Args:
        source: ``"digits"``; a TU name such as ``"PROTEINS"``; a table of SMILES, as a file or a
            DataFrame; an SDF or GraphML file; a folder or zip of TU, OGB or GraphML files, or of
            ``nodes.csv``, ``edges.csv`` and ``graphs.csv``; those tables as a mapping
            ``{"nodes": ..., "edges": ..., "graphs": ...}``; a list of SMILES, of PyG graphs or of
            NetworkX graphs; a PyG batch or data set; or a `GraphSet`, or a list of parts of one.
        labels: Targets in place of any that the source has: a list in the graphs' order, or a
            mapping, Series or DataFrame keyed by their ids.
        encoding: The ``encoding`` of an earlier set, to get exactly its feature columns.
        target: The column or columns to predict, or ``"all"`` for every column of numbers.
        task: One of `TASKS`. By default the targets' values decide.
        smiles: The column of SMILES, if its name does not show it.
        features: For molecules, columns of the table to add to every atom. For other graphs, the
            only node and edge columns to use.
        neighbours: How many nearest points each point of a cloud is joined to; 8 by default.

    >>> edges = {"graph": ["a", "a", "b"], "source": [1, 2, 1], "target": [2, 3, 2]}
    >>> graphs = load_graphs({"edges": edges}, labels=["path", "pair"])
    >>> graphs.ids, graphs.sizes.tolist(), graphs.class_names
    (('a', 'b'), [3, 2], ('pair', 'path'))
    """
    if task is not None:
        check_choice("task", task, TASKS)
    if neighbours is not None:
        check_count("neighbours", neighbours, most=MAX_NEIGHBOURS)
    options = ReadOptions(encoding, target, task, smiles, features, neighbours)
    source = gathered(source)
    is_loaded = isinstance(source, GraphSet)
    if is_loaded and labels is None and options in (ReadOptions(), ReadOptions(source.encoding)):
        return source
    raw = unpack(source) if is_loaded else _read(source, options)
    _check_applies(options, raw)
    if isinstance(source, pd.DataFrame | pd.Series) and isinstance(labels, pd.Series):
        labels = aligned(labels, source.index)
    if labels is not None:
        raw = relabelled(raw, labels, with_skipped=not is_loaded)
    graphs = assemble(raw, options)
    if is_loaded and source.groups is not None:
        return replace(graphs, groups=source.groups[np.isin(source.rows, graphs.rows)])
    return graphs


def _check_applies(options: ReadOptions, raw: RawGraphs) -> None:
    is_molecules, is_loaded = raw.smiles is not None, raw.encoding is not None
    for name, applies in [
        ("smiles", is_molecules and not is_loaded),
        ("features", not (is_molecules and is_loaded)),
        ("neighbours", bool(raw.neighbours) and not is_loaded),
    ]:
        if getattr(options, name) is not None and not applies:
            needs = (
                "points with positions and no edges"
                if name == "neighbours"
                else "a table of molecules"
            )
            raise InputError(
                f"{name} applies when reading {needs}, and not to {raw.name}. Leave it out."
            )


def _read(source: Any, options: ReadOptions) -> RawGraphs:
    if isinstance(source, Mapping):
        return read_graph_tables(source, "the tables", options)
    if not isinstance(source, str | os.PathLike):
        return read_objects(source, options)

    path = Path(source).expanduser()
    # A folder that merely shares the name, such as an earlier run's output, does not hide it.
    if source in ("digits", "DIGITS", "Digits") and not (path.is_dir() and find_sets(path)):
        return read_digits()
    if os.path.exists(path):  # noqa: PTH110 (Path.exists raises for an impossible name)
        return read_path(path, options)
    if isinstance(source, str) and _NAME.fullmatch(source):
        return read_path(_fetch_tu(source), options)
    raise InputError(
        f"There is no file or folder {path}. Give a path, 'digits' or a TU name like 'PROTEINS'."
    )


def _fetch_tu(name: str) -> Path:
    try:
        return fetch(f"{name}.zip", f"{TU_URL}/{name}.zip", also=[name], check=zipfile.is_zipfile)
    except InputError as error:
        raise InputError(
            f"{name!r} is neither a folder here nor 'digits', so it was taken for a TU data set. "
            f"{error}"
        ) from error
