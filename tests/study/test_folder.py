from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from qgcore.study import load_study, run_study
from qgcore.study.folder import Folder
from qgcore.study.records import Retraining, Tuning

SAMPLE = Path(__file__).parent / "sample-1"


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0, 1e30), arrays(float, (12, 2), elements=st.floats(0, 1)), st.text())
def test_what_is_recorded_comes_back(tmp_path_factory, loss, outputs, text):
    sample = load_study(SAMPLE)
    design = replace(sample.design, fixed={text: text})
    trial = replace(sample.searches[0].trials[1], loss=loss)
    folder, search = Folder(tmp_path_factory.mktemp("study")), Tuning(design.arms[0], 0)
    folder.write_design(design)
    for result in trial, Retraining(1, outputs, diverged=0, seconds=loss):
        folder.record(design, search, result)

    again = Folder(folder.path)
    assert again.read_design() == design
    found, *others = again.read_searches(design)
    assert found.trials == {1: trial}
    np.testing.assert_array_equal(found.retrainings[1].outputs, outputs)
    assert not any(other.trials for other in others)


def test_a_later_release_retrains_every_model_that_it_compares(graphs, tmp_path, untrained):
    def run(trials):
        untrained.trials.clear()
        untrained.retrainings.clear()
        study = run_study(graphs, tmp_path, embedders="none", folds=2, trials=trials, ensemble=3)
        return study, (len(untrained.trials), len(untrained.retrainings))

    design = run(2)[0].design
    Folder(tmp_path).write_design(replace(design, versions=design.versions | {"qgcore": "0.1.0"}))
    assert run(2)[1] == (0, 0)
    study, work = run(3)
    assert work == (2, 6)
    assert "began with qgcore 0.1.0" in str(study)
    assert run(3)[1] == (0, 0)
    assert load_study(tmp_path).summary() == study.summary()


def test_a_study_of_version_1_had_one_network():
    design = load_study(SAMPLE).design
    assert design.recipe_for(design.arms[0], {}).networks == 1
