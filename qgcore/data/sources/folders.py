"""Finding the one set of graphs in a folder or a zip archive."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from qgcore.data.assembly import RawGraphs, mention
from qgcore.data.graphs import Encoding
from qgcore.data.sources.graph_tables import read_graph_tables
from qgcore.data.sources.tu import read_tu
from qgcore.data.tables.table import listing
from qgcore.errors import InputError

File = Path | zipfile.Path

_DEPTH = 2  # reaches PyG's NAME/raw/ from the folder above it
_TU_FILE = re.compile(
    r"(?P<prefix>.+)_(?P<role>a|graph_indicator|graph_labels|node_labels|node_attributes)\.txt",
    re.IGNORECASE,
)
_TABLE_FILE = re.compile(
    r"(?P<prefix>|.+?[\W_])(?P<role>node|edge|graph|(?:graph.)?label)s?\.(?:csv|tsv|txt)(?:\.gz)?",
    re.IGNORECASE,
)
_DATA_FILE = re.compile(r"(?!readme|licen[sc]e).+\.(?:csv|tsv|txt)(?:\.gz)?", re.IGNORECASE)


class FileSet(NamedTuple):
    """Files that share a folder and a prefix, by their role."""

    name: str
    is_tu: bool
    files: dict[str, File]
    beside: list[str]
    """The names of the folder's files of data that belong to no set."""


def read_path(path: Path, encoding: Encoding | None) -> RawGraphs:
    """Read a folder, a zip archive, or the set that one file of a folder belongs to."""
    try:
        if path.suffix.lower() != ".zip" or path.is_dir():
            return _read(_only_set(path, find_sets(path)), encoding)
        with zipfile.ZipFile(path) as archive:
            return _read(_only_set(path, _sets_under(zipfile.Path(archive), _DEPTH)), encoding)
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
    sets: dict[tuple[bool, str], FileSet] = {}
    beside: list[str] = []
    for entry in sorted(entries, key=str):
        match = _TU_FILE.fullmatch(entry.name) or _TABLE_FILE.fullmatch(entry.name)
        if not match or not entry.is_file():
            beside += [entry.name] if _DATA_FILE.fullmatch(entry.name) else []
            continue
        is_tu, prefix, role = match.re is _TU_FILE, match["prefix"], match["role"].lower()
        name = prefix if is_tu else prefix[:-1] or Path(str(folder)).resolve().name
        role = role if is_tu else {"node": "nodes", "edge": "edges"}.get(role, "graphs")
        files = sets.setdefault((is_tu, prefix.lower()), FileSet(name, is_tu, {}, beside)).files
        if files.setdefault(role, entry) is not entry:
            raise InputError(f"{files[role]} and {entry} could each be the {role}. Move one away.")
    found = [each for each in sets.values() if each.files.keys() - {"graphs"}]
    if found or not depth:
        return found
    return [each for entry in entries if entry.is_dir() for each in _sets_under(entry, depth - 1)]


def _only_set(path: Path, sets: list[FileSet]) -> FileSet:
    if not sets:
        raise InputError(
            f"Found no graphs in {path}. Give a folder or zip with nodes.csv, edges.csv and "
            "graphs.csv, or with TU files (NAME_A.txt, NAME_graph_indicator.txt, ...)."
        )
    if len(sets) > 1:
        raise InputError(
            f"{path} holds several sets of graphs: {listing(sorted(each.name for each in sets))}. "
            "Give the folder of one, or one of its files."
        )
    return sets[0]


def _read(found: FileSet, encoding: Encoding | None) -> RawGraphs:
    if found.is_tu:
        raw = read_tu(found.files, found.name)
    else:
        raw = read_graph_tables(found.files, found.name, encoding)
    return replace(raw, unused=[*raw.unused, *mention("file", found.beside)])
