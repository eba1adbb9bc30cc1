"""Results in Jupyter, as IPython's own formatter shows them."""

import base64
import inspect
import io
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.image import imread

import qgcore
from qgcore import reports
from qgcore.summaries import Displayed

MARKUP = "<b>$x^$&"
NOT_RESULTS = {"Backend", "Circuit", "GraphModel", "Hidden", "IsingGraph", "Recipe", "Snapshots"}


def shown(result):
    """The page and its pictures. The formatter swallows errors, and then gives no page."""
    page = DisplayFormatter().format(result)[0]["text/html"]
    sources = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    return page, [imread(io.BytesIO(base64.b64decode(source))) for source in sources]


@pytest.fixture(scope="module")
def training():
    chains = ["C" * (1 + k // 2) + "ON"[k % 2] for k in range(12)]
    table = pd.DataFrame({"smiles": [*chains, MARKUP], f"{MARKUP}y": [MARKUP, "z"] * 6 + ["z"]})
    table["name"] = [f"{MARKUP}{row}" for row in range(13)]
    return qgcore.train(table, embedder="none", folds=2, epochs=1, hidden=4)


@pytest.mark.parametrize(("part", "figures"), [("graphs", 0), ("folds", 1), ("prediction", 0)])
def test_a_users_text_stays_text(training, part, figures):
    results = {"graphs": training.graphs, "folds": training}
    page, pictures = shown(results.get(part) or training.model.predict(training.graphs))
    assert "<table" in page
    assert "&lt;b&gt;$x^$&amp;" in page
    assert "<b>" not in page
    assert "Left out  1 row" in page
    assert [picture.std() > 0 for picture in pictures] == [True] * figures


def test_the_tables_are_those_that_are_saved(training, tmp_path):
    qgcore.save_report(training, tmp_path)
    (prediction := training.model.predict(training.graphs)).save(tmp_path / "own.csv")
    for result, file in (training, "predictions.csv"), (prediction, "own.csv"):
        frame = result.to_frame()
        pd.testing.assert_frame_equal(frame, pd.read_csv(tmp_path / file))
        assert frame["prediction"].isna().tolist() == [False] * 12 + [True]


def test_a_feature_set_is_read_back_from_its_table():
    iris = qgcore.load_features("iris")
    again = qgcore.load_features(iris.to_frame())
    assert (again.columns, again.class_names) == (iris.columns, iris.class_names)
    np.testing.assert_array_equal(again.labels, iris.labels)


def test_a_long_table_is_cut_short(toy):
    page, _ = shown(toy)
    assert page.count("<tr") < 25
    assert "40 rows" in page


def test_a_study_opens_with_its_verdict():
    study = qgcore.load_study(Path(__file__).parent / "study" / "sample-1")
    page, pictures = shown(study)
    assert page.index(study.verdict.headline) < page.index("<table")
    assert len(pictures) == 1
    frame = study.to_frame().set_index("embedder")
    assert list(frame.index) == [*study.scores, "chosen on validation", "guessing"]
    for name, score in study.scores.items():
        assert frame.loc[name, "accuracy"] == pytest.approx(np.mean(score.fold_scores))
        assert tuple(frame.loc[name, ["accuracy_low", "accuracy_high"]]) == score.interval


def test_whatever_a_public_function_finds_is_displayed():
    public = [getattr(qgcore, name) for name in qgcore.__all__]
    functions = [*filter(inspect.isfunction, public), qgcore.GraphModel.predict]
    returned = {inspect.signature(function).return_annotation for function in functions}
    ours = {k for k in returned if inspect.isclass(k) and k.__module__.startswith("qgcore")}
    others = {kind.__name__ for kind in ours if not issubclass(kind, Displayed)}
    assert not others - NOT_RESULTS
    assert not any(map(inspect.isabstract, ours & set(Displayed.__subclasses__())))
    assert reports._FIGURES.keys() <= {kind.__name__ for kind in Displayed.__subclasses__()}
    for plot in reports._FIGURES.values():
        assert callable(resolve_name(f"qgcore.reports.{plot}"))


def test_a_figure_shows_without_pyplot(training):
    assert "image/png" in DisplayFormatter().format(training.plot())[0]


def test_nothing_heavy_loads_until_a_result_is_shown():
    code = "import sys, qgcore.cli.app; print({'pandas', 'matplotlib'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
