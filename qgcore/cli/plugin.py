"""``qg plugin new`` and ``qg plugin check``"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from qgcore import registry
from qgcore.cli.options import AsJson, Force, Seed, check_folder
from qgcore.cli.output import print_json, progress_bars, say
from qgcore.cli.running import BackendOptions, BudgetSeconds, Running, ShotBudget
from qgcore.errors import InputError, RunError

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

    check_folder(out, force=force)
    folder = new_plugin(name, out, force=force)
    if as_json:
        print_json({"name": name, "folder": folder, "out": folder})
    else:
        say(f"Wrote {folder}. Next:\n  {_install_command(folder)}\n  qg plugin check {name}")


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
    shot_budget: ShotBudget = None,
    option: BackendOptions = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Check a backend against the reference simulator. Exits 1 if a check fails."""
    from qgcore.testing import check_backend

    for folder in (Path(name), Path(f"qgcore-{name}")):
        if (folder / "pyproject.toml").is_file() and name not in registry.installed("backend"):
            raise InputError(
                f"No backend {name!r} is installed. Run `{_install_command(folder)}`, and give "
                "the name that `qg backends` then lists."
            )
    running = Running(shots=shots, option=option, budget=budget, shot_budget=shot_budget, seed=seed)
    with progress_bars():
        found = check_backend(name, tolerance=tolerance, spend=spend, **running.settings)
    if as_json:
        print_json(found.summary())
    else:
        say(str(found))
    if not found.passed:
        raise RunError(f"The check failed. {found.verdict}")


def _install_command(folder: Path) -> str:
    return shlex.join(["pip", "install", "-e", str(folder.absolute())])
