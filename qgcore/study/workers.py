"""Local processes or a Dask cluster, behind one loop."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from functools import cached_property
from importlib.util import find_spec
from typing import Any, TypeVar

from qgcore.errors import InputError, QGError, RunError, check_count
from qgcore.learning.processes import process_pool, room_for_processes
from qgcore.progress import report

Job = TypeVar("Job", bound=Hashable)

MAX_LOCAL_WORKERS = 1_024
MOST_LOSSES = 3
SECONDS_TO_CONNECT = 10
_KEPT = "Finished trials are kept, and the same command resumes."


class Workers(ABC):
    """Nothing starts or connects before `warm_up` or the first job."""

    def warm_up(self, module: str) -> None:  # noqa: B027
        """Have the workers import ``module`` while the caller gets their jobs ready."""

    @abstractmethod
    def capacity(self) -> int:
        """How many jobs to have under way."""

    @abstractmethod
    def submit(self, call: Callable[[], Any]) -> Future: ...

    @abstractmethod
    def close(self) -> None:
        """Abandon whatever is under way."""

    def run(
        self, waiting: deque[Job], prepare: Callable[[Job], Callable[[], Any]]
    ) -> Iterator[tuple[Job, Any]]:
        """Each job with the result of calling ``prepare(job)`` on a worker, as they finish.

        The caller may add to ``waiting`` meanwhile. A job whose worker died is sent again.
        """
        running: dict[Future, Job] = {}
        losses: Counter[Job] = Counter()
        while waiting or running:
            for _ in range(min(len(waiting), self.capacity() - len(running))):
                job = waiting.popleft()
                running[self.submit(prepare(job))] = job
            done, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
            # Results come before errors, so that an error loses none.
            for future in sorted(done, key=lambda f: f.cancelled() or f.exception() is not None):
                job = running.pop(future)
                try:
                    result = future.result()
                except BrokenExecutor as error:
                    losses[job] += 1
                    if losses[job] == MOST_LOSSES:
                        raise RunError(
                            f"A worker died {MOST_LOSSES} times during {job}, perhaps for lack "
                            f"of memory: try fewer --workers. {_KEPT}"
                        ) from error
                    waiting.appendleft(job)
                except QGError:
                    raise
                except Exception as error:
                    raise RunError(f"A worker failed on {job}: {error!r}. {_KEPT}") from error
                else:
                    yield job, result


class LocalWorkers(Workers):
    """Fresh processes, one for each core unless memory is short. A script needs no main guard."""

    def __init__(self, count: int | None = None) -> None:
        self.count = count or room_for_processes()
        self._pool: Any = None
        self._modules: list[str] = []

    def warm_up(self, module: str) -> None:
        self._modules.append(module)
        self.submit(int)  # Any job starts all the processes.

    def capacity(self) -> int:
        return self.count + 1

    def submit(self, call: Callable[[], Any]) -> Future:
        self._pool = self._pool or process_pool(self.count, self._modules)
        try:
            return self._pool.submit(call)
        except BrokenExecutor:
            self.close()
            return self.submit(call)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


class DaskWorkers(Workers):
    """The workers of a running scheduler, which may come and go. ``most`` limits the jobs."""

    def __init__(self, address: str, most: int | None = None) -> None:
        if find_spec("distributed") is None:
            raise InputError('A scheduler needs Dask. Install it with: pip install ".[dask]"')
        self.address, self.most = address, most

    def capacity(self) -> int:
        client, task = self._client, f"Waiting for a worker to join {self.address}"
        try:
            count = len(client.nthreads())
        except Exception as error:
            raise RunError(f"Lost the Dask scheduler at {self.address}. {_KEPT}") from error
        report(task, count, count or None)
        return self.most or count + 1

    def submit(self, call: Callable[[], Any]) -> Future:
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self._client.get_executor(pure=False).submit(call)

    def close(self) -> None:
        if client := vars(self).pop("_client", None):
            client.close()

    @cached_property
    def _client(self) -> Any:
        from distributed import Client

        try:
            return Client(self.address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self.address} ({error}). Give the address that "
                "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
            ) from error


def get_workers(count: int | None, scheduler: str | None) -> Workers:
    if count is not None:
        check_count("workers", count, most=None if scheduler else MAX_LOCAL_WORKERS)
    return DaskWorkers(scheduler, count) if scheduler else LocalWorkers(count)
