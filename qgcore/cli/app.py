"""The list of commands, and how their errors become exit codes.

A command's module imports heavy libraries inside the command, which keeps ``qg --help`` instant.
"""

import sys
from collections.abc import Callable

from typer import Typer

from qgcore.cli import (
    backends,
    compare,
    evolve,
    hiding,
    jobs,
    learn,
    plugin,
    predict,
    reconstruct,
    report,
    study,
    train,
)
from qgcore.cli.output import say
from qgcore.errors import InputError, QGError

app = Typer(
    help="Quantum machine learning on graphs, on any backend.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback that shows local variables could show a token.
    pretty_exceptions_enable=False,
)


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_add("Classify graphs (QFE)", train.train, predict.predict, study.study, report.report)
_add("Learn Hamiltonians (QGRNN)", evolve.evolve, learn.learn, reconstruct.reconstruct)
_add("Hide messages", hiding.hide, hiding.reveal)
_add("Backends", backends.backends, compare.compare, jobs.jobs)
app.add_typer(plugin.app, name="plugin", rich_help_panel="Backends")


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="qg")
    except (QGError, OSError) as error:
        say(f"Error: {error}", stderr=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
