"""The measurements of `qg study`: ``python benchmarks/study.py CHECK``."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import qgcore
from qgcore.learning.metrics import METRICS
from qgcore.progress import watching
from timing import print_table

QG = Path(sys.executable).with_name("qg")
ESOL_TARGET = "measured log solubility in mols per litre"


def scaling(out, *shorter):
    """The whole command, with its start and its report, on one worker and on two."""
    command = [QG, "study", "ENZYMES", "--seed=1000"]
    command += ["--embedders=qfe-probs,none", "--folds=5", "--trials=6", "--epochs=24"]
    seconds = []
    for workers in (1, 2):
        start = time.perf_counter()
        options = [f"--workers={workers}", f"--out={out / str(workers)}"]
        subprocess.run([*command, *options, *shorter], check=True, capture_output=True)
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
        if (trials := int(detail.split()[0])) in (25, 100, 200):
            worker = max(coordinator.children(), key=lambda child: child.memory_info().rss)
            sizes = [f"{p.memory_info().rss / 2**20:.0f} MiB" for p in (coordinator, worker)]
            rows.setdefault(trials, [trials, *sizes])

    with watching(sample):
        qgcore.run_study(
            "ENZYMES", out, embedders="qfe-probs", folds=2, trials=100, epochs=3, workers=1
        )
    print_table(["Trials", "Main process", "Worker"], rows.values())


def shuffled(out):
    """Short studies of each task with shuffled targets: every metric beside guessing."""
    rng, rows, verdicts = np.random.default_rng(0), [], []
    sets = [
        qgcore.load_graphs(molecules("ESOL.csv"), target=ESOL_TARGET),
        qgcore.load_graphs(molecules("BBBP.csv")),
        qgcore.load_graphs(molecules("Tox21.csv"), target="all"),
        qgcore.load_graphs("ENZYMES"),
    ]
    for whole in sets:
        graphs = whole[np.sort(rng.permutation(len(whole))[:600])]
        graphs = graphs.with_targets_of(rng.permutation(len(graphs)))
        study = qgcore.run_study(
            graphs, out / graphs.name, embedders="qfe-probs,none", trials=1, folds=5, epochs=10
        )
        for metric, guess in study.guessing.metrics.items():
            own = (score.metrics[metric] for score in study.scores.values())
            cells = ["{:.3f} ({:.3f} to {:.3f})".format(*estimate) for estimate in own]
            rows.append([graphs.name, METRICS[metric].title, f"{guess.mean:.3f}", *cells])
        beats = "yes" if study.verdict.beats_guessing else "no"
        verdicts.append([graphs.name, study.verdict.outcome, beats])
    print_table(["Data", "Metric", "Guessing", "`qfe-probs`", "`none`"], rows)
    print_table(["Data", "Verdict", "Some model beat guessing"], verdicts)


def esol(out, *options):
    """The default study of ESOL, as a user runs it. ``options`` of `qg study` cut it short."""
    command = [QG, "study", molecules("ESOL.csv"), f"--target={ESOL_TARGET}", f"--out={out}"]
    start = time.perf_counter()
    subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
    minutes, study = (time.perf_counter() - start) / 60, qgcore.load_study(out)
    print_table(
        ["Wall time", "Processor time in fits", "Verdict"],
        [(f"{minutes:.1f} min", f"{study.core_seconds / 60:.1f} min", study.verdict.outcome)],
    )
    scores = {f"`{name}`": score for name, score in study.scores.items()}
    scores |= {"Chosen on validation": study.chosen, "Guessing": study.guessing}
    print_table(
        ["Arm", "Test RMSE", "95% interval"],
        [(name, *score.cells()[:2]) for name, score in scores.items()],
    )


def molecules(name):
    return Path(os.environ["QGCORE_DATA"], "molecules", name)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (scaling, memory, shuffled, esol)}
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the studies")
    chosen, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        checks[chosen.check](chosen.keep or Path(scratch), *options)
