"""One epoch on PROTEINS with ``device="cpu"`` and with ``device="cuda"``. It needs a GPU."""

from collections.abc import Iterator

import torch

import qgcore
from qgcore.learning.epochs import EpochLoop
from qgcore.learning.fit_plan import new_model
from timing import duration, median_seconds, print_table, ratio

SETTINGS = [
    {},
    {"layers": 4, "hidden": 256},
    {"qubits": 10, "batch_size": 256},
    {"protocol": "paper"},
    {"protocol": "paper", "conv": "sage", "layers": 8, "hidden": 136},
    {"protocol": "paper", "conv": "gat", "layers": 16, "hidden": 256},
]


def rows() -> Iterator[list[str]]:
    graphs = qgcore.load_graphs("PROTEINS")
    for settings in SETTINGS:
        recipe = qgcore.make_recipe(lr=1e-3, **settings)
        cpu, gpu = (
            median_seconds(EpochLoop(new_model(graphs, recipe, "native").to(to), graphs).epoch)
            for to in ("cpu", "cuda")
        )
        words = ", ".join(f"{name} {value}" for name, value in settings.items())
        yield [words or "the defaults", duration(cpu), duration(gpu), ratio(cpu, gpu)]


if __name__ == "__main__":
    torch.manual_seed(0)
    cores = f"{torch.get_num_threads()} CPU threads"
    print_table(["Settings", cores, torch.cuda.get_device_name(), "Speed-up"], rows())
