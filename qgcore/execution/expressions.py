"""Computes a circuit's expressions and embeddings, so that the later steps meet only parameters."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from qgcore.backends import Gradient, Request, check_memory
from qgcore.errors import InputError
from qgcore.execution.formulas import Formulas
from qgcore.ir import (
    Angle,
    Circuit,
    Expression,
    Gate,
    Parameter,
    Prepare,
    parameter_names,
    rewrite_gates,
)
from qgcore.ir.angles import format_angle


class _Part(NamedTuple):
    """Angles that are computed together: new inputs, new weights, or one embedding."""

    angles: list[Angle]
    formulas: Formulas
    kinds: frozenset[str]
    """Which of ``inputs`` and ``weights`` they depend on."""


class _Substitution(NamedTuple):
    circuit: Circuit
    inputs: _Part
    weights: _Part
    embeddings: dict[str, _Part]


class Binding:
    """``request`` is the original one, with a parameter for each expression and a named state for
    each embedding."""

    def __init__(self, original: Request) -> None:
        self._original, dtype = original, original.inputs.dtype
        circuit, by_row, shared, embeddings = _substitute(original.circuit)
        inputs, self._inputs_back = by_row.formulas.evaluate(original.inputs, original.weights)
        no_row = np.zeros((1, original.inputs.shape[1]))
        weights, self._weights_back = shared.formulas.evaluate(no_row, original.weights)
        with np.errstate(over="ignore"):
            inputs, weights = inputs.T.astype(dtype, "C"), weights.T.astype(dtype)
        _finite(inputs.T, by_row)
        _finite(weights.T, shared)

        states, self._embedded = dict(original.states), {}
        self.moving: dict[str, list[int]] = {}
        """For each embedded state whose gradient is needed, its amplitudes that may not be 0."""
        for name, part in embeddings.items():
            size = 2 ** circuit.state_widths[name]
            check_memory(
                32 * original.rows * size, "The embedded states", "Use fewer rows at once."
            )
            vectors, back = part.formulas.evaluate(original.inputs, original.weights)
            vectors, norms = _normalised(_finite(vectors, part))
            states[name] = np.zeros((original.rows, size), np.promote_types(dtype, np.complex64))
            states[name].real[:, : len(vectors)] = vectors.T
            if part.kinds & original.wrt:
                self._embedded[name] = vectors, norms, back
                self.moving[name] = [i for i, a in enumerate(part.angles) if a != 0]

        parts = {"inputs": by_row, "weights": shared}
        wrt = frozenset(kind for kind, part in parts.items() if part.kinds & original.wrt)
        self.request = Request(circuit, inputs, weights[0], states, wrt)

    def pull_back(self, inner: Gradient | None, by_states: Mapping[str, np.ndarray]) -> Gradient:
        """The original's gradient, from that of ``request`` and those of the `moving` states."""
        original = self._original
        parts = [Gradient(np.zeros(original.inputs.shape), np.zeros(len(original.weights)))]
        if inner and "inputs" in self.request.wrt:
            parts.append(self._inputs_back(inner.inputs.T))
        if inner and "weights" in self.request.wrt:
            parts.append(self._weights_back(inner.weights[:, None]))
        for name, (vectors, norms, back) in self._embedded.items():
            slopes = by_states[name].T[: len(vectors)]
            parts.append(back((slopes - (slopes * vectors).sum(axis=0) * vectors) / norms))
        gradient = Gradient(*(sum(field[1:], field[0]) for field in zip(*parts, strict=True)))
        for kind in original.wrt:
            _check_slopes(getattr(gradient, kind), getattr(original.circuit, kind))
        return gradient


@lru_cache(maxsize=64)
def _substitute(circuit: Circuit) -> _Substitution:
    inputs = frozenset(circuit.inputs)
    names: dict[Parameter | Expression, str] = {}

    def rename(gate: Gate) -> list[Gate]:
        if not isinstance(angle := gate.angle, Parameter | Expression):
            return [gate]
        name = names.setdefault(angle.core, f"_angle{len(names)}")
        return [Gate(gate.name, gate.qubits, Parameter(name, angle.scale, angle.offset))]

    def part(angles: list[Angle]) -> _Part:
        used = {name for angle in angles for name in parameter_names(angle)}
        kinds = frozenset("inputs" if name in inputs else "weights" for name in used)
        return _Part(angles, Formulas(angles, circuit), kinds)

    operations = []
    embeddings: dict[str, _Part] = {}
    for step in rewrite_gates(circuit.operations, rename):
        if isinstance(step, Prepare) and step.is_embedding:
            name = f"_embedded{len(embeddings)}"
            embeddings[name] = part(cast(list[Angle], list(step.state)))
            step = Prepare(step.qubits, name)
        operations.append(step)
    by_row = {a: name for a, name in names.items() if not inputs.isdisjoint(parameter_names(a))}
    shared = {a: name for a, name in names.items() if a not in by_row}
    plain = circuit.replace(operations=operations, inputs=by_row.values(), weights=shared.values())
    return _Substitution(plain, part(list(by_row)), part(list(shared)), embeddings)


def _finite(values: np.ndarray, part: _Part) -> np.ndarray:
    if not (is_finite := np.isfinite(values)).all():
        row, column = np.argwhere(~is_finite.T)[0]
        where = f"in row {row}" if "inputs" in part.kinds else "at these weights"
        raise InputError(
            f"The expression {format_angle(part.angles[column], 'g')} is {values[column, row]} "
            f"{where}. Keep its parameters within the range where it is defined."
        )
    return values


def _normalised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns at norm 1, in place, and their norms."""
    # Dividing by the largest first keeps the squares within range.
    largest = np.maximum(vectors.max(axis=0), -vectors.min(axis=0))
    if not largest.all():
        raise InputError(
            f"The amplitudes to embed are all zero in row {largest.argmin()}, so they are no "
            "state. Add a constant amplitude, or leave that row out."
        )
    vectors /= largest
    lengths = np.sqrt(np.einsum("ar,ar->r", vectors, vectors))
    vectors /= lengths
    return vectors, lengths * largest


def _check_slopes(slopes: np.ndarray, names: tuple[str, ...]) -> None:
    if not (is_finite := np.isfinite(slopes)).all():
        *row, column = np.argwhere(~is_finite)[0]
        raise InputError(
            f"An expression has no finite slope by {names[column]!r}"
            f"{f' in row {row[0]}' if row else ''}, as with sqrt at 0 or arccos at ±1. "
            "Keep that parameter away from the point."
        )
