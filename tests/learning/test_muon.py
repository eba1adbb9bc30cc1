from copy import deepcopy

import pytest
import torch
from torch import nn

import qgcore
from qgcore import make_recipe
from qgcore.learning.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0)).double()
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    scaled = matrices * torch.tensor([1e-3, 1, 1e3])[:, None, None]
    middle = left.mT @ orthogonalised(scaled) @ right.mT
    values = middle.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(middle, values.diag_embed())
    assert 0.65 < values.min() < values.max() < 1.25


def test_the_steps_are_those_of_torchs_muon_and_adamw():
    torch.manual_seed(0)
    start = nn.Sequential(nn.Linear(20, 30), nn.Linear(30, 20), nn.Linear(20, 30), nn.Linear(30, 2))
    ours, theirs = deepcopy(start), deepcopy(start)
    matrices = [layer.weight for layer in theirs[:3]]
    others = [theirs[3].weight, *(layer.bias for layer in theirs)]
    peers = [
        torch.optim.Muon(matrices, 0.01, 0.3, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 0.01, weight_decay=0.3),
    ]
    slopes = [[torch.randn_like(w) for w in start.parameters()] for _ in range(4)]
    for model, optimisers in (ours, [Muon(ours.parameters(), 0.01, 0.3)]), (theirs, peers):
        for step in slopes:
            for optimiser in optimisers:
                optimiser.zero_grad()
            sum((w * s).sum() for w, s in zip(model.parameters(), step, strict=True)).backward()
            for optimiser in optimisers:
                optimiser.step()
    for first, found, expected in zip(
        *(m.parameters() for m in (start, ours, theirs)), strict=True
    ):
        # Torch's works in bfloat16.
        assert (found - expected).norm() < 0.05 * (expected - first).norm()


def test_each_network_learns_the_task_alone_and_the_model_gives_their_mean(toy):
    model = qgcore.fit(toy, make_recipe(networks=3, epochs=30, hidden=16, layers=1))
    batch = model.batch(toy)
    with model.evaluating():
        opinions = model.opinions(model.embed_nodes(batch.features), batch)
    assert ((opinions.argmax(dim=2) == torch.tensor(toy.labels)).float().mean(dim=1) > 0.9).all()
    assert not torch.allclose(opinions[0], opinions[1], atol=1e-3)
    expected = opinions.mean(dim=0).softmax(dim=1).numpy()
    assert model.predict(toy).probabilities == pytest.approx(expected, abs=1e-5)
