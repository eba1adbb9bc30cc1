from functools import reduce

import numpy as np

import dense
from qgcore.simulation.paulis import Paulis


def test_pauli_strings_match_their_matrices():
    rng, strings = np.random.default_rng(0), ["XYZ", "YXI", "ZIZ", "III", "IYY", "XYZ"]
    bras, kets = dense.random_states(rng, 4, 3).T, dense.random_states(rng, 4, 3).T
    images = np.array([reduce(np.kron, [dense.PAULI[p] for p in s]) @ kets for s in strings])
    paulis, shares = Paulis(strings), rng.normal(size=(6, 4))
    np.testing.assert_allclose(paulis.between(bras, kets), (bras.conj() * images).sum(axis=1))
    np.testing.assert_allclose(paulis.combined(shares, kets), (shares[:, None] * images).sum(0))
