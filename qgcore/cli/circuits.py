"""``--circuit``, which means the same in every command that takes it."""

from typing import Any

from typer import Option


def circuit_option(panel: str | None = None) -> Any:
    return Option(
        metavar="FILE|MODULE:NAME",
        help="Your own circuit: a .qasm or .json file, or an object in a module or a .py file.",
        rich_help_panel=panel,
    )
