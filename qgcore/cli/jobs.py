"""``qg jobs``"""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Option

from qgcore.cli.options import AsJson
from qgcore.cli.output import print_json, print_table, progress_bars, say
from qgcore.errors import QGError
from qgcore.summaries import counted

if TYPE_CHECKING:
    from qgcore.spending import Job

FINISHED_JOBS_SHOWN = 20


def jobs(
    cancel: Annotated[
        list[str] | None, Option(metavar="ID", help="Stop this job, or `all` that are pending.")
    ] = None,
    forget: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Never reattach to this job, or to `all`: draw fresh shots."),
    ] = None,
    reopen: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Let this job's command, repeated, reuse its results for free."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the jobs sent to devices, cancel them, or recover their results."""
    from qgcore.execution import cancel_jobs, forget_jobs, list_jobs, reopen_jobs

    with progress_bars():
        found: list[Job]
        if cancel or forget or reopen:
            changed = [*cancel_jobs(*cancel or ()), *forget_jobs(*forget or ())]
            changed += reopen_jobs(*reopen or ())
            found = list({job.tag: job for job in changed}.values())
        else:
            try:
                found = list_jobs()
            except QGError as error:
                found = list_jobs(refresh=False)
                say(f"Showing the last known statuses. {error}", stderr=True)
    if as_json:
        print_json({"jobs": [job.summary() for job in found]})
    elif found:
        _print_table(found)
    else:
        say("No jobs.")


def _print_table(found: list["Job"]) -> None:
    old = len(found) - FINISHED_JOBS_SHOWN
    shown = [job for index, job in enumerate(found) if index >= old or job.is_open]
    print_table(
        ["Job", "Device", "Submitted", "Status", "QPU s", "Run"],
        [
            (
                job.name,
                job.device,
                f"{datetime.fromisoformat(job.created).astimezone():%b %d %H:%M}",
                job.status,
                f"{'about ' if job.max_seconds else ''}{job.qpu_seconds:,.0f}",
                "open" if job.is_open else "over",
            )
            for job in shown
        ],
    )
    if kept := [job.result_path for job in shown if job.result_path]:
        say(f"Results are kept in {kept[0].parent}, and --json names each job's file.")
    if len(shown) < len(found):
        say(f"--json also lists {counted(len(found) - len(shown), 'older job')}.")
