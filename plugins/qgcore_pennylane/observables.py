"""PennyLane's observables and measurements in the IR."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import pennylane as qml
from pennylane.measurements import CountsMP, ExpectationMP, ProbabilityMP, SampleMP, StateMP

from qgcore.errors import InputError
from qgcore.ir import (
    MAX_MATRIX_QUBITS,
    Measurement,
    PauliSum,
    Probabilities,
    State,
    expectation_of,
)
from qgcore_pennylane.tracing import Traced, is_traced, traced


def qubits_of(wires: Iterable[Hashable], index_of: Mapping[Hashable, int]) -> list[int]:
    if missing := [wire for wire in wires if wire not in index_of]:
        raise InputError(f"The circuit uses wire {missing[0]!r}. Add it to wires={list(index_of)}.")
    return [index_of[wire] for wire in wires]


def pauli_terms(
    operator: Any, index_of: Mapping[Hashable, int]
) -> list[tuple[str, list[int], Traced]]:
    """The operator as Pauli letters, their qubits, and coefficients that may be complex."""
    if (sentence := operator.pauli_rep) is not None:
        return [
            ("".join(word.values()), qubits_of(word, index_of), traced(size))
            for word, size in sentence.items()
        ]
    if isinstance(operator, qml.ops.Sum):
        return [term for part in operator.operands for term in pauli_terms(part, index_of)]
    if len(operator.wires) > MAX_MATRIX_QUBITS or any(map(is_traced, operator.data)):
        raise InputError(
            f"{operator.name} is known only by its matrix, which must be fixed and on at most "
            f"{MAX_MATRIX_QUBITS} qubits. Write it as a sum of Pauli words."
        )
    is_sparse = isinstance(operator, qml.SparseHamiltonian)
    matrix = operator.sparse_matrix().toarray() if is_sparse else qml.matrix(operator)
    sentence = qml.pauli_decompose(
        qml.math.toarray(matrix), wire_order=operator.wires, pauli=True, check_hermitian=False
    )
    return pauli_terms(sentence, index_of)


def to_pauli_sum(operator: Any, index_of: Mapping[Hashable, int]) -> PauliSum:
    terms = pauli_terms(operator, index_of)
    if not all(isinstance(part, float) for *_, size in terms for part in (size.re, size.im)):
        raise InputError(
            "An observable depends on the function's arguments. Return the expectation of each of "
            "its terms, and weigh them outside the circuit."
        )
    fixed = [(pauli, qubits, complex(size.re, size.im)) for pauli, qubits, size in terms]
    return PauliSum(fixed, len(index_of))


def to_measurement(
    taken: Sequence[Any], index_of: Mapping[Hashable, int], every_wire: Sequence[Hashable]
) -> tuple[list[Any], Measurement | None]:
    """The operators that change to the measurement's basis, and the measurement.

    ``every_wire`` is what PennyLane reads for a measurement that names no wires.
    """
    match taken:
        case []:
            return [], None
        case [StateMP() as only] if type(only) is StateMP:
            return [], State()
        case [ProbabilityMP() as only] if only.obs is not None:
            return only.diagonalizing_gates(), Probabilities(qubits_of(only.wires, index_of))
        case [ProbabilityMP() | CountsMP() | SampleMP() as only] if only.obs is only.mv is None:
            return [], Probabilities(qubits_of(only.wires or every_wire, index_of))
    if not all(type(each) is ExpectationMP and each.obs is not None for each in taken):
        raise InputError(
            f"qgcore cannot measure {list(taken)}. Return expectations of observables, or one "
            "measurement of probabilities, bit strings or the state."
        )
    return [], expectation_of(to_pauli_sum(each.obs, index_of) for each in taken)
