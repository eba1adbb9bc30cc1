"""The most that training can cost on a backend, known before anything is submitted."""

from functools import partial

import numpy as np
import torch

from qgcore.backends import Backend
from qgcore.data import GraphSet
from qgcore.execution import dry_run
from qgcore.learning.epochs import BATCHES_FOR_NORMS, BATCHES_FOR_VALIDATION_NORMS
from qgcore.learning.recipe import Recipe
from qgcore.spending import Cost


def fit_cost(
    recipe: Recipe, graphs: GraphSet, validation: GraphSet | None, backend: Backend
) -> Cost:
    """The worst case: every try runs every epoch, and every batch holds the largest graphs."""
    sizes = np.diff([0, *recipe.batch_ends(len(graphs))])
    largest = graphs.subset(graphs.sizes.argsort()[-sizes.max() :])
    epoch = len(sizes) * embedding_cost(recipe, largest, backend, training=True)
    forward = embedding_cost(recipe, largest, backend)
    if validation:
        epoch += min(len(sizes), BATCHES_FOR_VALIDATION_NORMS) * forward
        epoch += embedding_cost(recipe, validation, backend)
    one_try = epoch * recipe.epochs_for(len(graphs)) + min(len(sizes), BATCHES_FOR_NORMS) * forward
    return one_try * (recipe.tries if recipe.patience else 1)


def structure_cost(recipe: Recipe, graphs: GraphSet | None, backend: Backend) -> Cost:
    """What is spent once, before any training, unless the graphs bring their structure."""
    return dry_run(partial(recipe.with_structure, graphs), backend) if graphs else Cost()


def embedding_cost(
    recipe: Recipe, graphs: GraphSet, backend: Backend, *, training: bool = False
) -> Cost:
    """One call of the embedder on nodes that all differ, with its gradient if ``training``."""

    def rehearse(backend: Backend) -> None:
        preprocessing, projection = recipe.make_inputs(graphs.n_features)
        angles = projection(torch.rand(graphs.n_nodes, preprocessing.axes.shape[1]))
        embedder = recipe.make_embedder(graphs.n_features, backend)
        embeddings = embedder(angles, *[torch.tensor(graphs.edges)] * embedder.sees_edges)
        if training and embeddings.requires_grad:
            embeddings.sum().backward()

    with torch.random.fork_rng([]), torch.set_grad_enabled(training):
        return dry_run(rehearse, backend)
