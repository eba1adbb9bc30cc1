"""Samples a chip-wide circuit under a snapshot's noise, each independent part by itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterExpression
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors
from qiskit_ibm_runtime import SamplerV2

from qgcore.errors import InputError, RunError
from qgcore_qiskit.ibm import density
from qgcore_qiskit.ibm.chains import sample_chain
from qgcore_qiskit.ibm.chip import Chip, instructions
from qgcore_qiskit.ibm.density import Transfer
from qgcore_qiskit.ibm.maps import static_zz
from qgcore_qiskit.ibm.noise import coherence, gate_noise, transfer_matrix
from qgcore_qiskit.ibm.targets import restrict
from qgcore_qiskit.ibm.tiles import linked_groups
from qgcore_qiskit.ibm.waiting import Wait, sample_around_wait
from qgcore_qiskit.translation import REGISTER

MAX_DENSITY_QUBITS = 8
"""A wider line is a matrix product. Other wider parts go to Aer, which follows each shot's errors
in a state vector."""
MAX_STATE_QUBITS = 16
"""Wider parts still are matrix product states."""
ROWS_AT_ONCE = 2048
WIDE_SHOTS_AT_ONCE = 4096
"""Aer takes seconds over so many, and neither shows progress nor heeds Ctrl-C meanwhile."""

Steps = Sequence[tuple[Any, tuple[int, ...]]]
"""Each instruction or `Wait`, with its physical qubits."""


class NoisyChip:
    """What a chip would answer if its calibration were all that there is to it."""

    def __init__(self, chip: Chip) -> None:
        self._chip, self._target, self._zz = chip, chip.target, static_zz(chip)
        # The snapshot's properties, unlike its target, tell 0 → 1 from 1 → 0.
        errors = basic_device_readout_errors(chip.device.properties())
        self._readout = {qubits[0]: error for qubits, error in errors}
        self._gate = cache(self._noisy_gate)
        self._aer = lru_cache(maxsize=256)(self._simulator)

    def sample(
        self,
        circuit: QuantumCircuit,
        values: np.ndarray,
        shots: int,
        rng: np.random.Generator,
        options: dict[str, Any] | None = None,
    ) -> Iterator[tuple[list[int], slice, np.ndarray]]:
        """Blocks of the (rows, shots, bits) of an outcome: their bits, rows and contents.

        ``options`` are for the client's sampler, which alone can twirl and decouple.
        """
        schedule = list(self._with_waits(circuit))
        groups = linked_groups([link for step, on in schedule for link in _links(step, on)])
        groups = _gathered(groups) if options else groups
        part_of = {qubit: index for index, group in enumerate(groups) for qubit in group}
        parts: list[list[Any]] = [[] for _ in groups]
        for step, on in schedule:
            for index in {part_of[qubit] for qubit in on}:
                parts[index].append((step, tuple(q for q in on if part_of[q] == index)))
        is_wide = max(map(len, groups)) > MAX_DENSITY_QUBITS and "delay" not in circuit.count_ops()
        block = max(1, WIDE_SHOTS_AT_ONCE // shots) if is_wide else ROWS_AT_ONCE
        for start in range(0, len(values), block):
            rows = slice(start, start + block)
            bound = dict(zip(circuit.parameters, values[rows].T, strict=True))
            angle_of = cache(lambda angle, bound=bound: _evaluated(angle, bound))
            for qubits, steps in zip(groups, parts, strict=True):
                read = {on[0]: step.clbits[0] for step, on in steps if step.name == "measure"}
                if not read:
                    continue
                gates = [(step, on) for step, on in steps if step.name != "measure"]
                size = len(values[rows]), shots
                is_own = not options or any(isinstance(step, Wait) for step, _ in gates)
                bits = self._drawn(gates, [*read], angle_of, size, rng) if is_own else None
                if bits is None:
                    bits = self._by_aer(gates, qubits, [*read], bound, size, rng, options)
                else:
                    bits = self._misread(bits, read, rng)
                last = circuit.num_clbits - 1
                yield [last - circuit.find_bit(bit).index for bit in read.values()], rows, bits

    def _with_waits(self, circuit: QuantumCircuit) -> Iterator[tuple[Any, tuple[int, ...]]]:
        """The circuit's steps, in which the delays between two barriers have become one `Wait`."""
        delays: dict[int, float] = {}
        for step, (name, on) in zip(circuit.data, instructions(circuit), strict=True):
            if name == "delay":
                delays[on[0]] = self._chip.seconds(step, on)
            elif name != "barrier":
                yield step, on
            elif delays.keys() & on:
                zz = {pair: hz for pair, hz in self._zz.items() if set(on).issuperset(pair)}
                lives = {qubit: coherence(self._target, qubit) for qubit in on}
                yield Wait(max(delays.pop(qubit, 0) for qubit in on), zz, lives), on

    def _misread(
        self, bits: np.ndarray, read: Iterable[int], rng: np.random.Generator
    ) -> np.ndarray:
        confusions = [getattr(self._readout.get(q), "probabilities", np.eye(2)) for q in read]
        up, down = np.array(confusions, np.float32)[:, [0, 1], [1, 0]].T
        return bits ^ (rng.random(bits.shape, np.float32) < np.where(bits, down, up))

    def _drawn(
        self,
        gates: Steps,
        read: list[int],
        angle_of: Callable[[Any], np.ndarray],
        size: tuple[int, int],
        rng: np.random.Generator,
    ) -> np.ndarray | None:
        """(rows, shots, read), before any is misread; or None if only Aer can follow the gates."""
        steps = [
            step.on(on)
            if isinstance(step, Wait)
            else Transfer(on, self._matrix(step, on, angle_of))
            for step, on in gates
        ]
        width = len({qubit for _, on in gates for qubit in on})
        transfers = [step for step in steps if isinstance(step, Transfer)]
        if width > MAX_DENSITY_QUBITS and len(transfers) == len(steps):
            return sample_chain(transfers, read, size, rng)
        if (bits := sample_around_wait(steps, read, size, rng)) is not None:
            return bits
        if width > MAX_DENSITY_QUBITS:
            raise InputError(
                f"This delay and its gates tie {width} qubits together, and a twin follows at most "
                f"{MAX_DENSITY_QUBITS} in general. For more, use one delay and one-qubit gates, "
                "and prepare or read one of any two neighbours in the Z basis."
            )
        channels = chain.from_iterable(s.channels() if isinstance(s, Wait) else [s] for s in steps)
        chances = density.probabilities(channels, read, size[0])
        tallies = rng.multinomial(size[1], chances / chances.sum(axis=1, keepdims=True))
        outcomes = np.resize(np.arange(2 ** len(read), dtype=np.uint8), tallies.size)
        drawn = rng.permuted(outcomes.repeat(tallies.ravel()).reshape(size), axis=1)
        return np.unpackbits(drawn[:, :, None], axis=2)[:, :, -len(read) :].view(bool)

    def _matrix(
        self, step: CircuitInstruction, on: tuple[int, ...], angle_of: Callable[[Any], np.ndarray]
    ) -> np.ndarray:
        if not step.params:
            return self._gate(step.name, on)
        angles = [angle_of(angle) for angle in step.params]
        if step.name in ("rz", "u1"):
            return _about_z(angles[0])
        # The oldest snapshots have u3(θ, φ, λ), and u2, in which θ is π/2.
        theta, phi, lam = [np.array([np.pi / 2]), *angles][-3:]
        about_y = _about_z(theta)[:, [0, 2, 3, 1]][:, :, [0, 2, 3, 1]]
        return gate_noise(self._target, step.name, on) @ _about_z(phi) @ about_y @ _about_z(lam)

    def _noisy_gate(self, name: str, on: tuple[int, ...]) -> np.ndarray:
        ideal = transfer_matrix(self._target.operation_from_name(name).to_matrix())
        return (gate_noise(self._target, name, on) @ ideal)[None]

    def _by_aer(
        self,
        gates: Steps,
        qubits: list[int],
        read: list[int],
        bound: dict[Any, np.ndarray],
        size: tuple[int, int],
        rng: np.random.Generator,
        options: dict[str, Any] | None,
    ) -> np.ndarray:
        circuit = QuantumCircuit(len(qubits))
        circuit.add_register(register := ClassicalRegister(len(read), REGISTER))
        for step, on in gates:
            circuit.append(step.operation, [qubits.index(qubit) for qubit in on], copy=False)
        if not circuit.parameters:  # It would run once, however many rows there are.
            circuit.global_phase = next(iter(bound))
        circuit.measure([qubits.index(qubit) for qubit in read], register)
        is_chain = len(qubits) > 8 and circuit.num_nonlocal_gates() < len(qubits)
        simulator = self._aer(tuple(qubits), is_chain or len(qubits) > MAX_STATE_QUBITS)
        seed, columns = int(rng.integers(2**31)), {p: bound[p].tolist() for p in circuit.parameters}
        if options:
            sampler = SamplerV2(simulator, options | {"simulator": {"seed_simulator": seed}})
            (result,) = sampler.run([(circuit, np.array([*columns.values()]).T)]).result()
            return result.data[REGISTER].to_bool_array("little")[:, : size[1]]
        job = simulator.run(circuit, parameter_binds=[columns], shots=size[1], seed_simulator=seed)
        if not (result := job.result()).success:
            raise RunError(f"Aer could not simulate the twin: {result.status}")
        counts = [result.get_counts(row) for row in range(size[0])]
        bits = [np.repeat([[*key[::-1]] for key in row], [*row.values()], 0) for row in counts]
        return rng.permutation(np.array(bits) == "1", axis=1)

    def _simulator(self, qubits: tuple[int, ...], is_wide: bool) -> AerSimulator:
        """The noise on these qubits alone. For a whole chip it takes seconds on every call."""
        target = restrict(self._target, qubits)
        noise = NoiseModel(list(target.operation_names))
        for gate, on, error in basic_device_gate_errors(target=target):
            noise.add_quantum_error(error, gate, on)
        for index, qubit in enumerate(qubits):
            if qubit in self._readout:
                noise.add_readout_error(self._readout[qubit], [index])
        method = "matrix_product_state" if is_wide else "automatic"
        # Merging gates with their noise pays far sooner than Aer's own threshold expects.
        fusion = {"fusion_threshold": 1, "fusion_max_qubit": 2} if len(qubits) > 5 else {}
        return AerSimulator(noise_model=noise, target=target, method=method, **fusion)


def _links(step: CircuitInstruction | Wait, on: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [*step.zz, *zip(on)] if isinstance(step, Wait) else [on]


def _gathered(groups: list[list[int]]) -> list[list[int]]:
    """Small parts together, since each call to the client's sampler is slow."""
    gathered: list[list[int]] = [[]]
    for group in groups:
        if gathered[-1] and len(gathered[-1]) + len(group) > MAX_DENSITY_QUBITS:
            gathered.append([])
        gathered[-1] += group
    return gathered


def _evaluated(angle: float | ParameterExpression, bound: dict[Any, np.ndarray]) -> np.ndarray:
    """An angle in each row, or once if all rows share it. Transpiling keeps angles affine."""
    if not isinstance(angle, ParameterExpression):
        return np.array([angle], float)
    values = np.array([float(angle.bind(dict.fromkeys(angle.parameters, 0)))])
    for parameter in angle.parameters:
        values = values + float(np.real(angle.gradient(parameter))) * bound[parameter]
    return values[:1] if (values == values[0]).all() else values


def _about_z(angles: np.ndarray) -> np.ndarray:
    matrix = np.zeros((len(angles), 4, 4))
    matrix[:, 0, 0] = matrix[:, 3, 3] = 1
    matrix[:, 1, 1] = matrix[:, 2, 2] = np.cos(angles)
    matrix[:, 2, 1] = np.sin(angles)
    matrix[:, 1, 2] = -matrix[:, 2, 1]
    return matrix
