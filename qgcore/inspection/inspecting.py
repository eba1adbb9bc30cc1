"""`inspect_circuit`: makes each estimate that a circuit allows, and notes why not the others."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any, get_args

from qgcore.backends.base import MAX_SHOTS
from qgcore.errors import InputError, check_choice, check_count
from qgcore.inspection.estimates import Estimator
from qgcore.inspection.results import Inspection
from qgcore.ir import Circuit, Counts, Expectation, Probabilities
from qgcore.progress import report
from qgcore.qfe.loading import open_circuit
from qgcore.qfe.own_circuits import Measure, as_embedding, measured, usual_measure
from qgcore.qfe.sampling import finite_ranges
from qgcore.seeds import random_stream

WIDTHS = (2, 4, 6, 8, 10, 12, 16, 20, 32, 64, 128, 256, 512)
LEAST_SPAN = 12
"""The plot against width reaches this far, however narrow the circuit itself."""
OTHER_WIDTHS_SHARE = 0.2
"""Of the time and the samples for one estimate."""
MOST_OUTCOME_QUBITS = 14
MAX_SAMPLES = 1_000_000


def inspect_circuit(
    circuit: Any,
    *,
    qubits: int | None = None,
    layers: int | None = None,
    measure: Measure | None = None,
    shots: int = 1024,
    samples: int = 5_000,
    seconds: float = 10,
    seed: int = 0,
) -> Inspection:
    """A circuit's size, signal, gradient variance, expressibility and entangling capability.

    Args:
        circuit: Anything that `load_circuit` takes, with ``qubits`` and ``layers`` as there.
        measure: ``exp`` or ``probs``. By default it is the circuit's own, or ⟨Z⟩ on each qubit.
        shots: The number whose noise stands beside the outputs' spread. Nothing is sampled.
        samples: The most random draws of the parameters for each estimate.
        seconds: Roughly the time allowed for each. A slow circuit gets fewer draws, and an
            estimate with too few is left out, with the reason in ``missing``.

    >>> inspect_circuit("brickwork", qubits=2, layers=1, samples=100).entangling_capability
    0.0
    """
    check_count("shots", shots, most=MAX_SHOTS)
    check_count("samples", samples, least=10, most=MAX_SAMPLES)
    if not isinstance(seconds, Real) or not 0 < float(seconds) < inf:
        raise InputError(f"seconds must be a number above 0, not {seconds!r}.")
    if measure is not None:
        check_choice("measure", measure, get_args(Measure))
    source = open_circuit(circuit)
    own = source.build(qubits, layers)
    if own.state_widths:
        raise InputError(
            f"The circuit needs the state {min(own.state_widths)!r} at run time. To inspect it, "
            "give each Prepare its amplitudes, and measure something other than a fidelity."
        )
    measure = measure or (usual_measure(own) if _has_outputs(own) else "exp")
    outputs = _with_outputs(own, measure)
    finite_ranges(own)  # Without them there is nothing to estimate.
    estimator, missing = Estimator(random_stream(seed), samples, seconds), {}
    widths = [width for width in WIDTHS if width < max(own.n_qubits, LEAST_SPAN + 1)]
    widths = [width for width in widths if source.has_width and width != own.n_qubits]
    steps = iter(range(total := 4 + len(widths)))

    def attempt(name: str, estimate: Callable[..., Any], *arguments: Any) -> Any:
        report("Inspecting", next(steps), total, name)
        try:
            return estimate(*arguments)
        except InputError as error:
            missing[name] = str(error)
            return None

    def at_width(width: int) -> Any:
        share = OTHER_WIDTHS_SHARE
        quick = replace(estimator, samples=max(10, int(share * samples)), seconds=share * seconds)
        return quick.gradient_variance(_with_outputs(source.build(width, layers), measure))

    spreads = attempt("spread", lambda: estimator.spreads(as_embedding(outputs)))
    variances = {own.n_qubits: attempt("gradient variance", estimator.gradient_variance, outputs)}
    fidelities = attempt("expressibility", estimator.fidelities, own)
    entanglement = attempt("entangling capability", estimator.entanglement, own)
    for width in widths if own.weights else ():
        variances[width] = attempt(f"width {width}", at_width, width)
    if not source.has_width and own.weights:
        missing["other widths"] = (
            "This circuit has a fixed width. To see the trend, give a function of n_qubits."
        )
    report("Inspecting", total, total)
    by_width = {width: variances[width] for width in sorted(variances) if variances[width]}
    settings = {"measure": measure, "samples": samples, "seconds": seconds, "seed": seed}
    return Inspection(
        source.name, outputs, shots, spreads, by_width, fidelities, entanglement, missing, settings
    )


def _has_outputs(circuit: Circuit) -> bool:
    return isinstance(circuit.measurement, Expectation | Probabilities | Counts)


def _with_outputs(circuit: Circuit, measure: Measure) -> Circuit:
    circuit = measured(circuit, measure)
    if len(getattr(circuit.measurement, "qubits", ())) > MOST_OUTCOME_QUBITS:
        raise InputError(
            f"Probabilities are inspected on up to {MOST_OUTCOME_QUBITS} qubits. Use --measure exp."
        )
    return circuit
