from itertools import product

import pytest
import torch

from qgcore.learning.fitting import fit
from qgcore.learning.model import load_model
from qgcore.learning.recipe import Recipe
from qgcore.qfe.controls import FourierFeatures


def test_training_leaves_the_frozen_circuit_alone(graphs):
    short, long, free = (
        fit(graphs, Recipe(embedder=name, epochs=epochs, hidden=8))
        for name, epochs in [("qfe-frozen", 1), ("qfe-frozen", 3), ("qfe-probs", 1)]
    )
    weights = short.circuits[0].weights
    assert torch.equal(weights, long.circuits[0].weights)
    assert short.n_parameters == free.n_parameters - weights.numel()


@pytest.mark.parametrize("width", [1, 2, 5])
def test_fourier_frequencies_are_distinct_ones_of_the_circuits(width):
    embedder = FourierFeatures(width)
    both_signs = torch.cat([embedder.frequencies, -embedder.frequencies], dim=1).T
    distinct = set(map(tuple, both_signs.tolist()))
    assert len(distinct) == embedder(torch.zeros(1, width)).shape[1] == 2**width
    assert distinct < set(product([-1, 0, 1], repeat=width))


@pytest.mark.parametrize("embedder", ["qfe-frozen", "fourier"])
def test_a_saved_control_keeps_its_random_draw(graphs, tmp_path, embedder):
    model = fit(graphs, Recipe(embedder=embedder, qubits=4, epochs=1, hidden=8))
    model.save(tmp_path / "model.safetensors")
    assert (load_model(tmp_path / "model.safetensors").embed(graphs) == model.embed(graphs)).all()
