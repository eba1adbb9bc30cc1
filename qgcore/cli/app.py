"""The list of commands, and how their errors become exit codes.

A command's module imports heavy libraries inside the command, which keeps ``qg --help`` instant.
"""

import sys

from typer import Typer

from qgcore.cli import backends, compare, jobs, plugin, predict, train
from qgcore.cli.output import say
from qgcore.errors import InputError, QGError

app = Typer(
    help="Quantum machine learning on graphs, on any backend.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback that shows local variables could show a token.
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)

app.command()(train.train)
app.command()(predict.predict)
app.command()(compare.compare)
app.command()(backends.backends)
app.command()(jobs.jobs)
app.add_typer(plugin.app, name="plugin")


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="qg")
    except (QGError, OSError) as error:
        say(f"Error: {error}", stderr=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
