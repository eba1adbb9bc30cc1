"""What all the commands have in common, and the results that they print."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import qgcore
from qgcore.cli.app import app
from qgcore.learning.recipe import SETTINGS
from qgcore.qgrnn import IsingGraph, write_ising_graph
from qgcore.study.design import PYTHON_ONLY_SETTINGS

STUDY = Path(__file__).parent / "study" / "sample-1"
RUNNING = {"--shots", "--reuse", "--option", "--dry-run", "--budget", "--min-signal"}
USAGE = {"backend", "shots_per_circuit", "circuits", "shots", "jobs", "qpu_seconds", "reuse"}

# Each writes to --out, and reads the input in capitals.
SMALL = "--folds 2 --epochs 1 --hidden 4"
LINES = {
    "train": f"train GRAPHS {SMALL}",
    "predict": "predict MODEL GRAPHS",
    "study": f"study GRAPHS {SMALL} --trials 1 --embedders none --workers 1",
    "report": "report STUDY",
    "evolve": "evolve ISING --shots 10",
    "learn": "learn SNAPSHOTS",
    "reconstruct": "reconstruct TABLE",
    "hide": "hide --file TABLE --key key",
    "reveal": "reveal CARRIER --key KEY",
    "compare": "compare MODEL GRAPHS --backends native --rows 2",
    "inspect": "inspect brickwork --qubits 2 --samples 10",
    "characterize": "characterize --backend fake_manila --shots 64",
    "plugin new": "plugin new abacus",
}


def walk(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from walk(command, f"{name} ")
        else:
            yield prefix + name, command


COMMANDS = dict(walk(get_command(app)))


def options(name):
    return {parameter.opts[0]: parameter for parameter in COMMANDS[name].params}


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def assert_one_message(finished, code):
    assert (finished.code, finished.out) == (code, "")
    assert finished.err.startswith("Error: ")
    assert finished.err.count("\n") == 1


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    names = "GRAPHS", "MODEL", "ISING.csv", "SNAPSHOTS.npz", "TABLE.csv", "CARRIER", "KEY"
    paths = {Path(name).stem: folder / name for name in names} | {"STUDY": STUDY}
    paths["GRAPHS"].mkdir()
    nodes = np.arange(40)
    for name, values in {
        "A": np.column_stack([nodes, nodes ^ 1]) + 1,
        "graph_indicator": nodes // 2 + 1,
        "graph_labels": nodes[:20] % 2,
        "node_attributes": np.column_stack([nodes % 5, nodes % 7]),
    }.items():
        np.savetxt(paths["GRAPHS"] / f"pairs_{name}.txt", values, fmt="%d", delimiter=", ")
    qgcore.fit(paths["GRAPHS"], qgcore.make_recipe(epochs=1, hidden=4)).save(paths["MODEL"])
    write_ising_graph(graph := IsingGraph.random(2, density=1, seed=0), paths["ISING"])
    qgcore.take_snapshots(graph).save(paths["SNAPSHOTS"])
    paths["TABLE"].write_text("a,b\n1,2\n3,5\n")
    qgcore.hide("hello").save(paths["CARRIER"], paths["KEY"])
    return paths


@pytest.fixture
def line(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: [inputs.get(word, word) for word in LINES[name].split()]


@pytest.mark.parametrize("name", COMMANDS)
def test_options_come_together_and_are_explained(name):
    own = options(name)
    assert "--json" in own
    assert ("--out" in own) == ("--force" in own) == (name in LINES)
    assert own.keys() >= RUNNING or not own.keys() & {"--backend", "--backends"}
    assert all(parameter.help.endswith(".") for parameter in own.values())


def test_an_option_is_the_same_wherever_it_appears():
    forms = defaultdict(set)
    for name in COMMANDS.keys() - {"plugin check", "inspect"}:  # Their shots mean something else.
        for flag, option in options(name).items():
            forms[flag].add((option.help, option.metavar, option.rich_help_panel))
    shared = {"--backend", "--seed", "--force", "--json", "--protocol", "--splits", "--device"}
    assert {flag for flag in shared | RUNNING if len(forms[flag]) != 1} == set()


def test_a_study_takes_the_options_of_train():
    train, study = options("train"), options("study")
    assert train.keys() - study.keys() == {"--embedder"}
    differing = {flag for flag in train.keys() & study if train[flag].help != study[flag].help}
    assert differing == {"--structure", "--out"}
    offered = {option.name for option in train.values()}
    assert set(SETTINGS) - offered == set(PYTHON_ONLY_SETTINGS)


def test_a_study_fixes_the_settings_that_it_is_given(qg, line):
    assert qg(*line("study"), "--lr", 0.003, "--conv", "gin", "--out", "fixed").code == 0
    design = qgcore.load_study("fixed").design
    assert (design.recipe["lr"], design.recipe["conv"]) == (0.003, "gin")
    assert "lr" not in design.space
    assert "--conv gin" in design.command("again", "splits.json")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_and_a_mistyped_option(qg, name):
    assert f"Usage: qg {name}" in qg(*name.split(), "--help").out
    finished = qg(*name.split(), "--jsno")
    assert_one_message(finished, 2)
    assert "--json" in finished.err
    assert f"`qg {name} --help`" in finished.err


@pytest.mark.parametrize("name", LINES)
def test_a_result_is_one_object_and_is_not_replaced_unasked(qg, line, name):
    finished = qg(*line(name), "--out", "result", "--json")
    assert finished.code == 0, finished.err
    result = strict_json(finished.out)
    assert result["out"] == "result"
    assert Path("result").exists()
    if "--backend" in options(name) and name != "study":
        assert result.keys() >= USAGE
        assert result["circuits"] > 0
    # The same command resumes a study, so that one asks for another.
    assert_one_message(qg(*line(name), "--out", "result", *["--seed=1"] * (name == "study")), 2)


@pytest.mark.parametrize("name", sorted(LINES.keys() - {"plugin new", "inspect", "characterize"}))
def test_a_missing_input_is_named(qg, line, name):
    words = [Path("absent", "input") if isinstance(word, Path) else word for word in line(name)]
    finished = qg(*words, "--out", "result")
    assert_one_message(finished, 2)
    assert "absent" in finished.err
    assert not os.listdir()  # noqa: PTH208


@pytest.mark.parametrize("name", [name for name in LINES if "--backend" in options(name)])
def test_backends_are_chosen_alike(qg, line, name):
    for mistake, cure in ("--backend=nativ", "Did you mean 'native'"), ("--option=x=1", "options"):
        finished = qg(*line(name), "--out", "result", mistake)
        assert_one_message(finished, 2)
        assert cure in finished.err
    assert qg(*line(name), "--out", "result", "--dry-run").code in (0, 2)
    assert not os.listdir()  # noqa: PTH208


@pytest.mark.parametrize("name", ["train", "study", "report", "learn", "reconstruct"])
def test_a_file_name_does_not_become_a_folder(qg, line, name):
    assert_one_message(qg(*line(name), "--out", "result.png"), 2)


@pytest.mark.parametrize(
    ("name", "target"),
    [("evolve", "ISING"), ("reconstruct", "TABLE"), ("hide", "TABLE"), ("reveal", "KEY")],
)
def test_not_even_force_replaces_an_input(qg, line, inputs, name, target):
    before = inputs[target].read_bytes()
    assert_one_message(qg(*line(name), "--out", inputs[target], "--force"), 2)
    assert inputs[target].read_bytes() == before


def test_python_results_print_and_save_as_the_commands_do(qg, line, inputs):
    results = {
        "train": qgcore.train(inputs["GRAPHS"], folds=2, epochs=1, hidden=4),
        "report": qgcore.load_study(STUDY),
        "learn": qgcore.learn_hamiltonian(*qgcore.Snapshots.load(inputs["SNAPSHOTS"])),
        "reconstruct": qgcore.reconstruct(inputs["TABLE"]),
    }
    for name, result in results.items():
        assert qg(*line(name), "--out", name).out.startswith(f"{result}\n")
        assert qgcore.save_report(result, "python").exists()
        Path("python").rename(saved := Path(f"python {name}"))
        assert {f.name for f in saved.iterdir()} == {f.name for f in Path(name).iterdir()}
        assert strict_json(json.dumps(result.summary())) == result.summary()
    with pytest.raises(qgcore.InputError, match="no report of a list"):
        qgcore.save_report([], "nowhere")


def test_output_survives_a_narrow_encoding(line):
    command = [sys.executable, "-c", "from qgcore.cli.app import main; main()", *line("learn")]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"Converged" in output


@pytest.mark.parametrize(
    ("words", "unused"),
    [
        ("--help", {"numpy"}),
        ("hide hello --out carrier --key key", {"numba", "pandas", "scipy"}),
        ("evolve ISING --out snapshots.npz", {"numba", "scipy"}),
        ("learn SNAPSHOTS --out fit.json", {"pandas", "matplotlib", "scipy.sparse"}),
        ("reconstruct TABLE", {"matplotlib", "sklearn", "torch"}),
    ],
)
def test_a_command_loads_only_what_it_uses(inputs, line, words, unused):
    code = "import sys; from qgcore.cli.app import app; app(standalone_mode=False)"
    command = [sys.executable, "-c", f"{code}; print(*sys.modules)"]
    loaded = subprocess.check_output([*command, *(inputs.get(w, w) for w in words.split())])
    assert not unused & set(loaded.decode().split())
