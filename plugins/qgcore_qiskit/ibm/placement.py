"""Where on a chip one call's circuits run, and the jobs that this makes of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from qiskit import QuantumCircuit

from qgcore.backends import Request
from qgcore.spending import Cost
from qgcore_qiskit.ibm import packing
from qgcore_qiskit.ibm.chip import CALIBRATION_ANGLES, Chip, Compiled
from qgcore_qiskit.ibm.mosaic import mosaic
from qgcore_qiskit.ibm.packing import Part, Sampling

Pub = tuple[QuantumCircuit, np.ndarray]
"""A circuit and its rows of values: the client's unit of work."""


@dataclass(frozen=True)
class Placement:
    """A compiled circuit for each request."""

    chip: Chip
    circuits: Sequence[Compiled]
    sampling: Sampling

    def side_by_side(self, requests: Sequence[Request], min_signal: float) -> "Placement":
        """The same on many tiles, if there is room and the signal bears it.

        A job's circuits must have equal shots, so the one with the fewest tiles sets their number.
        """
        mosaics = [mosaic(self.chip, request.circuit) for request in requests]
        most, shots = min(len(each.tiles) for each in mosaics), self.sampling.shots
        if (tiles := ceil(shots / ceil(shots / max(most, 1)))) == 1:
            return self
        circuits = [each.on(tiles) for each in mosaics]
        if min(circuit.signal for circuit in circuits) < min_signal:
            return self
        return Placement(self.chip, circuits, replace(self.sampling, tiles=tiles))

    def jobs(
        self, requests: Sequence[Request], without: Sequence[Part] = ()
    ) -> list[tuple[list[Part], Cost]]:
        """The contents and the cost of each job, for the rows that ``without`` does not cover."""
        needed = [np.ones(request.rows, int) for request in requests]
        for part in without:
            needed[part.request][part.start : part.stop] = 0
        edges = [np.flatnonzero(np.diff(rows, prepend=0, append=0)) for rows in needed]
        parts = [
            Part(
                index,
                start,
                stop,
                circuit.read,
                self.sampling.tiles,
                self._known(circuit),
                requests[index].circuit.has_delays,
            )
            for index, circuit in enumerate(self.circuits)
            for start, stop in edges[index].reshape(-1, 2).tolist()
        ]
        setting = self.circuits, self.chip, self.sampling
        return [(job, packing.price(job, *setting)) for job in packing.pack(parts, *setting)]

    def pubs(self, job: Sequence[Part], requests: Sequence[Request]) -> list[Pub]:
        pubs = []
        for part in job:
            compiled = self.circuits[part.request]
            values = compiled.values(requests[part.request].take(slice(part.start, part.stop)))
            if part.known and compiled.references:
                size = self.sampling.reference_rows(part), values.shape[1]
                known = np.resize(compiled.values(compiled.references.rows), size)
                values = np.vstack([values, known])
            pubs.append((compiled.circuit, values))
        if self.sampling.mitigation:
            angles = np.repeat(CALIBRATION_ANGLES, self.sampling.calibration_rows // 2)
            pubs.append((self.chip.calibration(packing.calibrated_qubits(job)), angles[:, None]))
        return pubs

    def _known(self, circuit: Compiled) -> Sequence[str]:
        references = circuit.references if self.sampling.mitigation else None
        return references.outcomes if references else ()
