"""The contents of a user's file, up to a limit. A name that ends in ``.gz`` is unpacked."""

import gzip
import io
import zipfile
from pathlib import Path

from qgcore.errors import InputError
from qgcore.storage import PathLike, reading

File = PathLike | zipfile.Path


def read_bytes(path: File, most_bytes: int) -> bytes:
    """All of the file. One that is too long is refused without reading the rest."""
    file = path if isinstance(path, zipfile.Path) else Path(path).expanduser()
    with reading(path, "gzip or zip"), file.open("rb") as stream:
        is_packed = file.name.lower().endswith(".gz")
        content = (gzip.GzipFile(fileobj=stream) if is_packed else stream).read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"{path} is over the limit of {most_bytes:,} bytes. Give a smaller file.")
    return content


def read_text(path: File, most_bytes: int) -> str:
    """A UTF-8 file, without its byte-order mark and with any line ending as ``\\n``."""
    content = read_bytes(path, most_bytes)
    not_text = f"{path} is not UTF-8 text. Save it as that: in a spreadsheet, as 'CSV UTF-8'."
    if b"\0" in content:
        raise InputError(not_text)
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(not_text) from error
