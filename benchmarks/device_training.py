"""Five-fold ``qg train`` at 4 qubits on a twin, within the default budget.

Name the data sets, or none for both: ``python benchmarks/device_training.py ENZYMES``.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import duration, print_table

TWIN = "fake_kingston"
TARGETS = {"PROTEINS": 0.74, "ENZYMES": 0.67}
SEED = 91_573
"""For the folds and the shots. The method was developed on others."""


def cpu_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def train(name: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        options = f"--qubits 4 --backend {TWIN} --seed {SEED} --json".split()
        command = [sys.executable, "-c", "from qgcore.cli.app import main; main()", "train", name]
        before = cpu_seconds_of_children()
        finished = subprocess.run(
            [*command, *options, "--out", Path(folder, "run")], check=True, stdout=subprocess.PIPE
        )
        seconds = cpu_seconds_of_children() - before
    result = json.loads(finished.stdout)
    score = "{:.3f} ({:.3f} to {:.3f})".format(result["accuracy"], *result["interval"])
    sizes = [f"{result[key]:,.0f}" for key in ("rounds", "jobs", "circuits", "qpu_seconds")]
    return [name, score, TARGETS.get(name, ""), *sizes, duration(seconds)]


if __name__ == "__main__":
    header = ["Data", "Accuracy (95% interval)", "Goal", "Rounds", "Jobs", "Circuits"]
    print_table([*header, "QPU seconds", "CPU time"], map(train, sys.argv[1:] or TARGETS))
