"""Any Qiskit backend. Qiskit's sampler primitive would lose the reason why a job failed."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.providers import BackendV2
from qiskit.result import Result

from qgcore.backends import Answer, Backend, Capabilities, Request, check_memory
from qgcore.errors import RunError
from qgcore.ir import Circuit, Counts
from qgcore.simulation import HeldDevice
from qgcore_qiskit.translation import parameter_values, to_qiskit

KEPT_CIRCUITS = 32
LOCAL_PACKAGES = ("qiskit_aer.", "qiskit.providers.", "qiskit_ibm_runtime.fake_provider.")


class SamplerBackend(Backend):
    """Transpiles each circuit once for a `BackendV2`, and samples it there."""

    computed_by = "Qiskit alone"

    def __init__(self, device: BackendV2, *, free: bool, **settings: Any) -> None:
        super().__init__(**settings)
        check_memory(64 * (self.shots or 0), "Qiskit's record of every shot", "Use fewer shots.")
        is_local = type(device).__module__.startswith(LOCAL_PACKAGES)
        self._device = HeldDevice(device, is_local=is_local)
        self.capabilities = Capabilities(
            measurements={Counts},
            max_qubits=device.num_qubits,
            dense=False,
            noisy=True,
            costs_money=not (free or is_local),
        )
        self._transpiled: dict[Circuit, QuantumCircuit] = {}

    @property
    def device(self) -> BackendV2:
        return self._device.get()

    def run(self, requests: Sequence[Request]) -> list[Answer]:
        bound: list[QuantumCircuit] = []
        for request in requests:
            circuit = self._transpile(request.circuit)
            bound += map(circuit.assign_parameters, parameter_values(request, circuit))
        size = self.device.max_circuits or len(bound)
        jobs = [self._submit(bound[start : start + size]) for start in range(0, len(bound), size)]
        counts = (row for job in jobs for row in self._counts(job.result()))
        return [list(islice(counts, request.rows)) for request in requests]

    def seconds_per_row(self, circuit: Circuit) -> float:
        return 1e-3 + 3e-5 * circuit.n_gates + 3e-6 * (self.shots or 0)

    def _submit(self, circuits: list[QuantumCircuit]) -> Any:
        is_seeded = hasattr(self.device.options, "seed_simulator")
        seeding = {"seed_simulator": int(self.rng.integers(2**31))} if is_seeded else {}
        return self.device.run(circuits, shots=self.shots, **seeding)

    def _counts(self, result: Result) -> list[dict[str, int]]:
        if not result.success:
            reason = next((row.status for row in result.results if not row.success), result.status)
            raise RunError(f"Qiskit's {self.device.name!r} could not run the circuit. {reason}")
        return [dict(result.get_counts(row)) for row in range(len(result.results))]

    def _transpile(self, circuit: Circuit) -> QuantumCircuit:
        if circuit not in self._transpiled:
            if len(self._transpiled) == KEPT_CIRCUITS:
                self._transpiled.clear()
            self._transpiled[circuit] = transpile(
                to_qiskit(circuit), self.device, seed_transpiler=0
            )
        return self._transpiled[circuit]
