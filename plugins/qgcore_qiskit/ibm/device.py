"""What hardware and its twins share: everything but where the circuits are sampled."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from qgcore.backends import Answer, Backend, Capabilities, ChipMap, Request
from qgcore.errors import InputError, check_count
from qgcore.ir import Counts
from qgcore.spending import Cost
from qgcore_qiskit.ibm.chip import Chip
from qgcore_qiskit.ibm.decoding import Measured, join
from qgcore_qiskit.ibm.maps import describe
from qgcore_qiskit.ibm.packing import Sampling
from qgcore_qiskit.ibm.placement import Placement

DEFAULT_SHOTS = 1024


class Device(Backend):
    """An IBM device or its twin. It takes 1,024 shots, and lets rows share circuits, by default.

    Args:
        side_by_side: Run a small circuit on many tiles of the chip at once, and share each row's
            shots among them. That is the default, unless a layout is given.
        mitigation: Measure the readout errors in each job, and correct estimates for them. Side by
            side, also undo the shrinkage that rows with known answers show. Counts stay raw.
        twirling: Pauli-twirl gates and measurements.
        dynamical_decoupling: Refocus qubits while they wait.
        layout: Physical qubits for the qubits that a circuit uses, in order. By default the
            transpiler picks those with the lowest errors.
    """

    capabilities = Capabilities(
        measurements={Counts}, delays=True, dense=False, splits_rows=True, noisy=True
    )

    def __init__(
        self,
        device: str | None = None,
        *,
        shots: int | None = None,
        seed: int | None = None,
        reuse: bool | None = None,
        side_by_side: bool | None = None,
        mitigation: bool = True,
        twirling: bool = False,
        dynamical_decoupling: bool = False,
        layout: int | Iterable[int] | None = None,
    ) -> None:
        shots = DEFAULT_SHOTS if shots is None else shots
        super().__init__(shots=shots, seed=seed, reuse=reuse is None or reuse)
        side_by_side = layout is None if side_by_side is None else side_by_side
        switches = {"side_by_side": side_by_side, "mitigation": mitigation, "twirling": twirling}
        for name, value in (switches | {"dynamical_decoupling": dynamical_decoupling}).items():
            if value not in (True, False):
                raise InputError(f"{name} must be true or false, not {value!r}.")
        if side_by_side and layout is not None:
            raise InputError(
                "A layout runs one circuit at a time, on the qubits that it names. Leave out "
                "either layout or side_by_side."
            )
        self.side_by_side = bool(side_by_side)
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
        return sum((cost for _, cost in self._place(requests, self.chip).jobs(requests)), Cost())

    def run(self, requests: Sequence[Request]) -> list[Answer]:
        pieces: list[list[Measured]] = [[] for _ in requests]
        for measured in sorted(self._measure(requests), key=lambda measured: measured.part.start):
            pieces[measured.part.request].append(measured)
        return [join(own) for own in pieces]

    def chip_map(self) -> ChipMap:
        return describe(self.chip, self.layout)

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

    def _place(self, requests: Sequence[Request], chip: Chip) -> Placement:
        waits = any(request.circuit.has_delays for request in requests)
        if waits and (self.sampling.twirling or self.dynamical_decoupling):
            raise InputError(
                "A delay lets qubits evolve freely, and twirling or dynamical decoupling would "
                "disturb them. Leave out those options."
            )
        circuits = [chip.compile(request.circuit, self.layout) for request in requests]
        alone = Placement(chip, circuits, self.sampling)
        # What happens during a delay depends on the very qubits, so tiles would not be copies.
        is_tiled = self.side_by_side and not waits
        return alone.side_by_side(requests, self.min_signal) if is_tiled else alone

    def _sampler_options(self, sampling: Sampling) -> dict[str, Any]:
        twirling = {
            "enable_gates": True,
            "enable_measure": True,
            "num_randomizations": sampling.randomizations,
            "shots_per_randomization": sampling.shots_per_randomization,
        }
        return {
            "default_shots": sampling.shots_per_tile,
            "twirling": twirling if sampling.twirling else {},
            "dynamical_decoupling": {"enable": self.dynamical_decoupling},
        }
