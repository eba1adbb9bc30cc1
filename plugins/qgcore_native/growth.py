"""Chooses the order in which a state grows from |0…0⟩, so that few rotations meet all of it.

A rotation needs the bits that it flips, and those that any earlier one needs which it cannot
overtake. The bit that the fewest rotations need is reached last, and so on down. |0…0⟩ is the same
in any order of bits, so renaming them is free.
"""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from typing import cast

import numpy as np

from qgcore_native.rotations import Operation, Pauli, Reduced, Rotation

# The work is quadratic in this, and by then a state has usually grown in full.
MOST_ROTATIONS = 1024


def order_for_growth(reduced: Reduced) -> Reduced:
    """The same circuit, with its first rotations sorted to reach the lowest bits first."""
    operations, tables, frame = reduced
    first = takewhile(lambda op: isinstance(op, Rotation), operations[:MOST_ROTATIONS])
    head = cast(list[Rotation], list(first))
    places, stages = _places(_needs([rotation.pauli for rotation in head], len(frame.flips)))

    @cache
    def renamed(mask: int) -> int:
        return sum((mask >> bit & 1) << place for bit, place in enumerate(places))

    def moved(rotation: Rotation) -> Rotation:
        flips, signs, turns = rotation.pauli
        return Rotation(Pauli(renamed(flips), renamed(signs), turns), rotation.angle)

    ordered: list[Operation] = [head[k] for k in np.argsort(stages, kind="stable").tolist()]
    ordered += operations[len(head) :]
    return Reduced(
        [moved(op) if isinstance(op, Rotation) else op for op in ordered],
        [tuple(map(moved, table)) for table in tables],
        frame.renamed(renamed),
    )


def _needs(paulis: Sequence[Pauli], n_bits: int) -> np.ndarray:
    """(rotations, bits): whether the rotation must wait for the state to reach the bit."""
    flips, signs, _ = np.array(paulis, np.int64).reshape(-1, 3).T
    masks = flips.copy()
    for k, (own_flips, own_signs, _) in enumerate(paulis):
        waits = np.bitwise_count(flips[:k] & own_signs ^ signs[:k] & own_flips) & 1
        masks[k] |= np.bitwise_or.reduce(masks[:k] * waits)
    return masks[:, None] >> np.arange(n_bits) & 1 == 1


def _places(needs: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Each bit's place in the order, and for each rotation the highest place that it needs."""
    bits, stages = list(range(needs.shape[1])), np.full(len(needs), -1)
    places = bits.copy()
    for place in reversed(range(len(places))):
        counts = needs[stages < 0].sum(axis=0).tolist()
        bit = min(reversed(bits), key=counts.__getitem__)
        bits.remove(bit)
        places[bit] = place
        stages[needs[:, bit] & (stages < 0)] = place
    return places, stages
