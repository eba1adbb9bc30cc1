"""What a backend notes during a dry run."""

import threading

from qgcore.errors import InputError
from qgcore.spending.cost import Cost


class Rehearsal:
    """The cost of each submission that was not made.

    It belongs to the thread that starts it and, if that is the main one, to any started later.
    """

    def __init__(self) -> None:
        self.costs: list[Cost] = []
        self._thread = threading.get_ident()
        self._earlier_threads = {thread.ident for thread in threading.enumerate()}

    def check_thread(self, backend: str) -> None:
        """Refuse a thread with work of its own, which would take placeholders for answers."""
        thread = threading.get_ident()
        is_on_main = self._thread == threading.main_thread().ident
        if thread != self._thread and (thread in self._earlier_threads or not is_on_main):
            raise InputError(
                f"Another thread is pricing work on this {backend} backend. Give each thread a "
                "backend of its own, and let them share a Budget."
            )
