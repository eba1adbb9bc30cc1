"""Options that mean the same in every command."""

from typing import Annotated

from typer import Option

BackendName = Annotated[
    str, Option("--backend", help="Where circuits run; `qg backends` lists the choices.")
]
Shots = Annotated[
    int | None,
    Option(min=1, help="Samples per circuit.", show_default="exact, where the backend can be"),
]
Reuse = Annotated[
    bool | None,
    Option(
        "--reuse/--no-reuse",
        help="Let rows share circuits, and so their shot noise.",
        show_default="when exact, and on hardware",
    ),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Force = Annotated[bool, Option("--force", help="Replace an existing result.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
