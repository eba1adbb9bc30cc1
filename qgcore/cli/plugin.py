"""``qg plugin new`` and ``qg plugin check``"""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from qgcore.cli.options import AsJson, Seed
from qgcore.cli.output import print_json, print_table, progress_bars, say

app = Typer(help="Start a backend plugin, or check one.", no_args_is_help=True)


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
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Check a backend against the reference simulator. Exits 1 if a check fails."""
    from qgcore.testing import check_backend

    with progress_bars():
        found = check_backend(name, shots=shots, tolerance=tolerance, seed=seed, spend=spend)
    if as_json:
        checks = [asdict(result) for result in found.results]
        print_json({"backend": found.backend, "passed": found.passed, "checks": checks})
    else:
        print_table(["Check", "Result", ""], [(r.name, r.status, r.detail) for r in found.results])
        say(found.summary)
    if not found.passed:
        raise Exit(1)
