"""How a user's circuit becomes an embedding: what it brings itself, and what QFE supplies."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from qgcore.errors import InputError
from qgcore.ir import (
    Circuit,
    Counts,
    Expectation,
    Expression,
    Gate,
    Parameter,
    PauliString,
    Probabilities,
    parameter_names,
    parameters,
)

Measure = Literal["exp", "probs"]

MAX_QUBITS = MAX_LAYERS = 1_000
"""Of a circuit that is built from an ansatz or a function."""

MOST_USUAL_OUTCOME_QUBITS = 10
"""Past this, nothing with 2**n values a node is chosen unless the user asks for it."""


def with_encoding(ansatz: Circuit) -> Circuit:
    """RY(x_i) on each qubit i, and then the ansatz. Any inputs that it has are those angles."""
    if len(ansatz.inputs) not in (0, ansatz.n_qubits):
        raise InputError(
            f"An ansatz on {ansatz.n_qubits} qubits has 0 or {ansatz.n_qubits} inputs, not "
            f"{len(ansatz.inputs)}. Declare trainable parameters as weights."
        )
    if ansatz.preparations:
        raise InputError(
            "An ansatz cannot prepare a state: the node's angles do that. Remove the preparation, "
            "or give the circuit inputs of its own."
        )
    prefix = "x"
    while any(name.startswith(prefix) for name in ansatz.weights):
        prefix = f"_{prefix}"
    angles = [Parameter(name) for name in ansatz.inputs] or parameters(prefix, ansatz.n_qubits)
    encoding = [Gate("ry", qubit, angle) for qubit, angle in enumerate(angles)]
    return ansatz.replace(operations=[*encoding, *ansatz.operations], inputs=angles)


def as_embedding(circuit: Circuit) -> Circuit:
    """A circuit with inputs as it is, and one without them after QFE's encoding."""
    if not isinstance(circuit.measurement, Expectation | Probabilities | Counts | None):
        raise InputError(
            f"An embedding is made of expectations or probabilities, and this circuit measures a "
            f"{type(circuit.measurement).__name__}. Replace or remove its measurement."
        )
    if circuit.state_widths:
        raise InputError(
            f"The circuit needs the state {min(circuit.state_widths)!r} at run time, which graphs "
            "do not supply. Give that Prepare its amplitudes, or make them inputs."
        )
    return circuit if circuit.inputs else with_encoding(circuit)


def measured(circuit: Circuit, measure: Measure | None = None) -> Circuit:
    """The circuit with its own observables, or else ⟨Z⟩ or probabilities of its measured qubits.

    A circuit that measures nothing has all its qubits measured.
    """
    measure = measure or usual_measure(circuit)
    if isinstance(circuit.measurement, Expectation):
        if measure == "probs":
            raise InputError(
                "This circuit has observables of its own, so it gives no probabilities. "
                "Use the embedder qfe-exp, or remove its observables."
            )
        return circuit
    qubits = _measured_qubits(circuit)
    if measure == "probs":
        return circuit.replace(measurement=Probabilities(qubits))
    return circuit.replace(measurement=z_products(([qubit] for qubit in qubits), circuit.n_qubits))


def z_products(groups: Iterable[Sequence[int]], n_qubits: int) -> Expectation:
    """For each group of qubits, the product of their Z."""
    return Expectation(PauliString.on("Z" * len(own), own).dense(n_qubits) for own in groups)


def usual_measure(circuit: Circuit) -> Measure:
    """Probabilities, unless the circuit has observables or too many outcomes."""
    is_wide = len(_measured_qubits(circuit)) > MOST_USUAL_OUTCOME_QUBITS
    return "exp" if is_wide or isinstance(circuit.measurement, Expectation) else "probs"


def has_frequencies(circuit: Circuit) -> bool:
    """Whether inputs enter only as multiples in angles, so that outputs are Fourier series."""
    formulas = (angle for angle in circuit.angles if isinstance(angle, Expression))
    inside = {name for angle in formulas for name in parameter_names(angle)}
    return not circuit.embeddings and inside.isdisjoint(circuit.inputs)


def suited_embedders(names: Iterable[str], circuit: Circuit) -> list[str]:
    """Those of a study's usual embedders that can stand beside this circuit."""
    is_narrow = len(circuit.inputs) <= MOST_USUAL_OUTCOME_QUBITS
    suits = {
        "qfe-probs": usual_measure(circuit) == "probs",
        "mlp-2d": is_narrow,
        "fourier": is_narrow and has_frequencies(circuit),
    }
    return [name for name in names if suits.get(name, True)]


def centres_and_scales(circuit: Circuit) -> tuple[np.ndarray, np.ndarray]:
    """Each output's mean and standard deviation in one shot of a fully mixed state."""
    if not isinstance(circuit.measurement, Expectation):
        chances = np.full(count := 2 ** len(_measured_qubits(circuit)), 1 / count)
        return chances, np.sqrt(chances * (1 - chances))
    centres, squares = [], []
    for observable in circuit.measurement.sums:
        centres.append(sum(term.coefficient for term in observable.terms if not term.qubits))
        squares.append(sum(term.coefficient**2 for term in observable.terms if term.qubits) or 1)
    return np.array(centres, dtype=float), np.sqrt(squares)


def _measured_qubits(circuit: Circuit) -> tuple[int, ...]:
    return getattr(circuit.measurement, "qubits", tuple(range(circuit.n_qubits)))
