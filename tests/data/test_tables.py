import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qgcore.data import read_table, write_table
from qgcore.data.tables import reading
from qgcore.errors import InputError

quick = settings(max_examples=120, deadline=None, derandomize=True, database=None)
HEADER = ["time", "prepare_bits", "count"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


@pytest.fixture(scope="module")
def read(path):
    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@st.composite
def saved_tables(draw):
    """Rows of (number, bit string, count), and one of the ways in which people save them."""
    number = st.floats(-1e6, 1e6).map(lambda value: round(value, 2))
    row = st.tuples(number, st.text("01", min_size=1, max_size=20), st.integers(0, 10**9))
    rows = draw(st.lists(row, min_size=1, max_size=6))
    separator = draw(st.sampled_from(",;\t|"))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    mark = draw(st.sampled_from(".,"))
    spell = draw(st.sampled_from([str, str.upper, lambda name: name.replace("_", " ").title()]))
    has_header = draw(st.booleans())

    records = [[f"{x:.2f}".replace(".", mark), bits, count] for x, bits, count in rows]
    records = [list(map(spell, HEADER))] * has_header + records
    blank = st.sampled_from([[], ["", "", ""]])
    for _ in range(draw(st.integers(0, 2))):
        records.insert(draw(st.integers(0, len(records))), draw(blank))
    titles = [[], [["Run 12 of the spring"]], [["Results", "", ""], []], [["# made by hand"]]]
    records = draw(st.sampled_from(titles)) + records
    if draw(st.booleans()):
        records = [[*record, ""] for record in records]

    buffer = io.StringIO()
    ending = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(
        records
    )
    text = buffer.getvalue().removesuffix(draw(st.sampled_from(["", ending])))
    return rows, has_header, text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))


@settings(quick, max_examples=300)
@given(saved_tables())
def test_a_table_reads_the_same_however_it_was_saved(read, saved):
    rows, has_header, content = saved
    table = read(content, header=None, expect=HEADER)
    assert table.has_header == has_header
    time, bits, count = map(table.require, HEADER) if has_header else table.columns
    columns = table.numbers(time), table.text(bits), table.integers(count)
    assert list(zip(*columns, strict=True)) == rows


@settings(quick, max_examples=300)
@given(st.text('ab01,;\t "\n\r.#-', max_size=40), st.sampled_from([True, False, None]))
def test_any_text_gives_a_table_or_an_input_error(read, text, header):
    try:
        table = read(text, header=header, expect=["a", "b"])
        for column in table.columns:
            assert len(table.text(column, "")) == len(table)
            assert np.isfinite(table.numbers(column)).all()
    except InputError as error:
        message = str(error)
    else:
        return
    assert "table.csv" in message


@quick
@given(
    st.lists(
        st.tuples(
            st.text("ab0=+-@,;\"é\n '", min_size=1).filter(
                lambda text: text == text.strip() and not (text[0] == "'" and text[1:].isdigit())
            ),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_written_text_and_numbers_come_back_exactly(path, rows):
    names, values = zip(*rows, strict=True)
    write_table(path, {"name": names, "value": np.array(values)}, force=True)
    table = read_table(path, expect=["name", "value"])
    assert list(zip(table.text("name"), table.numbers("value"), strict=True)) == rows


def test_the_writer_defuses_formulas_and_keeps_earlier_files(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, {"=name": ["=1+1", "@x", "-1", "0110"]})
    assert path.read_text().split() == ["'=name", "'=1+1", "'@x", "-1", "0110"]
    with pytest.raises(InputError, match="already exists"):
        write_table(path, {"name": []})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n1.234,5;1\n2.000;2\n", [1234.5, 2000]),
        ("x;y\n1,234;0,5\n", [1.234]),
        ("x;y\n1.234;0,5\n", [1234]),
        ("x;y\n1.234;5\n", [1.234]),
        ('x,y\n"1,234",0.5\n', [1234]),
        ("x;y\n1 234,5;1\n−2;1\n", [1234.5, -2]),
        ("x;y\n" + "1;1\n" * 100 + "2,5;1\n", [1] * 100 + [2.5]),
        ("x,y\nTRUE,1\n\nFALSE,2\n", [1, 0]),
        ("x   y\n 1.5\t2\n-2   3 \n", [1.5, -2]),
        ("x y\n1,5 2\n2,5 3\n", [1.5, 2.5]),
        ("# x,y\n1e-3,2\n# a remark, here\n2,3\n", [0.001, 2]),
        ("# x y\n1 2\n3 4\n", [1, 3]),
        ("sep=;\nx;y\n1;2\r\n3;4\r5;6\n", [1, 3, 5]),
        (",x,y\n0,7,1\n1,8,1\n", [7, 8]),
        ("Made,2024\n\nx,y,z\n1,2,3\n4,5,6\n", [1, 4]),
    ],
)
def test_numbers_as_people_write_them(read, text, expected):
    table = read(text, expect=["x", "y"])
    assert table.columns[:2] == ["x", "y"]
    assert table.numbers("x").tolist() == expected


@pytest.mark.parametrize(
    ("text", "has_header", "first"),
    [
        ("0 1 2\n1 2 0.5\n", False, ["0", "1"]),
        ("# source weights\n0 1 0.5\n1 2 1\n", False, ["0", "1"]),
        ("a b\nb c\n", False, ["a", "b"]),
        ("source,a\na,b\n", False, ["source", "a"]),
        ("Source,Target\na,b\n", True, ["a"]),
        ("i,j,w\n0,1,0.5\n", True, ["0"]),
        (",0,1\n0,0.5,2\n", True, ["0.5"]),
        ("ant,bee\nbee,cat,0.5\ncat,dog,1\n", False, ["ant", "bee", "cat"]),
        ("ant\nbee,cat,0.5\n", False, ["ant", "bee"]),
        ("My graph\nbee,cat,0.5\n", False, ["bee"]),
        ("# licence\n" * 200 + "1,2\n", False, ["1"]),
        ("NaN\n1\n", False, ["NaN", "1"]),
        ("Na,Mg\n1,2\n", True, ["1"]),
    ],
)
def test_the_file_decides_whether_it_has_a_header(read, text, has_header, first):
    table = read(text, header=None, expect=["source", "target"])
    assert (table.has_header, table.text(table.columns[0]).tolist()) == (has_header, first)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('Title\n\nx,y\n1,"a\nb"\n\noops,c\n', r"table.csv, line 7: 'oops' in column 'x' is not a"),
        ("x,y\n1,2\n,3\n", "line 3: column 'x' is empty"),
        ("x,y\n1,2\nNaN,3\n", "line 3: 'NaN' in column 'x' is not a finite"),
        ("x,y\n1e999,3\n", "line 2: '1e999' in column 'x' is not a finite"),
        ("x;y\n1,234;3\n", "line 2: '1,234' .* could mean 1.234 or 1234"),
        ("x,y\n1,2\n1,5,3\n", "line 3: there is a cell outside the table's columns"),
        ("1,2\nx,y\n3,4\n", "line 1: this row stands above the header"),
        ("Title\na,b\nx,y\n3,4\n", "line 2: this row stands above the header"),
        ("x,y\n" + "1,2\n" * 99 + "1,2,3,4,5\n", "line 101: there is a cell outside"),
        ('x,y\n1,2\n3,"4\n5,6\n', "line 3: a quotation mark is never closed"),
        ("x,y,X\n1,2,3\n", "two columns named 'X'"),
        ("a,y\n1,2\n", "no column 'x'; its columns are 'a', 'y'"),
        ("\n\n", "is empty"),
        ("x,y\n1,é\n".encode("cp1252"), "not UTF-8"),
        ("x,y\n1,2\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_errors_name_the_file_the_line_and_the_value(read, content, message):
    def load():
        table = read(content, expect=["x", "y"])
        return table.numbers(table.require("x"))

    with pytest.raises(InputError, match=message):
        load()


@pytest.mark.parametrize("cell", ["-1", "1.5", "1e30"])
def test_integers_are_whole_and_in_range(read, cell):
    with pytest.raises(InputError, match=f"line 3: '{cell}' in column 'n' is not a whole number"):
        read(f"n\n2.0\n{cell}\n").integers("n")


def test_text_stays_as_typed_and_empty_cells_take_a_default(read):
    table = read("bits,steps\n0110,\n1.01E+11,3\n'0011,\n")
    assert table.text("bits").tolist() == ["0110", "1.01E+11", "0011"]
    assert table.numbers("steps", default=0).tolist() == [0, 3, 0]


def test_whole_numbers_name_the_same_thing_however_written(read):
    codes, names = read("id\n1\n1.0\n1.000e+00\n2E+01\n007\n１\n").coded("id")
    assert (codes.tolist(), names) == ([0, 0, 0, 1, 2, 0], ["1", "20", "007"])


@pytest.mark.parametrize(
    ("cells", "message"),
    [("1 2 NA", "missing value"), ("cat dog NaN", "missing value"), ("cat dog Cat", "spelled")],
)
def test_a_slip_does_not_become_a_class(read, cells, message):
    with pytest.raises(InputError, match=f"line 4: .*{message}"):
        read("\n".join(["label", *cells.split()]), expect=["label"]).classes("label")


def test_short_names_may_differ_by_case_alone(read):
    assert read("label\nA\na\nNa\n", expect=["label"]).classes("label").names == ["A", "a", "Na"]


def test_gzip_whole_and_truncated(tmp_path):
    path = tmp_path / "table.csv.gz"
    pd.DataFrame({"x": range(500)}).to_csv(path, index=False)
    assert read_table(path).integers("x").tolist() == list(range(500))
    path.write_bytes(gzip.compress(b"x\n1\n2\n")[:-6])
    with pytest.raises(InputError, match="cut short"):
        read_table(path)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS"])
def test_a_table_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 2)
    with pytest.raises(InputError, match="over the limit"):
        read("a,b,c\n1,2,3\n")
