"""Stored files: written whole or not at all, never over an earlier one, and with their origin."""

import os
import platform
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from textwrap import shorten
from typing import Any

from qgcore.errors import InputError, QGError

PathLike = str | os.PathLike[str]

_DRAFT_PREFIX = ".qgcore-draft-"


def check_writable(path: PathLike, *, force: bool = False) -> None:
    """Refuse an output path that is taken or out of reach. Call it before the slow work."""
    path = Path(path).expanduser()
    _check_free(path, force)
    folder = path if path.is_dir() else next(p for p in path.absolute().parents if p.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder.")


@contextmanager
def staged(path: PathLike, *, force: bool = False) -> Iterator[Path]:
    """Yield a draft path to fill with a file or a flat folder, then move it to ``path``.

    An error inside the block leaves nothing behind. Forcing a folder replaces only the files that
    the draft holds, so whatever else the user keeps there survives.
    """
    path = Path(path).expanduser().resolve()
    check_writable(path, force=force)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is a device or a pipe. Name an ordinary file or folder.")
    # A folder may be a mount point, which a rename from its parent could not enter.
    home = path if path.is_dir() else path.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=home) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        _check_free(path, force)
        if path.exists() and path.is_dir() != draft.is_dir():
            kind = "folder" if draft.is_dir() else "file"
            raise InputError(f"{path} exists and is not a {kind}. Choose another path.")
        if path.is_dir():
            for file in draft.iterdir():
                file.replace(path / file.name)
        else:
            draft.replace(path)


def _check_free(path: Path, force: bool) -> None:
    if force or not path.exists():
        return
    if not path.is_dir() or any(not e.name.startswith(_DRAFT_PREFIX) for e in path.iterdir()):
        raise InputError(
            f"{path} already exists. Choose another path, or replace it with --force (force=True)."
        )


def versions(*distributions: str) -> dict[str, str]:
    """The versions of Python, qgcore, NumPy and the given distributions."""
    names = ("qgcore", "numpy", *distributions)
    return {"python": platform.python_version()} | {name: version(name) for name in names}


def stamp(kind: str, *distributions: str, version: int = 1) -> dict[str, Any]:
    """The keys that every stored format starts with: ``format``, ``version`` and ``versions``."""
    return {"format": kind, "version": version, "versions": versions(*distributions)}


@contextmanager
def reading(path: object, kind: str, cure: str = "Get a whole copy.") -> Iterator[None]:
    """Turn whatever the block raises, as it decodes a file of this ``kind``, into `InputError`."""
    try:
        yield
    except (QGError, MemoryError):
        raise
    except Exception as error:  # Decoders answer damage with almost any type.
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        reason = shorten(f"{type(error).__name__}: {str(error)[:300]}", 200)
        raise InputError(
            f"{path} is cut short or damaged, or is not a {kind} file ({reason}). {cure}"
        ) from error


def check_format(header: Mapping[str, Any], kind: str, newest: int, path: PathLike) -> None:
    """Refuse a file whose ``format`` is not ``kind``, or whose ``version`` is past ``newest``."""
    if header.get("format") != kind or not isinstance(header.get("version"), int):
        raise InputError(f"{path} is not a {kind} file. Check the path.")
    if header["version"] > newest:
        raise InputError(
            f"{path} is a {kind} file of version {header['version']}, and this release reads up "
            f"to version {newest}. Upgrade qgcore."
        )
