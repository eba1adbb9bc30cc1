import pytest

import qgcore
from qgcore.learning.fitting import new_classifier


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
    model = new_classifier(toy, qgcore.Recipe(embedder=embedder), "native")
    assert model.embedder.is_quantum is expected
