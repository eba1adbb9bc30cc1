"""The options that every command that runs circuits takes, and the run that they describe.

Such a command looks like this::

    @runs_circuits
    def predict(model: Path, seed: Seed = 0, as_json: AsJson = False, *, running: Running) -> None:
        with running.start(worst_case=work) as backend:
            save(work(backend))
"""

import inspect
from ast import literal_eval
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, fields
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from qgcore.cli.options import BackendName, Reuse, Shots
from qgcore.cli.output import print_json, print_table, progress_bars, say
from qgcore.errors import InputError

if TYPE_CHECKING:
    from qgcore.backends import Backend, Budget, Cost
    from qgcore.execution import Work

Command = Callable[..., None]

DryRun = Annotated[bool, Option("--dry-run", help="Say what it would cost, and run nothing.")]
BudgetSeconds = Annotated[
    float | None,
    Option(
        "--budget", min=0, help="The most QPU seconds to spend on paid backends.", show_default="90"
    ),
]
MinSignal = Annotated[
    float | None,
    Option(
        min=0,
        max=1,
        help="Refuse a circuit if the device's errors would leave less of its signal.",
        show_default="0.1",
    ),
]
BackendOptions = Annotated[
    list[str] | None,
    Option(
        "--option",
        metavar="NAME=VALUE",
        help="A setting of the backend's own, such as twirling=true. Repeat it for more.",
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
    min_signal: MinSignal = None
    seed: int | None = None
    as_json: bool = False

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The keywords for `get_backend`. All backends made from them share one budget."""
        common: dict[str, Any] = {"shots": self.shots, "seed": self.seed, "reuse": self.reuse}
        common |= {"budget": self._budget, "min_signal": self.min_signal}
        own = dict(map(_parse_option, self.option or ()))
        if clashes := own.keys() & common.keys():
            name = min(clashes)
            raise InputError(f"{name} is not set by --option. Use --{name.replace('_', '-')}.")
        return common | own

    @contextmanager
    def start(self, worst_case: "Work") -> Iterator["Backend"]:
        """The backend, once the `qgcore.dry_run` of ``worst_case`` is known to be within bounds.

        With --dry-run, the command prints that cost and ends here. Write results inside the block:
        leaving it without an error finishes the run, whose jobs are then never reattached.
        """
        from qgcore.backends import get_backend

        backend = get_backend(self.backend, **self.settings)
        with self.start_all([backend], worst_case):
            yield backend

    @contextmanager
    def start_all(self, backends: list["Backend"], worst_case: "Work") -> Iterator[None]:
        """`start` for several backends made from `settings`, each of which does the work."""
        from qgcore.execution import check_worst_case, dry_run

        if self.dry_run:
            self._print_costs({backend: dry_run(worst_case, backend) for backend in backends})
            raise Exit
        check_worst_case(worst_case, *backends)
        with ExitStack() as stack:
            stack.enter_context(progress_bars())
            for backend in backends:
                stack.enter_context(backend)
            try:
                yield
            except KeyboardInterrupt:
                if any(backend.capabilities.costs_money for backend in backends):
                    say(_INTERRUPTED, stderr=True)
                raise
        for backend in backends:
            if backend.capabilities.costs_money:
                say(_receipt(backend), stderr=True)

    @cached_property
    def _budget(self) -> "Budget":
        from qgcore.backends import Budget

        return Budget() if self.budget is None else Budget(self.budget)

    def _print_costs(self, costs: Mapping["Backend", "Cost"]) -> None:
        from qgcore.backends import Cost
        from qgcore.execution import refusal

        reason = refusal(costs)
        if self.as_json:
            each = [{"name": backend.name, **asdict(cost)} for backend, cost in costs.items()]
            total = asdict(sum(costs.values(), Cost()))
            # A twin quotes its device's price, which is no part of a real bill beside it.
            if bills := [c.qpu_seconds for b, c in costs.items() if b.capabilities.costs_money]:
                total["qpu_seconds"] = sum(bills)
            limits = {"budget": self._budget.seconds, "refusal": reason}
            print_json({"dry_run": True, **total, **limits, "backends": each})
            return
        rows = [
            [title, *(format(getattr(cost, field), spec) for cost in costs.values())]
            for title, field, spec in _COST_ROWS
        ]
        print_table(["", *(backend.name for backend in costs)], rows)
        say(f"It would be refused. {reason}" if reason else "Nothing was submitted.")


_COST_ROWS = (
    ("Circuits", "circuits", ","),
    ("Shots", "shots", ","),
    ("Jobs", "jobs", ","),
    ("Two-qubit depth", "two_qubit_depth", ","),
    ("Signal left", "signal", ".0%"),
    ("QPU seconds", "qpu_seconds", ",.1f"),
)

_INTERRUPTED = (
    "Interrupted. Submitted jobs carry on: the same command reattaches to them, and "
    "`qg jobs --cancel all` stops them."
)


def _receipt(backend: "Backend") -> str:
    usage = backend.usage
    jobs = f"{usage.jobs:,} job(s)"
    if usage.reattached:
        jobs += f", {usage.reattached:,} of them paid for by an interrupted run"
    return f"Used {usage.qpu_seconds:,.1f} QPU seconds on {backend.name}: {jobs}."


def runs_circuits(command: Command) -> Command:
    """Give a command `Running`'s options, which it receives together as ``running``.

    Its own ``seed`` and ``as_json`` are passed along. If it has a ``backends`` option, it gets no
    --backend.
    """
    own = dict(inspect.signature(command).parameters)
    del own["running"]
    left_out = {"seed", "as_json", *(["backend"] if "backends" in own else [])}
    added = [
        inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type
        )
        for field in fields(Running)
        if field.name not in left_out
    ]

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        chosen = {parameter.name: arguments.pop(parameter.name) for parameter in added}
        shared = {name: arguments[name] for name in ("seed", "as_json") if name in arguments}
        command(**arguments, running=Running(**chosen, **shared))

    parameters = [*own.values(), *added]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options


def _parse_option(text: str) -> tuple[str, Any]:
    """A name and a truth value, number, list or, failing those, text.

    >>> [_parse_option(text) for text in ("twirling=true", "layout=4,5", "account=lab")]
    [('twirling', True), ('layout', (4, 5)), ('account', 'lab')]
    """
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not name:
        raise InputError("--option takes NAME=VALUE, as in --option twirling=true.")
    name = name.replace("-", "_")
    try:
        return name, literal_eval(value.capitalize())
    except (ValueError, SyntaxError):
        return name, value
