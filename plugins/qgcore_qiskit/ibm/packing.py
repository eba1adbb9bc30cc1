"""Packs rows into as few jobs as IBM's limits allow, and reads those jobs' counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np

from qgcore.errors import InputError, RunError
from qgcore.spending import Cost
from qgcore_qiskit.ibm.chip import Chip, Compiled

Rows = list[dict[str, int]]


class Load(NamedTuple):
    """What the service limits in one job."""

    executions: float
    seconds: float
    payload_bytes: float
    control_instructions: float
    """On any one qubit."""


LIMITS = Load(10_000_000, 3 * 3600, 300e6, 26.8e6)

# Upper bounds on what the service counts, which it does not say beforehand.
BYTES_PER_VALUE = 11
BYTES_PER_GATE = 500
INSTRUCTIONS_PER_GATE = 5
INSTRUCTIONS_PER_CIRCUIT = 60

SECONDS_PER_JOB = 2
CALIBRATION_SHOTS = 2048
"""For each of the two prepared states. It leaves an error near 0.005 on ⟨Z⟩."""
LEAST_CONTRAST = 0.1


class Part(NamedTuple):
    """Some rows of one request."""

    request: int
    start: int
    stop: int
    read: Sequence[int]
    """The physical qubit behind each character of an outcome."""


@dataclass(frozen=True)
class Sampling:
    """How each row is sampled."""

    shots: int
    mitigation: bool
    twirling: bool

    @property
    def randomizations(self) -> int:
        return min(32, ceil(self.shots / 64)) if self.twirling else 1

    @property
    def shots_per_randomization(self) -> int:
        return ceil(self.shots / self.randomizations)

    @property
    def executions(self) -> int:
        """For one row: twirling rounds the shots up."""
        return self.randomizations * self.shots_per_randomization

    @property
    def calibration_rows(self) -> int:
        """For one job: the first half prepares zeros, and the second ones."""
        return 2 * ceil(CALIBRATION_SHOTS / self.shots) if self.mitigation else 0


def pack(
    parts: Iterable[Part], circuits: Sequence[Compiled], chip: Chip, sampling: Sampling
) -> list[list[Part]]:
    """Fill one job after another, splitting a part wherever a job is full."""
    empty = np.array(LIMITS) - sampling.calibration_rows * _row_load(None, chip, sampling)
    empty -= Load(0, SECONDS_PER_JOB, 1e5, 0)
    jobs: list[list[Part]] = [[]]
    room = empty
    for part in parts:
        circuit = circuits[part.request]
        row = _row_load(circuit, chip, sampling)
        template = np.array(Load(0, 0, BYTES_PER_GATE * len(circuit.circuit), 0))
        start = part.start
        while start < part.stop:
            rows = min(part.stop - start, int(((room - template) // row).min()))
            if rows > 0:
                jobs[-1].append(part._replace(start=start, stop=start + rows))
                room, start = room - template - rows * row, start + rows
            elif jobs[-1]:
                jobs.append([])
                room = empty
            else:
                raise InputError(
                    f"One circuit of {sampling.shots:,} shots, with its calibration, is past IBM's "
                    f"limits for a job ({LIMITS.executions:,} executions). Use fewer shots."
                )
    return [job for job in jobs if job]


def price(
    job: Sequence[Part], circuits: Sequence[Compiled], chip: Chip, sampling: Sampling
) -> Cost:
    """IBM's published estimate, rounded up: a job's time limit is a whole number of seconds."""

    def of_row(circuit: Compiled | None) -> Cost:
        load = Load(*_row_load(circuit, chip, sampling).tolist())
        quality = (circuit.two_qubit_depth, circuit.signal) if circuit else ()
        return Cost(1, sampling.executions, 0, load.seconds, *quality)

    overhead = Cost(jobs=1, qpu_seconds=SECONDS_PER_JOB) + sampling.calibration_rows * of_row(None)
    cost = sum(((p.stop - p.start) * of_row(circuits[p.request]) for p in job), overhead)
    return replace(cost, qpu_seconds=float(ceil(cost.qpu_seconds)))


def calibrated_qubits(job: Sequence[Part]) -> list[int]:
    return sorted({qubit for part in job for qubit in part.read})


def flip_rates(calibration: Rows, qubits: Sequence[int]) -> dict[int, np.ndarray]:
    """For each physical qubit, how often a 0 read as 1, and a 1 as 0."""
    half = len(calibration) // 2
    rates = np.stack([_ones(calibration[:half]), 1 - _ones(calibration[half:])], axis=1)
    if (contrast := 1 - rates.sum(axis=1)).min() < LEAST_CONTRAST:
        raise RunError(
            f"Physical qubit {qubits[contrast.argmin()]} cannot tell 0 from 1, so its readout is "
            "past correcting. Choose other qubits with --option layout=… (layout= in get_backend)."
        )
    return dict(zip(qubits, rates, strict=True))


def _ones(rows: Rows) -> np.ndarray:
    """The share of ones at each place."""
    outcomes, tallies = zip(*(pair for row in rows for pair in row.items()), strict=True)
    return np.average(np.array([list(bits) for bits in outcomes]) == "1", axis=0, weights=tallies)


def _row_load(circuit: Compiled | None, chip: Chip, sampling: Sampling) -> np.ndarray:
    """What one row of a circuit, or of the calibration, adds to a job."""
    seconds, values, gates = (
        (circuit.seconds, circuit.circuit.num_parameters, circuit.gates_on_busiest_qubit)
        if circuit
        else (chip.calibration_seconds, 1, 4)
    )
    return np.array(
        Load(
            sampling.executions,
            sampling.executions * (chip.seconds_between_shots + seconds),
            BYTES_PER_VALUE * values,
            sampling.randomizations * (INSTRUCTIONS_PER_CIRCUIT + INSTRUCTIONS_PER_GATE * gates),
        )
    )
