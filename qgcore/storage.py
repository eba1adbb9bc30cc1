"""Stored files: written whole or not at all, never over an earlier one, and with their origin."""

import os
import platform
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from textwrap import shorten
from typing import Any, BinaryIO

from qgcore.errors import InputError, QGError

PathLike = str | os.PathLike[str]

_DRAFT_PREFIX = ".qgcore-draft-"
_OLDEST_LIVE_DRAFT = 24 * 3600
_OPEN_FILES = Path("/proc/self/fd")

_awaited: set[Path] = set()
"""Paths that were free when the work for them began."""


def check_writable(path: PathLike, *, force: bool = False) -> None:
    """Refuse an output path that is taken or out of reach. Call it before the slow work.

    If another run then takes the path, `staged` keeps this run's result beside it.
    """
    path = Path(path).expanduser()
    _awaited.discard(path.resolve())
    _check(path, force)
    _awaited.add(path.resolve())


def new_folder(stem: PathLike) -> Path:
    """Make the first of ``stem-1``, ``stem-2``, … that no other run has made."""
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    numbers = count(1)
    while True:
        with suppress(FileExistsError):
            (folder := Path(f"{stem}-{next(numbers)}")).mkdir()
            return folder


@contextmanager
def staged(path: PathLike, *, force: bool = False) -> Iterator[Path]:
    """Yield a draft path to fill with a file or a flat folder, then move it to ``path``.

    An error inside the block leaves nothing behind, and what a kill leaves is cleared by the next
    write to that folder. Forcing a folder replaces only the files that the draft holds, so
    whatever else the user keeps there survives.
    """
    path = Path(path).expanduser().resolve()
    home = _prepare(path, force or path in _awaited)
    _awaited.discard(path)
    prefix = f"{_drafts_of_this_machine()}{os.getpid()}-"
    with tempfile.TemporaryDirectory(prefix=prefix, dir=home) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        try:
            _publish(draft, path, force)
        except FileExistsError:
            kept = draft.replace(new_folder(f"{path}-kept") / path.name)
            raise InputError(
                f"Something else wrote {path} meanwhile, so this result is in {kept}. "
                "Give each run a path of its own."
            ) from None


@contextmanager
def staged_stream(path: PathLike, *, force: bool = False, mode: int = 0o666) -> Iterator[BinaryIO]:
    """`staged` for a secret. On Linux the draft has no name, so even a kill leaves none."""
    path = Path(path).expanduser().resolve()
    home = _prepare(path, force)
    with ExitStack() as stack:
        try:
            open_files = os.open(_OPEN_FILES, os.O_RDONLY)
            stack.callback(os.close, open_files)
            nameless = os.open(home, os.O_TMPFILE | os.O_RDWR, mode)
        except (AttributeError, OSError):
            nameless = None
        if nameless is None:
            draft = stack.enter_context(staged(path, force=force))
            draft.touch(mode)
            yield stack.enter_context(draft.open("r+b"))
            return
        yield (stream := stack.enter_context(os.fdopen(nameless, "r+b")))
        stream.flush()
        try:
            os.link(str(nameless), path, src_dir_fd=open_files)
        except FileExistsError:
            _check(path, force)
            with staged(path, force=force) as draft:
                os.link(str(nameless), draft, src_dir_fd=open_files)


def _check(path: Path, force: bool) -> None:
    if not force and _is_taken(path):
        raise InputError(
            f"{path} already exists. Choose another path, or replace it with --force (force=True)."
        )
    folder = path if path.is_dir() else next(p for p in path.absolute().parents if p.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder.")


def _is_taken(path: Path) -> bool:
    if path.is_dir():
        return any(not entry.name.startswith(_DRAFT_PREFIX) for entry in path.iterdir())
    return path.exists()


def _prepare(path: Path, force: bool) -> Path:
    """The folder in which to draft ``path``, cleared of the drafts of runs that were killed."""
    _check(path, force)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is a device or a pipe. Name an ordinary file or folder.")
    # A folder may be a mount point, which a rename from its parent could not enter.
    home = path if path.is_dir() else path.parent
    home.mkdir(parents=True, exist_ok=True)
    for draft in home.glob(f"{_DRAFT_PREFIX}*"):
        with suppress(OSError):  # It is another user's, or has just gone.
            if _is_abandoned(draft):
                shutil.rmtree(draft)
    return home


def _drafts_of_this_machine() -> str:
    """How their names start. A process id means nothing on another host or in a container."""
    container = Path("/proc/self/ns/pid").resolve().name
    return f"{_DRAFT_PREFIX}{zlib.crc32(f'{platform.node()} {container}'.encode()):x}-"


def _is_abandoned(draft: Path) -> bool:
    from psutil import pid_exists

    writer = draft.name.removeprefix(_drafts_of_this_machine()).partition("-")[0]
    if writer.isdecimal() and not pid_exists(int(writer)):
        return True
    return time.time() - draft.stat().st_mtime > _OLDEST_LIVE_DRAFT


def _publish(draft: Path, path: Path, force: bool) -> None:
    """Move the draft into place. Unless forced, raise `FileExistsError` if another came first."""
    with _turn_in(path.parent):
        if not force and _is_taken(path):
            raise FileExistsError
        if path.exists() and path.is_dir() != draft.is_dir():
            kind = "folder" if draft.is_dir() else "file"
            raise InputError(f"{path} exists and is not a {kind}. Choose another path.")
        moves = {f: path / f.name for f in draft.iterdir()} if path.is_dir() else {draft: path}
        for source, target in sorted(moves.items()):
            (Path.replace if force else _move_unless_taken)(source, target)


def _move_unless_taken(source: Path, target: Path) -> None:
    """Safe against other hosts too, which a lock on a network folder does not reach."""
    try:
        target.hardlink_to(source)
    except OSError:  # It is taken, or a folder, or the file system has no links.
        if target.exists():
            raise FileExistsError from None
        try:
            source.rename(target)
        except OSError as error:
            raise FileExistsError if target.exists() else error from None


@contextmanager
def _turn_in(folder: Path) -> Iterator[None]:
    """One writer at a time, where folders can be locked, so that two results never mix."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            # Moves take an instant. A longer hold is another program's, such as `flock . qg …`.
            for _ in range(200):
                with suppress(BlockingIOError):
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.01)
        yield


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
