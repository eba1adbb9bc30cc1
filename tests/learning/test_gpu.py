from copy import deepcopy

import numpy as np
import pytest
import torch

import qgcore
from qgcore.learning.fit_plan import new_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("protocol", ["default", "paper"])
@pytest.mark.parametrize("conv", ["gcn", "graphconv", "sage", "gat", "GATv2Conv"])
@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
def test_values_and_gradients_equal_the_cpus(toy, protocol, conv, pooling):
    torch.manual_seed(0)
    recipe = qgcore.make_recipe(protocol, conv=conv, pooling=pooling, hidden=8)
    on_cpu = new_model(toy, recipe, "native").double().eval()
    results = []
    for model in (on_cpu, deepcopy(on_cpu).cuda()):
        predicted = model(model.batch(toy))
        gradients = torch.autograd.grad(predicted[:, 0].sum(), list(model.parameters()))
        results.append([values.cpu() for values in (predicted, *gradients)])
    torch.testing.assert_close(*results)


def test_a_model_trained_on_the_gpu_predicts_alike_on_the_cpu(toy, tmp_path):
    before = torch.cuda.get_rng_state()
    model = qgcore.fit(toy, qgcore.Recipe(hidden=8, epochs=15, batch_size=10), device="cuda")
    assert torch.equal(before, torch.cuda.get_rng_state())
    assert all(weights.is_cuda for weights in model.parameters())
    prediction = model.predict(toy)
    assert prediction.accuracy > 0.9

    model.save(tmp_path / "model")
    on_cpu = qgcore.load_model(tmp_path / "model").predict(toy)
    np.testing.assert_allclose(on_cpu.probabilities, prediction.probabilities, atol=1e-5)
    assert qgcore.refit(model, toy, model.embed(toy), epochs=2).predict(toy).accuracy > 0.9


def test_a_gpu_that_is_not_there_is_named(toy):
    with pytest.raises(qgcore.InputError, match="cuda:99"):
        qgcore.fit(toy, device="cuda:99")
