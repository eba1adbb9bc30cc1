"""The list of commands, and how their errors become exit codes.

A command's module imports heavy libraries inside the command, which keeps ``qg --help`` instant.
"""

import atexit
import gc
import sys
import warnings
from collections.abc import Callable
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated, NoReturn

from typer import Exit, Option, Typer, TyperException

from qgcore.cli import (
    backends,
    characterize,
    compare,
    evolve,
    hiding,
    inspect,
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


def _print_version(asked: bool) -> None:
    if asked:
        say(f"qgcore {version('qgcore')}")
        raise Exit


@app.callback()
def _before_any_command(
    _: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    # A file or pipe in a narrow encoding has no ± or −, and a finished run must not fail for that.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_add(
    "Predict from graphs (QFE)",
    train.train,
    predict.predict,
    study.study,
    report.report,
)
_add("Circuits", inspect.inspect)
_add("Learn Hamiltonians (QGRNN)", evolve.evolve, learn.learn, reconstruct.reconstruct)
_add("Hide messages", hiding.hide, hiding.reveal)
_add("Backends", backends.backends, compare.compare, characterize.characterize, jobs.jobs)
app.add_typer(plugin.app, name="plugin", rich_help_panel="Backends")


def _spare_the_collector() -> None:
    """Searching the libraries' objects for cycles, on import and on exit, is a third of a short
    command's time. Young objects are collected as usual."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> NoReturn:
    """Exit 2 for a user's mistake and 1 for a failed run, each with one line that says why."""
    if arguments is None:
        _spare_the_collector()
        # Python would add the path and a line of our source.
        warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        sys.exit(app(arguments, prog_name="qg", standalone_mode=False) or 0)
    except TyperException as error:
        # Without arguments, the help has been printed and there is no message.
        if message := error.format_message().strip():
            command = getattr(getattr(error, "ctx", None), "command_path", "qg")
            message += "" if message.endswith((".", "?")) else "."
            say(f"Error: {message} See `{command} --help`.", stderr=True)
        sys.exit(2)
    except (QGError, OSError) as error:
        say(f"Error: {error}", stderr=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
