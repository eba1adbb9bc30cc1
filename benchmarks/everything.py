"""The races of `native` against its peers, as one table and one chart: everything.py CHART.svg"""

import sys
from itertools import chain

import layer
import qgrnn_speed
import simulators
import templates
from qgcore.reports.style import COLORS, INK, styled_figure
from timing import Race, print_races, ratio

GOAL = 2


def draw(races: list[Race], path: str) -> None:
    with styled_figure(9, 0.9 + 0.24 * len(races)) as figure:
        axes = figure.subplots()
        bars = axes.barh(
            [race.workload for race in races],
            [race.speed_up - 1 for race in races],
            left=1,
            color=[COLORS[0 if race.speed_up >= GOAL else 4] for race in races],
        )
        axes.bar_label(bars, [ratio(race.speed_up, 1) for race in races], padding=3)
        axes.axvline(1, color=INK, linewidth=1)
        speed_ups = [race.speed_up for race in races]
        axes.set(xscale="log", xlim=(0.6 * min(1, *speed_ups), 2 * max(speed_ups)))
        axes.set(title="Times faster than the fastest peer", ylim=(len(races) - 0.4, -0.6))
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.grid(False, axis="y")
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    # QGRNN's races switch JAX to double precision, so they come after the layers'.
    scripts = layer, templates, qgrnn_speed, simulators
    chart = sys.argv[1]
    draw(print_races(chain.from_iterable(script.races() for script in scripts)), chart)
