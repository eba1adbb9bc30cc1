"""Evaluates many angles at once for many rows, and differentiates them in reverse mode."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qgcore.backends import Gradient
from qgcore.execution.sparse import SparseMatrix, sparse_matrix
from qgcore.ir import FUNCTIONS, Angle, Circuit, Expression, Parameter, parameter_names


class _Affine(NamedTuple):
    """Values that are each a weighted sum of the table's entries, plus a constant."""

    matrix: SparseMatrix
    transposed: SparseMatrix
    offsets: np.ndarray

    def __call__(self, table: np.ndarray) -> np.ndarray:
        values = self.matrix @ table
        values += self.offsets
        return values


class Formulas:
    """Angles in a circuit's parameters.

    A table holds the inputs, the weights and then each distinct expression, with a column for each
    row. Expressions of one depth and one function are computed together.
    """

    def __init__(self, angles: Sequence[Angle], circuit: Circuit) -> None:
        # The table holds only the parameters in use.
        used = {name for angle in angles for name in parameter_names(angle)}
        self._inputs, self._weights = (
            np.flatnonzero([name in used for name in kind])
            for kind in (circuit.inputs, circuit.weights)
        )
        names = [name for name in circuit.inputs + circuit.weights if name in used]
        self._places: dict[object, int] = {name: place for place, name in enumerate(names)}
        groups: dict[tuple[int, str], dict[Expression, None]] = defaultdict(dict)
        pending = [angle for angle in angles if isinstance(angle, Expression)]
        while pending:
            core = pending.pop().core
            if core not in (group := groups[core.depth, core.function]):
                group[core] = None
                pending += [part for part in core.arguments if isinstance(part, Expression)]
        ordered = [(key[1], list(groups[key])) for key in sorted(groups)]
        for core in (core for _, cores in ordered for core in cores):
            self._places[core] = len(self._places)

        self._steps = []
        for function, cores in ordered:
            start, arguments = self._places[cores[0]], [core.arguments for core in cores]
            # A sum is its one argument, and the affine map does the adding.
            sums = (
                [arguments]
                if function == "sum"
                else [map(_alone, a) for a in zip(*arguments, strict=True)]
            )
            places = slice(start, start + len(cores))
            self._steps.append((FUNCTIONS[function], places, [self._affine(s) for s in sums]))
        self._results = self._affine(map(_alone, angles))

    def evaluate(
        self, inputs: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, Callable[[np.ndarray], Gradient]]:
        """The angles in float64, as (angles, rows), and their pullback."""
        table = np.empty((len(self._places), len(inputs)))
        n_inputs, n_names = len(self._inputs), len(self._inputs) + len(self._weights)
        table[:n_inputs] = inputs.T if n_inputs == inputs.shape[1] else inputs.T[self._inputs]
        table[n_inputs:n_names] = weights[self._weights, None]
        with np.errstate(all="ignore"):
            for function, places, arguments in self._steps:
                table[places] = function.value(*(argument(table) for argument in arguments))
            values = self._results(table)

        @np.errstate(all="ignore")
        def pullback(cotangent: np.ndarray) -> Gradient:
            slopes = self._results.transposed @ cotangent
            for function, places, arguments in reversed(self._steps):
                at = [argument(table) for argument in arguments]
                for argument, slope in zip(arguments, function.slopes, strict=True):
                    if argument.matrix.nnz:
                        slopes += argument.transposed @ (slopes[places] * slope(*at))
            gradient = Gradient(np.zeros(inputs.shape[::-1]).T, np.zeros(len(weights)))
            gradient.inputs.T[self._inputs] = slopes[:n_inputs]
            gradient.weights[self._weights] = slopes[n_inputs:n_names].sum(axis=1)
            return gradient

        return values, pullback

    def _affine(self, sums: Iterable[Sequence[Angle]]) -> _Affine:
        scales, places, starts, offsets = [], [], [0], []
        for terms in sums:
            variables = [term for term in terms if isinstance(term, Parameter | Expression)]
            scales += [term.scale for term in variables]
            places += [
                self._places[t.name if isinstance(t, Parameter) else t.core] for t in variables
            ]
            starts.append(len(places))
            offsets.append(sum(getattr(term, "offset", term) for term in terms))
        shape = len(offsets), len(self._places)
        matrix = sparse_matrix((np.array(scales, float), np.array(places, int), starts), shape)
        return _Affine(matrix, matrix.T.tocsr(), np.array(offsets, float)[:, None])


def _alone(angle: Angle) -> tuple[Angle]:
    return (angle,)
