"""What is tried, on which graphs, and what survives an interruption. No model is trained."""

import json
from dataclasses import replace

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend
from sklearn.model_selection import StratifiedKFold

from qgcore.backends import Capabilities
from qgcore.errors import InputError, RunError
from qgcore.learning.recipe import Recipe
from qgcore.progress import watching
from qgcore.study import load_study, run_study
from qgcore.study.importance import importances
from qgcore_native.backend import NativeBackend

pytestmark = pytest.mark.usefixtures("untrained")

SMALL = {"embedders": ["qfe-exp", "none"], "folds": 2}
ONE_SPLIT = [{"train": list(range(50)), "test": list(range(50, 60))}]


@pytest.mark.parametrize(("protocol", "seed", "inner"), [("default", 0, 1), ("paper", 42, 5)])
def test_no_job_learns_from_its_test_graphs(graphs, tmp_path, untrained, protocol, seed, inner):
    run_study(graphs, tmp_path, protocol=protocol, trials=2, **SMALL)
    folds = StratifiedKFold(2, shuffle=True, random_state=seed).split(graphs.labels, graphs.labels)
    test_of = {graphs.subset(train).ids: graphs.subset(test).ids for train, test in folds}
    assert len(untrained.trials) == 8
    for job in untrained.trials:
        assert job.graphs.ids in test_of
        assert len(job.splits) == inner
        assert all(sorted([*train, *held]) == list(range(30)) for train, held, _ in job.splits)
    for job in untrained.retrainings:
        assert job.asked.ids == test_of[job.graphs.ids]
        assert job.asked.labels is None


def test_embedders_try_the_same_settings_starting_from_the_recipe(graphs, tmp_path):
    study = run_study(graphs, tmp_path, trials=3, hidden=8, **SMALL)
    for quantum, plain in zip(study.of("qfe-exp"), study.of("none"), strict=True):
        assert all(getattr(Recipe(), k) == v for k, v in quantum.trials[0].settings.items())
        for ours, theirs in zip(quantum.ordered, plain.ordered, strict=True):
            assert ours.settings.keys() - theirs.settings.keys() == {"circuit_layers"}
            assert theirs.settings.items() < ours.settings.items()
            assert "hidden" not in ours.settings


def test_the_default_study_has_the_controls_and_one_of_them_no_edges(graphs, tmp_path, untrained):
    study = run_study(graphs, tmp_path, trials=1, folds=2)
    assert list(study.scores)[5:] == ["qfe-frozen", "fourier", "no-edges"]
    assert sum(not job.graphs.edges.size for job in untrained.trials) == 2
    assert sum(not job.asked.edges.size for job in untrained.retrainings) == 2


def test_nsga_ii_is_random_for_one_population_and_then_evolves(graphs, tmp_path):
    options = {"protocol": "paper", "embedders": ["none"], "splits": ONE_SPLIT}
    run_study(graphs, tmp_path, trials=70, **options)
    study = run_study(graphs, tmp_path, trials=200, **options)
    trials = study.searches[0].ordered
    first, last = trials[:50], trials[150:]
    assert [t.sampler_notes["NSGAIISampler:generation"] for t in trials] == sorted(
        [0, 1, 2, 3] * 50
    )
    assert len({t.settings["lr"] for t in first}) == 50
    assert np.median([t.loss for t in last]) < np.median([t.loss for t in first]) / 2
    assert np.median([t.parameters for t in last]) < np.median([t.parameters for t in first]) / 2
    assert importances(study, study.design.arms[0])["lr"] > 0.8


def test_interruptions_extensions_and_workers_leave_no_mark(graphs, tmp_path, untrained, outcome):
    whole = run_study(graphs, tmp_path / "whole", trials=13, workers=1, **SMALL)
    untrained.trials.clear()

    def interrupt(task, done, total, detail):
        if detail.startswith("7 of"):
            raise KeyboardInterrupt

    parts = tmp_path / "parts"
    with pytest.raises(KeyboardInterrupt), watching(interrupt):
        run_study(graphs, parts, trials=3, workers=3, **SMALL)
    with pytest.raises(InputError, match="unfinished, with 7 of 12 trials"):
        load_study(parts)
    untrained.trials.clear()
    assert run_study(graphs, parts, workers=3, **SMALL).trials_completed == 12
    extended = run_study(graphs, parts, trials=13, workers=3, **SMALL)
    assert len(untrained.trials) == 52 - 7
    assert outcome(extended) == outcome(load_study(parts)) == outcome(whole)
    assert all(len({t.settings["lr"] for t in s.ordered}) == 13 for s in extended.searches)

    untrained.retrainings.clear()
    assert outcome(run_study(graphs, parts, trials=2, force=True, **SMALL)) == outcome(whole)
    assert (len(untrained.trials), untrained.retrainings) == (52 - 7, [])


def test_a_kill_in_the_middle_of_a_write_costs_that_line_alone(
    graphs, tmp_path, untrained, outcome
):
    before = run_study(graphs, tmp_path, trials=2, **SMALL)
    journal = tmp_path / "optuna.log"
    journal.write_bytes(journal.read_bytes()[:-20])
    (tmp_path / "optuna.log.lock").symlink_to(journal)
    untrained.retrainings.clear()
    run_study(graphs, tmp_path, trials=2, **SMALL)
    assert (len(untrained.trials), len(untrained.retrainings)) == (8, 1)
    assert outcome(load_study(tmp_path)) == outcome(before)


def test_a_failing_job_stops_the_study_and_keeps_the_rest(graphs, tmp_path, untrained):
    untrained.before_trial = lambda: 1 / (3 - len(untrained.trials))
    with pytest.raises(RunError, match=r"trial 0 of none, fold 2: ZeroDivisionError.*resumes"):
        run_study(graphs, tmp_path, trials=1, workers=1, **SMALL)
    with pytest.raises(InputError, match="3 of 4 trials"):
        load_study(tmp_path)


def test_progress_ends_at_its_total(graphs, tmp_path):
    seen = []
    with watching(lambda task, done, total, detail: seen.append((done, total))):
        run_study(graphs, tmp_path, protocol="paper", trials=3, **SMALL)
    assert all(done < total for done, total in seen[:-1])
    assert seen[-1][0] == seen[-1][1]


def test_the_total_holds_still_so_that_the_time_left_can_be_told(graphs, tmp_path):
    totals = set()
    with watching(lambda task, done, total, detail: totals.add(total)):
        run_study(graphs, tmp_path, trials=5, **SMALL)
    assert len(totals) == 1


def test_optuna_reads_the_storage(graphs, tmp_path):
    study = run_study(graphs, tmp_path, protocol="paper", trials=3, **SMALL)
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(tmp_path / "optuna.log")))
    stored = optuna.load_study(study_name="qfe-exp, fold 2", storage=storage)
    ours = [[t.score, t.half_width, t.parameters] for t in study.of("qfe-exp")[1].ordered]
    assert sorted(trial.values for trial in stored.trials) == sorted(ours)
    assert [way.name for way in stored.directions] == ["MAXIMIZE", "MINIMIZE", "MINIMIZE"]


def test_the_chosen_embedder_follows_validation_and_is_never_a_control(graphs, tmp_path):
    study = run_study(graphs, tmp_path, embedders="qfe-exp,none,fourier", folds=2, trials=1)
    for search, loss in zip(study.searches, [0.2, 0.3, 0.1, 0.3, 0.2, 0.1], strict=True):
        search.trials[0] = replace(search.trials[0], loss=loss)
    assert [fold.embedder for fold in study.chosen.folds] == ["qfe-exp", "none"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed 0, not 1"),
        ({"folds": 3}, "folds 2, not 3"),
        ({"protocol": "paper"}, "protocol default, not paper"),
        ({"embedders": ["none"]}, "embedders"),
        ({"shots": 100}, "shots None, not 100"),
        ({"epochs": 3}, "epochs None, not 3"),
        ({"hidden": Recipe().hidden}, "hidden None, not"),
        ({"folds": None, "splits": ONE_SPLIT * 2}, "other splits"),
    ],
)
def test_other_settings_are_refused_unless_forced(graphs, tmp_path, change, message):
    run_study(graphs, tmp_path, trials=1, **SMALL)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        run_study(graphs, tmp_path, trials=1, **SMALL | change)
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}
    forced = run_study(graphs, tmp_path, trials=1, force=True, **SMALL | change)
    assert load_study(tmp_path).design == forced.design


@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_copies_cross_only_the_papers_outer_folds(graphs, tmp_path, untrained, protocol):
    twice = graphs.subset(np.tile(np.arange(60), 2))
    study = run_study(twice, tmp_path, protocol=protocol, trials=1, **SMALL)
    crossing = sum(np.isin(f.test % 60, f.train % 60).sum() for f in study.design.folds)
    assert (crossing > 0) == (protocol == "paper") == ("an identical graph" in str(study))
    assert study.summary()["crossing_copies"] == crossing
    for job in untrained.trials:
        ids = np.array(job.graphs.ids)
        assert not any(np.isin(ids[split.test], ids[split.train]).any() for split in job.splits)


def test_other_labels_are_refused_and_another_name_is_not(graphs, tmp_path):
    run_study(graphs, tmp_path, trials=1, **SMALL)
    run_study(replace(graphs, name="moved"), tmp_path, trials=1, **SMALL)
    with pytest.raises(InputError, match="other graphs or labels"):
        run_study(replace(graphs, labels=1 - graphs.labels), tmp_path, trials=1, **SMALL)


def test_a_folder_with_other_files_is_refused(graphs, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        run_study(graphs, tmp_path, trials=1, **SMALL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"embedders": "qfe-exp,nnoe"}, "Did you mean 'none'"),
        ({"embedders": ""}, "one or more embedders"),
        ({"embedder": "none"}, "embedders="),
        ({"protocol": "papr"}, "Did you mean 'paper'"),
        ({"trials": 0}, "trials must be"),
        ({"trials": 10**9}, "trials must be"),
        ({"workers": 0}, "workers must be"),
        ({"folds": 31}, "too few for 31 folds"),
        ({"folds": 2, "splits": ONE_SPLIT}, "not both"),
        ({"protocol": "paper", "ensemble": 2}, "single models"),
        ({"protocol": "paper", "splits": [[range(8), [9]]]}, "too few to set some aside"),
        ({"conv": lambda i, o: None}, "by name"),
        ({"backend": "nativ"}, "Did you mean 'native'"),
    ],
)
def test_bad_arguments_leave_nothing_behind(graphs, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run_study(graphs, tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())


def test_a_paid_backend_is_refused(graphs, tmp_path, untrained, monkeypatch):
    monkeypatch.setattr(NativeBackend, "capabilities", Capabilities(costs_money=True))
    with pytest.raises(InputError, match="costs money"):
        run_study(graphs, tmp_path, **SMALL)
    assert not untrained.trials


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("study.json", lambda text: text[:100], "study.json is cut short or damaged"),
        ("study.json", lambda text: "[]", "study.json is cut short or damaged"),
        ("study.json", lambda text: json.dumps(json.loads(text) | {"version": 99}), "Upgrade"),
        ("optuna.log", lambda text: text[30:], "optuna.log is cut short or damaged"),
        ("optuna.log", lambda text: text[: len(text) // 2], "unfinished"),
    ],
)
def test_a_damaged_study_gives_a_clear_error(graphs, tmp_path, file, damage, message):
    run_study(graphs, tmp_path, trials=1, **SMALL)
    (tmp_path / file).write_text(damage((tmp_path / file).read_text()))
    with pytest.raises(InputError, match=message):
        load_study(tmp_path)
