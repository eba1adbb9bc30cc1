"""QFE's largest difference from PennyLane in float64, over 1–12 qubits and 1–4 layers."""

from itertools import product

import pennylane as qml
import torch

import qgcore
from timing import print_table


def differences(n_qubits: int, layers: int, measure: str) -> list[float]:
    wires = range(n_qubits)

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def circuit(rows: torch.Tensor, weights: torch.Tensor) -> object:
        qml.AngleEmbedding(rows, wires, rotation="Y")
        qml.BasicEntanglerLayers(weights, wires)
        return qml.probs(wires) if measure == "probs" else [qml.expval(qml.Z(w)) for w in wires]

    layer = qgcore.QFE(n_qubits, layers, measure).double()
    rows = torch.randn(5, n_qubits, dtype=torch.float64, requires_grad=True)
    expected = circuit(rows, layer.weights)
    expected = expected if measure == "probs" else torch.stack(expected, dim=1)
    cotangent = torch.randn_like(expected)
    ours, theirs = (
        (values, *torch.autograd.grad(values, (rows, layer.weights), cotangent))
        for values in (layer(rows), expected)
    )
    return [(a - b).abs().max().item() for a, b in zip(ours, theirs, strict=True)]


def worst(measure: str) -> list[str]:
    found = [differences(*size, measure) for size in product(range(1, 13), range(1, 5))]
    return [measure, *(f"{max(column):.0e}" for column in zip(*found, strict=True))]


if __name__ == "__main__":
    torch.manual_seed(0)
    print_table(
        ["Measure", "Values", "Input gradients", "Weight gradients"], map(worst, ["exp", "probs"])
    )
