"""Writes a new backend plugin that works before its author has changed a line."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from qgcore import registry
from qgcore.backends import Provider
from qgcore.errors import InputError, QGError
from qgcore.storage import PathLike, staged

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")
_FILES = {
    "pyproject.toml.in": "pyproject.toml",
    "README.md.in": "README.md",
    "backend.py.in": "{module}.py",
    "test.py.in": "test_{module}.py",
}


def new_plugin(name: str, folder: PathLike | None = None, *, force: bool = False) -> Path:
    """Write an installable package whose backend is found as ``name``, and return its folder.

    The folder is named after the package, ``qgcore-NAME``, unless one is given.
    """
    if not _NAME.fullmatch(name) or len(name) > 64:
        raise InputError(
            f"{name!r} cannot name a backend. Start with a letter, and use up to 64 letters and "
            "digits, with single hyphens or underscores between them."
        )
    words = re.split("[_-]", name.lower())
    fields = {
        "name": name,
        "distribution": "-".join(["qgcore", *words]),
        "module": "_".join(["qgcore", *words]),
        "Class": "".join(word.capitalize() for word in words) + "Backend",
    }
    _check_free(name, fields["distribution"])
    folder = Path(folder or fields["distribution"])
    with staged(folder, force=force) as draft:
        draft.mkdir()
        for source, target in _FILES.items():
            template = files("qgcore.testing").joinpath("template", source).read_text("utf-8")
            text = Template(template).substitute(fields)
            (draft / target.format(**fields)).write_text(text, "utf-8")
    return folder


def _check_free(name: str, distribution: str) -> None:
    for taken, owners in registry.installed("backend").items():
        is_same = name.lower() == taken.lower()
        if owners != [distribution] and (is_same or _names_a_device(name, taken)):
            raise InputError(
                f"The name {name!r} belongs to the backend {taken!r} from {owners[0]}. "
                "Choose another."
            )


def _names_a_device(name: str, plugin: str) -> bool:
    """As ``ibm_fez`` does of ``ibm``."""
    try:
        found = name.startswith(plugin) and registry.load("backend", plugin)
    except QGError:
        return False
    return isinstance(found, Provider) and name.startswith(plugin + found.separator)
