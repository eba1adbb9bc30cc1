"""Checks of `qg study`, and the projected cost of the paper's whole protocol."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import psutil

import qgcore
from qgcore.progress import watching
from qgcore.study.proposals import propose
from qgcore.study.records import Tuning
from timing import print_table

DRAWS = 40
ESOL_TARGET = "measured log solubility in mols per litre"


def scaling(out):
    """The whole command, with its start and its report, on one worker and on two."""
    command = [Path(sys.executable).with_name("qg"), "study", "ENZYMES", "--seed=1000"]
    command += ["--embedders=qfe-probs,none", "--folds=5", "--trials=6", "--epochs=24"]
    seconds = []
    for workers in (1, 2):
        start = time.perf_counter()
        options = [f"--workers={workers}", f"--out={out / str(workers)}"]
        subprocess.run([*command, *options], check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    one, two = seconds
    print_table(
        ["One worker", "Two workers", "Speed-up"],
        [(f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}×")],
    )


def memory(out):
    """Resident memory over 200 trials on one worker."""
    coordinator, rows = psutil.Process(), {}

    def sample(task, done, total, detail):
        if (trials := int(detail.split()[0])) in (25, 50, 100, 150, 200):
            worker = max(coordinator.children(), key=lambda child: child.memory_info().rss)
            sizes = [f"{p.memory_info().rss / 2**20:.0f} MiB" for p in (coordinator, worker)]
            rows.setdefault(trials, [trials, *sizes, worker.pid])

    with watching(sample):
        qgcore.run_study(
            "ENZYMES", out, embedders="qfe-probs", folds=2, trials=100, epochs=6, workers=1
        )
    print_table(["Trials", "Coordinator", "Worker", "Its process"], rows.values())


def shuffled(out):
    """Short studies of each task with shuffled targets: every arm's range beside guessing."""
    molecules, rng, rows = (
        Path(os.environ["QGCORE_DATA"], "molecules"),
        np.random.default_rng(0),
        [],
    )
    sets = [
        qgcore.load_graphs(molecules / "ESOL.csv", target=ESOL_TARGET),
        qgcore.load_graphs(molecules / "BBBP.csv"),
        qgcore.load_graphs(molecules / "Tox21.csv", target="all"),
        qgcore.load_graphs("ENZYMES"),
    ]
    for whole in sets:
        graphs = whole.subset(np.sort(rng.permutation(len(whole))[:600]))
        graphs = graphs.with_targets_of(rng.permutation(len(graphs)))
        arms = ["qfe-probs", "none", *["fingerprint"] * bool(graphs.smiles)]
        study = qgcore.run_study(
            graphs, out / graphs.name, embedders=arms, trials=1, folds=5, epochs=10
        )
        for metric, guess in study.guessing.metrics.items():
            scores = [f"{score.metrics[metric].mean:.3f}" for score in study.scores.values()]
            rows.append([graphs.name, metric, f"{guess.mean:.3f}", ", ".join(scores)])
        print(f"{graphs.name}: {study.verdict.outcome}. {study.verdict.headline}")
    print_table(["Data", "Metric", "Guessing", "qfe-probs, none, fingerprint"], rows)


def esol(out):
    """The default study of ESOL, as a user runs it."""
    table = Path(os.environ["QGCORE_DATA"], "molecules", "ESOL.csv")
    command = [Path(sys.executable).with_name("qg"), "study", table, f"--target={ESOL_TARGET}"]
    start = time.perf_counter()
    subprocess.run([*command, f"--out={out}"], check=True)
    minutes, cpu = (time.perf_counter() - start) / 60, os.times()
    print_table(
        ["Wall clock", "CPU, in all", "CPU, in fits"],
        [
            (
                f"{minutes:.1f} min",
                f"{(cpu.children_user + cpu.children_system) / 60:.1f} min",
                f"{qgcore.load_study(out).core_seconds / 60:.1f} min",
            )
        ],
    )


def projection(folder):
    """Scale a short paper study up to 200 trials.

    Its few trials may have drawn small networks or large ones. So their time is multiplied by that
    of an epoch of many random draws, over that of an epoch of theirs. A study with fewer outer
    folds is scaled up to five, each with four fifths of the graphs.
    """
    study = qgcore.load_study(folder)
    design, arm = study.design, study.of("qfe-exp")[0].arm
    graphs = qgcore.load_graphs(design.data["source"]).subset(design.folds[0].train)
    training, validation = map(graphs.subset, design.rules.inner_splits(graphs, design.seed)[0][:2])

    def epoch_seconds(proposal):
        recipe = design.recipe_for(arm, proposal.settings | {"epochs": 2, "tries": 1})
        start = time.process_time()
        qgcore.fit(training, recipe, validation=validation)
        return time.process_time() - start

    tried = [trial for search in study.of("qfe-exp") for trial in search.ordered]
    drawn = propose(replace(design, trials=DRAWS), Tuning(arm, 0))
    epoch_seconds(tried[0])
    factor = fmean(map(epoch_seconds, drawn)) / fmean(map(epoch_seconds, tried))
    trial = fmean(trial.seconds for search in study.searches for trial in search.ordered)
    retraining = fmean(r.seconds for search in study.searches for r in search.retrainings.values())
    folds = design.rules.usual(graphs).folds
    factor *= (1 - 1 / folds) * design.data["graphs"] / len(graphs)
    searches = folds * len(design.embedders)
    each = design.rules.trials * trial + len(study.utilities) * retraining
    print_table(
        ["This study", "Its mean trial", "A random trial", "200 trials"],
        [
            (
                f"{study.core_seconds / 60:.0f} core-minutes",
                f"{trial:.0f} s",
                f"{factor * trial:.0f} s",
                f"{factor * each * searches / 3600:.0f} core-hours",
            )
        ],
    )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (scaling, memory, shuffled, esol, projection)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument(
        "folder", nargs="?", type=Path, help="a paper study for projection, or to keep one"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        checks[options.check](options.folder or Path(scratch))
