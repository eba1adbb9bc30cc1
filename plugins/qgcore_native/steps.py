"""Writes a scheduled group as the records that the sweeps read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qgcore.ir import Angle
from qgcore_native.layout import Layout
from qgcore_native.rotations import Pauli
from qgcore_native.schedule import Group


class Step(NamedTuple):
    """A table or a rotation, in the coordinates of a tile."""

    visited: int
    """The bits that vary over the packs it visits. Each visit also takes the flipped pack."""
    table: int = -1
    angle: int = 0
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
PAULI = np.dtype(
    [(name, np.int64) for name in ("flips", "signs", "lane_flips", "lane_signs", "turns")]
)


def encode(
    group: Group, layout: Layout, angles: Sequence[Angle], slots: Mapping[Angle, int]
) -> np.ndarray:
    """``slots`` gives each angle's place in ``angles``."""
    steps: list[Step] = []
    for step in _steps(group, layout, slots):
        if steps and (merged := _controlled(steps[-1], step, angles)):
            steps[-1] = merged
        else:
            steps.append(step)
    return np.array(steps, STEP)


def split(pauli: Pauli, layout: Layout) -> tuple[int, int, int, int, int]:
    """The fields of `PAULI`: what the string does between packs, and what within one."""
    flips, lane_flips = divmod(pauli.flips, 2**layout.lane_bits)
    signs, lane_signs = divmod(pauli.signs, 2**layout.lane_bits)
    return flips, signs, lane_flips, lane_signs, pauli.turns


def _steps(group: Group, layout: Layout, slots: Mapping[Angle, int]) -> Iterator[Step]:
    basis = group.tile.basis
    reached = 0 if group.is_sparse else 2 ** len(basis) - 1
    for operation in group.operations:
        if isinstance(operation, int):
            yield Step(reached, table=operation)
            continue
        pack_flips, pack_signs, lane_flips, lane_signs, turns = split(operation.pauli, layout)
        flips = group.tile.decompose(pack_flips)[0]
        signs = sum((v & pack_signs).bit_count() % 2 << place for place, v in enumerate(basis))
        reached |= 2 ** flips.bit_length() - 1
        pivot = 1 << flips.bit_length() >> 1
        generator = flips, signs, lane_flips, lane_signs, (turns + 1) % 4
        yield Step(reached ^ pivot, -1, slots[operation.angle], *generator, pack_signs)


def _controlled(first: Step, second: Step, angles: Sequence[Angle]) -> Step | None:
    """Opposite turns about P and Z·P cancel on half of the packs, and add up on the rest."""
    control, tile_control = first.signs ^ second.signs, first.tile_signs ^ second.tile_signs
    if first.flips != second.flips or control.bit_count() != 1 or not control & first.visited:
        return None
    alike = second._replace(angle=first.angle, signs=first.signs, tile_signs=first.tile_signs)
    if first != alike or angles[first.angle] != -angles[second.angle]:
        return None
    visited = first.visited ^ control
    return first._replace(visited=visited, control=control, tile_control=tile_control)
