from functools import reduce
from itertools import product

import numpy as np
import pytest

from qgcore.qgrnn import IsingGraph, learn_from_counts
from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.counts.symmetries import mirrors, windings
from qgcore.qgrnn.hamiltonians.terms import Terms

PAIR = IsingGraph([1.9, -2.5], [[0, 0.8], [0.8, 0]])


def random_design(rng, times, steps=0):
    """Terms on up to three qubits, each of which is seen in a few bases, and coefficients."""
    n, count = rng.integers(1, 4), len(times)
    terms = Terms.of(n, [(0, 1), (1, 2)][: rng.integers(n)], bool(rng.integers(2)))
    allowed = [rng.integers(3, size=rng.integers(1, 3)) for _ in range(2 * n)]
    allowed = allowed if rng.integers(2) else allowed[:n] * 2
    prepare, measure = np.hsplit(np.array([rng.choice(own, count) for own in allowed]).T, 2)
    ran = np.full(count, steps), np.full(count, 2)
    settings = Settings(np.array(times), prepare, rng.integers(2, size=(count, n)), measure, *ran)
    return terms, settings, rng.uniform(0.5, 2, terms.size)


def distributions(lab, terms, settings, point):
    diagonal, mixer = lab.parts(IsingGraph(*terms.split(point)))
    exact, phases, mixing = map(lab.propagator, (diagonal + mixer, diagonal, mixer))
    rows = []
    for time, prepare, bits, measure, steps, _ in zip(*settings, strict=True):
        half = mixing(time / max(steps, 1) / 2)
        step = half @ phases(time / steps) @ half if steps else exact(time)
        state = reduce(np.kron, map(lab.eigenstate, ["XYZ"[k] for k in prepare], bits))
        bras = [np.conj([lab.eigenstate("XYZ"[k], bit) for bit in (0, 1)]) for k in measure]
        rows.append(reduce(np.kron, bras) @ np.linalg.matrix_power(step, max(steps, 1)) @ state)
    return np.abs(rows) ** 2


def is_hidden(lab, terms, settings, point, images):
    own = distributions(lab, terms, settings, point)
    return np.array(
        [np.allclose(distributions(lab, terms, settings, x), own) for x in images], bool
    )


def test_exact_mirrors_generate_every_hidden_change_of_sign(lab):
    n_hidden = 0
    for _ in range(40):
        terms, settings, point = random_design(lab.rng, lab.rng.uniform(0.2, 1, 5))
        images, is_exact = mirrors(terms, settings, point, terms.edges)
        assert is_hidden(lab, terms, settings, point, images[is_exact]).all()
        generated = {(1,) * terms.size}
        for signs in images[is_exact & (np.abs(images) == point).all(axis=1)] / point:
            generated |= {tuple(signs * known) for known in generated}
        if terms.size <= 5:
            every = np.array(list(product([1, -1], repeat=terms.size)))
            hidden = every[is_hidden(lab, terms, settings, point, every * point)]
            assert generated == set(map(tuple, hidden))
            n_hidden += len(hidden) - 1
    assert n_hidden > 20


@pytest.mark.parametrize("steps", [0, 2])
def test_windings_are_exact_when_the_times_share_a_divisor(lab, steps):
    n_exact = 0
    for times in [[0.4, 0.6, 0], [0.4, 0.4 * np.sqrt(2), 0]] * 12:
        terms, settings, point = random_design(lab.rng, times, steps)
        images, is_exact = windings(terms, settings, point)
        assert is_hidden(lab, terms, settings, point, images[is_exact]).all()
        n_exact += is_exact.sum()
    assert n_exact > 5


@pytest.mark.parametrize("n", [1, 2, 3])
def test_counts_from_all_zeros_in_z_leave_the_graph_open(lab, n):
    for _ in range(5):
        graph = IsingGraph.random(n, density=1, seed=lab.rng)
        fit = learn_from_counts(lab.counts(graph, bases="Z", bits="0"))
        assert fit.status in ("ambiguous", "undetermined")


@pytest.mark.parametrize(
    ("bases", "transverse", "status"),
    [
        ("XZ", False, "converged"),
        ("XY", False, "converged"),
        ("XZ", True, "ambiguous"),
        ("XY", True, "ambiguous"),
    ],
)
def test_a_known_transverse_field_fixes_the_arrow_of_time(lab, bases, transverse, status):
    fit = learn_from_counts(lab.counts(PAIR, bases=bases), transverse=transverse)
    assert fit.status == status
    assert not fit.converged or (np.abs(lab.errors(fit, PAIR)) < 4 * lab.standard_errors(fit)).all()


def test_certain_outcomes_raise_no_false_alarm(lab):
    assert learn_from_counts(lab.counts(PAIR, [0.0] * 3, bases="Z")).status == "undetermined"
