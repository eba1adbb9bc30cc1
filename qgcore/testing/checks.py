"""The rules that a backend must keep, and the report of whether it does."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from qgcore.summaries import Displayed, table
from qgcore.testing import cases
from qgcore.testing.cases import Cases

if TYPE_CHECKING:
    import pandas as pd

FEW_FAILURES = 3


class Check(NamedTuple):
    rule: str
    """What the backend must do, as advice to its author."""
    values: Cases | None = None
    gradients: Cases | None = None


CHECKS: Mapping[str, Check] = {
    "qubit order": Check("Qubit 0 is the leftmost, most significant bit.", cases.qubit_order),
    "idle qubits": Check("A qubit that no gate touches keeps its place.", cases.idle_qubits),
    "high qubits": Check("Undo any layout, and order qubits as numbers.", cases.high_qubits),
    "measured qubits": Check("Read the qubits in the order given.", cases.measured_qubits),
    "prepared qubits": Check(
        "A preparation's first qubit is most significant, and rows may differ.",
        cases.prepared_qubits,
    ),
    "rotation sign": Check("Rotations are exp(−iθP/2).", cases.rotation_sign),
    "angle units": Check("Angles are in radians, and are never wrapped.", cases.angle_units),
    "affine angles": Check("An angle is scale × value + offset.", cases.affine_angles),
    "every gate": Check(
        "Match `gate_matrix`, controls first, or leave the gate out of `capabilities.gates`.",
        cases.every_gate,
    ),
    "repeated blocks": Check("A block runs `times` times, even zero.", cases.repeated_blocks),
    "parameter order": Check(
        "Columns follow `circuit.inputs` and `circuit.weights`, not the alphabet.",
        cases.parameter_order,
    ),
    "shared parameters": Check("A parameter may turn many gates.", cases.shared_parameters),
    "batch sizes": Check("The first axis is the rows, however many there are.", cases.batch_sizes),
    "new weights": Check("Cache a circuit's translation, never its weights.", cases.new_weights),
    "Pauli bases": Check("A string's first letter belongs to qubit 0.", cases.pauli_bases),
    "counts": Check("An outcome's bits follow the measured qubits, in order.", cases.counts),
    "states": Check("Amplitudes keep their order and their global phase.", cases.states),
    "fidelities": Check("Each row has its own target state.", cases.fidelities),
    "single precision": Check("Inputs and weights may be float32.", cases.single_precision),
    "random circuits": Check("Compute float64 inputs in double precision.", cases.random_circuits),
    "input gradients": Check("Each row has its own gradient.", gradients=cases.input_gradients),
    "weight gradients": Check(
        "A weight's gradient is summed over the rows.", gradients=cases.weight_gradients
    ),
    "shared gradients": Check(
        "A parameter's gradient is summed over its gates, each times its scale.",
        gradients=cases.shared_gradients,
    ),
    "requests unchanged": Check("A request's arrays are the caller's own: never write to them."),
    "shot noise": Check("Draw `self.shots` fresh, independent samples for every row."),
    "seeds": Check("Take all randomness from `self.rng`, anew for each job."),
}
"""Every check by name, each with the rule that a backend must keep to pass it."""


@dataclass(frozen=True)
class CheckResult:
    """One check's outcome. For a failure, ``detail`` gives a wrong value and the rule."""

    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


@dataclass(frozen=True, repr=False)
class Conformance(Displayed):
    """What `check_backend` found."""

    backend: str
    """The name of the backend that was checked."""
    results: tuple[CheckResult, ...]
    """One for each of `CHECKS`."""
    counterpart: "Conformance | None" = None
    """For a bare SDK name, the same checks on that SDK's own simulator."""

    @property
    def routes(self) -> list["Conformance"]:
        """This report, and then that of any counterpart."""
        return [self, self.counterpart] if self.counterpart else [self]

    @property
    def failures(self) -> list[CheckResult]:
        """The backend's own failed checks, without those of its counterpart."""
        return [result for result in self.results if result.status == "failed"]

    @property
    def passed(self) -> bool:
        """Whether no check failed, on the backend or on its counterpart."""
        return not any(route.failures for route in self.routes)

    @property
    def verdict(self) -> str:
        """How many checks passed, in words."""
        ran = sum(result.status != "skipped" for result in self.results)
        rest = f" {len(self.results) - ran} more did not apply." if ran < len(self.results) else ""
        rest += f" {self.counterpart.verdict}" if self.counterpart else ""
        return f"{self.backend} passed {ran - len(self.failures)} of {ran} checks.{rest}"

    def summary(self) -> dict[str, Any]:
        """The same as JSON data."""
        checks = [asdict(result) for result in self.results]
        more = {"counterpart": self.counterpart.summary()} if self.counterpart else {}
        return {"backend": self.backend, "passed": self.passed, "checks": checks, **more}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each check on each route: ``backend``, ``name``, ``status`` and ``detail``."""
        import pandas as pd

        return pd.DataFrame(
            {"backend": route.backend, **asdict(result)}
            for route in self.routes
            for result in route.results
        )

    def _shown(self) -> "pd.DataFrame":
        groups = self.to_frame().groupby(["backend", "status"], as_index=False)
        return groups.agg(checks=("name", ", ".join))

    def _notes(self) -> list[str]:
        return [self.verdict, *self._faults()]

    def _faults(self) -> list[str]:
        faults = [f"{f.name} on {r.backend}: {f.detail}" for r in self.routes for f in r.failures]
        if len(faults) > FEW_FAILURES:
            faults.append(
                "One fault can fail many checks, whose advice then misleads. Start with the "
                "simplest circuit that fails."
            )
        return faults

    def __str__(self) -> str:
        columns = [[result.status for result in route.results] for route in self.routes]
        grid = table(
            ["Check", *(r.backend for r in self.routes)], zip(CHECKS, *columns, strict=True)
        )
        return "\n".join([grid, "", *self._faults(), self.verdict])

    __repr__ = __str__
