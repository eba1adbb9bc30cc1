"""Kernels that run a schedule's rotations: forwards, and backwards for the gradient.

A large state is cut into tiles that a segment's rotations do not leave. Each tile is copied into
a buffer that fits the cache, takes all those rotations there, and is copied back.
"""

from typing import Any, NamedTuple

import numpy as np

from qgcore_native.matrices import multiply, set_identity, set_overlaps
from qgcore_native.packs import (
    Fields,
    by_kind,
    conjugate,
    dot,
    fixed_signs,
    inlined,
    kernel,
    mix,
    moved,
    next_subset,
    plus_times,
    read,
    times,
    write,
)
from qgcore_native.simd import Vector, filled, load, popcount, scratch, signed, store
from qgcore_native.steps import BUNDLE_START, ROTATION, TABLE


class Angles(NamedTuple):
    """cos and sin of half of each angle: a vector for each shared one, then one for each block."""

    cosines: np.ndarray
    sines: np.ndarray
    n_shared: int


class Tiles(NamedTuple):
    """Pack k of tile t is the state's pack ``starts[t] ^ offsets[k]``."""

    starts: np.ndarray
    offsets: np.ndarray


@kernel
def sweep_forwards(
    steps: np.ndarray,
    bundles: np.ndarray,
    tiles: Tiles,
    angles: Angles,
    tables: np.ndarray,
    states: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Apply ``steps`` to ``states``, (blocks, packs, 2, lanes). An empty buffer works in place."""
    matrix = scratch(states)
    for block in range(len(states)):
        state = states[block]
        tile = turned = buffer if len(buffer) else state
        for start in tiles.starts:
            _gather(state, start, tiles.offsets, buffer)
            for step in steps:
                if step.kind == ROTATION:
                    cosine, sine = _turn(step, angles, _slot(step, angles, block, len(states)))
                    sine = fixed_signs(signed(sine, start & step.tile_signs), step)
                    _rotate(step, _first_pack(step, start), turned, cosine, sine)
                elif step.kind == TABLE:
                    table = tables[step.slot, block]
                    for k in range(step.visited + 1):
                        write(tile, k, times(read(table, start ^ tiles.offsets[k]), read(tile, k)))
                elif step.kind == BUNDLE_START:
                    set_identity(bundles[step.slot], matrix)
                    turned = matrix
                else:
                    multiply(bundles[step.slot], matrix, tile)
                    turned = tile
            _scatter(buffer, start, tiles.offsets, state)


@kernel
def sweep_backwards(
    steps: np.ndarray,
    bundles: np.ndarray,
    tiles: Tiles,
    angles: Angles,
    tables: np.ndarray,
    states: np.ndarray,
    adjoints: np.ndarray,
    buffers: np.ndarray,
    slopes: np.ndarray,
    overlaps: np.ndarray,
) -> None:
    """Undo ``steps`` on ψ and its adjoint λ, and add ∂loss/∂(half angle) to ``slopes``.

    For a table, conj(λ)·ψ is added to ``overlaps``, which holds all that its angles' slopes need.
    Within a bundle, the matrix |ψ⟩⟨λ| stands in for ψ and the identity for λ. That gives the same
    slopes, and turns the identity into the bundle's inverse.
    """
    outer, inverse = scratch(states), scratch(states)
    for block in range(len(states)):
        state, adjoint = states[block], adjoints[block]
        psi, lam = ket, bra = (buffers[0], buffers[1]) if buffers.size else (state, adjoint)
        for start in tiles.starts:
            _gather(state, start, tiles.offsets, buffers[0])
            _gather(adjoint, start, tiles.offsets, buffers[1])
            for index in range(len(steps) - 1, -1, -1):
                step = steps[index]
                if step.kind == ROTATION:
                    slot = _slot(step, angles, block, len(states))
                    signs = signed(fixed_signs(filled(psi, 1), step), start & step.tile_signs)
                    (cosine, sine), first = _turn(step, angles, slot), _first_pack(step, start)
                    slope = _undo_rotation(step, first, ket, bra, cosine, signed(signs * sine, 1))
                    slope = slope + slope if step.control else slope
                    store(slopes, slot, load(slopes, slot) + signs * slope)
                elif step.kind == TABLE:
                    table, overlap = tables[step.slot, block], overlaps[step.slot, block]
                    for k in range(step.visited + 1):
                        _undo_phase(psi, lam, k, table, overlap, start ^ tiles.offsets[k])
                elif step.kind == BUNDLE_START:
                    multiply(bundles[step.slot], inverse, psi)
                    multiply(bundles[step.slot], inverse, lam)
                    ket, bra = psi, lam
                else:
                    set_overlaps(bundles[step.slot], psi, lam, outer)
                    set_identity(bundles[step.slot], inverse)
                    ket, bra = outer, inverse
            _scatter(buffers[0], start, tiles.offsets, state)
            _scatter(buffers[1], start, tiles.offsets, adjoint)


@by_kind
def _rotate(
    string: Fields, step: Any, first: int, state: np.ndarray, cosine: Vector, sine: Vector
) -> None:
    """ψ ← cos·ψ + sin·Gψ, where the step's Pauli string is G = −iP."""
    flips, signs, lane_flips, turns = string
    visited, k, other_sine = step.visited, 0, signed(sine, flips & signs)
    for _ in range(1 << popcount(visited)):
        i, k = k | first, next_subset(k, visited)
        j = i ^ flips
        a, b = read(state, i), read(state, j)
        write(state, i, mix(cosine, a, signed(sine, i & signs), moved(b, lane_flips, turns)))
        if flips:
            weight = signed(other_sine, i & signs)
            write(state, j, mix(cosine, b, weight, moved(a, lane_flips, turns)))


@by_kind
def _undo_rotation(
    string: Fields,
    step: Any,
    first: int,
    psi: np.ndarray,
    lam: np.ndarray,
    cosine: Vector,
    sine: Vector,
) -> Vector:
    """`_rotate` on both states in one pass, which returns Re⟨λ|Gψ⟩ but for the fixed signs."""
    flips, signs, lane_flips, turns = string
    visited, k, other_sine = step.visited, 0, signed(sine, flips & signs)
    slope = other_slope = filled(psi, 0)
    for _ in range(1 << popcount(visited)):
        i, k = k | first, next_subset(k, visited)
        j = i ^ flips
        a, b, p, q = read(psi, i), read(psi, j), read(lam, i), read(lam, j)
        weight, from_b = signed(sine, i & signs), moved(b, lane_flips, turns)
        slope = slope + signed(dot(p, from_b), i & signs)
        write(psi, i, mix(cosine, a, weight, from_b))
        write(lam, i, mix(cosine, p, weight, moved(q, lane_flips, turns)))
        if flips:
            weight, from_a = signed(other_sine, i & signs), moved(a, lane_flips, turns)
            other_slope = other_slope + signed(dot(q, from_a), i & signs)
            write(psi, j, mix(cosine, b, weight, from_a))
            write(lam, j, mix(cosine, q, weight, moved(p, lane_flips, turns)))
    return slope + signed(other_slope, flips & signs)


@inlined
def _undo_phase(
    psi: np.ndarray, lam: np.ndarray, k: int, table: np.ndarray, overlap: np.ndarray, place: int
) -> None:
    a, p, undo = read(psi, k), read(lam, k), conjugate(read(table, place))
    write(overlap, place, plus_times(read(overlap, place), conjugate(p), a))
    write(psi, k, times(undo, a))
    write(lam, k, times(undo, p))


@inlined
def _turn(step: Any, angles: Angles, slot: int) -> tuple[Vector, Vector]:
    """The step's cosine and sine. Squared as a complex number, they turn twice as far."""
    turn = load(angles.cosines, slot), load(angles.sines, slot)
    return times(turn, turn) if step.control else turn


@inlined
def _first_pack(step: Any, start: int) -> int:
    """Where the control is 1. A tile's start may have flipped it."""
    return 0 if popcount(start & step.tile_control) & 1 else step.control


@inlined
def _slot(step: Any, angles: Angles, block: int, n_blocks: int) -> int:
    if step.slot < angles.n_shared:
        return step.slot
    return angles.n_shared + (step.slot - angles.n_shared) * n_blocks + block


@inlined
def _gather(state: np.ndarray, start: int, offsets: np.ndarray, buffer: np.ndarray) -> None:
    for k in range(len(buffer)):
        write(buffer, k, read(state, start ^ offsets[k]))


@inlined
def _scatter(buffer: np.ndarray, start: int, offsets: np.ndarray, state: np.ndarray) -> None:
    for k in range(len(buffer)):
        write(state, start ^ offsets[k], read(buffer, k))
