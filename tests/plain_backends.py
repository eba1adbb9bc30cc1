"""Backends that do the least that the interface allows, so that execution must do the rest."""

import numpy as np

import qgcore
from qgcore.backends import Backend, Capabilities
from qgcore.ir import Counts, Gate


class ProbabilitiesOnly(Backend):
    """Holds execution to the declared capabilities, and leaves the arithmetic to `native`."""

    capabilities = Capabilities(gates={"rz", "sx", "cx"})

    def run(self, requests):
        for request in requests:
            assert type(request.circuit.measurement) in self.capabilities.measurements
            for operation in request.circuit.operations:
                assert isinstance(operation, Gate)
                assert operation.name in self.capabilities.gates
        seed = self.rng.integers(2**32)
        shots = self.shots if Counts in self.capabilities.measurements else None
        inner = qgcore.get_backend("native", shots=shots, seed=seed, reuse=False)
        return [qgcore.run(r.circuit, r.inputs, r.weights, backend=inner) for r in requests]


class CountsOnly(ProbabilitiesOnly):
    capabilities = Capabilities(measurements={Counts}, dense=False, splits_rows=True)


class Answering(Backend):
    """Gives the same answer to everything."""

    def __init__(self, answer, shots=None):
        super().__init__(shots=shots)
        self.answer = answer
        if not isinstance(answer, np.ndarray):
            self.capabilities = CountsOnly.capabilities

    def run(self, requests):
        return [self.answer] * len(requests)
