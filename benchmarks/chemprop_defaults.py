"""Chemprop's defaults on the splits that ``accuracy.py --write-splits`` wrote.

Usage: chemprop_defaults.py CHEMPROP SPLITS_FOLDER. CHEMPROP is the command in an environment of its
own, since it pins RDKit. It runs on one thread, and the time is that of the processor.
"""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from timing import print_table

TARGETS = {
    "ESOL": ("measured log solubility in mols per litre", "regression"),
    "BBBP": ("p_np", "classification"),
    "Lipophilicity": ("exp", "regression"),
}


def child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def score(chemprop: str, name: str, splits_file: Path) -> float:
    target, task = TARGETS[name]
    table = pd.read_csv(Path(os.environ["QGCORE_DATA"], "molecules", f"{name}.csv"))
    (split,) = json.loads(splits_file.read_text())
    parts = {"train": "train", "valid": "val", "test": "test"}
    rows = pd.concat(
        pd.DataFrame({"smiles": own["smiles"].str.strip(), "y": own[target], "split": label})
        for part, label in parts.items()
        for own in [table.iloc[split[part]]]
    )
    with TemporaryDirectory() as folder:
        rows.to_csv(data := Path(folder, "data.csv"), index=False)
        options = [
            "--smiles-columns",
            "smiles",
            "--target-columns",
            "y",
            "--splits-column",
            "split",
        ]
        subprocess.run(
            [chemprop, "train", "-i", data, "-t", task, "-o", folder, *options],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            capture_output=True,
            check=True,
        )
        predicted = pd.read_csv(Path(folder, "model_0", "test_predictions.csv"))["y"]
    metric = root_mean_squared_error if task == "regression" else roc_auc_score
    return metric(rows[rows["split"] == "test"]["y"], predicted)


def results(chemprop: str, folder: Path) -> Iterator[list[str]]:
    for name in TARGETS:
        for splits_file in sorted(folder.glob(f"{name}-*.json")):
            before = child_seconds()
            value = score(chemprop, name, splits_file)
            yield [splits_file.stem, f"{value:.3f}", f"{child_seconds() - before:.0f} s"]


if __name__ == "__main__":
    print_table(["Split", "RMSE or ROC-AUC", "Time"], results(sys.argv[1], Path(sys.argv[2])))
