"""What work costs, how much may be spent on it, and the journal of the jobs that were paid for."""

from qgcore.spending.budget import Budget
from qgcore.spending.cost import Cost
from qgcore.spending.job import Job, Jobs, JobStatus, read_jobs
from qgcore.spending.journal import Call

__all__ = ["Budget", "Call", "Cost", "Job", "JobStatus", "Jobs", "read_jobs"]
