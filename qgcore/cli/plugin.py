"""``qg plugin new`` and ``qg plugin check``"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from qgcore.cli.options import AsJson, Force, Seed
from qgcore.cli.output import print_json, print_table, progress_bars, say
from qgcore.cli.running import BackendOptions, BudgetSeconds, Running

app = Typer(help="Start a backend plugin, or check one.", no_args_is_help=True)


@app.command()
def new(
    name: Annotated[str, Argument(help="What --backend will call it.")],
    out: Annotated[
        Path | None, Option(help="The package's folder.", show_default="qgcore-NAME")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write an installable package with a working backend, to adapt to your own."""
    from qgcore.testing import new_plugin

    folder = new_plugin(name, out, force=force)
    if as_json:
        print_json({"name": name, "folder": folder})
    else:
        install = shlex.join(["pip", "install", "-e", str(folder.absolute())])
        say(f"Wrote {folder}. Next:\n  {install}\n  qg plugin check {name}")


@app.command()
def check(
    name: Annotated[str, Argument(help="A backend; `qg backends` lists them.")],
    shots: Annotated[
        int | None,
        Option(help="For the sampled checks.", show_default="the backend's own, or 4,096"),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(
            help="How far a probability may be out, beyond shot noise.",
            show_default="1e-9, or 0.12 if the backend is noisy",
        ),
    ] = None,
    spend: Annotated[bool, Option("--spend", help="Allow a backend that costs money.")] = False,
    budget: BudgetSeconds = None,
    option: BackendOptions = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Check a backend against the reference simulator. Exits 1 if a check fails."""
    from qgcore.testing import check_backend

    settings = Running(shots=shots, option=option, budget=budget, seed=seed).settings
    with progress_bars():
        found = check_backend(name, tolerance=tolerance, spend=spend, **settings)
    if as_json:
        checks = [asdict(result) for result in found.results]
        print_json({"backend": found.backend, "passed": found.passed, "checks": checks})
    else:
        print_table(["Check", "Result", ""], [(r.name, r.status, r.detail) for r in found.results])
        say(found.summary)
    if not found.passed:
        raise Exit(1)
