"""Any Qiskit backend, through the sampler primitive."""

from collections.abc import Sequence
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.primitives import BackendSamplerV2
from qiskit.providers import BackendV2

from qgcore.backends import Answer, Backend, Capabilities, Request, check_memory
from qgcore.ir import Circuit, Counts
from qgcore_qiskit.translation import REGISTER, parameter_values, to_qiskit

KEPT_CIRCUITS = 32


class SamplerBackend(Backend):
    """Transpiles each circuit once for a `BackendV2`, and samples it there."""

    def __init__(self, device: BackendV2, *, costs_money: bool, **settings: Any) -> None:
        super().__init__(**settings)
        check_memory(200 * (self.shots or 0), "Qiskit's record of every shot", "Use fewer shots.")
        self.device = device
        self.capabilities = Capabilities(
            measurements={Counts},
            max_qubits=device.num_qubits,
            dense=False,
            noisy=True,
            costs_money=costs_money,
        )
        self._transpiled: dict[Circuit, QuantumCircuit] = {}

    def run(self, requests: Sequence[Request]) -> list[Answer]:
        circuits = [self._transpile(request.circuit) for request in requests]
        values = map(parameter_values, requests, circuits)
        options = {"seed_simulator": int(self.rng.integers(2**31))}
        sampler = BackendSamplerV2(backend=self.device, options=options)
        results = sampler.run(zip(circuits, values, strict=True), shots=self.shots).result()
        return [
            [result.data[REGISTER].get_counts(row) for row in range(request.rows)]
            for request, result in zip(requests, results, strict=True)
        ]

    def seconds_per_row(self, circuit: Circuit) -> float:
        return 1e-3 + 3e-5 * circuit.n_gates + 3e-6 * (self.shots or 0)

    def _transpile(self, circuit: Circuit) -> QuantumCircuit:
        if circuit not in self._transpiled:
            if len(self._transpiled) == KEPT_CIRCUITS:
                self._transpiled.clear()
            self._transpiled[circuit] = transpile(
                to_qiskit(circuit), self.device, seed_transpiler=0
            )
        return self._transpiled[circuit]
