"""`characterize` against known couplers: on twins, and through the client on the stand-in.

Usage: characterize.py [SEEDS]. ``zz_ramsey.py`` gives qiskit-experiments' cost beside it.
"""

import sys
import time
from collections.abc import Callable, Iterator

import numpy as np

import qgcore
from loopback import stand_in
from qgcore.backends import Backend
from timing import duration, print_table

HEADER = ["Chip", "Shots", "Executions", "QPU seconds", "Couplers measured", "Median error, kHz"]
HEADER += ["Coverage of 95% intervals", "Off by over 5 kHz", "Processor time"]


def row(name: str, make: Callable[[int], Backend], seeds: int) -> list[object]:
    start, backends = time.process_time(), [make(seed) for seed in range(seeds)]
    results = list(map(qgcore.characterize, backends))
    gaps = np.array([abs(found.zz_khz - np.nan_to_num(found.reported_khz)) for found in results])
    errors, is_measured = np.array([found.error_khz for found in results]), np.isfinite(gaps)
    return [
        name,
        backends[0].shots,
        f"{backends[0].usage.shots:,}",
        f"{results[0].qpu_seconds:.0f}",
        f"{is_measured.sum() / seeds:.0f} of {gaps.shape[1]}",
        f"{np.nanmedian(gaps):.2f}",
        f"{np.mean((gaps < 1.96 * errors)[is_measured]):.1%}",
        f"{np.mean(gaps[is_measured] > 5):.1%}",
        duration((time.process_time() - start) / seeds),
    ]


def rows(seeds: int) -> Iterator[list[object]]:
    def twin(name: str, **options: object) -> Callable[[int], Backend]:
        return lambda seed: qgcore.get_backend(f"fake_{name}", seed=100 + seed, **options)

    for name in "brisbane", "kingston", "fez":
        yield row(name.title(), twin(name, shots=256), seeds)
    yield row("Brisbane, `mitigation=false`", twin("brisbane", shots=16, mitigation=False), seeds)
    with stand_in() as ibm:
        from plugins.ibm.idling import Idling

        brisbane = qgcore.get_backend("fake_brisbane")
        chip = brisbane.chip_map()
        zz = dict(zip(chip.couplers, np.nan_to_num(chip.zz), strict=True))
        detunings = np.random.default_rng(0).normal(0, 20e3, len(chip.qubits))
        ibm.idling, ibm.readout_errors = (
            Idling(zz, detunings, chip.t2, brisbane.chip.target.dt),
            0.5,
        )
        yield row("Brisbane, stand-in", lambda _: qgcore.get_backend("ibm_brisbane", shots=256), 1)


if __name__ == "__main__":
    print_table(HEADER, rows(int(sys.argv[1]) if sys.argv[1:] else 5))
