"""Sums of Pauli strings as the distinct strings to measure, and each one's share in each sum."""

from functools import lru_cache

from qgcore.execution.sparse import SparseMatrix, sparse_matrix
from qgcore.ir import Circuit, Expectation, PauliString, PauliTerm


def distinct_strings(measurement: Expectation) -> tuple[list[PauliString], SparseMatrix]:
    """The strings, and their coefficients as (strings, observables)."""
    strings: dict[PauliString, int] = {}
    entries = [
        (term.coefficient, strings.setdefault(term.string, len(strings)), column)
        for column, observable in enumerate(measurement.sums)
        for term in observable or [PauliTerm("", (), 0.0)]
    ]
    values, *places = zip(*entries, strict=True)
    return list(strings), sparse_matrix(
        (values, places), (len(strings), len(measurement.observables))
    )


@lru_cache(maxsize=64)
def as_strings(circuit: Circuit) -> tuple[Circuit, SparseMatrix]:
    """The circuit that measures `distinct_strings`, and their coefficients."""
    assert isinstance(circuit.measurement, Expectation)
    strings, shares = distinct_strings(circuit.measurement)
    measurement = Expectation(string.dense(circuit.n_qubits) for string in strings)
    return circuit.replace(measurement=measurement), shares
