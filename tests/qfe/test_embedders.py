import pytest

from qgcore import QFE
from qgcore.qfe.embedders import (
    ExpectationEmbedder,
    ProbabilityEmbedder,
    WideMLP,
    announce_if_slow,
)


@pytest.mark.parametrize(
    ("make", "n_nodes", "is_announced"),
    [
        (lambda: ProbabilityEmbedder(QFE(14, measure="probs")), 40_000, True),
        (lambda: WideMLP(14), 40_000, True),
        (lambda: ProbabilityEmbedder(QFE(14, measure="probs")), 400, False),
        (lambda: ProbabilityEmbedder(QFE(6, measure="probs")), 10**7, False),
        (lambda: ExpectationEmbedder(QFE(14, ansatz="brickwork")), 10**7, False),
    ],
)
def test_only_a_fit_that_its_width_makes_long_is_announced(make, n_nodes, is_announced, caplog):
    announce_if_slow(make(), n_nodes, epochs=100)
    assert ("16,384 values for each node" in caplog.text) == is_announced
    assert len(caplog.records) == is_announced
