"""QGRNN's speed: loss and gradient against TensorCircuit-NG, and whole tasks.

Run ``python benchmarks/qgrnn_speed.py [gradient] [tasks] [large]``; by default, all three.
"""

import resource
import secrets
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from qgcore import get_backend
from qgcore.qgrnn import (
    IsingGraph,
    fidelity_loss,
    hide,
    learn_hamiltonian,
    reconstruct,
    reveal,
    take_snapshots,
)
from timing import Race, duration, median_seconds, print_races, print_table, time_once

STEPS = 25


def tensorcircuit_loss(snapshots):
    """First-order steps under jit, scan and vmap, with a direct overlap, in double precision."""
    import jax
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")
    n = snapshots.n_nodes

    def infidelity(coefficients, initial, evolved, time):
        turn = 2 * time / STEPS

        def step(state, _):
            circuit = tc.Circuit(n, inputs=state)
            for column, pair in enumerate(combinations(range(n), 2), n):
                circuit.rzz(*pair, theta=turn * coefficients[column])
            for qubit in range(n):
                circuit.rz(qubit, theta=turn * coefficients[qubit])
                circuit.rx(qubit, theta=turn)
            return circuit.state(), None

        final = jax.lax.scan(step, initial, None, length=STEPS)[0]
        return 1 - abs(jax.numpy.vdot(evolved, final)) ** 2

    arrays = [jax.numpy.asarray(array) for array in snapshots]
    each = jax.vmap(infidelity, (None, 0, 0, 0))
    both = jax.jit(jax.value_and_grad(lambda point, *data: each(point, *data).mean()))
    return lambda point: jax.block_until_ready(both(point, *arrays))


def race(n):
    snapshots = take_snapshots(IsingGraph.random(n, density=1, seed=0))
    guess, backend = IsingGraph.random(n, density=1, seed=1), get_backend()
    guess = IsingGraph(guess.fields / 4, guess.couplings / 4)
    point, peer = guess.as_vector()[1], tensorcircuit_loss(snapshots)

    def ours():
        return fidelity_loss(guess, snapshots, STEPS, order=1, backend=backend)

    for mine, theirs in zip(ours(), peer(point), strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-10)
    name = f"QGRNN: {n} nodes, {len(snapshots.times)} snapshots × {STEPS} steps"
    work = {"qgcore": ours, "TensorCircuit-NG": partial(peer, point)}
    return Race.run(name, {who: partial(time_once, each) for who, each in work.items()})


def races():
    return map(race, (4, 10))


def gradient():
    print_races(races())


def qg(*arguments):
    command = [Path(sys.executable).with_name("qg"), *arguments]
    subprocess.run(command, check=True, capture_output=True)


def tasks():
    def round_trip(message):
        assert reveal(*hide(message)) == message

    with tempfile.TemporaryDirectory() as folder:
        text, carrier, key = (Path(folder) / name for name in ("text", "carrier", "key"))
        text.write_text("aé中🙂" * 1000, encoding="utf-8")

        def commands():
            qg("hide", "--file", text, "--out", carrier, "--key", key, "--force")
            qg("reveal", carrier, "--key", key)

        work = {
            "Iris, 150 rows, with the classifiers": lambda: reconstruct("iris"),
            "The same by `qg reconstruct`": lambda: qg("reconstruct", "iris"),
            "MNIST, 1,000 rows, with the classifiers": lambda: reconstruct("mnist", rows=1000),
            "Hide and reveal 10 kB": lambda: round_trip("aé中🙂" * 1000),
            "The same by `qg hide` and `qg reveal`": commands,
            "Hide and reveal 1 MB": lambda: round_trip(secrets.token_bytes(10**6)),
        }
        rows = ((name, duration(median_seconds(job, least=1))) for name, job in work.items())
        print_table(["Task", "Time"], rows)


def large():
    def row(n):
        graph = IsingGraph.random(n, density=1, seed=n)
        snapshots, start = take_snapshots(graph), time.perf_counter()
        fit = learn_hamiltonian(*snapshots)
        seconds = time.perf_counter() - start
        error = max(
            abs(fit.fields - graph.fields).max(), abs(fit.couplings - graph.couplings).max()
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        return n, duration(seconds), f"{peak:.0f} MB", fit.status, f"{error:.0e}"

    row(2)
    header = ["Nodes, all coupled", "Time", "Peak memory", "Status", "Largest error"]
    print_table(header, map(row, (4, 8, 12, 16)))


if __name__ == "__main__":
    # Peak memory only grows, so it is read before JAX loads.
    for part in large, tasks, gradient:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
