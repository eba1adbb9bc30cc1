"""An SDK's own row owes nothing to the code that the bare names share."""

import json
import sys

import pytest

from qgcore.compare import compare_backends, make_workload
from qgcore.simulation import adjoint, fusion, paulis, statevector
from qgcore.testing import check_backend

for module in ("qiskit_aer", "pennylane", "cirq"):
    pytest.importorskip(module)

OWN = {
    "qiskit": "qiskit:statevector",
    "pennylane": "pennylane:default.qubit",
    "cirq": "cirq:state_vector",
}


def plant(monkeypatch, owner, name):
    """Make a function's result 1% too large."""
    sound = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: 1.01 * sound(*arguments))


@pytest.mark.parametrize(
    ("owner", "name", "workload"),
    [
        (paulis.Paulis, "between", {"source": "qfe", "qubits": 2}),
        (statevector, "marginal", {"source": "qfe", "qubits": 2, "measure": "probs"}),
        (statevector, "slope_by_states", {"source": "qfe", "qubits": 2}),
        (fusion.Diagonal, "phases", {"source": "qgrnn", "qubits": 2}),
    ],
)
def test_a_fault_in_shared_code_spares_the_sdks_own_rows(monkeypatch, owner, name, workload):
    work = make_workload(**workload)
    before = compare_backends(work, OWN.values())
    plant(monkeypatch, owner, name)
    comparison = compare_backends(work, OWN)
    assert not comparison.passed
    for bare, own in OWN.items():
        assert (comparison[bare].status, comparison[own].status) == ("differs", "agrees")
        assert comparison[own].max_error == before[own].max_error
        assert comparison[own].gradient_error == before[own].gradient_error


@pytest.mark.parametrize("measure", ["exp", "probs"])
@pytest.mark.parametrize("name", OWN.values())
def test_an_sdks_own_route_calls_its_simulator_and_none_of_ours(name, measure):
    calls, workload = set(), make_workload("qfe", qubits=2, rows=20, measure=measure)
    sys.setprofile(lambda frame, *_: calls.add(frame.f_code))
    try:
        compare_backends(workload, name)
    finally:
        sys.setprofile(None)
    ours = {module.__file__ for module in (adjoint, fusion, paulis, statevector)}
    assert ours.isdisjoint(code.co_filename for code in calls)
    entries = {"AerBackend.run", "DefaultQubit.execute", "SimulatesFinalState.simulate"}
    theirs = {code.co_qualname for code in calls if "qgcore_" not in code.co_filename}
    assert len(entries & theirs) == 1


def test_a_named_counterpart_gets_one_row_and_the_bare_names_options():
    workload = make_workload("qfe", qubits=2, rows=2, gradient_rows=0)
    rows = compare_backends(workload, ["cirq:state_vector", "cirq"]).rows
    assert [row.name for row in rows] == ["cirq:state_vector", "cirq"]
    bare, own = compare_backends(workload, "cirq", readout=0.1).rows
    assert (own.name, own.status) == ("cirq:density_matrix", "noisy")
    assert own.max_error == pytest.approx(bare.max_error)


def test_the_kit_checks_both_routes_of_a_bare_name(qg, monkeypatch):
    plant(monkeypatch, paulis.Paulis, "between")
    finished = qg("plugin", "check", "qiskit", "--shots", 256, "--json")
    own = json.loads(finished.out)["counterpart"]
    assert (finished.code, own["backend"], own["passed"]) == (1, "qiskit:statevector", True)


def test_a_fault_in_the_sdks_own_route_fails_the_bare_name(monkeypatch):
    monkeypatch.setattr("qgcore_qiskit.program.mirrored", lambda qubits, circuit: list(qubits))
    report = check_backend("qiskit", shots=256)
    assert (report.passed, report.failures) == (False, [])
    assert "qubit order on qiskit:statevector" in str(report)
