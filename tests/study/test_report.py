import csv
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

import pytest

from qgcore import get_backend
from qgcore.reports import save_report
from qgcore.reports.study.latex import tabular
from qgcore.study import jobs, load_study, run_study

SAMPLE = Path(__file__).parent / "sample-1"


def rows(file):
    with file.open(encoding="utf-8-sig") as text:
        return list(csv.DictReader(text))


def test_the_command_writes_a_report_that_agrees_with_its_json(
    qg, graph_folder, tmp_path, untrained
):
    options = ["--protocol=paper", "--embedders=qfe-exp,none", "--folds=3", "--trials=3"]
    result = qg("study", graph_folder, *options, "--out", tmp_path / "a", "--json").json
    assert result["trials_completed"] == len(rows(tmp_path / "a/trials.csv")) == 18
    for row in rows(tmp_path / "a/scores.csv")[:2]:
        score = result["embedders"][row["embedder"]]
        assert float(row["accuracy"]) == score["accuracy"]
        assert score["accuracy"] == pytest.approx(fmean(score["fold_accuracies"]))
        assert [float(row["accuracy_low"]), float(row["accuracy_high"])] == score["interval"]

    page = Path(result["report"]).read_text(encoding="utf-8")
    assert (
        page.index(result["explanation"]) < page.index("This search was random") < page.index("<h2")
    )
    assert not re.search(r'<script|<link|(src|href)="(?!#)', page)
    figures = list((tmp_path / "a").glob("*.svg"))
    assert len(figures) == page.count("<svg") == len(list((tmp_path / "a").glob("*.pdf"))) == 5
    assert "importances are not shown" in page
    assert all(ElementTree.parse(file).getroot().tag.endswith("svg") for file in figures)

    command = shlex.split(re.search(r"qg (study [^<]*)", page)[1])
    untrained.trials.clear()
    assert qg(*command[:-1], tmp_path / "a", "--json").json == result
    assert not untrained.trials


def test_backend_options_reach_every_fit_and_secrets_stay_off_the_disk(
    qg, graph_folder, tmp_path, untrained, monkeypatch
):
    monkeypatch.setattr(jobs, "get_backend", lambda *_, **__: get_backend())
    command = ["study", graph_folder, "--embedders=none", "--folds=2", "--trials=1"]
    command += ["--option", "api_token=hunter2", "--min-signal=0.3", "--out", tmp_path]
    result = qg(*command, "--option", "layout=4,5", "--json").json
    assert result["backend_options"] == {"layout": [4, 5], "min_signal": 0.3}
    for job in untrained.trials + untrained.retrainings:
        assert job.fitter.backend.options["api_token"] == "hunter2"
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.iterdir())

    again = shlex.split(load_study(tmp_path).design.command(str(tmp_path), ""))[1:]
    assert qg(*again, "--json").json == result
    assert "backend options" in qg(*command).err


def test_latex_reads_signs_only_in_columns_of_numbers():
    row = ["*inf--1", "-3e-05 (-inf to inf)"]
    expected = r"{*}inf-{}-1 & $-$3e-05 ($-$$\infty$ to $\infty$) \\"
    assert expected in tabular(["Arm", "Score"], [row], numeric=[1]).splitlines()


def test_a_report_elsewhere_replaces_nothing_unless_forced(qg, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    refused = qg("report", SAMPLE, "--out", tmp_path)
    assert (refused.code, (tmp_path / "report.html").read_text()) == (2, "mine")
    done = qg("report", SAMPLE, "--out", tmp_path, "--force")
    assert load_study(SAMPLE).verdict.headline in done.out
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_folder_without_a_study_is_a_mistake(qg, tmp_path):
    finished = qg("report", tmp_path)
    assert (finished.code, "There is no study" in finished.err) == (2, True)


def test_a_study_of_the_first_format_goes_on_with_its_own_folds_and_recipe(
    tmp_path, untrained, planted, monkeypatch
):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr("qgcore.study.planning.versions", lambda *_: {"qgcore": "9.0"})
    before, graphs = load_study(SAMPLE), planted("features", count=24)
    options = {"embedders": "qfe-exp,none", "folds": 2, "epochs": 40}
    same = run_study(graphs, tmp_path, **options)
    assert (same.summary(), untrained.trials) == (before.summary(), [])
    longer = run_study(graphs, tmp_path, trials=3, **options)
    assert (longer.design.splits, longer.trials_completed) == (before.design.splits, 12)
    assert {job.fitter.recipe.pooling for job in untrained.trials} == {"mean+max"}
    assert "began with qgcore 0.1.0" in str(load_study(tmp_path))


def test_the_first_stored_format_still_opens():
    study = load_study(SAMPLE)
    assert study.trials_completed == 8
    assert study.verdict.headline.startswith("Not distinguishable at this size")
    assert [fold.accuracy for fold in study.scores["qfe-exp"].folds] == [1, 1]
    assert study.scores["qfe-exp"].parameters > study.scores["none"].parameters


def test_a_new_report_leaves_no_file_of_an_old_one(graphs, tmp_path, untrained):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "accuracy-mine.svg").touch()
    save_report(load_study(tmp_path))
    options = {"protocol": "paper", "embedders": "none", "trials": 1, "folds": 2}
    save_report(run_study(graphs, tmp_path, force=True, **options))
    left = {file.name for file in tmp_path.iterdir()}
    assert not left & {"comparisons.csv", "differences.svg", "accuracy-lowest-loss.svg"}
    assert "accuracy-mine.svg" in left


def test_names_stay_text(graphs, tmp_path, untrained):
    name = "<b>$x</b>"
    splits = [[range(50), range(50, 60)]]
    study = run_study(replace(graphs, name=name), tmp_path, trials=1, splits=splits)
    page = save_report(study).read_text(encoding="utf-8")
    assert name not in page
    assert "splits.json" in page


def test_an_evolved_search_is_not_called_random():
    study = load_study(SAMPLE)
    for trials, is_random in (50, True), (51, False):
        design = replace(study.design, protocol="paper", trials=trials)
        assert bool(replace(study, design=design).cautions) == is_random
