"""Finds backends, ansatze, embedders and converters by their entry points."""

import sys
from contextlib import redirect_stdout
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from qgcore.errors import RunError, check_choice

Kind = Literal["backend", "ansatz", "embedder", "converter"]

GROUPS: dict[Kind, str] = {
    "backend": "qgcore.backends",
    "ansatz": "qgcore.ansatze",
    "embedder": "qgcore.embedders",
    "converter": "qgcore.converters",
}
BUILT_IN = "qgcore"


@cache
def installed(kind: Kind) -> dict[str, list[str]]:
    """Each registered name, with the distributions that claim it. Imports no plugin."""
    return {name: list(claims) for name, claims in _claims(kind).items()}


@cache
def load(kind: Kind, name: str) -> Any:
    """Import the one plugin called ``name``, so that a broken neighbour does no harm.

    A built-in keeps its name whoever else claims it.
    """
    from stevedore import DriverManager

    check_choice(kind, name, installed(kind))
    claims = _claims(kind)[name]
    if len(claims) > 1 and BUILT_IN not in claims:
        raise RunError(
            f"The {kind} name {name!r} is claimed by {' and '.join(sorted(claims))}. "
            "Uninstall one of them, or rename its entry point."
        )
    owner = BUILT_IN if BUILT_IN in claims else next(iter(claims))

    class OneClaim(DriverManager):
        # Otherwise stevedore imports every claimant, from a disk cache that can be stale.
        def list_entry_points(self) -> list[EntryPoint]:
            return [claims[owner]]

    try:
        # A plugin's greeting must not end up inside a command's JSON.
        with redirect_stdout(sys.stderr):
            return OneClaim(GROUPS[kind], name).driver
    except (Exception, SystemExit) as error:
        raise RunError(
            f"The {kind} {name!r} from {owner} failed to load "
            f"({type(error).__name__}: {error}). Reinstall or uninstall {owner}."
        ) from error


@cache
def _claims(kind: Kind) -> dict[str, dict[str, EntryPoint]]:
    claims: dict[str, dict[str, EntryPoint]] = {}
    for point in entry_points(group=GROUPS[kind]):
        claims.setdefault(point.name, {})[(point.dist and point.dist.name) or point.value] = point
    return dict(sorted(claims.items()))
