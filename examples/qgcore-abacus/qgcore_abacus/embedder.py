"""An embedder is a torch module. A `QFE` inside it follows the classifier's backend."""

import torch

from qgcore import QFE, Embedder


class SkipEmbedder(Embedder):
    """Each qubit's ⟨Z⟩, beside the sines of the angles that went in."""

    def __init__(self, layer: QFE) -> None:
        super().__init__(layer.n_qubits, out_features=2 * layer.n_qubits)
        self.layer = layer

    @classmethod
    def from_recipe(cls, in_features, recipe, backend):
        return cls(QFE(in_features, recipe.circuit_layers, backend=backend, ansatz=recipe.ansatz))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.layer(x), x.sin()], dim=1)
