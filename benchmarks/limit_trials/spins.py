"""Many spins, general terms, and dynamics."""

from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np

import qgcore
from limit_trials import Work, rng, trial
from qgcore import IsingGraph, PauliSum, get_backend
from qgcore.qgrnn import read_terms


def line(n_spins: int) -> PauliSum:
    fields = [("X", (spin,), 1.0) for spin in range(n_spins)]
    return PauliSum([*fields, *(("ZZ", (spin - 1, spin), 0.7) for spin in range(1, n_spins))])


@trial("Qubits of a full likelihood", 16, "Measure and learn, a line at 60 settings", is_slow=True)
def whole_likelihood(size: int) -> Work:
    def work() -> None:
        counts = qgcore.run_experiment(line(size), get_backend(shots=1000, seed=0))
        assert qgcore.learn_from_counts(counts, edges="line", marginals=False).converged

    return work


def idle_spins(n_spins: int, settings: int, edges: object = "line") -> Work:
    """Spins that stay as they were prepared, which is quick to make and as much to fit."""
    bases, bits, results = [], [], []
    for _ in range(settings):
        bases.append("".join(rng.choice(list("XYZ"), n_spins)))
        bits.append("".join(rng.choice(list("01"), n_spins)))
        results.append({bits[-1]: 100})

    def work() -> None:
        setting = np.linspace(0.01, 0.5, settings), bases, bits, bases
        experiment = qgcore.Experiment.from_results(results, *setting, bit_order="qgcore")
        qgcore.learn_from_counts(experiment, terms="diagonal", edges=edges)

    return work


@trial("Qubits of counts", 2_000, "`learn_from_counts`, a line at 60 settings")
def counted_spins(size: int) -> Work:
    return idle_spins(size, 60)


@trial("Settings × qubits of counts", 500_000, "`learn_from_counts`, a line of 100")
def spin_settings(size: int) -> Work:
    return idle_spins(100, -(-size // 100))


@trial("Neighbours of a qubit in counts", 16, "`learn_from_counts`, a star at 60 settings")
def degree(size: int) -> Work:
    return idle_spins(size + 1, 60, [(0, leaf + 1) for leaf in range(size)])


@trial("Settings × shots × qubits to measure", 5 * 10**8, "`run_experiment`, 50 uncoupled spins")
def measured_bits(size: int) -> Work:
    backend = get_backend(shots=-(-size // (50 * 100)), seed=0)
    return partial(qgcore.run_experiment, IsingGraph(np.ones(50)), backend, 100)


def write_terms(count: int, length: int = 0) -> Work:
    pairs = ((first, first + gap) for gap in (1, 2) for first in range(2_000 - gap))
    rows = (f"{a}{b},{i} {j},0.5" for (i, j), a, b in product(pairs, "XYZ", "XYZ"))
    text = "\n".join(["pauli,qubits,value", *islice(rows, count)])
    Path("terms.csv").write_text(text.ljust(length, "\n"))
    return partial(read_terms, "terms.csv")


@trial("Terms of a Hamiltonian", 30_000, "`read_terms`, 2,000 qubits")
def terms(size: int) -> Work:
    return write_terms(size)


@trial("Bytes in a file of terms", 2 * 10**7, "`read_terms`, 30,000 terms and empty lines")
def terms_bytes(size: int) -> Work:
    return write_terms(30_000, size)


@trial("Qubits of one term", 6, "`read_terms`")
def term_letters(size: int) -> Work:
    Path("terms.csv").write_text(f"pauli,value\n{'X' * size},0.5\n")
    return partial(read_terms, "terms.csv")


@trial("Atoms of a Rydberg Hamiltonian", 1_000, "`rydberg_hamiltonian`, a line")
def rydberg_atoms(size: int) -> Work:
    return partial(qgcore.rydberg_hamiltonian, 6.0 * np.arange(size)[:, None], omega=10)


@trial("Qubits of `correlations`", 300, "Uncoupled spins, one time")
def correlated_qubits(size: int) -> Work:
    return partial(qgcore.correlations, PauliSum([("X", (q,), 1.0) for q in range(size)]), [0.5])


@trial("Times of `correlations`", 10_000, "A line of 4")
def correlated_times(size: int) -> Work:
    return partial(qgcore.correlations, line(4), np.linspace(0, 10, size))


@trial("Time × strength in `correlations`, in radians", 100_000, "1 qubit")
def correlated_phase(size: int) -> Work:
    return partial(qgcore.correlations, line(1), [size])
