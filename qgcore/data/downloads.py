"""Named data sets: found under ``QGCORE_DATA``, else downloaded once to the user's cache."""

import os
from collections.abc import Callable, Sequence
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import platformdirs

from qgcore.errors import InputError
from qgcore.progress import report
from qgcore.storage import staged

MAX_BYTES = 2_000_000_000
_TIMEOUT_SECONDS = 20
_CHUNK_BYTES = 1 << 18


def fetch(
    name: str,
    url: str,
    *,
    also: Sequence[str] = (),
    check: Callable[[Path], bool] = lambda path: True,
) -> Path:
    """The path of the file ``name``: under ``QGCORE_DATA``, in the cache, or downloaded to it.

    If ``QGCORE_MIRROR`` is set, the download comes from that URL followed by ``/name``.

    Args:
        also: Other files or folders that would serve, such as the archive unpacked.
        check: Whether a download is the data, and not a network's login page, before it is kept.
    """
    cache = platformdirs.user_cache_path("qgcore") / "data"
    own = os.environ.get("QGCORE_DATA")
    folders = [Path(own).expanduser(), cache] if own else [cache]
    for folder in folders:
        if found := _find(folder, [*also, name]):
            return found

    if mirror := os.environ.get("QGCORE_MIRROR"):
        url = f"{mirror.rstrip('/')}/{name}"
    try:
        # Another process may be fetching the same file; either whole copy will do.
        with staged(cache / name, force=True) as draft:
            _download(url, draft)
            if not check(draft):
                raise OSError("the server sent something other than the data")
    except (OSError, HTTPException, ValueError) as error:
        place = folders[0] if own else f"{cache}, or in a folder that QGCORE_DATA names"
        raise InputError(
            f"Could not download {url}: {_reason(error)}. "
            f"Get the file another way and put it, named {name}, in {place}."
        ) from error
    return cache / name


def _find(folder: Path, names: Sequence[str]) -> Path | None:
    entries = {entry.name.lower(): entry for entry in folder.glob("*")}
    return next((entries[name.lower()] for name in names if name.lower() in entries), None)


def _download(url: str, path: Path) -> None:
    task = f"Downloading {path.name}"
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
        total = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(_CHUNK_BYTES):
            if max(total, file.tell()) > MAX_BYTES:
                raise OSError(f"it is over the limit of {MAX_BYTES:,} bytes")
            report(task, file.tell(), total or None)
            file.write(chunk)
        if file.tell() < total:
            raise IncompleteRead(b"")
        report(task, file.tell(), file.tell())


def _reason(error: Exception) -> str:
    match error:
        case HTTPError(code=404):
            return "the server has no such data set, so check the name and its letter case"
        case IncompleteRead():
            return "the connection broke off"
    return str(getattr(error, "reason", error)).rstrip(".")
