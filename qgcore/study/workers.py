"""Where a study's jobs run: in local processes, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from qgcore.errors import InputError, RunError, check_count
from qgcore.learning.processes import LocalWorkers, Workers, room_for_processes
from qgcore.progress import report

MAX_LOCAL_WORKERS = 1_024
SECONDS_TO_CONNECT = 10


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
            raise RunError(f"Lost the Dask scheduler at {self.address}.") from error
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


@contextmanager
def open_workers(count: int | None, address: str | None) -> Iterator[Workers]:
    if count is not None:
        check_count("workers", count, most=None if address else MAX_LOCAL_WORKERS)
    pool = DaskWorkers(address, count) if address else LocalWorkers(count or room_for_processes())
    try:
        yield pool
    except RunError as error:
        raise RunError(f"{error} Finished trials are kept: the same command resumes.") from error
    finally:
        pool.close()
