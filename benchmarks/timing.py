"""What the benchmarks share: a fair timer, and tables in Markdown."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple, Self

TURNS = 10

# On a busy machine, `--cpu` compares processor time instead.
clock = time.process_time if "--cpu" in sys.argv else time.perf_counter


def time_once(work: Callable[[], object]) -> float:
    start = clock()
    work()
    return clock() - start


def medians_in_turn(
    timers: Mapping[str, Callable[[], float]], *, budget: float = 1.0, least: int = 3
) -> dict[str, float]:
    """Each timer's median of ``least`` runs, and of more within ``budget`` seconds.

    They take turns, so that a machine whose speed drifts treats them all alike.
    """
    times: dict[str, list[float]] = {name: [] for name in timers}
    spent = dict.fromkeys(timers, 0.0)
    for share in (turn / TURNS for turn in range(1, TURNS + 1)):
        for name, timer in timers.items():
            while len(times[name]) < share * least or spent[name] < share * budget:
                times[name].append(timer())
                spent[name] += times[name][-1]
    return {name: median(own) for name, own in times.items()}


def fastest(timers: Mapping[str, Callable[[], float]]) -> dict[str, Callable[[], float]]:
    """Of one peer's forms, only the quickest."""
    times = medians_in_turn(timers, budget=0.2, least=1) if len(timers) > 1 else {}
    best = min(timers, key=lambda name: times.get(name, 0))
    return {best: timers[best]}


def median_seconds(
    work: Callable[[], object], *, budget: float = 1.0, least: int = 3, warm_ups: int = 1
) -> float:
    for _ in range(warm_ups):
        work()
    return medians_in_turn({"": partial(time_once, work)}, budget=budget, least=least)[""]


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

    @classmethod
    def run(cls, workload: str, timers: Mapping[str, Callable[[], float]], least: int = 3) -> Self:
        """One of the timers is named ``qgcore``."""
        times = medians_in_turn(timers, least=least)
        return cls(workload, times.pop("qgcore"), times)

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
