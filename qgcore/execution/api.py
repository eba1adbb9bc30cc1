"""`run` and `differentiate`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qgcore.backends import Backend, Gradient, Pullback, Request, get_backend
from qgcore.errors import InputError, check_choice
from qgcore.execution import pipeline
from qgcore.execution.checks import check_runnable, make_request
from qgcore.execution.gradients import GRADIENT_METHODS, GradientMethod
from qgcore.ir import Circuit, Counts, State


def run(
    circuit: Circuit,
    inputs: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    *,
    states: Mapping[str, ArrayLike] | None = None,
    backend: str | Backend = "native",
    reuse: bool | None = None,
    narrow: bool | None = None,
) -> Any:
    """The circuit's measurement for each row: an array or, for `Counts`, a list of dicts.

    Args:
        inputs: (rows, len(circuit.inputs)). In float32, they ask for single precision.
        weights: len(circuit.weights) values, in any shape.
        states: Amplitudes for each state that the circuit names: one vector, or one for each row.
        backend: A name, or what `get_backend` returned. Its ``usage`` counts what ran.
        reuse: Overrides the backend's own ``reuse`` for this call.
        narrow: Whether to run the circuit as its light cones. By default it does on an exact
            simulator, where that is quicker or the whole circuit would not fit.

    >>> from qgcore.ir import Expectation, Gate, Parameter
    >>> circuit = Circuit(1, [Gate("ry", 0, Parameter("x"))], Expectation("Z"), inputs=["x"])
    >>> run(circuit, [[0.0], [np.pi]]).round(9).tolist()
    [[1.0], [-1.0]]
    """
    request = make_request(circuit, inputs, weights, states, wrt=())
    return run_all([request], backend, reuse=reuse, narrow=narrow)[0]


def run_all(
    requests: Sequence[Request],
    backend: str | Backend = "native",
    *,
    reuse: bool | None = None,
    narrow: bool | None = None,
) -> list[Any]:
    """`run` for several requests from `make_request`, which hardware receives as one job."""
    backend = get_backend(backend)
    for request in requests:
        check_runnable(request, backend)
    return pipeline.answer(requests, backend, pipeline.Shortcuts(reuse, narrow))


def differentiate(
    circuit: Circuit,
    inputs: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    *,
    states: Mapping[str, ArrayLike] | None = None,
    backend: str | Backend = "native",
    reuse: bool | None = None,
    narrow: bool | None = None,
    gradient: GradientMethod = "auto",
    wrt: Collection[str] = ("inputs", "weights"),
) -> tuple[np.ndarray, Pullback]:
    """What `run` gives, and a function from ∂loss/∂values to the loss's `Gradient`.

    Args:
        gradient: ``backend`` is the backend's own method. ``shift`` is parameter shift: exact, at
            two circuits for each gate. ``difference`` moves each parameter, at two circuits for
            each. ``spsa`` moves all at once, at two circuits in all. ``auto`` takes the backend's
            own, else shifts, or differences where answers are exact and shifts cost much more.
        wrt: Which gradients are needed. One that is left out costs nothing and has no columns.

    >>> from qgcore.ir import Expectation, Gate, Parameter
    >>> circuit = Circuit(1, [Gate("rx", 0, Parameter("w"))], Expectation("Z"), weights=["w"])
    >>> values, pullback = differentiate(circuit, weights=[np.pi / 2])
    >>> pullback(np.ones_like(values)).weights.round(9).tolist()
    [-1.0]
    """
    check_choice("gradient method", gradient, GRADIENT_METHODS)
    backend = get_backend(backend)
    request = make_request(circuit, inputs, weights, states, wrt)
    if isinstance(circuit.measurement, Counts):
        raise InputError("Counts have no gradient. Measure Probabilities instead.")
    check_runnable(request, backend)
    values, inner = pipeline.answer_with_pullback(
        request, backend, pipeline.Shortcuts(reuse, narrow), gradient
    )
    if isinstance(circuit.measurement, State):
        values = values.copy()  # A simulator may keep these very states for its way back.

    def pullback(cotangent: np.ndarray) -> Gradient:
        cotangent = np.asarray(cotangent, values.dtype)
        if cotangent.shape != values.shape:
            raise InputError(f"The pullback takes shape {values.shape}, not {cotangent.shape}.")
        by_inputs, by_weights = inner(cotangent)
        dtype = request.inputs.dtype
        return Gradient(
            np.asarray(by_inputs if "inputs" in request.wrt else by_inputs[:, :0], dtype),
            np.asarray(by_weights if "weights" in request.wrt else by_weights[:0], dtype),
        )

    return values, pullback
