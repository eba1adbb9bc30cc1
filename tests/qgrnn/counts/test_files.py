import pytest

from qgcore import InputError
from qgcore.qgrnn import (
    Experiment,
    IsingGraph,
)

TRIANGLE = IsingGraph.random(3, density=1, seed=1)
HEADER = "time,prepare_basis,prepare_bits,measure_basis,outcome,count\n"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0.1,XAZ,010,ZZX,011,5", "'XAZ'.*letter other than"),
        ("0.1,XY,010,ZZX,011,5", "'XY'.*needs 3 letters"),
        ("0.1,XYZ,012,ZZX,011,5", "other than 0 and 1"),
        ("0.1,XYZ,010,ZZX,1011,5", "'1011'.*needs 3 bits"),
        ("0.1,XYZ,010,ZZX,11,5", "'11'.*needs 3 bits"),
        ("0.1,XYZ,010,ZZX,1.01E+11,5", "rounded by a spreadsheet"),
        ("0.1,XYZ,010,ZZX,011,-5", "whole number"),
        ("0.1,XYZ,010,ZZX,011,0.5", "whole number"),
        ("-1,XYZ,010,ZZX,011,5", "negative"),
        ("0.1,XYZ,,ZZX,011,5", "empty"),
    ],
)
def test_a_bad_cell_names_its_line(tmp_path, row, message):
    good = "0.1,XYZ,010,ZZX,001,5\n"
    (path := tmp_path / "counts.csv").write_text(f"{HEADER}{good}{row}\n{good}")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        Experiment.load(path)


def test_an_unused_column_is_named(lab):
    with pytest.warns(UserWarning, match="'layers'"):
        Experiment.load(lab.counts(TRIANGLE, [0.1]).assign(layers=2))


def test_a_row_above_the_header_is_not_a_title(tmp_path):
    row = "0.1,XYZ,010,ZZX,001,5\n"
    (path := tmp_path / "counts.csv").write_text(f"{row}{HEADER}{row}")
    with pytest.raises(InputError, match="line 1"):
        Experiment.load(path)


@pytest.mark.parametrize("outcome", ["-0", "1" * 400], ids=["minus zero", "past any float"])
def test_bits_are_never_read_as_a_number(tmp_path, outcome):
    bases, bits = "Z" * len(outcome), "1" * len(outcome)
    (path := tmp_path / "counts.csv").write_text(f"{HEADER}0.1,{bases},{bits},{bases},{outcome},5")
    assert Experiment.load(path).to_frame()["outcome"].tolist() == [outcome]
