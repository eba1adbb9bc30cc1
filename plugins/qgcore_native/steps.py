"""Writes a scheduled group as the records that the sweeps read."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import compress, groupby, takewhile
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from qgcore.ir import Angle
from qgcore_native.bundles import BUNDLE, MATRIX_PASSES, Bundle, multiplying_visits
from qgcore_native.layout import Layout
from qgcore_native.rotations import Pauli
from qgcore_native.schedule import Group
from qgcore_native.spans import take

# Rotations between a bundle's start and its end turn its matrix, and not the state.
ROTATION, TABLE, BUNDLE_START, BUNDLE_END = range(4)


class Step(NamedTuple):
    """One thing to do to a tile, in the tile's coordinates."""

    kind: int
    slot: int
    """Which angle, table or bundle."""
    visited: int = 0
    """The bits that vary over the packs it visits. Each visit also takes the flipped pack."""
    flips: int = 0
    signs: int = 0
    lane_flips: int = 0
    lane_signs: int = 0
    turns: int = 0
    tile_signs: int = 0
    """``signs`` in the state's own coordinates, for the share that a tile's start has in them."""
    control: int = 0
    """If this is a bit, the rotation acts only where that bit is 1, and turns twice as far."""
    tile_control: int = 0


STEP = np.dtype([(name, np.int64) for name in Step._fields])


class _Turn(NamedTuple):
    """A rotation in the coordinates of a tile, or of a bundle's matrix."""

    pauli: Pauli
    tile_signs: int
    slot: int


def encode(
    group: Group, layout: Layout, angles: Sequence[Angle], slots: Mapping[Angle, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The steps and the bundles. ``slots`` gives each angle's place in ``angles``."""
    encoder, steps = _Encoder(layout, angles), []
    bundled = cache(encoder.bundled)  # The stages of a repeated block are all alike.
    for (reached, table), stage in groupby(_in_tile(group, layout, slots), itemgetter(0, 1)):
        if table is None:
            steps += bundled(tuple(turn for _, _, turn in stage), reached)
        else:
            steps += [Step(TABLE, table, reached) for _ in stage]
    return np.array(steps, STEP), np.array([each.record() for each in encoder.bundles], BUNDLE)


def pack_visits(steps: np.ndarray, bundles: np.ndarray) -> int:
    """The work for one tile, where a rotation of one pack counts as 1."""
    packs = np.where(steps["flips"], 2, 1) << np.bitwise_count(steps["visited"])
    used = bundles[steps["slot"][steps["kind"] == BUNDLE_END]]
    return int(packs.sum()) + sum(map(multiplying_visits, used["visited"].tolist()))


def split(pauli: Pauli, layout: Layout) -> tuple[int, int, int, int, int]:
    """Its flips and signs between packs, those within a pack, and its turns."""
    flips, lane_flips = divmod(pauli.flips, 2**layout.lane_bits)
    signs, lane_signs = divmod(pauli.signs, 2**layout.lane_bits)
    return flips, signs, lane_flips, lane_signs, pauli.turns


def _in_tile(
    group: Group, layout: Layout, slots: Mapping[Angle, int]
) -> Iterator[tuple[int, int | None, _Turn | None]]:
    """For each operation, the bits that flips have reached by then, and its table or its turn."""

    @cache
    def translated(pauli: Pauli) -> tuple[Pauli, int]:
        flips, signs, lane_flips, lane_signs, turns = split(pauli, layout)
        own_flips = group.tile.decompose(flips)[0] << layout.lane_bits | lane_flips
        own_signs = group.tile.parities(signs) << layout.lane_bits | lane_signs
        return Pauli(own_flips, own_signs, turns), signs

    reached = 0 if group.is_sparse else 2 ** len(group.tile.basis) - 1
    for operation in group.operations:
        if isinstance(operation, int):
            yield reached, operation, None
        else:
            turn = _Turn(*translated(operation.pauli), slots[operation.angle])
            reached |= 2 ** (turn.pauli.flips >> layout.lane_bits).bit_length() - 1
            yield reached, None, turn


class _Encoder:
    def __init__(self, layout: Layout, angles: Sequence[Angle]) -> None:
        self._layout, self._angles = layout, angles
        self.bundles: list[Bundle] = []

    def bundled(self, turns: Sequence[_Turn], reached: int) -> list[Step]:
        """Each goes into a bundle if that is less work, and otherwise keeps its place."""
        pending, steps = deque(turns), []
        singles: list[_Turn] = []
        while len(pending) > MATRIX_PASSES and Bundle.fits(reached):
            bundle = Bundle((turn.pauli for turn in pending), reached, self._layout.lane_bits)
            if self._pays(bundle, [*compress(pending, bundle.chosen)], reached):
                steps += self._rotations(singles, reached)
                steps += self._through(bundle, take(pending, bundle.chosen))
                singles = []
            else:
                singles += take(pending, list(takewhile(bool, bundle.chosen)))
        return steps + self._rotations([*singles, *pending], reached)

    def _pays(self, bundle: Bundle, turns: Sequence[_Turn], reached: int) -> bool:
        if len(turns) <= MATRIX_PASSES:
            return False
        singly = self._rotations(turns, reached)
        visits = sum((2 if step.flips else 1) << step.visited.bit_count() for step in singly)
        return multiplying_visits(bundle.visited) + len(turns) * bundle.size < visits

    def _through(self, bundle: Bundle, turns: Sequence[_Turn]) -> list[Step]:
        moved = [_Turn(bundle.on_matrix(turn.pauli), turn.tile_signs, turn.slot) for turn in turns]
        start, end = (Step(kind, len(self.bundles)) for kind in (BUNDLE_START, BUNDLE_END))
        self.bundles.append(bundle)
        return [start, *self._rotations(moved, bundle.size - 1), end]

    def _rotations(self, turns: Iterable[_Turn], reached: int) -> list[Step]:
        steps: list[Step] = []
        for pauli, tile_signs, slot in turns:
            flips, signs, lane_flips, lane_signs, quarters = split(pauli, self._layout)
            pivot = 1 << flips.bit_length() >> 1
            generator = flips, signs, lane_flips, lane_signs, (quarters + 1) % 4
            step = Step(ROTATION, slot, reached ^ pivot, *generator, tile_signs)
            if steps and (merged := self._controlled(steps[-1], step)):
                steps[-1] = merged
            else:
                steps.append(step)
        return steps

    def _controlled(self, first: Step, second: Step) -> Step | None:
        """Opposite turns about P and Z·P cancel on half of the packs, and add up on the rest."""
        control, tile_control = first.signs ^ second.signs, first.tile_signs ^ second.tile_signs
        if first.flips != second.flips or control.bit_count() != 1 or not control & first.visited:
            return None
        alike = second._replace(slot=first.slot, signs=first.signs, tile_signs=first.tile_signs)
        if first != alike or self._angles[first.slot] != -self._angles[second.slot]:
            return None
        visited = first.visited ^ control
        return first._replace(visited=visited, control=control, tile_control=tile_control)
