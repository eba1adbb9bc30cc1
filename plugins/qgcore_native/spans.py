"""Spans over GF(2), and the search for operations that stay within one."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import TypeVar

from qgcore_native.rotations import Pauli

Item = TypeVar("Item")

ANY_TABLE = Pauli(flips=0, signs=-1, turns=0)
"""Stands for a table, which commutes only with what flips nothing."""


class Span:
    """What the XORs of up to ``most`` vectors reach. The basis is in echelon form."""

    def __init__(self, most: int, basis: Iterable[int] = ()) -> None:
        self.most, self.basis = most, list(basis)

    def decompose(self, vector: int) -> tuple[int, int]:
        """Which basis vectors make up ``vector``, as bits, and the remainder outside the span."""
        coordinates = 0
        for place, member in enumerate(self.basis):
            if vector ^ member < vector:
                vector ^= member
                coordinates |= 1 << place
        return coordinates, vector

    def parities(self, vector: int) -> int:
        """A bit for each basis vector: whether it shares an odd number of bits with ``vector``."""
        return sum((v & vector).bit_count() % 2 << place for place, v in enumerate(self.basis))

    def has_room(self, vector: int) -> bool:
        return len(self.basis) < self.most or not self.decompose(vector)[1]

    def include(self, vector: int) -> None:
        """Grow to hold ``vector``, if there is room."""
        if len(self.basis) < self.most and (remainder := self.decompose(vector)[1]):
            self.basis.append(remainder)


def choose(
    paulis: Iterable[Pauli], patience: int, flips: Span, signs: Span | None, free_bits: int = 0
) -> list[bool]:
    """For each string, whether it fits the spans and commutes with all that it would overtake.

    The spans grow to hold the chosen ones, less the lowest ``free_bits`` of their flips. The search
    ends once it has passed over ``patience`` strings, which keeps it linear.
    """
    chosen: list[bool] = []
    passed: list[Pauli] = []
    passed_flips = passed_signs = 0
    for pauli in paulis:
        own_flips, own_signs, _ = pauli
        is_apart = not (own_flips & passed_signs or own_signs & passed_flips)
        chosen.append(
            (is_apart or min(own_signs, passed_signs) != ANY_TABLE.signs)
            and flips.has_room(own_flips >> free_bits)
            and (signs is None or signs.has_room(own_signs))
            and (is_apart or _commutes_with_all(own_flips, own_signs, passed))
        )
        if chosen[-1]:
            flips.include(own_flips >> free_bits)
            if signs is not None:
                signs.include(own_signs)
        else:
            passed.append(pauli)
            passed_flips |= own_flips
            passed_signs |= own_signs
            if len(passed) == patience:
                break
    return chosen


def take(pending: deque[Item], chosen: Sequence[bool]) -> list[Item]:
    """Remove the chosen ones of the first items."""
    marked = [(pending.popleft(), is_chosen) for is_chosen in chosen]
    pending.extendleft(item for item, is_chosen in reversed(marked) if not is_chosen)
    return [item for item, is_chosen in marked if is_chosen]


def _commutes_with_all(flips: int, signs: int, others: Sequence[Pauli]) -> bool:
    return not any((flips & s ^ signs & f).bit_count() % 2 for f, s, _ in reversed(others))
