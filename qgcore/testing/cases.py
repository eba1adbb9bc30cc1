"""Small circuits, each of which exposes one fault that SDKs invite.

A fault moves some probability by about a half or more, so that it shows through a device's noise.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from math import pi

import numpy as np
from numpy.typing import ArrayLike

from qgcore.backends import Capabilities, Request
from qgcore.execution import make_request
from qgcore.ir import (
    GATES,
    Angle,
    Circuit,
    Counts,
    Expectation,
    Fidelity,
    Gate,
    Measurement,
    Operation,
    Parameter,
    Prepare,
    Probabilities,
    Repeat,
    State,
    parameters,
)
from qgcore.summaries import counted
from qgcore.testing.reference import random_states, simulate

# The least widths at which names such as q10 sort before q2, and bits overflow an integer.
DENSE_WIDTH = 11
UNBOUNDED_WIDTH = 70

X, W = parameters("x", 12), parameters("w", 12)


@dataclass(frozen=True)
class Case:
    label: str
    request: Request
    expected: np.ndarray
    """From the reference simulator, before any backend has seen the request."""

    @property
    def n_qubits(self) -> int:
        """Including those that a SWAP test adds."""
        circuit = self.request.circuit
        is_doubled = circuit.measurement == Fidelity(method="swap")
        return 2 * circuit.n_qubits + 1 if is_doubled else circuit.n_qubits


@dataclass(frozen=True)
class Subject:
    """A backend in one mode, as far as the choice of cases goes."""

    able: Capabilities
    shots: int | None
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def is_exact(self) -> bool:
        return not (self.shots or self.able.noisy)

    def angles(self, *shape: int) -> np.ndarray:
        return self.rng.uniform(-pi, pi, shape)

    def states(self, rows: int, n_qubits: int) -> np.ndarray:
        return random_states(self.rng, rows, n_qubits)


Cases = Callable[[Subject], Iterable[Case]]


def case(
    label: str,
    n_qubits: int,
    operations: Iterable[Operation],
    measurement: Measurement | None = None,
    *,
    x: ArrayLike = ((),),
    w: ArrayLike = (),
    **states: ArrayLike,
) -> Case:
    """``x`` and ``w`` give values to the first of `X` and `W`. By default all qubits are read."""
    circuit = Circuit(
        n_qubits,
        operations,
        measurement or Probabilities(range(n_qubits)),
        inputs=X[: np.shape(x)[1]],
        weights=W[: np.size(w)],
    )
    request = make_request(circuit, x, w, states)
    return Case(label, request, simulate(request))


def layer(name: str, angles: Iterable[Angle]) -> list[Gate]:
    return [Gate(name, qubit, angle) for qubit, angle in enumerate(angles)]


def qubit_order(subject: Subject) -> Iterator[Case]:
    yield case("|100⟩", 3, [Gate("x", 0)])
    yield case("⟨Z⟩ of |110⟩", 3, [Gate("x", 0), Gate("x", 1)], Expectation.each_qubit("Z", 3))
    yield case("CX from qubit 2 to 1", 3, [Gate("x", 2), Gate("cx", (2, 1))])


def idle_qubits(subject: Subject) -> Iterator[Case]:
    yield case("|0100⟩", 4, [Gate("x", 1)])
    yield case("⟨Z⟩ of |001⟩", 3, [Gate("x", 2)], Expectation(["ZII", "IZZ", "III"]))
    yield case("no gates", 2, [])


def high_qubits(subject: Subject) -> Iterator[Case]:
    def gates(a: int, b: int, c: int) -> list[Gate]:
        return [Gate("x", c), Gate("ry", b, X[0]), Gate("cx", (b, a)), Gate("x", a)]

    able = subject.able
    width = able.max_qubits or UNBOUNDED_WIDTH
    width = max(3, min(width, DENSE_WIDTH) if able.dense else width)
    a, b, c = range(width - 3, width)
    rows = [[0.3], [pi / 2], [2.9]]
    wide = Circuit(width, gates(a, b, c), Probabilities([c, a, b]), inputs=X[:1])
    narrow = case("", 3, gates(0, 1, 2), Probabilities([2, 0, 1]), x=rows)
    yield Case(f"qubits {a} to {c}", make_request(wide, rows), narrow.expected)


def measured_qubits(subject: Subject) -> Iterator[Case]:
    gates = [Gate("x", 0), Gate("h", 2), Gate("z", 1)]
    for qubits in [(2, 0, 1), (1, 0), (2,)]:
        yield case(f"qubits {qubits} of |10+⟩", 3, gates, Probabilities(qubits))


def prepared_qubits(subject: Subject) -> Iterator[Case]:
    yield case("|10⟩ on qubits (2, 0)", 3, [Prepare((2, 0), [0, 0, 1, 0])])
    yield case("a state for each row", 3, [Prepare((1, 0))], initial=np.eye(4)[[1, 2, 0]])
    yield case("|+i⟩", 1, [Prepare(0, np.array([1, 1j]) / np.sqrt(2))], Expectation("Y"))
    if subject.is_exact:
        preparations = [Prepare((3, 0, 2)), Prepare(1, subject.states(1, 1)[0])]
        operations: list[Operation] = [*preparations, *layer("rx", subject.angles(4))]
        yield case("random states", 4, operations, initial=subject.states(3, 3))


def rotation_sign(subject: Subject) -> Iterator[Case]:
    gates = [Gate("h", 2), Gate("rx", 0, X[0]), Gate("ry", 1, X[0]), Gate("rz", 2, X[0])]
    yield case("RX, RY and RZ", 3, gates, Expectation(["YII", "IXI", "IIY"]), x=[[1.4], [-1.7]])
    yield case("RZZ", 2, [Gate("h", 0), Gate("rzz", (0, 1), 1.4)], Expectation("YI"))


def angle_units(subject: Subject) -> Iterator[Case]:
    gates = layer("ry", [X[0], W[0], 2.0])
    yield case("RY", 3, gates, Expectation.each_qubit("Z", 3), x=[[pi], [1.0], [20.0]], w=[2.5])
    gates = [Gate("h", 0), Gate("crx", (0, 1), X[0])]
    yield case("CRX, whose period is 4π", 2, gates, Expectation("XI"), x=[[2 * pi + 0.2], [-0.2]])


def affine_angles(subject: Subject) -> Iterator[Case]:
    gates = layer("ry", [3 * X[0], X[0] + 2, 2 - W[0] / 2])
    yield case("3x, x + 2 and 2 − w/2", 3, gates, Expectation.each_qubit("Z", 3), x=[[1]], w=[4])


def every_gate(subject: Subject) -> Iterator[Case]:
    for name, kind in GATES.items():
        if name in subject.able.gates:
            n = kind.n_qubits
            gate = Gate(name, np.roll(range(n), 1), X[0] if kind.takes_angle else None)
            angles = [X[1 + start : 1 + start + n] for start in range(0, 3 * n, n)]
            gates = [*layer("ry", angles[0]), *layer("rz", angles[1]), gate]
            yield case(name, n, gates + layer("rx", angles[2]), x=2 * subject.angles(4, 1 + 3 * n))


def repeated_blocks(subject: Subject) -> Iterator[Case]:
    block = Repeat([Gate("ry", 0, X[0]), Repeat([Gate("rx", 1, W[0])], 2)], 3)
    operations: list[Operation] = [block, Repeat([Gate("x", 0)], 0), Gate("cx", (0, 1))]
    yield case("3 × (RY, 2 × RX)", 2, operations, x=[[1.0], [0.1]], w=[0.5])


def parameter_order(subject: Subject) -> Iterator[Case]:
    # Bound in alphabetical order, x10 takes the place of x2, and the weights that of the inputs.
    gates = [
        Gate("ry", index % 3, angle) for group in (X, W) for index, angle in enumerate(group[::-1])
    ]
    x = pi * np.eye(12)[[1, 2, 10, 11]]
    yield case("twelve inputs", 3, gates, x=x, w=np.zeros(12))
    yield case("twelve weights", 3, gates, x=np.zeros((1, 12)), w=x[1])
    yield case("unused parameters", 1, layer("ry", [X[1]]), x=[[0, 3], [3, 0]], w=[1])


def shared_parameters(subject: Subject) -> Iterator[Case]:
    gates = [*layer("ry", [X[0], X[0], W[0]]), *layer("ry", [X[0], W[0], W[0]])]
    yield case("x and w in three gates each", 3, gates, x=[[1.5], [-1.2]], w=[1.4])


def batch_sizes(subject: Subject) -> Iterator[Case]:
    gates = [*layer("ry", X[:2]), Gate("cx", (0, 1))]
    x = np.array([[0.2, 3.0], [0.4, 0.3], [2.9, 0.5], [2.7, 2.8], [1.5, 0.1]])
    for rows in (1, 2, 4, 5):
        for measurement in (Probabilities((0, 1)), Expectation(["ZI", "IZ"])):
            yield case(f"{counted(rows, 'row')} on 2 qubits", 2, gates, measurement, x=x[:rows])
    yield case("rows that no gate tells apart", 1, [Gate("x", 0)], x=np.zeros((3, 1)))


def new_weights(subject: Subject) -> Iterator[Case]:
    for weight in (0.3, 2.8):
        yield case(f"the same circuit at w = {weight}", 1, layer("rx", W[:1]), w=[weight])


def pauli_bases(subject: Subject) -> Iterator[Case]:
    gates = [Gate("h", 0), Gate("cx", (0, 1)), Gate("s", 0), Gate("x", 1)]
    yield case("a Bell state", 2, gates, Expectation(["XY", "YX", "ZZ", "ZI", "XI"]))


def counts(subject: Subject) -> Iterator[Case]:
    if subject.shots:
        gates = [Gate("x", 0), Gate("ry", 1, X[0]), Gate("cx", (1, 2))]
        for qubits in [(0, 1, 2), (2, 0)]:
            yield case(f"qubits {qubits}", 3, gates, Counts(qubits), x=[[0.0], [pi / 2]])


def states(subject: Subject) -> Iterator[Case]:
    if subject.is_exact and State in subject.able.measurements:
        # Only declared gates, which arrive as they are, so the global phase must be right too.
        gates = random_gates(subject, [name for name in GATES if name in subject.able.gates] * 2)
        for rows in (1, 3):
            x, w = subject.angles(rows, 3), subject.angles(2)
            yield case("amplitudes, with their global phase", 4, gates, State(), x=x, w=w)


def fidelities(subject: Subject) -> Iterator[Case]:
    n = 2 if subject.is_exact else 1
    gates = [*layer("ry", X[:n]), Gate("s", 0)]
    for measurement in (Fidelity(), Fidelity(method="swap")):
        x, target = subject.angles(3, n), subject.states(3, n)
        yield case(f"method {measurement.method!r}", n, gates, measurement, x=x, target=target)


def single_precision(subject: Subject) -> Iterator[Case]:
    x, w = subject.angles(3, 2).astype(np.float32), subject.angles(2).astype(np.float32)
    yield case("float32", 2, [*layer("ry", X[:2]), *layer("rx", W[:2])], x=x, w=w)


def random_circuits(subject: Subject) -> Iterator[Case]:
    if subject.is_exact:
        for measurement in (Expectation(["XYZI", "IZZX", "YIIY"]), Probabilities((3, 0, 1))):
            gates = random_gates(subject, list(GATES))
            x, w = subject.angles(3, 3), subject.angles(2)
            yield case("the whole gate set", 4, gates, measurement, x=x, w=w)


def random_gates(subject: Subject, names: list[str]) -> list[Gate]:
    """The named gates in random order on 4 qubits, turned by three inputs and two weights."""
    rng, gates = subject.rng, []
    for name in rng.permutation(names).tolist():
        parameter: Parameter = (*X[:3], *W[:2])[rng.integers(5)]
        angle = rng.normal() * parameter + rng.normal() if GATES[name].takes_angle else None
        gates.append(Gate(name, rng.permutation(4)[: GATES[name].n_qubits], angle))
    return gates


def input_gradients(subject: Subject) -> Iterator[Case]:
    gates = [*layer("ry", X[:2]), Gate("cx", (0, 1))]
    x = np.array([[0.1, 1.5], [-1.6, 0.2], [3.0, 1.4]])
    for rows in (1, 2, 3) if subject.is_exact else (3,):
        yield case(f"{counted(rows, 'row')} on 2 qubits", 2, gates, Expectation("IZ"), x=x[:rows])


def weight_gradients(subject: Subject) -> Iterator[Case]:
    if subject.is_exact:
        gates = [Gate("rx" if i % 2 else "ry", i % 3, angle) for i, angle in enumerate(W[::-1])]
        gates = [*layer("ry", X[:3]), *gates, Gate("cx", (0, 2))]
        yield case("twelve weights", 3, gates, x=subject.angles(3, 3), w=subject.angles(12))


def shared_gradients(subject: Subject) -> Iterator[Case]:
    if subject.is_exact:
        x, w = subject.angles(3, 2), subject.angles(2)
        block = Repeat([Gate("rzz", (0, 1), 2 * X[0]), *layer("rx", [W[0], 1 - W[0]])], 3)
        operations: list[Operation] = [Prepare((1, 0)), block, Gate("cry", (1, 0), X[0])]
        given = {"initial": subject.states(3, 2), "target": subject.states(3, 2)}
        yield case("a repeated block's fidelity", 2, operations, Fidelity(), x=x, w=w, **given)
        yield from random_circuits(subject)


def coins(n_qubits: int) -> Request:
    """Equal rows that toss an independent coin on each qubit, 256 in all."""
    gates, x = layer("ry", [X[0]] * n_qubits), np.full((256 // n_qubits, 1), 1.3)
    return case("coins", n_qubits, gates, Counts(range(n_qubits)), x=x).request
