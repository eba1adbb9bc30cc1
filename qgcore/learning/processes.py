"""The scheduler of fits that run side by side, and the local processes that serve it."""

import gc
import os
import signal
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

import psutil
from joblib.externals import loky

from qgcore.backends.memory import memory_limit
from qgcore.errors import QGError, RunError

Key = TypeVar("Key", bound=Hashable)

MOST_LOSSES = 3
BYTES_PER_PROCESS = 3 * 2**29
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def room_for_processes() -> int:
    """One for each core, unless memory is short."""
    return max(1, min(loky.cpu_count(), memory_limit() // BYTES_PER_PROCESS))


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
        self,
        waiting: deque[Key],
        prepare: Callable[[Key], Callable[[], Any]],
        here: Callable[[Key], Any] | None = None,
    ) -> Iterator[tuple[Key, Any]]:
        """Each job with the result of calling ``prepare(job)`` on a worker, as they finish.

        The caller may add to ``waiting`` meanwhile. A job whose worker died is sent again. Given
        ``here``, this process takes a share of the jobs too, as ``here(job)``.
        """
        running: dict[Future, Key] = {}
        losses: Counter[Key] = Counter()
        while waiting or running:
            own = [waiting.popleft()] if here and waiting else []
            for _ in range(min(len(waiting), self.capacity() - len(running))):
                job = waiting.popleft()
                running[self.submit(prepare(job))] = job
            if here and own:
                yield own[0], here(own[0])
            done, _ = wait(running, timeout=0 if own else 1, return_when=FIRST_COMPLETED)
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
                            "of memory. Try fewer workers."
                        ) from error
                    waiting.appendleft(job)
                except QGError:
                    raise
                except Exception as error:
                    raise RunError(f"A worker failed on {job}: {error!r}.") from error
                else:
                    yield job, result


class LocalWorkers(Workers):
    """Fresh processes of one thread each. A script needs no main guard.

    With a ``count`` of 0, `run` does every job ``here``, in order.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool: Any = None
        self._modules: list[str] = []

    def warm_up(self, module: str) -> None:
        self._modules.append(module)
        if self.count:
            self.submit(int)  # Any job starts all the processes.

    def capacity(self) -> int:
        """Each has its next job in hand, since the caller may be busy with its own."""
        return 2 * self.count

    def submit(self, call: Callable[[], Any]) -> Future:
        # Loky replaces a process that a large fit has left 300 MB bigger, and nothing is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module=".*loky")
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self.count, initializer=_serve, initargs=(os.getpid(), self._modules), env=_ONE_THREAD
        )
        try:
            return self._pool.submit(call)
        except BrokenExecutor:
            self.close()
            return self.submit(call)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def _serve(caller: int, modules: Sequence[str]) -> None:
    """Leave Ctrl-C to the caller, and do not outlive it even if it is killed."""

    def watch() -> None:
        while (parent := psutil.Process().parent()) and parent.pid == caller:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    # A library's objects live for ever, and searching them for cycles is a quarter of its import.
    gc.disable()
    with suppress(Exception):  # The first job will meet the same fault, and report it.
        for module in modules:
            import_module(module)
    gc.freeze()
    gc.enable()
