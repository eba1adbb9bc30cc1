"""Copies of a backend in other processes draw their own shots, and a seed still repeats them."""

import pickle

import pytest
import torch

import qgcore
from qgcore.ir import Circuit, Counts, Gate

COINS = Circuit(4, [Gate("h", qubit) for qubit in range(4)], Counts(range(4)))


def toss(backend):
    return tuple(sorted(qgcore.run(COINS, backend=backend)[0].items()))


def in_forks(backend):
    loader = torch.utils.data.DataLoader(
        [0, 1], num_workers=2, collate_fn=lambda _: toss(backend), multiprocessing_context="fork"
    )
    return [*loader, *loader]


def in_pickles(backend):
    return [toss(pickle.loads(pickle.dumps(backend))) for _ in range(4)]


@pytest.mark.parametrize("in_copies", [in_forks, in_pickles])
def test_copies_draw_their_own_shots_and_leave_the_original_alone(in_copies):
    def tosses(seed):
        backend = qgcore.get_backend(shots=1000, seed=seed)
        return [*in_copies(backend), toss(backend)]

    seeded = tosses(0)
    assert len({*seeded, *tosses(None)}) == 10
    assert seeded == tosses(0)
    assert seeded[-1] == toss(qgcore.get_backend(shots=1000, seed=0))


def test_an_unseeded_pickle_draws_anew_each_time_it_is_loaded():
    saved = pickle.dumps(qgcore.get_backend(shots=1000))
    assert toss(pickle.loads(saved)) != toss(pickle.loads(saved))
