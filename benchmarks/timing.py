"""What the benchmarks share: a fair timer, and tables in Markdown."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import NamedTuple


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
    if seconds >= 100:
        return f"{seconds:,.0f} s"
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


class Race(NamedTuple):
    """Seconds for one workload: ours, and each peer's in the same run."""

    workload: str
    ours: float
    peers: dict[str, float]

    @property
    def speed_up(self) -> float:
        return min(self.peers.values()) / self.ours


def print_races(races: Iterable[Race]) -> list[Race]:
    finished: list[Race] = []

    def cells(race: Race) -> list[str]:
        finished.append(race)
        peers = sorted(race.peers.items(), key=lambda peer: peer[1])
        times = ", ".join(f"{name} {duration(seconds)}" for name, seconds in peers)
        return [race.workload, duration(race.ours), times, ratio(peers[0][1], race.ours)]

    print_table(["Workload", "qgcore", "Peers, fastest first", "Speed-up"], map(cells, races))
    return finished
