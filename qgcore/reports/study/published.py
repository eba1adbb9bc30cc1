"""The QFE paper's results, as far as its text states them."""

from typing import NamedTuple

from qgcore.study.design import Data

CITATION = "Richard, “Hybrid Quantum or Purely Classical?”, F1000Research 13:961 (2024)"


class Published(NamedTuple):
    """One utility's results: the lowest and highest of the five embedders' means."""

    figure: int
    accuracy: tuple[float, float]
    parameters: tuple[int, int]
    stated: dict[str, float]
    """The accuracies that the text gives by embedder."""


_PROTEINS_STATED = {"qfe-exp": 0.71, "qfe-probs": 0.68, "mlp-d": 0.71, "none": 0.72}
_RESULTS = {
    ("PROTEINS", 1_113, 43_471): {
        "Best Accuracy": Published(5, (0.68, 0.72), (111_000, 320_000), _PROTEINS_STATED),
        "Best All": Published(6, (0.68, 0.71), (13_000, 43_000), {}),
        "Low Parameters": Published(7, (0.69, 0.72), (3_000, 11_000), {"mlp-2d": 0.69}),
    },
    ("ENZYMES", 600, 19_580): {
        "Best Accuracy": Published(8, (0.32, 0.46), (124_000, 299_000), {"none": 0.46}),
        "Best All": Published(9, (0.26, 0.35), (18_000, 46_000), {}),
        "Low Parameters": Published(10, (0.27, 0.40), (3_000, 48_000), {}),
    },
}


def published(data: Data) -> dict[str, Published]:
    """By utility. Empty unless these graphs are one of the paper's two sets, whole."""
    return _RESULTS.get((data["name"].upper(), data["graphs"], data["nodes"]), {})
