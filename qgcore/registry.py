"""Finds backends, ansatze and embedders by their entry points."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any, Literal

from qgcore.errors import RunError, check_choice

Kind = Literal["backend", "ansatz", "embedder"]

GROUPS: dict[Kind, str] = {
    "backend": "qgcore.backends",
    "ansatz": "qgcore.ansatze",
    "embedder": "qgcore.embedders",
}


@cache
def installed(kind: Kind) -> dict[str, list[str]]:
    """Each registered name, with the distributions that claim it. Imports no plugin."""
    owners: dict[str, list[str]] = {}
    for point in entry_points(group=GROUPS[kind]):
        owners.setdefault(point.name, []).append(point.dist.name if point.dist else point.module)
    return dict(sorted(owners.items()))


@cache
def load(kind: Kind, name: str) -> Any:
    """Import the one plugin called ``name``, so that a broken neighbour does no harm."""
    from stevedore import DriverManager

    check_choice(kind, name, installed(kind))
    owners = installed(kind)[name]
    if len(owners) > 1:
        raise RunError(
            f"The {kind} name {name!r} is claimed by {' and '.join(sorted(owners))}. "
            "Uninstall one of them, or rename its entry point."
        )
    try:
        return DriverManager(GROUPS[kind], name).driver
    except Exception as error:
        raise RunError(
            f"The {kind} {name!r} from {owners[0]} failed to load "
            f"({type(error).__name__}: {error}). Reinstall or uninstall {owners[0]}."
        ) from error
