import os
import signal
from collections import deque
from contextlib import closing
from functools import partial

import pytest

from qgcore.errors import RunError
from qgcore.learning.processes import LocalWorkers


def test_a_lost_local_worker_is_replaced_until_a_job_proves_fatal(tmp_path):
    def die_once(job):
        if job == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return job * job

    with closing(LocalWorkers(1)) as pool:
        results = pool.run(deque(range(5)), lambda job: partial(die_once, job))
        assert sorted(results) == [(job, job * job) for job in range(5)]
        with pytest.raises(RunError, match="died 3 times during this"):
            list(pool.run(deque(["this"]), lambda job: partial(os._exit, 1)))


@pytest.mark.parametrize("count", [0, 1])
def test_the_caller_can_take_a_share_of_the_jobs(count):
    with closing(LocalWorkers(count)) as pool:
        results = list(pool.run(deque(range(4)), lambda job: os.getpid, lambda job: os.getpid()))
    assert sorted(job for job, _ in results) == [0, 1, 2, 3]
    assert results[0] == (0, os.getpid())
    assert len({process for _, process in results}) == count + 1
