"""What the benchmarks share: a fair timer, and tables in Markdown."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median


def median_seconds(
    work: Callable[[], object], *, budget: float = 1.0, least: int = 3, warm_ups: int = 1
) -> float:
    """The median time of ``work`` after warming up: ``least`` runs, and more within ``budget``."""
    for _ in range(warm_ups):
        work()
    times: list[float] = []
    while len(times) < least or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def ratio(peer_seconds: float, our_seconds: float) -> str:
    times = peer_seconds / our_seconds
    return f"{times:,.0f}×" if times >= 20 else f"{times:.1f}×"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row appears as soon as it is ready, so ``rows`` may be a slow generator."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
