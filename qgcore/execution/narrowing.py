"""Runs a circuit as its light cones, where the whole would be slower or would not fit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from qgcore.backends import Backend, Gradient, Request, check_memory
from qgcore.backends.memory import memory_limit
from qgcore.errors import InputError
from qgcore.execution.cones import Cut, TooWide, cut
from qgcore.execution.plan import Evaluation, Plan, no_pullback
from qgcore.execution.sparse import sparse_matrix
from qgcore.ir import Counts, Expectation, Probabilities

# Up to these widths a circuit runs whole. Sampled cones do not share the shots of one run, so
# there the whole is kept for as long as it is practical.
WHOLE_QUBITS = 6
WHOLE_SAMPLED_QUBITS = 20

# Rough costs, to weigh against a backend's `seconds_per_row`.
SECONDS_PER_SHAPE = 2e-4
SECONDS_PER_VALUE = 1e-8
SECONDS_PER_SAMPLED_BIT = 5e-8

CHUNK_VALUES = 2**21


class Narrowing:
    def __init__(self, cones: Cut, backend: Backend) -> None:
        self._cut, self._backend = cones, backend
        self._values_per_row = cones.picks.size + sum(
            n_cones * (len(circuit.inputs) + sum(2**n for n in circuit.state_widths.values()))
            for circuit, n_cones, *_ in cones.shapes
        )
        self.rows_at_once = max(1, CHUNK_VALUES // self._values_per_row)

    def seconds(self, rows: int) -> float:
        shapes, per_row = self._cut.shapes, self._values_per_row * SECONDS_PER_VALUE
        per_row += sum(s.n_cones * self._backend.seconds_per_row(s.circuit) for s in shapes)
        if self._joins_samples:
            per_row += (self._backend.shots or 0) * self._cut.picks.size * SECONDS_PER_SAMPLED_BIT
        return rows * per_row + len(shapes) * SECONDS_PER_SHAPE

    def plan(self, request: Request) -> Plan:
        """Each shape's request has the rows of its first cone, then of its second, and so on."""
        shapes, rows, dtype = self._cut.shapes, request.rows, request.inputs.dtype
        angles, angles_back = self._cut.inputs.evaluate(request.inputs, request.weights)
        ends = np.cumsum([0] + [shape.n_cones * len(shape.circuit.inputs) for shape in shapes])
        requests = []
        for (circuit, n_cones, kept, has_weights), own in zip(
            shapes, np.split(angles, ends[1:]), strict=False
        ):
            inputs = _cones_as_rows(own, n_cones).astype(dtype, "C")
            states = {n: np.tile(request.states[n], (n_cones, 1)) for n in circuit.state_widths}
            wrt = request.wrt | {"inputs"} if has_weights and request.wrt else request.wrt
            requests.append(
                Request(
                    circuit,
                    inputs.reshape(n_cones * rows, inputs.shape[2]),
                    request.weights[kept],
                    states,
                    wrt,
                )
            )

        def finish(evaluations: Iterator[Evaluation]) -> Evaluation:
            evaluated = [next(evaluations) for _ in shapes]
            answers = [answer for answer, _ in evaluated]
            if isinstance(request.circuit.measurement, Counts):
                return [self._joined(answers, row, rows) for row in range(rows)], no_pullback
            blocks = [_rows_as_cones(a, s.n_cones) for a, s in zip(answers, shapes, strict=True)]
            factors = np.vstack([*blocks, np.ones((1, rows))])
            picked, shares = factors[self._cut.picks], self._cut.shares
            terms = picked.prod(axis=1)

            def pullback(cotangent: np.ndarray) -> Gradient:
                by_terms = cotangent.T if shares is None else shares @ cotangent.T
                by_factors = _by_factors(picked, by_terms, self._cut.picks, len(factors))
                parts = np.split(by_factors, np.cumsum([len(block) for block in blocks]))
                by_angles, by_weights = np.empty((ends[-1], rows)), np.zeros(len(request.weights))
                for shape, (_, back), part, start in zip(
                    shapes, evaluated, parts, ends, strict=False
                ):
                    slopes = _cones_as_rows(part, shape.n_cones).reshape(shape.n_cones * rows, -1)
                    gradient = back(slopes)
                    own = _rows_as_cones(gradient.inputs, shape.n_cones)
                    by_angles[start : start + len(own)] = own
                    by_weights[shape.weights] += gradient.weights
                through_angles = angles_back(by_angles)
                return Gradient(
                    through_angles.inputs.astype(dtype), by_weights + through_angles.weights
                )

            return (terms if shares is None else shares.T @ terms).T.astype(dtype, "C"), pullback

        return Plan(requests, finish)

    @property
    def _joins_samples(self) -> bool:
        return self._cut.picks.ndim == 1 and sum(shape.n_cones for shape in self._cut.shapes) > 1

    def _joined(self, answers: Sequence[Any], row: int, rows: int) -> dict[str, int]:
        """One row's counts. The cones are independent, so their shots are paired at random."""
        parts: list[Mapping[str, int]] = [own for answer in answers for own in answer[row::rows]]
        if not self._joins_samples:
            return dict(parts[0])
        picks, rng = self._cut.picks, self._backend.rng
        check_memory(
            4 * (self._backend.shots or 0) * len(picks), "These samples", "Use fewer shots."
        )
        columns = []
        for counts in parts:
            outcomes = np.frombuffer("".join(counts).encode(), np.uint8).reshape(len(counts), -1)
            columns.append(
                outcomes[rng.permutation(np.repeat(range(len(counts)), [*counts.values()]))]
            )
        samples = np.ascontiguousarray(np.hstack(columns)[:, picks]).view(f"S{len(picks)}")
        return dict(Counter(sample.decode() for sample in samples.ravel().tolist()))


def choose_narrowing(request: Request, backend: Backend, narrow: bool | None) -> Narrowing | None:
    """How to narrow the request, or None to run it whole."""
    circuit, able = request.circuit, backend.capabilities
    is_small = circuit.n_qubits <= WHOLE_QUBITS and able.max_qubits is None
    if narrow is False or not request.rows or (is_small and not narrow):
        return None
    is_exact_simulator = able.dense and able.is_ideal
    if not is_exact_simulator or not isinstance(
        circuit.measurement, Expectation | Probabilities | Counts
    ):
        if narrow:
            raise InputError(
                "Only expectations, probabilities and counts have light cones, and only on an "
                "exact state-vector simulator. Leave out narrow=True."
            )
        return None
    # A simulator needs the state and about one working copy.
    most = (memory_limit() // (4 * request.inputs.itemsize)).bit_length() - 1
    most = min(most, able.max_qubits or most)
    is_open = circuit.n_qubits <= most and not narrow
    if is_open and circuit.n_qubits <= (WHOLE_SAMPLED_QUBITS if backend.shots else WHOLE_QUBITS):
        return None
    whole_seconds = request.rows * backend.seconds_per_row(circuit)
    if is_open and whole_seconds < 2 * SECONDS_PER_SHAPE:
        return None
    cones = cut(circuit, circuit.n_qubits - 1 if is_open else most, bool(backend.shots))
    if isinstance(cones, TooWide):
        if is_open:
            return None
        raise InputError(
            f"The circuit has {circuit.n_qubits} qubits, and cannot be narrowed enough: its widest "
            f"light cone, that of {cones.observed}, has {cones.n_qubits} qubits, and "
            f"{backend.name!r} can hold {most} here. Use fewer qubits or layers, or local gates as "
            "in the ansatz 'brickwork', or the backend 'qiskit:matrix_product_state'."
        )
    narrowing = Narrowing(cones, backend)
    return None if is_open and narrowing.seconds(request.rows) > whole_seconds else narrowing


def _cones_as_rows(values: np.ndarray, n_cones: int) -> np.ndarray:
    """From (cones × columns, rows) to (cones, rows, columns)."""
    return values.reshape(n_cones, len(values) // n_cones, values.shape[1]).transpose(0, 2, 1)


def _rows_as_cones(values: np.ndarray, n_cones: int) -> np.ndarray:
    """From (cones × rows, columns) to (cones × columns, rows)."""
    rows, columns = len(values) // n_cones, values.shape[1]
    return (
        values.reshape(n_cones, rows, columns).transpose(0, 2, 1).reshape(n_cones * columns, rows)
    )


def _by_factors(
    picked: np.ndarray, by_terms: np.ndarray, picks: np.ndarray, n_factors: int
) -> np.ndarray:
    """A product's slope by each factor is the product of those before it and those after it."""
    slopes = np.repeat(by_terms[:, None], picked.shape[1], axis=1).astype(float, copy=False)
    slopes[:, 1:] *= np.cumprod(picked[:, :-1], axis=1)
    slopes[:, :-1] *= np.cumprod(picked[:, :0:-1], axis=1)[:, ::-1]
    places = picks.ravel() % n_factors, np.arange(picks.size)
    return sparse_matrix((np.ones(picks.size), places), (n_factors, picks.size)) @ slopes.reshape(
        picks.size, -1
    )
