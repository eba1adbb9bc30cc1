"""One way in for every source of graphs."""

import os
import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from qgcore.data.assembly import RawGraphs, assemble, mention
from qgcore.data.downloads import fetch
from qgcore.data.graphs import Encoding, GraphSet
from qgcore.data.sources.digits import read_digits
from qgcore.data.sources.folders import find_sets, read_path
from qgcore.data.sources.graph_tables import read_graph_tables
from qgcore.data.sources.labels import given_labels
from qgcore.data.sources.objects import read_objects, unpack
from qgcore.errors import InputError
from qgcore.summaries import counted

TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
_NAME = re.compile(r"\w[\w-]*", re.ASCII)


def load_graphs(
    source: Any, *, labels: Iterable[Any] | None = None, encoding: Encoding | None = None
) -> GraphSet:
    """Read a set of graphs. Isolated nodes and edgeless graphs stay; self-loops do not.

    Args:
        source: ``"digits"``; a TU name such as ``"PROTEINS"``; a folder or zip of TU files or of
            ``nodes.csv``, ``edges.csv`` and ``graphs.csv``; those tables as a mapping
            ``{"nodes": ..., "edges": ..., "graphs": ...}`` of DataFrames or paths; PyG graphs;
            NetworkX graphs; or a `GraphSet`.
        labels: One class for each graph, in place of any that the source has: a list in the
            graphs' order, or a mapping, Series or DataFrame keyed by their ids.
        encoding: The ``encoding`` of an earlier set, to get exactly its feature columns.

    >>> edges = {"graph": ["a", "a", "b"], "source": [1, 2, 1], "target": [2, 3, 2]}
    >>> graphs = load_graphs({"edges": edges}, labels=["path", "pair"])
    >>> graphs.ids, graphs.sizes.tolist(), graphs.class_names
    (('a', 'b'), [3, 2], ('pair', 'path'))
    """
    if isinstance(source, GraphSet) and labels is None and encoding in (None, source.encoding):
        return source
    raw = _read(source, encoding)
    if labels is not None:
        raw = _relabelled(raw, labels)
    if isinstance(source, GraphSet) and encoding is None:
        return assemble(raw, source.encoding, fresh_labels=True)
    return assemble(raw, encoding)


def _relabelled(raw: RawGraphs, labels: Iterable[Any]) -> RawGraphs:
    table, spare = given_labels(labels, raw.ids)
    unused = [*raw.unused, *mention("graph column", raw.properties.columns)]
    unused += [f"{counted(spare, 'label')} for other graphs"] if spare else []
    targets = None if isinstance(labels, pd.DataFrame) else table.columns
    return replace(raw, properties=table, targets=targets, unused=unused)


def _read(source: Any, encoding: Encoding | None) -> RawGraphs:
    if isinstance(source, GraphSet):
        return unpack(source)
    if isinstance(source, Mapping):
        return read_graph_tables(source, "the tables", encoding)
    if not isinstance(source, str | os.PathLike):
        return read_objects(source)

    path = Path(source).expanduser()
    # A folder that merely shares the name, such as an earlier run's output, does not hide it.
    if source in ("digits", "DIGITS", "Digits") and not (path.is_dir() and find_sets(path)):
        return read_digits()
    if os.path.exists(path):  # noqa: PTH110 (Path.exists raises for an impossible name)
        return read_path(path, encoding)
    if isinstance(source, str) and _NAME.fullmatch(source):
        return read_path(_fetch_tu(source), encoding)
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
