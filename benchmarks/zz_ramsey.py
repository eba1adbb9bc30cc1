"""What qiskit-experiments' parallel ZZ Ramsey pays for its precision on Brisbane's twin.

Usage: zz_ramsey.py, in an environment that also has qiskit-experiments. Its own circuits run on the
twin's noise, and its own analysis fits them. The price is for all couplers in the fewest parallel
groups of disjoint pairs. Each pair is simulated alone, which spares it the ZZ of the pairs beside
it, and every fourth coupler stands for the rest.
"""

import warnings
from collections.abc import Iterator
from math import ceil

import numpy as np
from qiskit import QuantumCircuit
from qiskit_experiments.framework import ExperimentData
from qiskit_experiments.library import ZZRamsey

import qgcore
from qgcore_qiskit.ibm.simulation import NoisyChip
from timing import print_table

TWIN = qgcore.get_backend("fake_brisbane")
CHIP, NOISY = TWIN.chip_map(), NoisyChip(TWIN.chip)
GROUPS = 3
"""A qubit has up to three couplers."""

SETTINGS = [
    ("Its defaults: 50 delays to 10 µs", {}, (128, 512)),
    ("50 delays to 60 µs, 15 turns", {"max_delay": 60e-6, "num_rotations": 15}, (4, 8, 16)),
    (
        "30 delays to 40 µs, 8 turns",
        {"max_delay": 40e-6, "num_delays": 30, "num_rotations": 8},
        (8, 16),
    ),
]


def measure(
    pair: tuple[int, int], options: dict, shots: int, rng: np.random.Generator
) -> tuple[float, float, int]:
    """The coupler's ZZ in hertz, the seconds that its shots take, and their number."""
    experiment = ZZRamsey(pair, TWIN.chip.device, **options)
    data, seconds = ExperimentData(experiment=experiment), 0.0
    circuits = experiment.circuits()
    for circuit in circuits:
        wide = QuantumCircuit(len(CHIP.qubits), 1).compose(circuit, pair, [0])
        ((_, _, bits),) = NOISY.sample(wide, np.empty((1, 0)), shots, rng)
        counts = {"1": int(bits.sum()), "0": int((~bits).sum())}
        data.add_data({"counts": counts, "shots": shots, "metadata": circuit.metadata})
        seconds += shots * (TWIN.chip.seconds_between_shots + TWIN.chip.judge(wide).seconds)
    experiment.analysis.set_options(plot=False)
    results = experiment.analysis.run(data).block_for_results().analysis_results(dataframe=True)
    found = results[results["name"] == "zz"]["value"]
    return found.iloc[0].nominal_value if len(found) else np.nan, seconds, shots * len(circuits)


def rows() -> Iterator[list[str]]:
    chosen, rng = np.flatnonzero(np.isfinite(CHIP.zz))[::4], np.random.default_rng(0)
    for name, options, choices in SETTINGS:
        for shots in choices:
            runs = [measure(CHIP.couplers[place], options, shots, rng) for place in chosen]
            found, seconds, executions = np.transpose(runs)
            errors = np.nan_to_num(abs(abs(found) - abs(CHIP.zz[chosen])), nan=np.inf) / 1e3
            cost = f"{GROUPS * executions[0]:,.0f}", str(ceil(2 + GROUPS * seconds[0]))
            yield [
                name,
                str(shots),
                *cost,
                f"{np.median(errors):.2f}",
                f"{np.mean(errors > 5):.0%}",
            ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = "Shots", "Executions", "QPU seconds", "Median error, kHz", "Off by over 5 kHz"
    print_table(["ZZRamsey", *header], rows())
