"""Fresh processes of one thread each, for fits that run side by side."""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import psutil
from joblib.externals import loky

from qgcore.backends.memory import memory_limit

BYTES_PER_PROCESS = 3 * 2**29
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def room_for_processes() -> int:
    """One for each core, unless memory is short."""
    return max(1, min(loky.cpu_count(), memory_limit() // BYTES_PER_PROCESS))


def process_pool(count: int, modules: Sequence[str] = ()) -> Any:
    """An executor whose processes first import ``modules``. A script needs no main guard."""
    # Loky replaces a process that a large fit has left 300 MB bigger, and nothing is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", module=".*loky")
    return loky.ProcessPoolExecutor(
        count, initializer=_serve, initargs=(os.getpid(), modules), env=_ONE_THREAD
    )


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
