from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from qgcore.study import load_study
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
