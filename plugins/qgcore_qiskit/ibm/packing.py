"""Packs rows into as few jobs as IBM's limits allow, and prices them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np

from qgcore.errors import InputError
from qgcore.spending import Cost
from qgcore_qiskit.ibm.chip import Chip, Compiled


class Load(NamedTuple):
    """What the service limits in one job."""

    executions: float
    seconds: float
    payload_bytes: float
    control_instructions: float
    """On any one qubit."""
    result_bits: float


LIMITS = Load(10_000_000, 3 * 3600, 300e6, 26.8e6, 100e6)
"""IBM states no limit on a result, but has refused one of 254 million bits as too large."""

# Upper bounds on what the service counts, which it does not say beforehand.
BYTES_PER_VALUE = 11
BYTES_PER_GATE = 500
INSTRUCTIONS_PER_GATE = 5
INSTRUCTIONS_PER_CIRCUIT = 60

SECONDS_PER_JOB = 2
CALIBRATION_SHOTS = 2048
"""For each of the two prepared states, over all tiles. It leaves an error near 0.005 on ⟨Z⟩."""


class Part(NamedTuple):
    """Some rows of one request."""

    request: int
    start: int
    stop: int
    read: Sequence[int]
    """The physical qubit behind each character of an outcome, tile after tile."""
    tiles: int = 1
    known: Sequence[str] = ()
    """The right outcomes of the reference rows, which follow the part's own and cycle in these."""
    waits: bool = False
    """Whether it has a delay, and so runs on named qubits, of which some may well be dead."""


@dataclass(frozen=True)
class Sampling:
    """How each row is sampled."""

    shots: int
    mitigation: bool
    twirling: bool
    tiles: int = 1
    """How many share the shots."""

    @property
    def shots_per_tile(self) -> int:
        return ceil(self.shots / self.tiles)

    @property
    def randomizations(self) -> int:
        return min(32, ceil(self.shots_per_tile / 64)) if self.twirling else 1

    @property
    def shots_per_randomization(self) -> int:
        return ceil(self.shots_per_tile / self.randomizations)

    @property
    def executions(self) -> int:
        """For one row: twirling rounds the shots up."""
        return self.randomizations * self.shots_per_randomization

    @property
    def calibration_rows(self) -> int:
        """For one job: the first half prepares zeros, and the second ones."""
        return 2 * ceil(CALIBRATION_SHOTS / self.shots) if self.mitigation else 0

    def reference_rows(self, part: Part) -> int:
        return max(self.calibration_rows, len(part.known)) if part.known else 0


def shares(shots: int, tiles: int) -> list[int]:
    """Each tile's shots. They are the same in every row, so all rows meet the same noise."""
    return [shots // tiles + (tile < shots % tiles) for tile in range(tiles)]


def pack(
    parts: Sequence[Part], circuits: Sequence[Compiled], chip: Chip, sampling: Sampling
) -> list[list[Part]]:
    """Fill one job after another, splitting a part wherever a job is full."""
    calibration = _row_load(None, chip, sampling, bits=len(calibrated_qubits(parts)))
    empty = np.array(LIMITS) - sampling.calibration_rows * calibration
    empty -= Load(0, SECONDS_PER_JOB, 1e5, 0, 0)
    jobs: list[list[Part]] = [[]]
    room = empty
    for part in parts:
        circuit = circuits[part.request]
        row = _row_load(circuit, chip, sampling)
        template = np.array(Load(0, 0, BYTES_PER_GATE * len(circuit.circuit), 0, 0))
        template = template + sampling.reference_rows(part) * row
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
                    f"limits for a job ({LIMITS.executions:,} executions, and "
                    f"{LIMITS.result_bits:,.0f} bits of results). Use fewer shots."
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
    rows = [(part.stop - part.start + sampling.reference_rows(part), part.request) for part in job]
    cost = sum((count * of_row(circuits[request]) for count, request in rows), overhead)
    return replace(cost, qpu_seconds=float(ceil(cost.qpu_seconds)))


def calibrated_qubits(job: Sequence[Part]) -> list[int]:
    return sorted({qubit for part in job for qubit in part.read})


def _row_load(
    circuit: Compiled | None, chip: Chip, sampling: Sampling, bits: int = 0
) -> np.ndarray:
    """What one row of a circuit, or of a calibration of so many bits, adds to a job."""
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
            sampling.executions * (len(circuit.read) if circuit else bits),
        )
    )
