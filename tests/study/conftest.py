"""Small synthetic graphs, and two ways to run a study without starting processes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from qgcore.data import load_graphs
from qgcore.learning import processes
from qgcore.study.jobs import NetworkFitter
from qgcore.study.records import Retraining, Trial


def make_graphs(signal, count=60, seed=0):
    """Six nodes a graph, with the class in the features, the edges, a periodic angle or nowhere."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(count) % 2
    graphs = []
    for label in labels:
        graph = nx.cycle_graph(6)
        x = rng.normal(size=(6, 2))
        if signal == "features":
            x[:, 0] += 3 * label
        elif signal == "edges":
            x[:, 0] = [3, -3, 3, -3, 3, -3] if label else [3, 3, 3, -3, -3, -3]
        elif signal == "angle":
            x = 0.1 * x + 2 * np.pi * rng.integers(-5, 6, size=(6, 2))
            x[:, 0] += np.pi * label
        for node, (a, b) in enumerate(x):
            graph.nodes[node].update(a=a, b=b)
        graphs.append(graph)
    return load_graphs(graphs, labels=labels.tolist())


@pytest.fixture(scope="session")
def planted():
    return make_graphs


@pytest.fixture(scope="session")
def graphs():
    return make_graphs("features")


@pytest.fixture(scope="session")
def graph_folder(graphs, tmp_path_factory):
    """``graphs`` as TU files."""
    folder = tmp_path_factory.mktemp("data") / "rings"
    folder.mkdir()
    for name, values, form in [
        ("A", graphs.edges.T + 1, "%d"),
        ("graph_indicator", graphs.graph_of_node + 1, "%d"),
        ("graph_labels", graphs.labels, "%d"),
        ("node_attributes", graphs.features, "%.9g"),
    ]:
        np.savetxt(folder / f"rings_{name}.txt", values, fmt=form, delimiter=", ")
    return folder


class Threads(ThreadPoolExecutor):
    def __init__(self, count, **_):
        super().__init__(count)

    def shutdown(self, kill_workers):
        super().shutdown(cancel_futures=True)


@pytest.fixture
def in_threads(monkeypatch):
    """Real fits, in this process."""
    monkeypatch.setattr(processes.loky, "ProcessPoolExecutor", Threads)


@pytest.fixture
def untrained(in_threads, monkeypatch):
    """No fits at all: a trial is as good as its learning rate is close to 0.007. Logs each job."""
    log = SimpleNamespace(trials=[], retrainings=[], before_trial=lambda: None)

    def try_out(fitter, proposal, graphs, splits):
        log.before_trial()
        log.trials.append(SimpleNamespace(fitter=fitter, graphs=graphs, splits=splits))
        miss = abs(np.log(fitter.recipe.lr / 0.007))
        size = fitter.recipe.hidden * fitter.recipe.layers
        scores = {"scores": [1 - miss / 10] * len(splits), "half_width": 0.0, "loss": miss}
        return Trial(**vars(proposal), **scores, parameters=size, diverged=0, seconds=1.0)

    def retrain(fitter, number, graphs, unlabelled, validation):
        log.retrainings.append(
            SimpleNamespace(fitter=fitter, graphs=graphs, asked=unlabelled, validation=validation)
        )
        guesses = np.random.default_rng(fitter.seed).dirichlet([1, 1], len(unlabelled))
        return Retraining(number, guesses, diverged=0, seconds=1.0)

    def survey(fitter, arm, training, graphs):
        is_quantum = "qfe" in arm.embedder
        return replace(arm, is_quantum=is_quantum, has_layers=is_quantum and not arm.circuit), []

    for job in try_out, retrain, survey:
        monkeypatch.setattr(NetworkFitter, job.__name__, job)
    return log


@pytest.fixture(scope="session")
def outcome():
    """All that a study found, without its timings."""

    def describe(study):
        trials = {s.name: [(t.settings, t.loss) for t in s.ordered] for s in study.searches}
        return trials, study.summary() | {"core_seconds": None}

    return describe
