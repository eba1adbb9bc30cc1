import numpy as np
import pytest

import qgcore

GRAPH = qgcore.IsingGraph([1, -2])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: qgcore.take_snapshots(GRAPH, seed=-1), "seed must be a whole number"),
        (lambda: qgcore.learn_hamiltonian(*qgcore.take_snapshots(GRAPH), seed=1.5), "seed must"),
        (lambda: qgcore.reconstruct("iris", pca=2, rows=2, seed=2**40), "seed must"),
        (lambda: qgcore.compare_backends(backends=["native"], seed=-1), "seed must"),
        (lambda: qgcore.get_backend(reuse="no"), "True, False or None, not 'no'"),
        (lambda: qgcore.QFE(3)(np.zeros((2, 3))), "torch.as_tensor"),
        (lambda: qgcore.fit("digits", "paper"), "make_recipe"),
        (lambda: qgcore.run("OPENQASM 3.0;"), "not a builtins.str"),
        (lambda: qgcore.differentiate(qgcore.QFE(2)), "Only a qgcore.Circuit"),
    ],
)
def test_a_likely_mistake_in_python_names_its_cure(mistake, message):
    with pytest.raises(qgcore.InputError, match=message):
        mistake()
