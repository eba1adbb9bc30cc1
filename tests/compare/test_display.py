"""A comparison as a table, and in a notebook."""

import pytest

from qgcore import InputError, get_backend
from qgcore.compare import compare_backends
from qgcore.ir import Circuit, Gate

COIN = Circuit(1, [Gate("h", 0)])


def test_each_backend_has_a_row_under_a_name_of_its_own():
    sampled = get_backend(shots=100, seed=0)
    comparison = compare_backends(COIN, ["native", sampled, "<abacus>"])
    frame = comparison.to_frame()
    assert frame["status"].to_dict() == {
        "native": "agrees",
        "native (2)": "agrees",
        "<abacus>": "unavailable",
    }
    assert frame.loc["native (2)", "max_error"] == comparison["native (2)"].max_error
    assert frame["shots"].tolist() == [0, 100, 0]
    page = comparison._repr_html_()
    assert all(part in page for part in ("native and native (2) agree", "&lt;abacus&gt;", "<img"))
    assert "<abacus>" not in page


def test_there_is_no_figure_if_nothing_ran():
    assert compare_backends(COIN, "abacus").plot() is None


@pytest.mark.parametrize("tolerance", [-1, float("nan"), "1e-3"])
def test_the_tolerance_is_a_number(tolerance):
    with pytest.raises(InputError, match="tolerance must be"):
        compare_backends(COIN, "native", tolerance=tolerance)
