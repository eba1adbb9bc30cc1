"""Arms and sweeps: what each arm's jobs are given, and what the report makes of them."""

import re
import shlex

import pytest

from qgcore.errors import InputError
from qgcore.ir import Circuit, Gate, parameters
from qgcore.reports import save_report
from qgcore.study import load_study, run_study

SMALL = {"folds": 2, "trials": 1}
QASM = """OPENQASM 3.0; include "stdgates.inc"; input float w; qubit[3] q;
rx(w) q[0]; cz q[0], q[1]; cz q[1], q[2];"""


def test_each_arm_trains_with_its_own_settings(graphs, tmp_path, untrained):
    arms = [
        "qfe-exp:qubits=3,shots=exact,hidden=8",
        {"embedder": "qfe-exp", "backend": "cirq", "circuit_layers": 5},
    ]
    study = run_study(graphs, tmp_path, embedders="none", arms=arms, shots=10, **SMALL)
    fitters = [job.fitter for job in untrained.trials + untrained.retrainings]
    assert {
        (f.recipe.qubits, f.recipe.hidden == 8, f.recipe.circuit_layers, *vars(f.backend).values())[
            :5
        ]
        for f in fitters
    } == {
        (None, False, 2, "native", 10),
        (3, True, 2, "native", None),
        (None, False, 5, "cirq", 10),
    }
    first, second = list(study.scores)[1:]
    assert (first, second) == (arms[0], "qfe-exp:backend=cirq,circuit_layers=5")
    assert (second, first) in [(c.embedder, c.baseline) for c in study.verdict.comparisons]


def test_smaller_shares_lie_within_larger_ones_and_share_the_test_graphs(
    graphs, tmp_path, untrained
):
    study = run_study(graphs, tmp_path, sweep={"share": [0.4, 0.8, 1]}, workers=1, **SMALL)
    tested = graphs.subset(study.design.folds[0].test).ids
    parts = sorted((j.graphs for j in untrained.retrainings if j.asked.ids == tested), key=len)[::2]
    assert [(len(part), part.labels.mean()) for part in parts] == [(12, 0.5), (24, 0.5), (30, 0.5)]
    assert set(parts[0].ids) < set(parts[1].ids) < set(parts[2].ids)
    assert [(c.embedder, c.baseline) for c in study.verdict.comparisons] == [
        (f"qfe-probs:share={share}", f"none:share={share}") for share in (0.4, 0.8, 1)
    ]


def test_the_report_draws_a_sweep_and_its_command_resumes_it(qg, graph_folder, tmp_path, untrained):
    options = ["--sweep", "shots=256,exact,16", "--folds=2", "--trials=1", "--out", tmp_path]
    result = qg("study", graph_folder, *options, "--json").json
    assert list(result["embedders"]) == [
        *(f"qfe-probs:shots={n}" for n in (256, "exact", 16)),
        "none",
    ]
    labels = re.findall(r">([^<]+)</text>", (tmp_path / "sweep-shots.svg").read_text("utf-8"))
    assert labels[:3] == ["16", "256", "exact"]
    assert set(labels[-3:]) == {"qfe-probs", "none", "guessing"}
    assert (tmp_path / "sweep-shots.pdf").read_bytes().startswith(b"%PDF")
    again = shlex.split(load_study(tmp_path).design.command(str(tmp_path), ""))[1:]
    untrained.trials.clear()
    assert qg(*again, "--json").json == result
    assert not untrained.trials


def test_a_circuit_is_stored_and_sets_the_width_of_the_classical_arms(
    qg, graph_folder, tmp_path, untrained
):
    (file := tmp_path / "mine.qasm").write_text(QASM)
    command = ["study", graph_folder, "--circuit", file, "--folds=2", "--trials=2"]
    command += ["--embedders=qfe-exp,fourier,mlp-d", "--out", tmp_path / "study"]
    assert qg(*command).code == 0
    recipes = [job.fitter.recipe for job in untrained.trials]
    assert {r.embedder: bool(r.circuit) for r in recipes} == {
        "qfe-exp": 1,
        "fourier": 1,
        "mlp-d": 0,
    }
    assert len({recipe.qubits_for(2) for recipe in recipes}) == 1
    file.write_text(QASM.replace("rx", "ry"))
    assert "another circuit for qfe-exp" in qg(*command).err
    file.unlink()
    assert load_study(tmp_path / "study").trials_completed == 12


def test_two_circuits_are_compared_and_drawn(graphs, tmp_path, in_threads):
    weights = parameters("w", 3)
    one = Circuit(2, [Gate("rx", 0, weights[0])], weights=weights[:1])
    three = Circuit(
        2, [*(Gate("ry", 1, w) for w in weights), Gate("swap", (0, 1))], weights=weights
    )
    arms = [{"embedder": "qfe-exp", "circuit": circuit} for circuit in (one, three)]
    study = run_study(graphs, tmp_path, arms=arms, epochs=1, **SMALL)
    first, second = study.scores.values()
    assert second.parameters - first.parameters == 2
    assert len(study.verdict.comparisons) == 1
    page = save_report(study).read_text("utf-8")
    assert re.findall(r"(\d) parameters? in the circuit", page) == ["1", "3"]
    assert page.count('<pre class="drawing">0: ─RY') == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arms": ["qfe-exp:qubits"]}, "Cannot read the arm"),
        ({"arms": ["qfe-exp:qubits=2,qubits=3"]}, "each setting once"),
        ({"arms": ["qfe-exp:qbits=2"]}, "Did you mean 'qubits'"),
        ({"arms": ["qfe-exp:shots=0"]}, "shots must be"),
        ({"arms": ["none:shots=10"]}, "would not change none"),
        ({"arms": ["none:share=50"]}, "at most 1"),
        ({"arms": ["none:share=0.02"]}, "larger share"),
        ({"arms": ["qfe-exp:option.token=x"]}, "are stored"),
        ({"arms": [{"qubits": 2}]}, "by name"),
        ({"sweep": "shots=10"}, "two or more values"),
        ({"sweep": {"shots": [1, 2], "qubits": [1, 2]}}, "one setting"),
        ({"sweep": "shots=1,2", "embedders": "none"}, "changes none of"),
        ({"sweep": {"shots": range(1, 200)}}, "up to 100 arms"),
        ({"embedders": "fingerprint"}, "need molecules"),
    ],
)
def test_a_bad_arm_is_refused_before_any_work(graphs, tmp_path, untrained, options, message):
    with pytest.raises(InputError, match=message):
        run_study(graphs, tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())
