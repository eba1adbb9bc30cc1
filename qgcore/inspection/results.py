"""What an inspection found, in words and as data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from qgcore.inspection.estimates import BINS, Fidelities, SampledValue, Spreads
from qgcore.ir import Circuit, Gate
from qgcore.ir.drawing import describe_size, draw_corner
from qgcore.spending.cost import two_qubit_depth
from qgcore.storage import versions
from qgcore.summaries import Displayed, counted, plain, table

if TYPE_CHECKING:
    import pandas as pd

HEADER = ("Measure", "Value", "For comparison")
PLATEAU_DECAY = 1.2
"""A variance that shrinks by this factor with each qubit is called exponential."""
BLIND_SHARE = 0.99
"""With more of Haar's fidelities in the first bin, the histogram tells little apart."""


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Displayed):
    """What `inspect_circuit` returns. A figure is None if ``missing`` says why."""

    name: str
    circuit: Circuit
    """With the measurement that was inspected."""
    shots: int
    spreads: Spreads | None
    by_width: dict[int, SampledValue]
    """The gradient's variance for each number of qubits."""
    fidelities: Fidelities | None
    entanglement: SampledValue | None
    missing: dict[str, str]
    settings: dict[str, Any]

    @property
    def spread(self) -> float | None:
        """The median output's standard deviation over random inputs."""
        return float(np.median(self.spreads.signal)) if self.spreads else None

    @property
    def shot_noise(self) -> float | None:
        """The median output's standard error from ``shots`` shots."""
        return float(np.median(self.spreads.one_shot)) / self.shots**0.5 if self.spreads else None

    @property
    def gradient_variance(self) -> float | None:
        own = self.by_width.get(self.circuit.n_qubits)
        return float(own.value) if own else None

    @property
    def gradient_decay(self) -> float | None:
        """By what factor the variance shrinks with each added qubit, by a fit to its log."""
        points = [(width, each.value) for width, each in self.by_width.items() if each.value]
        if len(points) < 3:
            return None
        widths, values = np.transpose(points)
        return float(np.exp(-np.polyfit(widths, np.log(values), 1)[0]))

    @property
    def expressibility(self) -> float | None:
        """The divergence of its states' fidelities from Haar's. Lower is more expressive."""
        return float(self.fidelities.divergence.value) if self.fidelities else None

    @property
    def entangling_capability(self) -> float | None:
        """The mean Meyer–Wallach entanglement of its states, from 0 to 1."""
        return float(self.entanglement.value) if self.entanglement else None

    @property
    def size(self) -> dict[str, int]:
        circuit = self.circuit
        counts = circuit.gate_counts
        return {
            "qubits": circuit.n_qubits,
            "inputs": len(circuit.inputs),
            "weights": len(circuit.weights),
            "gates": circuit.n_gates,
            "entangling_gates": sum(counts[gate] for gate in counts if gate.is_entangling),
            "depth": _depth(circuit.gates()),
            "two_qubit_depth": two_qubit_depth(circuit),
        }

    @property
    def title(self) -> str:
        size = self.size
        depths = f"depth {size['depth']:,}, two-qubit depth {size['two_qubit_depth']:,}"
        return f"{self.name}: {describe_size(self.circuit)}, {depths}"

    @property
    def findings(self) -> list[tuple[str, bool]]:
        """Sentences, each with whether it is good news."""
        found = []
        if self.spreads:
            noise = self.spreads.one_shot / self.shots**0.5
            clear = int((self.spreads.signal > np.maximum(noise, 1e-12)).sum())
            text = (
                f"Outputs that vary with the inputs by more than the noise of "
                f"{counted(self.shots, 'shot')}: {clear:,} of {len(noise):,}."
            )
            found.append((text, 2 * clear > len(noise)))
        if self.gradient_variance == 0:
            found.append(("No weight changes the outputs that were tried.", False))
        elif (decay := self.gradient_decay) is not None:
            is_flat = decay < PLATEAU_DECAY
            trend = "shows no steep fall" if is_flat else f"shrinks {decay:.2g}× with each qubit"
            span = f"from {min(self.by_width)} to {max(self.by_width):,} qubits"
            sign = "" if is_flat else ", which is the sign of a barren plateau"
            found.append((f"The gradient's variance {trend} {span}{sign}.", is_flat))
        return found

    @property
    def notes(self) -> list[str]:
        names: dict[str, list[str]] = {}
        for name, reason in self.missing.items():
            names.setdefault(reason, []).append(name)
        notes = [f"Not computed: {', '.join(each)}. {reason}" for reason, each in names.items()]
        if self.spreads and not self.circuit.inputs:
            notes.insert(0, "The circuit has no inputs, so its spread is taken after QFE's RY(x).")
        if self.fidelities and np.exp(self.fidelities.haar_logs[0]) > BLIND_SHARE:
            notes.append(
                f"At this width nearly all fidelities fall in the first of {BINS} bins, so an "
                "expressibility near 0 says little. Compare circuits on 8 qubits or fewer."
            )
        return notes

    def rows(self) -> list[tuple[str, str, str]]:
        """The cells under `HEADER`."""
        rows, n_qubits = [], self.circuit.n_qubits
        if self.spreads:
            beside = (
                f"shot noise {self.shot_noise:.2g}; best output {self.spreads.signal.max():.2g}"
            )
            rows.append(("Spread of an output", f"{self.spread:.2g}", beside))
        if own := self.by_width.get(n_qubits):
            width, narrowest = next(iter(self.by_width.items()))
            beside = f"{narrowest.value:.2g} on {width} qubits" if width != n_qubits else ""
            rows.append(("Gradient variance", _with_error(own), beside))
        if self.fidelities:
            value = _with_error(self.fidelities.divergence)
            rows.append(
                ("Expressibility (KL)", value, "0 for uniformly random states; lower is better")
            )
        if self.entanglement:
            haar = f"{1 - 3 / (2**n_qubits + 1):.3g} for uniformly random states"
            rows.append(("Entangling capability", _with_error(self.entanglement), haar))
        return rows

    def to_frame(self) -> "pd.DataFrame":
        """A row for each figure that was computed, with any standard error.

        The gradient's variance has a row for each number of qubits.
        """
        import pandas as pd

        own = self.circuit.n_qubits
        sampled = [
            *(("gradient_variance", width, each) for width, each in self.by_width.items()),
            ("expressibility", own, self.fidelities and self.fidelities.divergence),
            ("entangling_capability", own, self.entanglement),
        ]
        plain_figures = ("spread", "shot_noise") if self.spreads else ()
        rows = [(name, own, getattr(self, name), np.nan) for name in plain_figures]
        rows += [(name, width, each.value, each.error) for name, width, each in sampled if each]
        return pd.DataFrame(rows, columns=["measure", "qubits", "value", "error"])

    def _shown(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows(), columns=list(HEADER))

    def _notes(self) -> list[str]:
        return [self.title, *(text for text, _ in self.findings), *self.notes]

    def summary(self) -> dict[str, Any]:
        """What ``qg inspect --json`` prints."""
        figures = (
            "spread", "shots", "shot_noise", "gradient_variance", "gradient_decay",
            "expressibility", "entangling_capability", "missing",
        )  # fmt: skip
        divergence = self.fidelities and self.fidelities.divergence
        details = {
            "output_spreads": self.spreads and self.spreads.signal,
            "by_width": [
                {"qubits": width, "gradient_variance": value, "error": error, "samples": samples}
                for width, (value, error, samples) in self.by_width.items()
            ],
            "expressibility_error": divergence and divergence.error,
            "entangling_capability_error": self.entanglement and self.entanglement.error,
            "versions": versions(),
        }
        found = {name: getattr(self, name) for name in figures}
        return plain({"circuit": self.name} | self.size | found | details | self.settings)

    def __str__(self) -> str:
        words = "\n".join([*(text for text, _ in self.findings), *self.notes])
        parts = [
            self.title,
            draw_corner(self.circuit, 12, 99),
            self.rows() and table(HEADER, self.rows()),
            words,
        ]
        return "\n\n".join(str(part) for part in parts if part)

    __repr__ = __str__


def _with_error(estimate: SampledValue) -> str:
    return f"{estimate.value:.3g} ± {estimate.error:.1g}"


def _depth(gates: Iterable[Gate]) -> int:
    depths: dict[int, int] = {}
    for gate in gates:
        depths |= dict.fromkeys(gate.qubits, 1 + max(depths.get(q, 0) for q in gate.qubits))
    return max(depths.values(), default=0)
