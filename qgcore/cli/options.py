"""Arguments and options that mean the same in every command."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from qgcore.errors import InputError
from qgcore.seeds import check_seed
from qgcore.storage import check_writable

_FILE_SUFFIXES = {".csv", ".html", ".json", ".npz", ".pdf", ".png", ".svg", ".txt", ".xlsx"}


def seed_option(default: str | bool = True) -> Any:
    """--seed, for a command that words its default itself."""

    def checked(seed: int | None) -> int | None:
        check_seed(seed or 0)
        return seed

    return Option(
        callback=checked, help="The same seed gives the same result.", show_default=default
    )


Seed = Annotated[int, seed_option()]
Force = Annotated[bool, Option("--force", help="Replace an existing result.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
Protocol = Annotated[
    Literal["default", "paper"], Option(help="The method: ours, or the paper's own.")
]

Graphs = Annotated[
    str,
    Argument(
        help="A table of SMILES, an SDF or GraphML file, a folder or zip of graph files, a TU "
        "name, or `digits`."
    ),
]
Device = Annotated[str, Option(help="Where the network runs: cpu or cuda.")]


def check_folder(out: Path | None, *, force: bool, or_file: tuple[str, ...] = ()) -> None:
    """Refuse an --out that cannot become a folder, or a file with a suffix in ``or_file``."""
    if out is None:
        return
    suffix = out.suffix.lower()
    if suffix not in or_file and not out.is_dir() and (out.exists() or suffix in _FILE_SUFFIXES):
        wanted = " or ".join(["a folder", *(f"a {suffix} file" for suffix in or_file)])
        raise InputError(f"{out} names a file, and --out takes {wanted}. Choose another path.")
    check_writable(out, force=force)


def check_file(out: Path | None, *, force: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an --out that cannot become a file, or that is one of the command's own inputs."""
    if out is None:
        return
    if out.is_dir():
        raise InputError(f"{out} is a folder, and the result is one file. Name a file.")
    if out.resolve() in {path.resolve() for path in inputs if path}:
        raise InputError(f"{out} is an input of this command. Write the result somewhere else.")
    check_writable(out, force=force)


def folder_name(data: str) -> str:
    """The data's name as part of a folder's."""
    return re.sub(r"[^\w-]+", "-", Path(data).stem).strip("-") or "graphs"
