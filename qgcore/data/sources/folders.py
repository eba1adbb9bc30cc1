"""Finding the one set of graphs in a folder or a zip archive."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from qgcore.data.raw import RawGraphs, ReadOptions, mention
from qgcore.data.sources.graph_tables import GRAPH, read_graph_tables
from qgcore.data.sources.graphml import read_graphml
from qgcore.data.sources.labels import relabelled
from qgcore.data.sources.molecule_files import MOLECULE_FILE, read_molecule_file
from qgcore.data.sources.ogb import read_ogb
from qgcore.data.sources.tu import read_tu
from qgcore.data.tables.reading import read_table
from qgcore.data.tables.table import listing
from qgcore.errors import InputError

File = Path | zipfile.Path

_DEPTH = 2  # reaches PyG's NAME/raw/ from the folder above it
_LABELS = "/labels"  # a role that no GraphML file can be named after
_TU_FILE = re.compile(
    r"(?P<prefix>.+)_(?P<role>a|graph_indicator|(?:graph|node|edge)_(?:labels|attributes))\.txt",
    re.IGNORECASE,
)
_TABLE_FILE = re.compile(
    r"(?P<prefix>|.+?[\W_])(?P<role>node|edge|graph|(?:graph.)?label)s?\.(?:csv|tsv|txt)(?:\.gz)?",
    re.IGNORECASE,
)
_OGB_FILE = re.compile(
    r"(edge|num-(?:node|edge)-list|(?:node|edge)-feat|(?:graph|node)-label)\.csv(?:\.gz)?"
)
_GRAPHML_FILE = re.compile(r"(.+)\.graphml(?:\.gz)?", re.IGNORECASE)
_DATA_FILE = re.compile(
    r"(?!readme|licen[sc]e).+\.(?:csv|tsv|txt|graphml|sdf)(?:\.gz)?", re.IGNORECASE
)


class FileSet(NamedTuple):
    """Files that share a folder and a prefix, by their role."""

    name: str
    format: str
    files: dict[str, File]
    beside: Sequence[str] = ()
    """The names of the folder's files of data that belong to no set."""


def read_path(path: Path, options: ReadOptions) -> RawGraphs:
    """Read a folder, a zip archive, a file of graphs, or the set that one file belongs to."""
    try:
        if path.is_file() and (match := _GRAPHML_FILE.fullmatch(path.name)):
            return read_graphml([(match[1], path)], match[1], options)
        if path.suffix.lower() == ".zip" and not path.is_dir():
            with zipfile.ZipFile(path) as archive:
                return _read(_only_set(path, _sets_under(zipfile.Path(archive), _DEPTH)), options)
        sets = find_sets(path)
        if not sets and path.is_file() and MOLECULE_FILE.fullmatch(path.name):
            return read_molecule_file(path, options)
        return _read(_only_set(path, sets), options)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole zip archive. Get a fresh copy.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def find_sets(path: Path) -> list[FileSet]:
    """The sets of graph files in a folder, or the one that holds a file."""
    if path.is_dir():
        return _sets_under(path, _DEPTH)
    return [found for found in _sets_under(path.parent, 0) if path in found.files.values()]


def _sets_under(folder: File, depth: int) -> list[FileSet]:
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "~", "__"))]
    files = sorted((entry for entry in entries if entry.is_file()), key=str)
    place = Path(str(folder)).resolve()
    if any(file.name.startswith("num-node-list.csv") for file in files):
        name = place.parent.name if place.name == "raw" else place.name
        sets = [FileSet(name, "ogb", _matching(_OGB_FILE, files))]
    else:
        sets = _sets_by_prefix(files, place.name)
        graphs = _matching(_GRAPHML_FILE, files)
        if graphs and all(each.files.keys() == {"graphs"} for each in sets):
            labels = {_LABELS: sets[0].files["graphs"]} if sets else {}
            sets = [FileSet(place.name, "graphml", graphs | labels)]
    found = [each for each in sets if each.files.keys() - {"graphs"}]
    taken = {file.name for each in found for file in each.files.values()}
    beside = [
        file.name for file in files if _DATA_FILE.fullmatch(file.name) and file.name not in taken
    ]
    if found or not depth:
        return [each._replace(beside=beside) for each in found]
    return [each for entry in entries if entry.is_dir() for each in _sets_under(entry, depth - 1)]


def _matching(pattern: re.Pattern[str], files: list[File]) -> dict[str, File]:
    return {match[1]: file for file in files if (match := pattern.fullmatch(file.name))}


def _sets_by_prefix(files: list[File], folder_name: str) -> list[FileSet]:
    sets: dict[tuple[str, str], FileSet] = {}
    for file in files:
        if not (match := _TU_FILE.fullmatch(file.name) or _TABLE_FILE.fullmatch(file.name)):
            continue
        prefix, role = match["prefix"], match["role"].lower()
        name, kind = (
            (prefix, "tu") if match.re is _TU_FILE else (prefix[:-1] or folder_name, "tables")
        )
        role = role if kind == "tu" else {"node": "nodes", "edge": "edges"}.get(role, "graphs")
        own = sets.setdefault((kind, prefix.lower()), FileSet(name, kind, {})).files
        if own.setdefault(role, file) is not file:
            raise InputError(f"{own[role]} and {file} could each be the {role}. Move one away.")
    return list(sets.values())


def _only_set(path: Path, sets: list[FileSet]) -> FileSet:
    if not sets:
        raise InputError(
            f"Found no graphs in {path}. Give a CSV table of SMILES, an SDF or GraphML file, or "
            "a folder or zip with nodes.csv, edges.csv and graphs.csv, with TU files (NAME_A.txt, "
            "...), with OGB's raw files or with GraphML files."
        )
    if len(sets) > 1:
        raise InputError(
            f"{path} holds several sets of graphs: {listing(sorted(each.name for each in sets))}. "
            "Give the folder of one, or one of its files."
        )
    return sets[0]


def _read(found: FileSet, options: ReadOptions) -> RawGraphs:
    if found.format == "tu":
        raw = read_tu(found.files, found.name, options)
    elif found.format == "ogb":
        raw = read_ogb(found.files, found.name, options.encoding)
    elif found.format == "graphml":
        graphs = [item for item in found.files.items() if item[0] != _LABELS]
        raw = read_graphml(graphs, found.name, options)
        if labels := found.files.get(_LABELS):
            table = read_table(labels, expect=[*GRAPH, "id", "label"])
            table.require(*GRAPH, "id")
            raw = relabelled(raw, pd.DataFrame({n: table.as_written(n) for n in table.columns}))
    else:
        raw = read_graph_tables(found.files, found.name, options)
    return replace(raw, unused=[*raw.unused, *mention("file", found.beside)])
