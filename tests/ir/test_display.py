"""What a notebook shows of circuits and Pauli sums."""

from types import SimpleNamespace

from qgcore.ir import Circuit, Expectation, Gate, Parameter, PauliSum, get_ansatz


def test_a_circuit_shows_its_size_and_drawing_with_names_as_text():
    circuit = Circuit(1, [Gate("rx", 0, Parameter("<b>"))], Expectation("Z"), inputs=["<b>"])
    page = circuit._repr_html_()
    assert "1 qubit, 1 input, 0 weights, 1 gate\n0: ─RX(&lt;b&gt;)─\n⟨Z⟩</pre>" in page
    assert "<b>" not in page


def test_a_large_circuit_is_cut_short():
    printed = []
    circuit = get_ansatz("brickwork").build(200, 20).replace(measurement=Expectation("Z" * 200))
    circuit._repr_pretty_(SimpleNamespace(text=printed.append), False)
    lines = printed[0].splitlines()
    assert (len(lines), max(map(len, lines))) == (35, 100)
    assert lines[-2] == "… and 168 more qubits"


def test_a_pauli_sum_is_a_table_of_its_terms():
    h = PauliSum([("ZX", (2, 0), 0.8), ("", (), -1)], n_qubits=4)
    assert h.to_frame().to_dict("list") == {
        "pauli": ["XZ", ""],
        "qubits": [(0, 2), ()],
        "value": [0.8, -1],
    }
    assert "2 Pauli terms on 4 qubits" in h._repr_html_()
    assert PauliSum([]).to_frame().empty
