"""The `pennylane` backend."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices import Device

from qgcore.backends import Answer, Backend, Capabilities, Pullback, Request, check_memory
from qgcore.errors import InputError
from qgcore.ir import GATES, Circuit, Counts, Expectation, Parameter, Probabilities, State
from qgcore.simulation import (
    NOISY_GATES,
    Noise,
    NoisySimulator,
    drawing_from,
    kept_if_room,
    seeded_by,
    with_sdk_options,
)
from qgcore_pennylane import gradients
from qgcore_pennylane.batch import PennyLaneStateBackend
from qgcore_pennylane.devices import BRAKET, DEFAULT, MIXED, OWN_FAMILIES, TENSOR, Choice
from qgcore_pennylane.mixed import MixedRunner
from qgcore_pennylane.tapes import Runner, numpy_values
from qgcore_pennylane.vendors import VendorRunner

BACKPROPAGATING: dict[str, type[Runner]] = {DEFAULT: Runner, MIXED: MixedRunner}
"""The devices whose gradients come from torch, each with its own way to run a tape."""

TAPE_VALUES = 2**19
"""How many amplitudes or shots one tape may hold, over all its rows."""
MAX_GRAPH_BYTES = 2**29


@with_sdk_options
def create(device: str | Device | None, noise: Noise, free: bool, **settings: Any) -> Backend:
    """The device is a name, or one whose first wires are then the qubits."""
    if device is None and not noise:
        return PennyLaneStateBackend(**settings)
    if isinstance(device, Device):
        settings["shots"] = settings["shots"] or device.shots.total_shots
    return PennyLaneBackend(device, noise, free=free, **settings)


class PennyLaneBackend(NoisySimulator):
    """Runs each request as one tape, through `qml.execute`."""

    computed_by = "PennyLane alone"

    def __init__(
        self, device: str | Device | None, noise: Noise, *, free: bool, **settings: Any
    ) -> None:
        self._choice = choice = Choice(MIXED if device is None else device)
        own, name = device if isinstance(device, Device) else None, choice.name
        super().__init__(noise, **seeded_by(own, settings))
        if noise and name != MIXED:
            raise InputError(f"{name} cannot simulate noise. Use 'pennylane:{MIXED}'.")
        if not self.shots and getattr(own, "c_dtype", None) == np.complex64:
            raise InputError(
                f"Gradients by finite differences would drown in this {name}'s single precision. "
                "Leave c_dtype at np.complex128."
            )
        if self.shots and own and "jax" in map(qml.math.get_interface, vars(own).values()):
            raise InputError(
                f"With a JAX key, {name} gives the same samples every time. Seed it with a number."
            )
        self._backpropagates = choice.is_plain and name in BACKPROPAGATING
        others = Runner if name.startswith(OWN_FAMILIES) else VendorRunner
        self._runs_with = BACKPROPAGATING[name] if self._backpropagates else others
        # Braket's sampler takes no seed, so shots are drawn from its probabilities if possible.
        samples = name != TENSOR and not (name == BRAKET and choice.is_exact)
        offers = {Counts: samples, Expectation: name != MIXED, State: choice.is_pure}
        self.capabilities = Capabilities(
            measurements={Probabilities, *(kind for kind in offers if offers[kind])},
            gates=NOISY_GATES if noise else frozenset(GATES),
            repeats=True,
            preparations=choice.is_pure,
            max_qubits=len(own.wires) if own and own.wires else None,
            dense=choice.is_dense,
            noisy=bool(noise) or not choice.is_exact,
            costs_money=not (free or choice.is_local),
            plain_sampler=device is None,
        )
        self._runner(n_qubits=1)

    def run(self, requests: Sequence[Request]) -> list[Answer]:
        try:
            return [self._answer(request) for request in requests]
        except (qml.exceptions.DeviceError, NotImplementedError) as error:
            fault = f"{self._choice.name} cannot run the circuit ({str(error).rstrip('.')})"
            raise InputError(f"PennyLane's {fault}. Use 'pennylane'.") from error

    def can_differentiate(self, circuit: Circuit) -> bool:
        has_parameters = any(isinstance(gate.angle, Parameter) for gate in +circuit.gate_counts)
        if self._backpropagates:
            return has_parameters and self._graph_bytes(circuit) <= MAX_GRAPH_BYTES
        has_adjoint = self._choice.is_pure and self._choice.name.startswith("lightning.")
        return has_parameters and has_adjoint and isinstance(circuit.measurement, Expectation)

    def differentiate(self, request: Request) -> tuple[np.ndarray, Pullback]:
        runner = self._runner(request.circuit.n_qubits)
        if not self._backpropagates:
            return gradients.adjoint(runner, request)
        n_bytes = request.rows * self._graph_bytes(request.circuit)
        traced = kept_if_room(partial(gradients.trace, runner, request), n_bytes)
        return traced()[0], lambda cotangent: traced()[1](cotangent)

    def seconds_per_row(self, circuit: Circuit) -> float:
        amplitudes = 2.0 ** min(self._index_bits(circuit), 60)
        if self._choice.name == MIXED:
            seconds = circuit.n_gates * amplitudes * (2e-7 if self.shots else 4e-8)
        elif self._choice.name == DEFAULT:
            seconds = 1e-6 + circuit.n_gates * amplitudes * 5e-9
        else:
            seconds = 5e-5 + circuit.n_gates * (4e-6 + 5e-10 * amplitudes)
        return seconds + (1e-4 + 2e-7 * self.shots if self.shots else 0)

    def rows_per_call(self, circuit: Circuit) -> int | None:
        if (rows := super().rows_per_call(circuit)) is None:
            return None
        if self._backpropagates and not self.shots:
            rows = min(rows, MAX_GRAPH_BYTES // self._graph_bytes(circuit))
        return max(
            1, min(rows, TAPE_VALUES // (2 ** self._index_bits(circuit) + (self.shots or 0)))
        )

    def _graph_bytes(self, circuit: Circuit) -> int:
        """What backpropagation keeps of one row: about two states for each operation."""
        return 32 * (1 + sum(1 for _ in self.noise.steps(circuit))) << self._index_bits(circuit)

    def _index_bits(self, circuit: Circuit) -> int:
        copies = 2 if self._choice.name == MIXED else 1
        return copies * circuit.n_qubits if self.capabilities.dense else 0

    def _answer(self, request: Request) -> Answer:
        n_qubits = request.circuit.n_qubits
        shots = self.shots if self.shots and isinstance(request.circuit.measurement, Counts) else 0
        check_memory(
            (64 << self._index_bits(request.circuit)) + 24 * shots * n_qubits,
            f"One circuit of {n_qubits} qubits on {self!r}",
            "Use fewer qubits or shots.",
        )
        runner, is_paid = self._runner(n_qubits), self.capabilities.costs_money
        if shots:
            with nullcontext() if is_paid else drawing_from(self.rng, runner.device):
                return runner.sample(request, shots)
        if isinstance(runner, MixedRunner):
            return gradients.trace(runner, replace(request, wrt=frozenset()))[0]
        return runner.exact(request, numpy_values(request))

    def _runner(self, n_qubits: int) -> Runner:
        device = self._choice.start(n_qubits)
        return self._runs_with(device, list(device.wires or range(n_qubits))[:n_qubits], self.noise)
