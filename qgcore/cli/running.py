"""The options that every command that runs circuits takes, and the run that they describe.

Such a command looks like this::

    @runs_circuits
    def predict(model: Path, seed: Seed = 0, as_json: AsJson = False, *, running: Running) -> None:
        with running.start(worst_case=work) as backend:
            save(work(backend))
"""

import inspect
from ast import literal_eval
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Exit, Option

from qgcore.cli.costs import INTERRUPTED, receipt, show_costs
from qgcore.cli.groups import Command, with_groups
from qgcore.cli.output import progress_bars, say
from qgcore.errors import InputError

if TYPE_CHECKING:
    from qgcore.backends import Backend
    from qgcore.execution.spending import Advice, Work
    from qgcore.spending import Budget


def _option(*names: str, **details: Any) -> Any:
    return Option(*names, **details, rich_help_panel="Where circuits run")


BackendName = Annotated[str, _option("--backend", help="`qg backends` lists the choices.")]
Shots = Annotated[
    int | None,
    _option(help="Samples per circuit.", show_default="exact, where the backend can be"),
]
Reuse = Annotated[
    bool | None,
    _option(
        "--reuse/--no-reuse",
        help="Let rows share circuits, and so their shot noise.",
        show_default="when exact, and on hardware",
    ),
]
BackendOptions = Annotated[
    list[str] | None,
    _option(
        "--option",
        metavar="NAME=VALUE",
        help="A setting of the backend's own, such as twirling=true. Repeat it for more.",
    ),
]
DryRun = Annotated[bool, _option("--dry-run", help="Say what it would cost, and run nothing.")]
BudgetSeconds = Annotated[
    float | None,
    _option("--budget", help="The most QPU seconds to spend.", show_default="90 on a free plan"),
]
ShotBudget = Annotated[
    int | None,
    _option("--shot-budget", help="The most shots to buy. Other vendors' devices need it."),
]
MinSignal = Annotated[
    float | None,
    _option(
        help="Refuse a circuit if the device's errors would leave less of its signal.",
        show_default="0.1",
    ),
]


@dataclass
class Running:
    """How a command was asked to run its circuits. Each field but the last two is an option."""

    backend: BackendName = "native"
    shots: Shots = None
    reuse: Reuse = None
    option: BackendOptions = None
    dry_run: DryRun = False
    budget: BudgetSeconds = None
    shot_budget: ShotBudget = None
    min_signal: MinSignal = None
    seed: int | None = None
    as_json: bool = False

    @property
    def backend_options(self) -> dict[str, Any]:
        """What --option and --min-signal say, as keywords for `get_backend`."""
        own = dict(map(_parse_option, self.option or ()))
        if clashes := own.keys() & {field.name for field in fields(self)}:
            name = min(clashes)
            raise InputError(f"{name} is not set by --option. Use --{name.replace('_', '-')}.")
        return own if self.min_signal is None else own | {"min_signal": self.min_signal}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All the keywords for `get_backend`. Backends made from them share one budget."""
        common = {"shots": self.shots, "seed": self.seed, "reuse": self.reuse}
        return common | {"budget": self._budget} | self.backend_options

    @contextmanager
    def start(self, worst_case: "Work", advice: "Advice | None" = None) -> Iterator["Backend"]:
        """The backend, once the `qgcore.dry_run` of ``worst_case`` is known to be within bounds.

        With --dry-run, the command prints that cost and ends here. Write results inside the block:
        leaving it without an error finishes the run, whose jobs are then never reattached.
        """
        from qgcore.backends import get_backend

        backend = get_backend(self.backend, **self.settings)
        with self.start_all([backend], worst_case, advice):
            yield backend

    @contextmanager
    def start_all(
        self, backends: list["Backend"], worst_case: "Work", advice: "Advice | None" = None
    ) -> Iterator[None]:
        """`start` for several backends made from `settings`, each of which does the work."""
        from qgcore.execution import check_worst_case, dry_run

        if self.dry_run:
            costs = {backend: dry_run(worst_case, backend) for backend in backends}
            show_costs(costs, self._budget, advice, as_json=self.as_json)
            raise Exit
        check_worst_case(worst_case, *backends, advice=advice)
        with ExitStack() as stack:
            stack.enter_context(progress_bars())
            for backend in backends:
                stack.enter_context(backend)
            try:
                yield
            except KeyboardInterrupt:
                if any(backend.journals_jobs for backend in backends):
                    say(INTERRUPTED, stderr=True)
                raise
        for backend in backends:
            if backend.capabilities.costs_money:
                say(receipt(backend), stderr=True)

    @cached_property
    def _budget(self) -> "Budget":
        from qgcore.spending import Budget

        return Budget(self.budget, shots=self.shot_budget)


def usage(backend: "Backend") -> dict[str, Any]:
    """The keys that tell, in every command's JSON, where its circuits ran and how many."""
    return {"backend": backend.name, "shots_per_circuit": backend.shots, **asdict(backend.usage)}


def refuse_fit(backend: "Backend") -> NoReturn:
    """The worst case of a fit that runs until it converges, which no paid backend is given."""
    raise InputError(
        "A fit runs on a free simulator until it converges, so it has no QPU cost and no dry run. "
        "To use a device, take counts with `qg evolve --backend`, and `qg learn` from those."
    )


def runs_circuits(command: Command) -> Command:
    """Give a command the options of `Running`, and of any other group that it takes.

    Its own ``seed`` and ``as_json`` are passed along. If it has a ``backends`` option, it gets no
    --backend.
    """
    has_several = "backends" in inspect.signature(command).parameters
    return with_groups(command, left_out=["seed", "as_json", *["backend"] * has_several])


def _parse_option(text: str) -> tuple[str, Any]:
    """A name and a truth value, number, list or, failing those, text.

    >>> [_parse_option(text) for text in ("twirling=true", "layout=4,5", "account=lab")]
    [('twirling', True), ('layout', (4, 5)), ('account', 'lab')]
    """
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not name:
        raise InputError("--option takes NAME=VALUE, as in --option twirling=true.")
    try:
        return name, literal_eval(value.capitalize() if value.isalpha() else value)
    except (ValueError, SyntaxError):
        return name, value
