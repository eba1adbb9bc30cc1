"""Learning many spins, on counts from Aer and from real devices. Times are processor time.

Run ``python benchmarks/spins.py [large] [thousand] [marginals] [edges] [verdicts] [real]``; by
default, all. ``real`` needs the folder ``lab`` under ``QGCORE_DATA``.
"""

import os
import resource
import sys
import time
from collections import Counter, defaultdict
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

import laboratory as lab
from counts_verdicts import EIGENSTATES, PAULI, VERDICTS, draw_settings
from qgcore.qgrnn import Experiment, learn_from_counts
from spin_cases import case
from timing import duration, print_table

HEADER = ["System", "Terms", "RMSE", "Coverage of 95% intervals", "Cluster", "Status", "Time"]

AUTHORS = {"IX": -4.568, "IY": -1.465, "IZ": -0.290, "ZX": 6.500, "ZY": 1.391, "ZZ": 0.414}
ATOM_RANGES = {"omega": (15.4, 16.1), "delta": (0.8, 2.2), "v": (11.5, 14.1)}
CUSCO = np.pi * np.array([0.0394, 0.0306])

DESIGNS = [*["Unrestricted"] * 5, "One time", "Two bases", "Measured as prepared"]


def timed(data, **options):
    experiment, start = Experiment.load(data), time.process_time()
    fit = learn_from_counts(experiment, **options)
    return fit, duration(time.process_time() - start)


def edges_of(truth):
    return [qubits for letters, qubits in truth if letters == "ZZ"]


def deviations(fit, truth):
    """Each learned term's error, and its standard error."""
    return np.array([(t.value - truth.get(t[:2], 0), t.error) for t in fit.terms]).T


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def row(name, kind, n):
    truth, path = case(kind, n)
    fit, seconds = timed(path, terms="xyz" if kind == "xyz" else "ising", edges=edges_of(truth))
    errors, stated = deviations(fit, truth)
    scores = f"{rms(errors):.4f}", f"{np.mean(abs(errors) < 1.96 * stated):.1%}"
    return name, f"{len(errors):,}", *scores, fit.cluster_width, fit.status, seconds


def large():
    runs = [("Ising line of 100", "ising", 100), ("XYZ line of 100", "xyz", 100)]
    runs += [("Heavy hex of 127, one step", "eagle", 127), ("Heavy-hex strip of 125", "strip", 125)]
    print_table(HEADER, (row(*run) for run in [*runs, ("16 of degree 3", "cubic", 16)]))


def thousand(n=1000):
    cells = row(f"Ising line of {n:,}", "ising", n)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print_table([*HEADER, "Peak memory"], [(*cells, f"{peak:.2f} GB")])


def marginals(seeds=2):
    def compare(kind):
        errors = defaultdict(list)
        for seed in range(3, 3 + seeds):
            truth, path = case(kind, 10, seed)
            for is_local in True, False:
                fit = learn_from_counts(path, terms=kind, edges="line", marginals=is_local)
                errors[is_local] += [*deviations(fit, truth)[0]]
        local, whole = rms(errors[True]), rms(errors[False])
        return kind, seeds, f"{local:.4f}", f"{whole:.4f}", f"{local / whole:.2f}"

    header = ["Lines of 10", "Lines", "RMSE from marginals", "From whole outcomes", "Ratio"]
    print_table(header, map(compare, ["ising", "xyz"]))


def edges():
    def find(n, seed):
        truth, path = case("cubic", n, seed)
        (fit, seconds), true = timed(path), set(edges_of(truth))
        missed = max((abs(truth["ZZ", edge]) for edge in true - set(fit.edges)), default=0)
        found = len(true), len(true.intersection(fit.edges)), len(set(fit.edges) - true)
        return n, *found, f"{missed:.2f}", fit.status, seconds

    header = ["Spins", "Edges", "Found", "Invented", "Largest missed", "Status", "Time"]
    print_table(header, (find(*run) for run in [(16, 1), (50, 1)]))
    print(f"With 0.3·X15 Y16 planted: {timed(case('planted', 30)[1], edges='line')[0].message}\n")


def dense_counts(truth, n, design, rng):
    def matrix(letters, qubits):
        own = dict(zip(qubits, letters, strict=True))
        return reduce(np.kron, [PAULI[own[q]] if q in own else np.eye(2) for q in range(n)])

    energies, vectors = np.linalg.eigh(sum(value * matrix(*key) for key, value in truth.items()))
    misread = [[[1 - a, b], [a, 1 - b]] for a, b in rng.uniform(0, 0.04, (n, 2))]
    readout, rows = reduce(np.kron, map(np.array, misread)), []
    for span, prepare, bits, measure in draw_settings(rng, n, [design]):
        state = reduce(np.kron, [EIGENSTATES[a][b] for a, b in zip(prepare, bits, strict=True)])
        state = vectors @ (np.exp(-1j * span * energies) * (state @ vectors.conj()))
        bras = reduce(np.kron, [EIGENSTATES[letter].conj() for letter in measure])
        tallies = rng.multinomial(1000, readout @ np.abs(bras @ state) ** 2)
        words = ["".join(map(str, word)) for word in (prepare, bits, measure)]
        rows += [(span, *words, f"{k:0{n}b}", tallies[k]) for k in np.flatnonzero(tallies)]
    columns = "time prepare_basis prepare_bits measure_basis outcome count"
    return pd.DataFrame(rows, columns=columns.split())


def verdicts(seeds=range(13_000, 13_200), n=7):
    """Small lines from dense matrices, forced through the fit from marginals. A wrong fit converges
    with a term 5 standard errors out."""
    tallies = defaultdict(Counter)
    for seed in seeds:
        rng, design = np.random.default_rng(seed), DESIGNS[seed % len(DESIGNS)]
        kind = "xyz" if rng.random() < 0.25 else "ising"
        truth = getattr(lab, kind)(rng, n, lab.line(n))
        counts = dense_counts(truth, n, design, rng)
        fit = learn_from_counts(counts, terms=kind, edges="line", marginals=True)
        errors, stated = deviations(fit, truth)
        found = "wrong" if fit.converged and (abs(errors) > 5 * stated).any() else fit.status
        tallies[design].update(["experiments", found, *["failed the test"] * (fit.p_value < 1e-4)])
        longest = counts["time"].max()
        print(f"Seed {seed}, {kind}, {design}, to {longest:.2g}: {found}", file=sys.stderr)
    tallies["All"] = sum(tallies.values(), Counter())
    kinds = "experiments", *VERDICTS[:-1], "failed the test"
    rows = ((name, *(own[kind] for kind in kinds)) for name, own in tallies.items())
    print_table(["Design", *map(str.capitalize, kinds)], rows)


def real():
    folder = Path(os.environ["QGCORE_DATA"]) / "lab"

    def rows():
        for amplitude in 24, 30, 36:
            fit, seconds = timed(folder / f"cross-resonance-{amplitude}.csv", terms=list(AUTHORS))
            values = {term.string.dense(2): term.value for term in fit.terms}
            found = f"ZX {values['ZX']:.2f}"
            if amplitude == 30:
                gap = max(abs(values[name] - value) for name, value in AUTHORS.items())
                found = ", ".join(f"{name} {value:.3f}" for name, value in values.items())
                found += f"; all within {gap:.3f} of the authors'"
            yield f"cross-resonance-{amplitude}", found, fit.status, seconds
        fit, seconds = timed(folder / "aquila-pairs.csv", terms="rydberg", edges="pairs")
        gap = max(
            max(low - abs(own["value"]), abs(own["value"]) - high) / own["error"]
            for name, (low, high) in ATOM_RANGES.items()
            for own in fit.rydberg[name]
        )
        yield "aquila-pairs", f"within {gap:.1f} errors of the ranges", fit.status, seconds
        fit, seconds = timed(folder / "cusco-idle.csv", terms="diagonal", edges="line")
        gaps = np.abs(fit.couplings.diagonal(1)) / CUSCO - 1
        yield (
            "cusco-idle",
            "{:+.1%} and {:+.1%} from calibration".format(*gaps),
            fit.status,
            seconds,
        )

    print_table(["File", "Result", "Status", "Time"], rows())


if __name__ == "__main__":
    for part in thousand, large, marginals, edges, verdicts, real:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
