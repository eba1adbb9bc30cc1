"""The Rydberg quench of Garrigues et al., beside Pasqal's emu-sv: quench.py [ATOMS ...]

emu-sv runs with its defaults, and again with the quickest settings that were found to keep its
values within 1e-3. With --cpu, times are the processor's.
Above 20 atoms only qgcore runs, and the table gives its peak memory.
"""

import logging
import resource
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import qgcore
from qgcore.qgrnn.hamiltonians.rydberg import C6
from timing import clock, duration, print_table, ratio

SPACING = 5.01
OMEGA = 0.3 * C6 / SPACING**6
TIMES = np.linspace(0.2, 4, 20)
TUNED = {"dt": 100, "krylov_tolerance": 1e-4}
MOST_PEER_ATOMS = 20


def molecule(n_atoms: int, seed: int) -> np.ndarray:
    """Atoms on a honeycomb, as in a molecule's chains and rings, each moved a little."""
    rng, sites = np.random.default_rng(seed), {(0, 0): 1}
    while len(sites) < n_atoms:
        (a, b), side = list(sites.items())[rng.integers(len(sites))]
        da, db = [(1, 0), (-1, 1), (0, -1)][rng.integers(3)]
        sites[a + side * da, b + side * db] = -side
    points = np.array(list(sites)) @ [[1, 0], [0.5, 0.75**0.5]] + rng.normal(0, 0.005, (n_atoms, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    return points * SPACING / distances[distances > 0].min()


def ours(positions: np.ndarray) -> np.ndarray:
    return qgcore.correlations(qgcore.rydberg_hamiltonian(positions, OMEGA), TIMES)


def emu_sv(positions: np.ndarray, **settings: float) -> np.ndarray:
    import emu_sv
    import pulser

    device = replace(pulser.MockDevice, rydberg_level=60)
    sequence = pulser.Sequence(pulser.Register.from_coordinates(positions, prefix="q"), device)
    sequence.declare_channel("all", "rydberg_global")
    sequence.add(pulser.Pulse.ConstantPulse(round(1000 * TIMES[-1]), OMEGA, 0, 0), "all")
    observable = emu_sv.CorrelationMatrix(evaluation_times=TIMES / TIMES[-1])
    config = emu_sv.SVConfig(observables=[observable], log_level=logging.WARN, **settings)
    both = np.array(emu_sv.SVBackend(sequence, config=config).run().correlation_matrix).real
    each = np.diagonal(both, axis1=1, axis2=2)
    values = 1 - 2 * each[:, :, None] - 2 * each[:, None] + 4 * both
    return values - 2 * each[:, None] * np.eye(len(positions))


def timed(function, *arguments, **settings):
    start = clock()
    return function(*arguments, **settings), clock() - start


def rows(sizes: list[int]) -> Iterator[list[str]]:
    ours(molecule(8, 0))
    for n_atoms in sizes:
        # Each graph is new, so qgcore's time includes compiling its circuits.
        runs = [timed(ours, molecule(n_atoms, seed)) for seed in range(1, 6 if n_atoms < 18 else 2)]
        values, seconds = runs[0][0], float(np.median([seconds for _, seconds in runs]))
        cells = [str(n_atoms), duration(seconds)]
        if n_atoms > MOST_PEER_ATOMS:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            yield [*cells[:1], f"{cells[1]}, {peak:.2f} GB", *["not run"] * 2]
            continue
        emu_sv(molecule(3, 0), **TUNED)
        for settings in ({}, TUNED):
            theirs, peer = timed(emu_sv, molecule(n_atoms, 1), **settings)
            difference = np.abs(theirs - values).max()
            cells.append(f"{duration(peer)}: {ratio(peer, seconds)}, within {difference:.0e}")
        yield cells


if __name__ == "__main__":
    # The largest comes first, so that its peak memory is its own.
    sizes = [int(size) for size in sys.argv[1:] if size.isdigit()] or [24, 12, 17, 20]
    print_table(["Atoms", "qgcore", "emu-sv, defaults", "emu-sv, tuned"], rows(sizes))
