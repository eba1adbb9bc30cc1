"""Twins: a device's calibration snapshot, simulated by Aer on just the qubits in use."""

from collections.abc import Sequence
from functools import cache, lru_cache

from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors
from qiskit_ibm_runtime import SamplerV2

from qgcore.backends import Request
from qgcore.errors import InputError, RunError, check_choice
from qgcore.progress import report
from qgcore_qiskit.ibm.chip import Chip, instructions
from qgcore_qiskit.ibm.device import Device, Measured, Pub, read_counts
from qgcore_qiskit.ibm.packing import Rows
from qgcore_qiskit.ibm.snapshots import SNAPSHOTS
from qgcore_qiskit.ibm.targets import restrict

MAX_STATE_QUBITS = 16
"""Wider circuits are simulated as matrix product states."""
CHUNK_AMPLITUDES = 2**13


class Twin(Device):
    """A device's noisy twin, which needs no account. `Device` explains the options."""

    def _open(self, device: str | None) -> Chip:
        if device is None:
            raise InputError(f"Name a twin: {', '.join(SNAPSHOTS)}.")
        check_choice("twin", f"fake_{device}", SNAPSHOTS)
        return _chip(f"fake_{device}")

    def _measure(self, requests: Sequence[Request]) -> list[Measured]:
        plan = self._plan(requests, self.chip)
        task, total, done = f"Simulating {self.name}", sum(cost.circuits for _, cost in plan), 0

        def sample(pub: Pub) -> Rows:
            nonlocal done
            circuit, qubits = _compact(pub[0])
            size = max(1, CHUNK_AMPLITUDES >> len(qubits))
            rows: Rows = []
            for start in range(0, len(pub[1]), size):
                report(task, done + start, total)
                rows += self._sample((circuit, pub[1][start : start + size]), qubits)
            done += len(rows)
            return rows

        try:
            pieces = []
            for job, _ in plan:
                pieces += self._decode(job, list(map(sample, self._pubs(job, requests, self.chip))))
            return pieces
        finally:
            report(task, total, total)

    def _sample(self, pub: Pub, qubits: tuple[int, ...]) -> Rows:
        circuit, values = pub
        is_chain = len(qubits) > 8 and circuit.num_nonlocal_gates() < len(qubits)
        simulator = _simulator(self.name, qubits, is_chain or len(qubits) > MAX_STATE_QUBITS)
        seed = int(self.rng.integers(2**31))
        if self.sampling.twirling or self.dynamical_decoupling:
            options = self._sampler_options() | {"simulator": {"seed_simulator": seed}}
            result = SamplerV2(simulator, options).run([pub]).result()
            return read_counts(result, self.sampling.shots)[0]
        result = simulator.run(
            circuit,
            parameter_binds=[dict(zip(circuit.parameters, values.T.tolist(), strict=True))],
            shots=self.sampling.shots,
            seed_simulator=seed,
        ).result()
        if not result.success:
            raise RunError(f"Aer could not simulate {self.name}: {result.status}")
        return [dict(result.get_counts(row)) for row in range(len(values))]


@cache
def _chip(name: str) -> Chip:
    return Chip(name, SNAPSHOTS[name]())


@cache
def _readout_errors(name: str) -> dict[int, object]:
    """From the snapshot's properties, which unlike its target tell 0 → 1 from 1 → 0."""
    errors = basic_device_readout_errors(_chip(name).device.properties())
    return {qubits[0]: error for qubits, error in errors}


@lru_cache(maxsize=64)
def _simulator(name: str, qubits: tuple[int, ...], is_wide: bool) -> AerSimulator:
    """The device's noise on these qubits alone. For all of them it takes seconds on every call."""
    target = restrict(_chip(name).target, qubits)
    noise = NoiseModel(list(target.operation_names))
    for gate, on, error in basic_device_gate_errors(target=target):
        noise.add_quantum_error(error, gate, on)
    for index, qubit in enumerate(qubits):
        if qubit in _readout_errors(name):
            noise.add_readout_error(_readout_errors(name)[qubit], [index])
    method = "matrix_product_state" if is_wide else "automatic"
    # Merging gates with their noise pays far sooner than Aer's own threshold expects.
    fusion = {"fusion_threshold": 1, "fusion_max_qubit": 2} if len(qubits) > 5 else {}
    return AerSimulator(noise_model=noise, target=target, method=method, **fusion)


def _compact(circuit: QuantumCircuit) -> tuple[QuantumCircuit, tuple[int, ...]]:
    """The circuit on the physical qubits that it uses, renumbered from 0, and those qubits."""
    steps = instructions(circuit)
    used = tuple(sorted({qubit for _, qubits in steps for qubit in qubits}))
    compact = QuantumCircuit(len(used))
    compact.add_register(*circuit.cregs)
    for step, (_, qubits) in zip(circuit.data, steps, strict=True):
        compact.append(step.operation, [used.index(q) for q in qubits], step.clbits, copy=False)
    return compact, used
