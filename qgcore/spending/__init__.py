"""What work costs, how much may be spent on it, and the journal of the jobs that were paid for."""

from qgcore.spending.cost import SECONDS_PER_JOB, SECONDS_PER_SHOT, Budget, Cost
from qgcore.spending.journal import Job, JobStatus, read_jobs

__all__ = ["SECONDS_PER_JOB", "SECONDS_PER_SHOT", "Budget", "Cost", "Job", "JobStatus", "read_jobs"]
