"""Whether a fit to counts gives the right verdict, over random and restricted designs.

The counts come from dense matrices, which share no code with qgcore. Run
``python benchmarks/counts_verdicts.py [EXPERIMENTS] [FIRST_SEED]``.
"""

import sys
import time
import traceback
import warnings
from collections import Counter, defaultdict
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

from qgcore.qgrnn import learn_from_counts
from timing import print_table

PAULI = {"X": np.array([[0, 1], [1, 0]]), "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1])}
EIGENSTATES = {letter: np.linalg.eigh(matrix)[1].T[::-1] for letter, matrix in PAULI.items()}

DESIGNS = ["Unrestricted", "Z alone", "X alone", "Two bases", "Each qubit's own bases"]
DESIGNS += ["Measured as prepared", "One preparation", "One measurement", "One time"]
DESIGNS += ["1 to 8 settings"]
VERDICTS = [
    "converged",
    "ambiguous",
    "undetermined",
    "approximate",
    "unexplained",
    "wrong",
    "crashed",
]


def term(n, letter, *qubits):
    return reduce(np.kron, [PAULI[letter] if q in qubits else np.eye(2) for q in range(n)])


def exponential(matrix):
    energies, vectors = np.linalg.eigh(matrix)
    return lambda time: vectors * np.exp(-1j * time * energies) @ vectors.conj().T


def draw_settings(rng, n, designs):
    """Times, prepared bases, prepared bits and measured bases, under all of ``designs`` at once."""
    count = rng.integers(1, 9) if "1 to 8 settings" in designs else rng.choice([20, 40, 60])
    longest = rng.choice([0.25, 0.5, 0.5, 1])
    times = longest * (rng.random(count) if rng.random() < 0.7 else rng.integers(0, 6, count) / 5)

    def some(size):
        return rng.choice(list("XYZ"), size, replace=False)

    allowed = [list("XYZ")] * 2 * n
    if "Z alone" in designs or "X alone" in designs:
        allowed = [["Z" if "Z alone" in designs else "X"]] * 2 * n
    elif "Two bases" in designs:
        allowed = [some(2)] * 2 * n
    elif "Each qubit's own bases" in designs:
        allowed = [some(rng.integers(1, 4)) for _ in range(2 * n)]
        allowed = allowed if rng.random() < 0.5 else allowed[:n] * 2
    prepare, measure = np.hsplit(np.array([rng.choice(own, count) for own in allowed]).T, 2)
    bits = rng.integers(2, size=(count, n))
    if "One preparation" in designs:
        prepare[:], bits[:] = prepare[0], bits[0] * rng.integers(2)
    if "One measurement" in designs:
        measure[:] = measure[0]
    if "Measured as prepared" in designs:
        measure = prepare
    if "One time" in designs:
        times[:] = longest
    return zip(times, prepare, bits, measure, strict=True)


def draw_experiment(seed):
    """A design's name, its counts, the true coefficients, and the options of the fit."""
    rng = np.random.default_rng(seed)
    n = rng.choice([1, 2, 3, 4, 5], p=[0.2, 0.34, 0.28, 0.16, 0.02])
    designs = [DESIGNS[seed % len(DESIGNS)]]
    if designs != ["Unrestricted"] and rng.random() < 0.4:
        designs.append(rng.choice(DESIGNS))
    transverse, pairs = bool(rng.random() < 0.25), list(combinations(range(n), 2))
    fields = rng.uniform(-4, 5, n) * (rng.random() < 0.85)
    couplings = rng.uniform(-2, 2, len(pairs)) * (rng.random(len(pairs)) < rng.choice([0.5, 1]))
    strengths = rng.uniform(0.5, 2, n) * rng.choice([-1, 1], n) if transverse else np.ones(n)
    edges = [pair for pair, value in zip(pairs, couplings, strict=True) if value]
    options = {"transverse": transverse, "edges": edges if rng.random() < 0.3 else None}

    diagonal = sum(value * term(n, "Z", q) for q, value in enumerate(fields))
    diagonal += sum(v * term(n, "Z", *pair) for pair, v in zip(pairs, couplings, strict=True))
    mixer = sum(value * term(n, "X", q) for q, value in enumerate(strengths))
    exact, phases, mixing = map(exponential, (diagonal + mixer, diagonal, mixer))
    steps, shots = rng.integers(1, 5) * (rng.random() < 0.15), rng.choice([100, 1000, 1000, 10_000])
    depolarising, *misread = rng.uniform(0, [0.1] + [0.04] * 2 * n) * rng.integers(2)
    confusions = [[[1 - up, down], [up, 1 - down]] for up, down in np.reshape(misread, (n, 2))]
    readout, rows = reduce(np.kron, map(np.array, confusions)), []
    for duration, prepare, bits, measure in draw_settings(rng, n, designs):
        evolution = exact(duration)
        if steps:
            half = mixing(duration / steps / 2)
            evolution = np.linalg.matrix_power(half @ phases(duration / steps) @ half, steps)
        state = reduce(np.kron, [EIGENSTATES[a][b] for a, b in zip(prepare, bits, strict=True)])
        bras = reduce(np.kron, [EIGENSTATES[letter].conj() for letter in measure])
        ideal = np.abs(bras @ evolution @ state) ** 2
        chances = readout @ ((1 - depolarising) * ideal + depolarising / 2**n)
        words = ["".join(map(str, word)) for word in (prepare, bits, measure)]
        tallies = rng.multinomial(shots, chances / chances.sum())
        rows += [(duration, *words, f"{k:0{n}b}", tally, steps) for k, tally in enumerate(tallies)]
    columns = "time prepare_basis prepare_bits measure_basis outcome count steps"
    counts = pd.DataFrame(rows, columns=columns.split())
    return designs[0], counts, np.r_[fields, couplings, strengths], options


def verdict(counts, truth, options):
    """The fit's status, or "wrong" if it converged with a coefficient 5 standard errors out."""
    try:
        fit = learn_from_counts(counts, **options)
    except Exception:
        traceback.print_exc()
        return "crashed"
    upper = np.triu_indices(len(fit.fields), 1)
    found = np.r_[fit.fields, fit.couplings[upper], fit.transverse]
    errors = np.r_[fit.field_errors, fit.coupling_errors[upper], fit.transverse_errors]
    return "wrong" if fit.converged and (np.abs(found - truth) > 5 * errors).any() else fit.status


def main(experiments=1000, first_seed=1_000_000):
    warnings.simplefilter("error", RuntimeWarning)
    tallies = defaultdict(Counter)
    for seed in range(first_seed, first_seed + experiments):
        design, *experiment = draw_experiment(seed)
        tallies[design][found := verdict(*experiment)] += 1
        if found in VERDICTS[3:]:
            print(f"Seed {seed}, {design}: {found}", file=sys.stderr, flush=True)
    tallies["All"] = sum(tallies.values(), Counter())
    rows = ((name, own.total(), *(own[key] for key in VERDICTS)) for name, own in tallies.items())
    print_table(["Design", "Experiments", *map(str.capitalize, VERDICTS)], rows)
    print(f"{time.process_time():.0f} s of processor time")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
