"""Qiskit's and Cirq's results as a table of counts. They are known by what they can do."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qgcore.errors import InputError, check_choice
from qgcore.qgrnn.counts.files import COLUMNS
from qgcore.qgrnn.counts.settings import BITS, spelt
from qgcore.qgrnn.fitting.results import BIT_ORDERS
from qgcore.qgrnn.hamiltonians.ising import as_numbers


def to_table(
    results: Any,
    times: ArrayLike,
    words: tuple[str | Iterable[str], ...],
    steps: int,
    bit_order: str | None,
) -> tuple[pd.DataFrame, str]:
    """The table, with qubit 0 leftmost, and the order that the results were taken to have."""
    if bit_order is not None:
        check_choice("bit order", bit_order, BIT_ORDERS)
    found, times = list(_counts(results)), as_numbers("times", times).ravel()
    columns = [[own] * len(times) if isinstance(own, str) else list(own) for own in words]
    if not found or {len(times), *map(len, columns)} != {len(found)}:
        raise InputError(
            f"There are {len(found)} results, {len(times)} times, and "
            f"{', '.join(str(len(own)) for own in columns)} strings. Give each circuit one of each."
        )
    rows, places, orders = [], [], set()
    for place, ((counts, order), *setting) in enumerate(zip(found, times, *columns, strict=True)):
        if not (order or bit_order):
            raise InputError(
                "A plain dictionary does not say where qubit 0 is. Pass bit_order='qiskit' for "
                "Qiskit's counts, or 'qgcore' if it is leftmost."
            )
        if order and bit_order and (order == "qgcore") != (bit_order == "qgcore"):
            raise InputError(f"In result {place}, {BIT_ORDERS[order]}. Drop bit_order.")
        orders.add(order := "qgcore" if (order or bit_order) == "qgcore" else "qiskit-outcomes")
        for outcome, count in counts.items():
            bits = str(outcome).replace(" ", "")[:: 1 if order == "qgcore" else -1]
            rows.append((*setting, _on_measured(bits, setting[-1], place), count))
        places += [f"{place}"] * len(counts)
    return pd.DataFrame(rows, places, list(COLUMNS)).assign(steps=steps), max(orders)


def _counts(results: Any) -> Iterator[tuple[Mapping[Any, Any], str | None]]:
    """Each circuit's counts, with their order if it is known."""
    if isinstance(results, Mapping):
        yield results, "qiskit-outcomes" if hasattr(results, "int_outcomes") else None
    elif hasattr(results, "join_data"):  # A sampler's, for one circuit at any number of values.
        yield from _counts(results.join_data())
    elif hasattr(results, "num_bits"):
        for index in np.ndindex(results.shape):
            yield results.get_counts(index), "qiskit-outcomes"
    elif hasattr(results, "get_counts"):
        yield from _counts(results.get_counts())
    elif hasattr(results, "measurements"):  # Cirq's, with its keys in counting order.
        keys = sorted(
            results.measurements, key=lambda key: re.sub(r"\d+", lambda m: m[0].zfill(9), key)
        )
        bits = np.hstack([results.measurements[key] for key in keys]).astype(np.int8)
        if bits.max(initial=0) > 1:
            raise InputError("The results are of qudits. Give each qubit's 0 or 1.")
        yield Counter(spelt(bits, BITS)), "qgcore"
    elif hasattr(results, "result") and callable(results.result):
        raise InputError("This is a job. Pass its result().")
    elif isinstance(results, str | np.ndarray) or not hasattr(results, "__getitem__"):
        raise InputError(
            f"Results are Qiskit's, Cirq's or dictionaries of counts, not {type(results).__name__}."
        )
    else:
        for own in results:
            yield from _counts(own)


def _on_measured(bits: str, basis: str, place: int) -> str:
    """A letter for every qubit, from bits for all of them or for those that were measured."""
    is_measured = [letter != "I" for letter in str(basis).upper()]
    if len(bits) == len(is_measured):
        return "".join(
            bit if is_own else "-" for bit, is_own in zip(bits, is_measured, strict=True)
        )
    if len(bits) != sum(is_measured):
        raise InputError(
            f"Result {place} has {len(bits)} bits, and its basis {basis!r} measures "
            f"{sum(is_measured)} qubits. Measure each of them once."
        )
    left = iter(bits)
    return "".join(next(left) if is_own else "-" for is_own in is_measured)
