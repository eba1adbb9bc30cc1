"""Gates for what other toolkits write in one step: controls, powers, matrices and evolutions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from qgcore.errors import InputError
from qgcore.ir.angles import Angle, Expression, Parameter, apply_function
from qgcore.ir.controls import control, controlled_phase
from qgcore.ir.decomposition import rewrite_gates
from qgcore.ir.gates import Gate, gate_matrix
from qgcore.ir.operations import MAX_GATES, Repeat, inverse, unroll
from qgcore.ir.paulis import PauliSum, pauli_rotation
from qgcore.ir.preparation import along_gray_code

MAX_MATRIX_QUBITS = 8
"""The widest matrix that is turned into gates. It takes about 4**(n + 1) of them."""

_NEGLIGIBLE = 1e-14

Term = tuple[str, Sequence[int], Angle]
"""Pauli letters, the qubits that they act on, and a coefficient."""


@dataclass(frozen=True)
class Unitary:
    """A piece of a circuit, as a converter builds it: its gates and its global phase.

    The phase is the sum of ``phases``. It is kept because it matters once the piece is controlled.

    >>> minus_one = Unitary(phases=(np.pi,))
    >>> minus_one.controlled([0]).gates
    (Gate(name='p', qubits=(0,), angle=3.141592653589793),)
    """

    gates: tuple[Gate | Repeat, ...] = ()
    phases: tuple[Angle, ...] = ()

    @classmethod
    def gate(cls, name: str, qubits: int | Iterable[int], angle: Angle | None = None) -> "Unitary":
        return cls((Gate(name, qubits, angle),))

    @classmethod
    def join(cls, parts: Iterable["Unitary"]) -> "Unitary":
        """The parts, one after another."""
        gates: list[Gate | Repeat] = []
        phases: list[Angle] = []
        for part in parts:
            gates += part.gates
            phases += part.phases
            check_size(len(gates))
        fixed = sum(phase for phase in phases if _is_fixed(phase))
        varying = [phase for phase in phases if not _is_fixed(phase)]
        return cls(tuple(gates), (*varying, fixed) if fixed else tuple(varying))

    @classmethod
    def rotation(cls, pauli: str, qubits: Sequence[int], angle: Angle) -> "Unitary":
        """exp(−i·angle·P/2), where P has a letter for each of ``qubits``."""
        if not pauli.strip("I"):
            return cls(phases=(-angle / 2,))
        return cls((pauli_rotation(pauli, qubits, angle),))

    @classmethod
    def euler(cls, qubit: int, theta: Angle, phi: Angle, lam: Angle) -> "Unitary":
        """The gate U(θ, φ, λ) of Qiskit and OpenQASM, whose first entry is real."""
        turns = (("rz", lam), ("ry", theta), ("rz", phi))
        gates = tuple(Gate(name, qubit, angle) for name, angle in turns if angle != 0)
        return cls(gates, (phi / 2, lam / 2))

    @classmethod
    def from_matrix(cls, matrix: np.ndarray, qubits: Sequence[int]) -> "Unitary":
        """A unitary matrix, in which the first of ``qubits`` is the most significant."""
        _check_matrix_width(len(qubits))
        matrix, identity = np.asarray(matrix, dtype=complex), np.eye(2 ** len(qubits))
        if matrix.shape != identity.shape or not np.allclose(
            matrix @ matrix.conj().T, identity, atol=1e-6
        ):
            raise InputError(
                f"The matrix on qubits {list(qubits)} is not unitary, so it cannot be built from "
                "gates. Correct it, or remove it."
            )
        return cls.join(_shannon(matrix, qubits))

    @classmethod
    def diagonal(cls, energies: np.ndarray, qubits: Sequence[int], time: Angle = 1.0) -> "Unitary":
        """exp(−i·time·energy) on each basis state."""
        parts = []
        for last in reversed(range(len(qubits))):
            low, high = energies[::2], energies[1::2]
            parts.append(_multiplexed("rz", low - high, qubits[:last], qubits[last], time))
            energies = (low + high) / 2
        return cls.join([*parts, cls(phases=(-float(energies[0]) * time,))])

    @classmethod
    def exponential(cls, hermitian: np.ndarray, qubits: Sequence[int], time: Angle) -> "Unitary":
        """exp(−i·time·H) for a Hermitian matrix H."""
        energies, vectors = np.linalg.eigh(hermitian)
        if _is_fixed(time):
            turned = vectors * np.exp(-1j * energies * time)
            return cls.from_matrix(turned @ vectors.conj().T, qubits)
        change = cls.from_matrix(vectors, qubits)
        return cls.join([change.inverse(), cls.diagonal(energies, qubits, time), change])

    @classmethod
    def evolution(cls, terms: Sequence[Term], time: Angle) -> "Unitary":
        """exp(−i·time·H) for a sum of Pauli terms: exactly, not by a product formula."""
        words = [
            {qubit: letter for qubit, letter in zip(qubits, pauli, strict=True) if letter != "I"}
            for pauli, qubits, _ in terms
        ]
        if _all_commute(words):
            return cls.join(cls.rotation(p, qubits, 2 * size * time) for p, qubits, size in terms)
        support = sorted({qubit for word in words for qubit in word})
        if len(support) > MAX_MATRIX_QUBITS or not all(_is_fixed(size) for *_, size in terms):
            raise InputError(
                "An evolution under terms that do not commute is exact only with fixed "
                f"coefficients on up to {MAX_MATRIX_QUBITS} qubits. Decompose it by a product "
                "formula (Trotter steps) first."
            )
        place = {qubit: index for index, qubit in enumerate(support)}
        compact = [
            ("".join(word.values()), [place[qubit] for qubit in word], size)
            for word, (*_, size) in zip(words, terms, strict=True)
        ]
        return cls.exponential(PauliSum(compact).matrix(), support, time)  # type: ignore[arg-type]

    @property
    def qubits(self) -> list[int]:
        return sorted({qubit for gate in self.gates for qubit in gate.qubits})

    def inverse(self) -> "Unitary":
        return Unitary(tuple(inverse(self.gates)), tuple(-phase for phase in self.phases))

    def controlled(self, controls: Sequence[int], values: Iterable[int] | None = None) -> "Unitary":
        """Acts only where the ``controls`` hold ``values``, which are all 1 by default."""
        if not controls:
            return self
        check_size(3 * len(controls) ** 2)  # A single gate takes more than that.
        pairs = () if values is None else zip(controls, values, strict=True)
        flips = Unitary(tuple(Gate("x", qubit) for qubit, value in pairs if not value))
        steps = rewrite_gates(self.gates, lambda gate: control(gate, controls))
        gates = (Unitary((step,)) for step in steps)  # type: ignore[arg-type]
        phases = (Unitary(tuple(controlled_phase(p, controls))) for p in self.phases if p != 0)
        return Unitary.join([flips, Unitary.join(gates), *phases, flips])

    def power(self, exponent: Angle) -> "Unitary":
        """A whole power repeats the gates. Any other scales the eigenphases, taken in (−π, π]."""
        if isinstance(exponent, int | float) and exponent % 1 == 0:
            base, times = self.inverse() if exponent < 0 else self, abs(int(exponent))
            if times < 2:
                return base if times else Unitary()
            check_size(times * _count(base.gates))
            gates = (Repeat(base.gates, times),) if base.gates else ()
            return Unitary(gates, tuple(times * phase for phase in base.phases))
        match self:
            case Unitary((Gate(name, qubits, Parameter() | Expression() as angle),), ()):
                # The angle, brought within half of the gate's period from 0.
                scale = 2 if name in ("p", "cp") else 4
                wrapped = apply_function("arctan", apply_function("tan", angle / scale)) * scale
                return Unitary.gate(name, qubits, wrapped * exponent)
        values, vectors = _diagonalise(self._matrix())
        phases = np.where(abs(values + 1) < 1e-12, np.pi, np.angle(values))
        return Unitary.exponential(-(vectors * phases) @ vectors.conj().T, self.qubits, exponent)

    def _matrix(self) -> np.ndarray:
        qubits, gates = self.qubits, list(unroll(self.gates))
        if not all(map(_is_fixed, [*self.phases, *(gate.angle or 0 for gate in gates)])):
            raise InputError(
                "A fractional power of several gates with parameters has no form in gates. "
                "Multiply their angles by the exponent instead."
            )
        _check_matrix_width(len(qubits))
        size = 2 ** len(qubits)
        matrix = np.eye(size).reshape(*[2] * len(qubits), size) * np.exp(
            1j * float(sum(self.phases))
        )
        for gate in gates:
            axes, front = [qubits.index(q) for q in gate.qubits], range(len(gate.qubits))
            columns = np.moveaxis(matrix, axes, front).reshape(2 ** len(axes), -1)
            product = gate_matrix(gate.name, gate.angle or 0) @ columns  # type: ignore[arg-type]
            matrix = np.moveaxis(product.reshape(matrix.shape), front, axes)
        return matrix.reshape(size, size)


def check_size(n_gates: int) -> None:
    if n_gates > MAX_GATES:
        raise InputError(
            f"The circuit runs more than the limit of {MAX_GATES:,} gates. "
            "Use fewer layers or steps."
        )


def _check_matrix_width(n_qubits: int) -> None:
    if n_qubits > MAX_MATRIX_QUBITS:
        raise InputError(
            f"A gate on {n_qubits} qubits is known only by its matrix, and the limit for that is "
            f"{MAX_MATRIX_QUBITS} qubits. Build it from smaller gates."
        )


def _count(gates: Iterable[Gate | Repeat]) -> int:
    return sum(step.times * _count(step.body) if isinstance(step, Repeat) else 1 for step in gates)


def _is_fixed(angle: Angle) -> bool:
    return isinstance(angle, int | float)


def _all_commute(words: Sequence[dict[int, str]]) -> bool:
    letters = {pair for word in words for pair in word.items()}
    if len(letters) == len(dict(letters)):
        return True
    return not any(
        sum(second.get(qubit, letter) != letter for qubit, letter in first.items()) % 2
        for first, second in combinations(words, 2)
    )


def _shannon(matrix: np.ndarray, qubits: Sequence[int]) -> Iterator[Unitary]:
    """The quantum Shannon decomposition (Shende, Bullock and Markov, quant-ph/0406176)."""
    from scipy.linalg import cossin

    if abs(matrix - np.diag(matrix.diagonal())).max() < _NEGLIGIBLE:
        yield Unitary.diagonal(-np.angle(matrix.diagonal()), qubits)
        return
    (top, *rest), half = qubits, len(matrix) // 2

    def by_top_qubit(if_zero: np.ndarray, if_one: np.ndarray) -> Iterator[Unitary]:
        squares, vectors = _diagonalise(if_zero @ if_one.conj().T)
        phases = np.angle(squares) / 2
        yield from _shannon((vectors * np.exp(-1j * phases)).conj().T @ if_one, rest)
        yield _multiplexed("rz", -2 * phases, rest, top)
        yield from _shannon(vectors, rest)

    last, tilts, first = cossin(matrix, half, half, separate=True)
    yield from by_top_qubit(*first)
    yield _multiplexed("ry", 2 * tilts, rest, top)
    yield from by_top_qubit(*last)


def _diagonalise(unitary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and eigenvectors. Schur's are orthonormal even where eigenvalues repeat."""
    from scipy.linalg import schur

    triangle, vectors = schur(unitary, output="complex")
    return triangle.diagonal(), vectors


def _multiplexed(
    name: str, angles: np.ndarray, controls: Sequence[int], target: int, scale: Angle = 1.0
) -> Unitary:
    """A rotation of ``target`` by ``scale`` times the angle that the controls' bits select."""
    gates: list[Gate] = []
    parity = 0

    def flips(bits: int) -> list[Gate]:
        return [Gate("cx", (q, target)) for n, q in enumerate(reversed(controls)) if bits >> n & 1]

    for step, angle in enumerate(along_gray_code(angles[None])[0].tolist()):
        if abs(angle) > _NEGLIGIBLE:
            code = step ^ (step >> 1)
            gates += [*flips(parity ^ code), Gate(name, target, angle * scale)]
            parity = code
    return Unitary((*gates, *flips(parity)))
