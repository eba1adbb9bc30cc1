"""NumPy archives (.npz) that hold no pickle, with a JSON header under the name ``header``."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from qgcore.backends import check_memory
from qgcore.errors import InputError
from qgcore.storage import PathLike, check_format, reading
from qgcore.summaries import plain

VERSION = 1


def write_archive(file: BinaryIO, kind: str, arrays: Mapping[str, Any], **details: Any) -> None:
    header = json.dumps({"format": kind, "version": VERSION, **plain(details)})
    np.savez(file, header=header, **arrays)


def read_archive(
    path: PathLike, kind: str, names: Sequence[str], *, needs_header: bool = True
) -> list[np.ndarray]:
    """The arrays called ``names``, in any letter case."""
    path = Path(path).expanduser()
    with reading(path, f"{kind} (.npz)"), zipfile.ZipFile(path) as archive:
        members = {Path(member.filename).stem.lower(): member for member in archive.infolist()}
        wanted = {name: members[name] for name in ("header", *names) if name in members}
        size = sum(member.file_size for member in wanted.values())
        check_memory(4 * size, f"Reading {path}", "Use fewer states.")
        arrays = {
            name: np.lib.format.read_array(archive.open(member), allow_pickle=False)
            for name, member in wanted.items()
        }
        header = dict(json.loads(str(arrays.get("header", "{}"))))
    if header or needs_header:
        check_format(header, kind, VERSION, path)
    if missing := [name for name in names if name not in arrays]:
        raise InputError(
            f"{path} has no array {missing[0]!r}; it has {sorted(members)}. Write it with "
            f"np.savez(path, {', '.join(f'{name}=…' for name in names)})."
        )
    return [arrays[name] for name in names]
