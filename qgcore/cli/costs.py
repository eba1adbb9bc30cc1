"""What a run on a device would cost, and what it did."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from qgcore.cli.output import print_json, print_table, say
from qgcore.summaries import counted

if TYPE_CHECKING:
    from qgcore.backends import Backend
    from qgcore.execution.spending import Advice
    from qgcore.spending import Budget, Cost

INTERRUPTED = (
    "Interrupted. Submitted jobs carry on: the same command reattaches to them, and "
    "`qg jobs --cancel all` stops them."
)

_ROWS = (
    ("Circuits", "circuits", ","),
    ("Shots", "shots", ","),
    ("Jobs", "jobs", ","),
    ("Two-qubit depth", "two_qubit_depth", ","),
    ("Signal left", "signal", ".0%"),
    ("QPU seconds", "qpu_seconds", ",.1f"),
)


def show_costs(
    costs: Mapping["Backend", "Cost"], budget: "Budget", advice: "Advice | None", *, as_json: bool
) -> None:
    """The result of --dry-run."""
    from qgcore.execution import refusal
    from qgcore.execution.spending import advised
    from qgcore.spending import Cost

    reason = refusal(costs)
    opening = "It would be refused. " if reason else ""
    for twin, cost in costs.items():
        if not reason and cost.qpu_seconds and not twin.capabilities.costs_money:
            over = budget.refusal(cost, f"the device of {twin.name}", on_free_plan=True)
            if over:
                reason = f"The twin is free, but its device would be over budget. {over}"
    reason = reason and advised(reason, costs, advice)
    if as_json:
        each = [{"name": backend.name, **asdict(cost)} for backend, cost in costs.items()]
        total = asdict(sum(costs.values(), Cost()))
        # A twin quotes its device's price, which is no part of a real bill beside it.
        if bills := [c.qpu_seconds for b, c in costs.items() if b.capabilities.costs_money]:
            total["qpu_seconds"] = sum(bills)
        limits = {"budget": budget.seconds, "shot_budget": budget.shots, "refusal": reason}
        print_json({"dry_run": True, **total, **limits, "backends": each})
        return
    rows = [
        [title, *(format(getattr(cost, field), spec) for cost in costs.values())]
        for title, field, spec in _ROWS
    ]
    print_table(["", *(backend.name for backend in costs)], rows)
    for backend, cost in costs.items():
        if backend.shots and cost.shots < cost.circuits * backend.shots:
            say(
                f"Each circuit gets {backend.shots:,} shots. Copies of it run side by side on "
                f"{backend.name}, so the whole chip takes fewer."
            )
        if cost.qpu_seconds and not backend.capabilities.costs_money:
            say(f"{backend.name} is free. Its QPU seconds are what its device would charge.")
    say(opening + reason if reason else "Nothing was submitted.")


def receipt(backend: "Backend") -> str:
    usage = backend.usage
    jobs = counted(usage.jobs, "job")
    if usage.reattached:
        jobs += f", {usage.reattached:,} of them paid for by an interrupted run"
    is_priced = usage.qpu_seconds or backend.journals_jobs
    amount = f"{usage.qpu_seconds:,.1f} QPU seconds" if is_priced else f"{usage.shots:,} shots"
    text = f"Used {amount} on {backend.name}: {jobs}. `qg jobs` keeps the results."
    is_estimate = any(job.device == backend.name for job in backend.budget.unsettled())
    return f"{text} It will also show the final charge, which is pending." if is_estimate else text
