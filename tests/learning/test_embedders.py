import pytest
import torch

import qgcore
from qgcore.ir import Circuit, Gate, Parameter
from qgcore.learning.fit_plan import new_model

A, B = Parameter("a"), Parameter("b")


class Squares(qgcore.Embedder):
    def forward(self, x):
        return x * x


class RunsItsOwnCircuits(Squares):
    is_quantum = True


@pytest.mark.parametrize(
    ("embedder", "expected"),
    [
        *((name, True) for name in ("qfe-exp", "qfe-probs", "qfe-frozen", RunsItsOwnCircuits)),
        *((name, False) for name in ("mlp-d", "mlp-2d", "none", "fourier", Squares)),
    ],
)
def test_an_embedder_says_whether_it_is_quantum(toy, embedder, expected):
    model = new_model(toy, qgcore.Recipe(embedder=embedder), "native")
    assert model.embedder.is_quantum is expected


def ansatz(*gates):
    mixing = [Gate("rx", 0, Parameter("v")), Gate("ry", 1, Parameter("w")), Gate("cx", (0, 1))]
    operations = [step for gate in gates for step in (mixing if gate == "mix" else [gate])]
    weights = ["v", "w"] if "mix" in gates else []
    return Circuit(2, operations, inputs=["a", "b"], weights=weights)


@pytest.mark.parametrize(
    "circuit",
    [
        ansatz("mix", Gate("ry", 0, A), Gate("ry", 1, B), "mix"),
        ansatz("mix", Gate("rx", 0, 3 * A), "mix"),
        ansatz("mix", Gate("crx", (1, 0), B), "mix"),
        ansatz(Gate("ry", 0, A), "mix", Gate("rz", 1, B)),
    ],
    ids=["twice", "scaled", "controlled", "merged and unmeasured"],
)
def test_the_fourier_control_draws_on_the_circuits_own_frequencies(toy, circuit):
    torch.manual_seed(0)
    layer = qgcore.QFE(2, measure="probs", ansatz=circuit).double()
    turns = torch.arange(32, dtype=torch.double) * 4 * torch.pi / 32
    values = layer(torch.cartesian_prod(turns, turns)).detach().reshape(32, 32, -1)
    present = torch.fft.fft2(values, dim=(0, 1)).abs().sum(dim=2) > 1e-6
    halves = torch.fft.fftfreq(32, 2 / 32)
    recipe = qgcore.Recipe(embedder="fourier", ansatz=circuit)
    drawn = torch.cat([recipe.make_embedder(2, "native").frequencies for _ in range(100)], dim=1)
    for axis in range(2):
        expected = set(halves[present.any(dim=1 - axis)].abs().tolist())
        assert set(drawn[axis].abs().tolist()) == expected
