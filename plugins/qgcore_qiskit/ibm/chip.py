"""Fits circuits to a device's qubits and gates, and judges what its errors leave of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import lcm, pi, prod
from typing import cast

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit import CircuitInstruction, Parameter, SessionEquivalenceLibrary
from qiskit.providers import BackendV2
from qiskit.transpiler import PassManager, Target, TranspilerError
from qiskit.transpiler.passes import BasisTranslator, Optimize1qGatesDecomposition

from qgcore.backends import Request
from qgcore.errors import InputError, RunError
from qgcore.ir import DELAY, Circuit, Counts, Gate, rewrite_gates
from qgcore_qiskit.ibm.references import References
from qgcore_qiskit.ibm.targets import kept_signal, largest_group, restrict
from qgcore_qiskit.ibm.tiles import Floor, Step
from qgcore_qiskit.translation import REGISTER, parameter_values, to_qiskit

MAX_GATES = 50_000
"""A hundred times what any device keeps a signal through, and seconds to transpile."""

USUAL_REPETITION_DELAY = 250e-6
"""Seconds, for the oldest snapshots, which state none."""

_PADDING = Parameter("padding")


@dataclass(frozen=True, eq=False)
class Compiled:
    """A circuit in a device's own gates and qubits."""

    circuit: QuantumCircuit
    read: tuple[int, ...]
    """The physical qubit behind each character of an outcome."""
    two_qubit_depth: int
    signal: float
    """On several tiles, their mean."""
    seconds: float
    """How long one shot's gates take."""
    gates_on_busiest_qubit: int
    references: References | None = None

    def values(self, request: Request) -> np.ndarray:
        """(rows, parameters of ``circuit``)."""
        if _PADDING in self.circuit.parameters:
            return np.zeros((request.rows, 1))
        return parameter_values(request, self.circuit)


class Chip:
    """A device's working gates, as last calibrated. It transpiles each circuit once."""

    def __init__(self, name: str, device: BackendV2) -> None:
        self.name, self.device = name, device
        self.target = restrict(device.target, range(device.num_qubits))
        delay = getattr(device.configuration(), "default_rep_delay", USUAL_REPETITION_DELAY)
        self.seconds_between_shots: float = delay + self._longest("reset")
        self.calibration_seconds = 2 * self._longest("sx") + self._longest("measure")
        grid = self.target.timing_constraints()
        samples = lcm(grid.granularity, grid.pulse_alignment, grid.acquire_alignment)
        self.tick: float = samples * (self.target.dt or 1e-9)
        """Delays are rounded to whole multiples of so many seconds."""
        # The oldest snapshots have no rz or sx.
        self._in_own_gates = BasisTranslator(SessionEquivalenceLibrary, [*self.target.keys()])
        self.compile = lru_cache(maxsize=256)(self._compile)

    @cached_property
    def floor(self) -> Floor:
        return Floor(self.target, list(self.device.coupling_map or ()))

    def calibration(self, qubits: Sequence[int]) -> QuantumCircuit:
        """Reads ``qubits`` after preparing all zeros or all ones: see `CALIBRATION_ANGLES`."""
        circuit, angle = QuantumCircuit(self.target.num_qubits), Parameter("flip")
        circuit.add_register(register := ClassicalRegister(len(qubits), REGISTER))
        circuit.sx(qubits)
        circuit.rz(angle, qubits)
        circuit.sx(qubits)
        circuit.measure(qubits[::-1], register)
        return self._in_own_gates(circuit)

    def _longest(self, instruction: str) -> float:
        places = self.device.target.get(instruction, {}).values()
        return max((getattr(place, "duration", None) or 0 for place in places), default=0)

    def _compile(self, circuit: Circuit, layout: tuple[int, ...] | None) -> Compiled:
        if circuit.n_gates > MAX_GATES:
            raise InputError(
                f"The circuit has {circuit.n_gates:,} gates, and the errors of {self.name} erase "
                f"any signal long before the limit of {MAX_GATES:,}. Use fewer layers or steps, "
                "or simulate it on 'native'."
            )
        used = without_idle_qubits(circuit)
        if circuit.has_delays:
            layout = self._named_qubits(circuit, layout)
            used = used.replace(operations=rewrite_gates(used.operations, self._on_the_clock))
        if layout is not None and len(layout) < used.n_qubits:
            raise InputError(
                f"The circuit uses {used.n_qubits} qubits, and the layout names {len(layout)}. "
                "Name a physical qubit for each."
            )
        try:
            return self.judge(self.fit(used, layout=layout and layout[: used.n_qubits]))
        except TranspilerError as error:
            raise self._misfit(used, error) from error

    def _named_qubits(self, circuit: Circuit, layout: tuple[int, ...] | None) -> tuple[int, ...]:
        """A delay probes particular qubits, so the transpiler may not choose others."""
        places, used = layout or range(self.target.num_qubits), _used_qubits(circuit)
        if used[-1] >= len(places):
            raise InputError(
                f"The circuit has a delay and uses qubit {used[-1]}, and the layout names "
                f"{len(places)} qubits. Name a physical qubit for each of the circuit's."
            )
        return tuple(places[qubit] for qubit in used)

    def _on_the_clock(self, gate: Gate) -> list[Gate]:
        if gate.name != DELAY:
            return [gate]
        ticks = round(cast(float, gate.angle) / self.tick)
        return [Gate(DELAY, gate.qubits, ticks * self.tick)] if ticks else []

    def seconds(self, step: CircuitInstruction, qubits: tuple[int, ...]) -> float:
        """How long an instruction takes."""
        if step.name == DELAY:
            return step.params[0] * (self.target.dt if step.operation.unit == "dt" else 1)
        return getattr(self.target.get(step.name, {}).get(qubits), "duration", None) or 0

    def fit(
        self, circuit: Circuit, *, layout: Sequence[int] | None = None, within: Sequence[int] = ()
    ) -> QuantumCircuit:
        """The circuit in the chip's gates, on its qubits or those ``within``, renumbered."""
        target = restrict(self.target, within) if within else self.target
        fitted = _transpile(to_qiskit(circuit), target, layout)
        if fitted.parameters:
            return fitted
        # The client runs a circuit without parameters once, however many rows it has.
        padded = fitted.copy_empty_like()
        padded.rz(_PADDING, _read_qubits(fitted)[0])
        return self._in_own_gates(padded).compose(fitted)

    def judge(self, fitted: QuantumCircuit, n_tiles: int = 1) -> Compiled:
        """Check a circuit on the chip's qubits, and work out what it takes and keeps."""
        steps = [step for step in instructions(fitted) if step[0] != "barrier"]
        # The client submits whatever it is given, so a misfit would only show after the queue.
        for name, qubits in steps:
            if not self.target.instruction_supported(name, qubits):
                raise RunError(
                    f"Transpiling left {name} on qubits {qubits}, which {self.name} cannot run. "
                    "Choose another layout or device."
                )
        read = _read_qubits(fitted)
        signals = self._signals(steps, read).reshape(n_tiles, -1)
        # A delay's qubits are named, and a few dead ones should not bar a look at all the others.
        of_tiles = (np.median if DELAY in fitted.count_ops() else np.min)(signals, axis=1)
        return Compiled(
            fitted,
            read,
            two_qubit_depth=fitted.depth(
                lambda step: len(step.qubits) == 2 and step.name != "barrier"
            ),
            signal=float(of_tiles.mean()),
            seconds=self._duration(fitted),
            gates_on_busiest_qubit=max(Counter(q for _, on in steps for q in on).values()),
        )

    def _misfit(self, circuit: Circuit, error: TranspilerError) -> InputError:
        if (largest := largest_group(self.target)) == 1:
            return InputError(
                f"The calibration of {self.name} reports every coupler as broken, so it runs no "
                "gate on two qubits. Use another device, such as the twin fake_brisbane."
            )
        reason = error.message.rstrip(".")
        if circuit.n_qubits > largest:
            reason = f"it uses {circuit.n_qubits}, and working couplers join at most {largest}"
        return InputError(
            f"The circuit does not fit the working qubits of {self.name}: {reason}. "
            "Use fewer qubits, another layout or another device."
        )

    def _signals(self, steps: list[Step], read: Sequence[int]) -> np.ndarray:
        """For each read qubit, the chance that no error strikes what it depends on."""
        reaches = defaultdict(int, {qubit: 1 << bit for bit, qubit in enumerate(read)})
        survival: dict[int, float] = defaultdict(lambda: 1.0)
        for name, qubits in reversed(steps):
            bits = reaches[qubits[0]] | reaches[qubits[-1]]
            reaches.update(dict.fromkeys(qubits, bits))
            survival[bits] *= kept_signal(self.target, name, qubits)
        kept = [[s for bits, s in survival.items() if bits >> bit & 1] for bit in range(len(read))]
        return np.array([prod(shares) for shares in kept])

    def _duration(self, circuit: QuantumCircuit) -> float:
        ends: dict[int, float] = defaultdict(float)
        for step, (_, qubits) in zip(circuit.data, instructions(circuit), strict=True):
            start = max(ends[qubit] for qubit in qubits)
            ends.update(dict.fromkeys(qubits, start + self.seconds(step, qubits)))
        return max(ends.values())


CALIBRATION_ANGLES = (pi, 0.0)
"""What makes `Chip.calibration` prepare zeros, and ones."""


def instructions(circuit: QuantumCircuit) -> list[Step]:
    """Each instruction's name and qubit numbers."""
    number = {qubit: index for index, qubit in enumerate(circuit.qubits)}
    return [(step.name, tuple(number[qubit] for qubit in step.qubits)) for step in circuit.data]


def compact(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit on the qubits that it uses, renumbered from 0."""
    steps = instructions(circuit)
    used = sorted({qubit for _, qubits in steps for qubit in qubits})
    narrow = QuantumCircuit(len(used))
    narrow.add_register(*circuit.cregs)
    for step, (_, qubits) in zip(circuit.data, steps, strict=True):
        narrow.append(step.operation, [used.index(q) for q in qubits], step.clbits, copy=False)
    return narrow


def _used_qubits(circuit: Circuit) -> list[int]:
    assert isinstance(circuit.measurement, Counts)
    touched = (qubit for gate in circuit.gate_counts for qubit in gate.qubits)
    return sorted({*circuit.measurement.qubits, *touched})


def without_idle_qubits(circuit: Circuit) -> Circuit:
    assert isinstance(circuit.measurement, Counts)
    read, used = circuit.measurement.qubits, _used_qubits(circuit)
    if len(used) == circuit.n_qubits:
        return circuit
    return circuit.replace(
        n_qubits=len(used),
        operations=[Gate(g.name, map(used.index, g.qubits), g.angle) for g in circuit.gates()],
        measurement=Counts(map(used.index, read)),
    )


def _transpile(
    circuit: QuantumCircuit, target: Target, layout: Sequence[int] | None
) -> QuantumCircuit:
    last = PassManager()
    if {"cx", "ecr"} <= target.keys():
        # Qiskit cannot turn a CX round on an ECR coupler, so it learns of those at the end.
        translate = BasisTranslator(SessionEquivalenceLibrary, None, target)
        last = PassManager([translate, Optimize1qGatesDecomposition(target=target)])
        target = restrict(target, range(target.num_qubits), ecr_as="cx")
    passes = generate_preset_pass_manager(
        2, target=target, initial_layout=layout and list(layout), seed_transpiler=0
    )
    return last.run(passes.run(circuit))


def _read_qubits(circuit: QuantumCircuit) -> tuple[int, ...]:
    """Routing moves qubits, but each measurement keeps its bit, which undoes the layout."""
    qubit_of_bit = {
        circuit.find_bit(step.clbits[0]).index: circuit.find_bit(step.qubits[0]).index
        for step in circuit.get_instructions("measure")
    }
    return tuple(qubit for _, qubit in sorted(qubit_of_bit.items(), reverse=True))
