"""What hardware and its twins share: everything but where the circuits are sampled."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import PrimitiveResult

from qgcore.backends import Answer, Backend, CalibratedCounts, Capabilities, Request
from qgcore.errors import InputError, check_count
from qgcore.ir import Counts
from qgcore.spending import Cost
from qgcore_qiskit.ibm import packing
from qgcore_qiskit.ibm.chip import CALIBRATION_ANGLES, Chip
from qgcore_qiskit.ibm.packing import Part, Rows, Sampling
from qgcore_qiskit.translation import REGISTER

DEFAULT_SHOTS = 1024

Pub = tuple[QuantumCircuit, np.ndarray]
"""A circuit and its rows of values: the client's unit of work."""


class Measured(NamedTuple):
    part: Part
    rows: Rows
    flip_rates: np.ndarray | None


class Device(Backend):
    """An IBM device or its twin. It takes 1,024 shots, and lets rows share circuits, by default.

    Args:
        mitigation: Measure the readout errors in each job, and correct estimates for them.
            Counts stay raw.
        twirling: Pauli-twirl gates and measurements.
        dynamical_decoupling: Refocus qubits while they wait.
        layout: Physical qubits for the qubits that a circuit uses, in order. By default the
            transpiler picks those with the lowest errors.
    """

    capabilities = Capabilities(measurements={Counts}, dense=False, splits_rows=True, noisy=True)

    def __init__(
        self,
        device: str | None = None,
        *,
        shots: int | None = None,
        seed: int | None = None,
        reuse: bool | None = None,
        mitigation: bool = True,
        twirling: bool = False,
        dynamical_decoupling: bool = False,
        layout: int | Iterable[int] | None = None,
    ) -> None:
        shots = DEFAULT_SHOTS if shots is None else shots
        super().__init__(shots=shots, seed=seed, reuse=reuse is None or reuse)
        switches = {"mitigation": mitigation, "twirling": twirling}
        for name, value in (switches | {"dynamical_decoupling": dynamical_decoupling}).items():
            if value not in (True, False):
                raise InputError(f"{name} must be true or false, not {value!r}.")
        self.sampling = Sampling(int(shots), bool(mitigation), bool(twirling))
        self.dynamical_decoupling = bool(dynamical_decoupling)
        self.layout = (
            None if layout is None else tuple(layout if isinstance(layout, Iterable) else [layout])
        )
        self._use(self._open(device))

    @cached_property
    def chip(self) -> Chip:
        """A pickled copy opens its device again, when it first needs it."""
        return self._open(self.name.partition("_")[2])

    def __getstate__(self) -> dict[str, Any]:
        # Whatever is connected to IBM holds the token.
        left_out = ("chip", "_account")
        return {key: value for key, value in super().__getstate__().items() if key not in left_out}

    def estimate(self, requests: Sequence[Request]) -> Cost:
        return sum((cost for _, cost in self._plan(requests, self.chip)), Cost())

    def run(self, requests: Sequence[Request]) -> list[Answer]:
        pieces: list[list[Measured]] = [[] for _ in requests]
        for measured in sorted(self._measure(requests), key=lambda measured: measured.part.start):
            pieces[measured.part.request].append(measured)
        return [_join(own) for own in pieces]

    @abstractmethod
    def _open(self, device: str | None) -> Chip:
        """The chip that a name such as ``"brisbane"`` stands for."""

    @abstractmethod
    def _measure(self, requests: Sequence[Request]) -> list[Measured]:
        """Counts for every row, in any order."""

    def _use(self, chip: Chip) -> None:
        width = chip.target.num_qubits
        for qubit in self.layout or ():
            check_count(f"A physical qubit of {chip.name}", qubit, least=0, most=width - 1)
        if self.layout and len(set(self.layout)) < len(self.layout):
            raise InputError(f"The layout {self.layout} repeats a qubit. Name each once.")
        self.chip, self.name = chip, chip.name
        self.capabilities = replace(self.capabilities, max_qubits=width)

    def _plan(
        self, requests: Sequence[Request], chip: Chip, without: Sequence[Part] = ()
    ) -> list[tuple[list[Part], Cost]]:
        """The contents and the cost of each job, for the rows that ``without`` does not cover."""
        circuits = [chip.compile(request.circuit, self.layout) for request in requests]
        needed = [np.ones(request.rows, int) for request in requests]
        for part in without:
            needed[part.request][part.start : part.stop] = 0
        edges = [np.flatnonzero(np.diff(rows, prepend=0, append=0)) for rows in needed]
        parts = [
            Part(index, start, stop, circuit.read)
            for index, circuit in enumerate(circuits)
            for start, stop in edges[index].reshape(-1, 2).tolist()
        ]
        jobs = packing.pack(parts, circuits, chip, self.sampling)
        return [(job, packing.price(job, circuits, chip, self.sampling)) for job in jobs]

    def _pubs(self, job: Sequence[Part], requests: Sequence[Request], chip: Chip) -> list[Pub]:
        pubs = []
        for part in job:
            rows = requests[part.request].take(slice(part.start, part.stop))
            compiled = chip.compile(rows.circuit, self.layout)
            pubs.append((compiled.circuit, compiled.values(rows)))
        if self.sampling.mitigation:
            angles = np.repeat(CALIBRATION_ANGLES, self.sampling.calibration_rows // 2)
            pubs.append((chip.calibration(packing.calibrated_qubits(job)), angles[:, None]))
        return pubs

    def _decode(self, job: Sequence[Part], counts: Sequence[Rows]) -> list[Measured]:
        """Pair each part with its counts, given the counts of each of the job's `_pubs`."""
        if not self.sampling.mitigation:
            return [Measured(part, rows, None) for part, rows in zip(job, counts, strict=True)]
        rates = packing.flip_rates(counts[-1], packing.calibrated_qubits(job))
        return [
            Measured(part, rows, np.array([rates[qubit] for qubit in part.read]))
            for part, rows in zip(job, counts[:-1], strict=True)
        ]

    def _sampler_options(self) -> dict[str, Any]:
        twirling = {
            "enable_gates": True,
            "enable_measure": True,
            "num_randomizations": self.sampling.randomizations,
            "shots_per_randomization": self.sampling.shots_per_randomization,
        }
        return {
            "default_shots": self.sampling.shots,
            "twirling": twirling if self.sampling.twirling else {},
            "dynamical_decoupling": {"enable": self.dynamical_decoupling},
        }


def read_counts(result: PrimitiveResult, shots: int) -> list[Rows]:
    """The counts in a sampler's result, without the shots that twirling added."""
    arrays = [pub.data[REGISTER].slice_shots(range(shots)) for pub in result]
    return [[bits.get_counts(row) for row in np.ndindex(bits.shape)] for bits in arrays]


def _join(pieces: Sequence[Measured]) -> Answer:
    rows = [row for piece in pieces for row in piece.rows]
    rates = [piece.flip_rates for piece in pieces if piece.flip_rates is not None]
    if not rates:
        return rows
    return CalibratedCounts(rows, np.average(rates, 0, [len(piece.rows) for piece in pieces]))
