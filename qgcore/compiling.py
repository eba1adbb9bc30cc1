"""Numba kernels that are compiled on first use, with a word to the user, and kept on disk."""

import logging
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event

_modules: set[str] = set()


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's ``njit`` for a kernel that releases the GIL."""

    def decorate(function: Callable[..., Any]) -> Any:
        _modules.add(function.__module__)
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return njit(nogil=True, **options)(function)

    return decorate


class _Notice(event.Listener):
    is_given = False

    def on_start(self, compilation: Any) -> None:
        if not self.is_given and compilation.data["dispatcher"].py_func.__module__ in _modules:
            self.is_given = True
            logging.getLogger("qgcore").warning(
                "Compiling kernels for this machine, which takes some seconds. They are kept for "
                "later runs if the install, your cache folder or NUMBA_CACHE_DIR is writable."
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
