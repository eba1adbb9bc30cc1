"""The default recipe's held-out scores: exact, and with 1,024 shots shared as on hardware.

TU sets have five folds for each seed. Molecule tables, from ``molecules/`` under QGCORE_DATA, have
one 80/10/10 split for each seed, and ``--write-splits`` keeps those for a peer to run on. Each
model is trained once, exactly, and scored both ways on the graphs that it never saw.
"""

import argparse
import json
import os
import time
from pathlib import Path
from statistics import fmean

import qgcore
from qgcore.learning.cross_validation import plan_folds
from qgcore.learning.splits import Split, grouped, hold_out
from timing import print_table

SHOTS = 1_024
TU_SETS = ["MUTAG", "NCI1", "PROTEINS", "ENZYMES"]
# The file, its target, the kind of split, and how many of the seeds it takes.
MOLECULES = {
    "ESOL": ("ESOL.csv", "measured log solubility in mols per litre", "random", 3),
    "BBBP": ("BBBP.csv", "p_np", "scaffold", 3),
    "Lipophilicity": ("Lipophilicity.csv", "exp", "random", 1),
    "Tox21": ("Tox21.csv", "all", "random", 1),
    "HIV": ("HIV.csv.gz", "HIV_active", "scaffold", 1),
}


def eighty_ten_ten(graphs, seed):
    rest, test, _ = hold_out(graphs, seed, fraction=1 / 10)
    train, valid, _ = hold_out(graphs.subset(rest), seed, fraction=1 / 9)
    return Split(rest[train], test, rest[valid]).to_json(graphs)


def problem(name, seeds):
    """The graphs, and for each seed its splits, or None for five folds."""
    if name not in MOLECULES:
        return qgcore.load_graphs(name), dict.fromkeys(seeds)
    file, target, split, count = MOLECULES[name]
    graphs = qgcore.load_graphs(Path(os.environ["QGCORE_DATA"], "molecules", file), target=target)
    graphs = grouped(graphs, split)
    return graphs, {seed: [eighty_ten_ten(graphs, seed)] for seed in seeds[:count]}


def sampled_score(fold, graphs, seed):
    backend = qgcore.get_backend("native", shots=SHOTS, seed=seed, reuse=True)
    return fold.model.predict(graphs.subset(fold.split.test), backend=backend).score


def row(name, embedder, seeds):
    graphs, splits = problem(name, seeds)
    exact, sampled, guessed, seconds = [], [], [], []
    for seed, own in splits.items():
        plan = plan_folds(graphs, qgcore.make_recipe(embedder=embedder), splits=own, seed=seed)
        start, scores = time.process_time(), []
        # The folds alone, in this process: the model that `train` would keep is not scored.
        for fold in (plan.fold(n, qgcore.get_backend()) for n in range(len(plan.splits))):
            scores.append(fold.prediction.score)
            guessed.append(fold.prediction.baseline)
            seconds.append(time.process_time() - start)
            sampled.append(sampled_score(fold, graphs, seed))
            start = time.process_time()
        exact.append(fmean(scores))
    by_seed = ", ".join(f"{score:.3f}" for score in exact)
    means = (f"{fmean(scores):.3f}" for scores in (exact, sampled, guessed))
    return name, plan.task.metric, *means, by_seed, f"{fmean(seconds):.0f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=[*TU_SETS, *MOLECULES])
    parser.add_argument("--embedder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[41, 42, 43])
    parser.add_argument("--write-splits", type=Path, metavar="FOLDER", help="and train nothing")
    options = parser.parse_args()
    if options.write_splits:
        for name in options.data:
            for seed, splits in problem(name, options.seeds)[1].items():
                (options.write_splits / f"{name}-{seed}.json").write_text(json.dumps(splits))
    else:
        print_table(
            ["Data", "Metric", "Score", f"{SHOTS:,} shots", "Guessing", "By seed", "CPU for a fit"],
            (row(name, options.embedder, options.seeds) for name in options.data),
        )
