"""Small Hamiltonians, and the features and messages that they carry."""

from functools import partial
from pathlib import Path

import numpy as np

import qgcore
from limit_trials import Work, rng, trial, write_numbers, write_repeated
from qgcore import IsingGraph, get_backend


@trial("Bytes in an Ising edge list", 10**6, "`read_ising_graph`")
def edge_list_bytes(size: int) -> Work:
    write_repeated("graph.csv", "".join(f"{i},{i + 1},0.5\n" for i in range(19)), size)
    return partial(qgcore.read_ising_graph, "graph.csv")


@trial("Nodes of snapshots", 20, "`take_snapshots`, one of them")
def snapshot_nodes(size: int) -> Work:
    return lambda: qgcore.take_snapshots(IsingGraph.random(size, seed=0), 1)


@trial("Snapshots", 100_000, "Take, save, load and learn, 4 nodes")
def snapshots(size: int) -> Work:
    def work() -> None:
        qgcore.take_snapshots(IsingGraph.random(4, seed=0), size).save("snapshots.npz")
        assert qgcore.learn_hamiltonian(*qgcore.Snapshots.load("snapshots.npz")).converged

    return work


@trial("Time × energy, in radians", 100_000, "Exact evolution, 1 node")
def phase(size: int) -> Work:
    from qgcore.qgrnn.hamiltonians.exact import evolve

    terms, coefficients = IsingGraph([0.0]).as_vector()  # Its energies are ±1.
    return partial(evolve, terms, coefficients[None], np.eye(2)[None, :1], np.array([float(size)]))


def counts(n_nodes: int, settings: int, steps: int = 1) -> qgcore.Experiment:
    backend = get_backend(shots=1000, seed=0)
    return qgcore.run_experiment(IsingGraph.random(n_nodes, seed=0), backend, settings, steps=steps)


@trial("Trotter steps to run", 1_000, "Measure and learn, 4 nodes")
def steps_to_run(size: int) -> Work:
    return lambda: qgcore.learn_from_counts(counts(4, 60, steps=size))


@trial("Trotter steps in a counts file", 10_000, "`learn_from_counts`, 2 nodes")
def recorded_steps(size: int) -> Work:
    frame = counts(2, 60, steps=1000).to_frame().assign(steps=size)
    return partial(qgcore.learn_from_counts, frame)


@trial("Count of an outcome", 10**12, "`learn_from_counts`, 2 nodes")
def outcome_count(size: int) -> Work:
    frame = counts(2, 60).to_frame()
    frame["count"] = frame["count"] * size // frame["count"].max()
    return partial(qgcore.learn_from_counts, frame)


@trial("Time in a counts file", 100, "`learn_from_counts`, 2 nodes")
def counts_time(size: int) -> Work:
    frame = counts(2, 60).to_frame()
    frame.loc[frame["time"] == frame["time"].max(), "time"] = size
    return partial(qgcore.learn_from_counts, frame)


@trial("Rows to reconstruct", 200_000, "`reconstruct`, 4 columns")
def rows_to_reconstruct(size: int) -> Work:
    write_numbers("table.csv", *rng.integers(1000, size=(4, size)))
    return partial(qgcore.reconstruct, "table.csv")


@trial("Bytes of a hidden message", 8 * 2**20, "Hide, save and reveal")
def message_bytes(size: int) -> Work:
    message = rng.bytes(size)

    def work() -> None:
        qgcore.hide(message).save("carrier.npz", "key.npz")
        assert qgcore.reveal("carrier.npz", "key.npz") == message

    return work


def hide_words(text: str) -> Work:
    Path("words.txt").write_text(text)
    return lambda: qgcore.reveal(*qgcore.hide("w0 w7 w1", "words.txt"), "words.txt")


@trial("Words in a dictionary", 10**6, "Hide and reveal three words")
def dictionary_words(size: int) -> Work:
    return hide_words("\n".join(f"w{word}" for word in range(size)))


@trial("Bytes in a dictionary", 64 * 2**20, "Hide and reveal three words")
def dictionary_bytes(size: int) -> Work:
    words = (f"w{word}".ljust(66 * (word > 9), "x") for word in range(10**6))
    return hide_words("\n".join(words).ljust(size))
