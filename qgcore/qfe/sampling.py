"""Trying a circuit on values of our own choosing: which values, and how long they take."""

from itertools import product
from math import pi

import numpy as np

from qgcore.backends import Backend
from qgcore.errors import InputError
from qgcore.execution import make_request
from qgcore.execution.expressions import Binding
from qgcore.execution.narrowing import choose_narrowing
from qgcore.ir import FUNCTIONS, Circuit, Expression, fold

# A full turn, or else ranges that suit functions such as arccos, log and sqrt.
_INSIDE = ((-0.9, 0.9), (0.1, 0.9))
INPUT_RANGES = ((-pi, pi), *_INSIDE)
WEIGHT_RANGES = ((0, 2 * pi), *_INSIDE)
TRIALS = 4_096

Range = tuple[float, float]


def finite_ranges(circuit: Circuit) -> tuple[Range, Range]:
    """The widest usual ranges of inputs and of weights in which every angle is finite."""
    formulas = [angle for angle in circuit.angles if isinstance(angle, Expression)]
    functions = {name: function.value for name, function in FUNCTIONS.items()}
    rng = np.random.default_rng(0)
    for of_weights, of_inputs in product(WEIGHT_RANGES, INPUT_RANGES):
        ranges = dict.fromkeys(circuit.inputs, of_inputs)
        ranges |= dict.fromkeys(circuit.weights, of_weights)
        values = {name: rng.uniform(*ranges[name], TRIALS) for name in ranges if formulas}
        with np.errstate(all="ignore"):
            if all(np.isfinite(fold(f, values.__getitem__, functions)).all() for f in formulas):
                return of_inputs, of_weights
    raise InputError(
        "Some of this circuit's angles are not finite for random values, even from 0.1 to 0.9. "
        "Scale its parameters, or give it values of your own from Python."
    )


def seconds_per_row(circuit: Circuit, backend: Backend, rows: int) -> float:
    """Roughly, in a batch of ``rows``, as light cones or whole. Too wide a circuit is an error."""
    rng, (of_inputs, of_weights) = np.random.default_rng(0), finite_ranges(circuit)
    inputs = rng.uniform(*of_inputs, (rows, len(circuit.inputs)))
    request = make_request(circuit, inputs, rng.uniform(*of_weights, len(circuit.weights)), wrt=())
    request = Binding(request).request if circuit.has_expressions else request
    cones = choose_narrowing(request, backend, None)
    return cones.seconds(rows) / rows if cones else backend.seconds_per_row(request.circuit)
