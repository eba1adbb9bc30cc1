"""Twins: a device's calibration snapshot, simulated on this machine."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from qgcore.backends import Request
from qgcore.errors import InputError, check_choice
from qgcore.progress import report
from qgcore_qiskit.ibm.chip import Chip
from qgcore_qiskit.ibm.decoding import Measured, decode, tally
from qgcore_qiskit.ibm.device import Device
from qgcore_qiskit.ibm.simulation import NoisyChip
from qgcore_qiskit.ibm.snapshots import SNAPSHOTS


class Twin(Device):
    """A device's noisy twin, which needs no account. `Device` explains the options."""

    def _open(self, device: str | None) -> Chip:
        if device is None:
            raise InputError(f"Name a twin: {', '.join(SNAPSHOTS)}.")
        check_choice("twin", f"fake_{device}", SNAPSHOTS)
        return _chip(f"fake_{device}")

    def _measure(self, requests: Sequence[Request]) -> list[Measured]:
        placed, noisy = self._place(requests, self.chip), _noisy_chip(self.name)
        jobs = [(job, placed.pubs(job, requests)) for job, _ in placed.jobs(requests)]
        needs_client = self.sampling.twirling or self.dynamical_decoupling
        options = self._sampler_options(placed.sampling) if needs_client else None
        shots, task = placed.sampling.shots_per_tile, f"Simulating {self.name}"
        total = sum(len(values) * pub.num_clbits for _, pubs in jobs for pub, values in pubs)
        pieces, done = [], 0
        try:
            for job, pubs in jobs:
                results = [np.empty((len(rows), shots, pub.num_clbits), bool) for pub, rows in pubs]
                for pub, result in zip(pubs, results, strict=True):
                    for columns, rows, bits in noisy.sample(*pub, shots, self.rng, options):
                        result[rows, :, columns] = bits
                        report(task, done, total)
                        done += len(bits) * len(columns)
                pieces += decode(job, tally(results, job, self.sampling.shots))
        finally:
            report(task, total, total)
        return pieces


@cache
def _chip(name: str) -> Chip:
    return Chip(name, SNAPSHOTS[name]())


@cache
def _noisy_chip(name: str) -> NoisyChip:
    return NoisyChip(_chip(name))
