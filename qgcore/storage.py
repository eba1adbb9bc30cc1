"""Writing results: whole or not at all, never over an earlier one, and with their origin."""

import os
import platform
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qgcore.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike, *, force: bool = False) -> None:
    """Refuse an output path that is taken or out of reach. Call it before the slow work."""
    path = Path(path)
    is_empty_folder = path.is_dir() and not any(path.iterdir())
    if path.exists() and not is_empty_folder and not force:
        raise InputError(
            f"{path} already exists. Choose another path, or replace it with --force (force=True)."
        )
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder.")


@contextmanager
def staged(path: PathLike, *, force: bool = False) -> Iterator[Path]:
    """Yield a draft path to fill with a file or a flat folder, then move it to ``path``.

    An error inside the block leaves nothing behind. Forcing a folder replaces only the files that
    the draft holds, so whatever else the user keeps there survives.
    """
    path = Path(path).resolve()
    check_writable(path, force=force)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        draft = scratch / path.name
        yield draft
        check_writable(path, force=force)
        if path.exists() and path.is_dir() != draft.is_dir():
            kind = "folder" if draft.is_dir() else "file"
            raise InputError(f"{path} exists and is not a {kind}. Choose another path.")
        if path.is_dir():
            for file in draft.iterdir():
                file.replace(path / file.name)
        else:
            draft.replace(path)
    finally:
        shutil.rmtree(scratch)


def versions(*distributions: str) -> dict[str, str]:
    """The versions of Python, qgcore, NumPy and the given distributions."""
    names = ("qgcore", "numpy", *distributions)
    return {"python": platform.python_version()} | {name: version(name) for name in names}


def check_format(header: Mapping[str, Any], kind: str, newest: int, path: PathLike) -> None:
    """Refuse a file whose ``format`` is not ``kind``, or whose ``version`` is past ``newest``."""
    if header.get("format") != kind or not isinstance(header.get("version"), int):
        raise InputError(f"{path} is not a {kind} file. Check the path.")
    if header["version"] > newest:
        raise InputError(
            f"{path} is a {kind} file of version {header['version']}, and this release reads up "
            f"to version {newest}. Upgrade qgcore."
        )
