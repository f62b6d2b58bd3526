import contextlib
import csv
import datetime
import io
import re
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bidsclf.dataset import tables
from bidsclf.dataset.cells import Cell, as_day, as_number
from bidsclf.dataset.tables import Table, read_tables, tidy
from bidsclf.dataset.workbooks import UNCOMPUTED
from bidsclf.errors import DataError

CLEAN = [{"id": "01", "dx": "AD", "tau": "1.5"}, {"id": "02", "dx": "CN", "tau": ""}]


def read(path):
    [table] = read_tables(path, lambda names: "id" in names, "id")
    return table


def records(table):
    return [{name: table.text(row, at) for at, name in enumerate(table.header) if name} for row in table.rows]


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "id\tdx\ttau\n01\tAD\t1.5\n02\tCN\t\n",
        "\ufeffid,dx,tau\r\n01,AD,1.5\r\n02,CN,\r\n",
        "id;dx;tau\r01;AD;1.5\r02;CN",
        "sep=;\nid;dx;tau;\n01;AD;1.5;\n;;;\n02;CN;;\n;;;\n",
        ' id , dx , tau \n\n "01" , AD\u00a0, 1.5 \n   \n02, "CN",\n',
        "My study\nid\n\nid,dx,tau,,\n01,AD,1.5\n02,CN\n",
        "tau,dx,id\n1.5,\uff21\uff24,01\n,CN,02\n",
    ],
)
def test_text_as_people_save_it_gives_the_clean_rows(tmp_path, text):
    assert records(read(saved(tmp_path, text))) == CLEAN


def test_rows_are_numbered_as_an_editor_shows_them(tmp_path):
    table = read(saved(tmp_path, 'title\nid,note\n01,"two\nlines"\n\n02,x\n'))
    assert [number for number, _ in table.rows] == [3, 6]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "t.csv", "is empty"),
        ("id,dx\n01,AD\n".encode("utf-16"), "t.csv", "not UTF-8"),
        ("id dx\n01 AD\n", "t.tsv", "tabs, commas or semicolons"),
        ('id,dx,tau\n01,"AD,1\n02,CN,2\n', "t.csv", "row 2.*quotation mark"),
        ("id,tau\n01,1,5\n", "t.csv", "row 2: 3 cells stand under 2"),
        ("id,dx\n", "t.xlsx", "cannot be read as a workbook"),
        ("anything", "t.xls", "Save it as xlsx"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_its_cause(tmp_path, content, name, cause):
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        records(read(saved(tmp_path, content, name)))


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("Data")
    for row in ([], [None, "id", "seen", "tau"], [None, 7, datetime.date(2020, 3, 1), 1.5]):
        sheet.append(row)
    sheet["B3"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    table = read(tmp_path / "t.xlsx")
    assert records(table) == [{"id": "007", "seen": "2020-03-01", "tau": "1.5"}]
    assert (table.name, table.rows[0][0]) == (f"{tmp_path / 't.xlsx'} [Data]", 3)


def test_a_formula_gives_its_result_and_one_without_a_result_is_not_taken_for_missing(tmp_path):
    book, written = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "tau"], ["a", "=1+1"], ["b", 5], ["c", '=""'], ["d", "=2+2"]):
        book.active.append(row)
    book.save(written)
    with zipfile.ZipFile(written) as source, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as target:
        for name in source.namelist():
            content = re.sub(rb"(<f>1\+1</f>)<v ?(/|></v)>", rb"\1<v>2</v>", source.read(name))
            target.writestr(name, content.replace(b'r="B4"', b'r="B4" t="str"'))
    assert [row["tau"] for row in records(read(tmp_path / "t.xlsx"))] == ["2", "5", "", UNCOMPUTED]


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_ROWS"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 10)
    with pytest.raises(DataError, match="over the limit"):
        read(saved(tmp_path, "id,dx\n" + "01,AD\n" * 30))


def test_a_workbook_that_unpacks_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_WORKBOOK_XML_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2000)
    with pytest.raises(DataError, match="unpacked"):
        read(tmp_path / "t.xlsx")


def cell_of(text, *neighbours, separator="\t"):
    rows = [(row, [value]) for row, value in enumerate((text, *neighbours), start=2)]
    return Cell(text, Table("t.csv", ("x",), rows, separator), 2, 0)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        (cell_of(">1700"), 1700),
        (cell_of("< 8"), 8),
        (cell_of("89+"), 89),
        (cell_of(">1700,5"), 1700.5),
        (cell_of("\N{MINUS SIGN}0,125"), -0.125),
        (cell_of("1,5E-03"), 0.0015),
        (cell_of("1,234.5"), 1234.5),
        (cell_of("1.234,5"), 1234.5),
        (cell_of("1 234,5"), 1234.5),
        (cell_of("1.234"), 1.234),
        (cell_of("1.234", "2.5", "2,5"), 1.234),
        (cell_of("1,234", "2,5"), 1.234),
        (cell_of("1,234", separator=";"), 1.234),
        (cell_of("1,234", "900.5", separator=","), 1234),
    ],
)
def test_numbers(cell, number):
    assert as_number(cell) == number


@pytest.mark.parametrize(
    "cell", [cell_of("1,234"), cell_of("1.234", "2,5"), cell_of("12 mg"), cell_of("1e999"), cell_of("1_000")]
)
def test_a_doubtful_number_names_its_cell(cell):
    with pytest.raises(DataError, match=r"t\.csv, row 2, column x"):
        as_number(cell)


@pytest.mark.parametrize(
    "cell",
    [
        *map(cell_of, ["2020-03-01", "2020-03-01T09:30:00", "2020/3/1", "20200301", "01.03.2020", "43891"]),
        *map(cell_of, ["1 Mar 2020 09:30", "01-Mar-20"]),
        cell_of("01/03/2020", "25/03/2020"),
        cell_of("3/1/20", "3/25/20"),
    ],
)
def test_dates(cell):
    assert as_day(cell) == datetime.date(2020, 3, 1).toordinal()


def test_a_date_whose_order_is_unknown_is_not_guessed():
    with pytest.raises(DataError, match="day or the month first"):
        as_day(cell_of("01/03/2020", "02/04/2021"))


@given(st.floats(-1e12, 1e12), st.sampled_from(".,"))
def test_any_number_survives_either_decimal_mark(number, mark):
    assert as_number(cell_of(repr(number).replace(".", mark), f"0{mark}5")) == number


@given(st.text("0123456789.,+-eE<> /'\N{ARABIC-INDIC DIGIT ONE}", max_size=12))
def test_any_cell_is_a_finite_value_or_a_named_fault(text):
    for parse in (as_number, as_day):
        with contextlib.suppress(DataError):
            assert abs(parse(cell_of(text))) <= 1e30


@settings(max_examples=60)
@given(st.lists(st.tuples(*[st.text('ab;,\t" é', max_size=6)] * 2), max_size=5), st.sampled_from("\t,;"))
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "a", "b"), *((str(n), *row) for n, row in enumerate(rows))])
    found = records(read(saved(tmp_path_factory.getbasetemp(), text.getvalue())))
    assert [(row["a"], row["b"]) for row in found] == [(tidy(a), tidy(b)) for a, b in rows]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_workbook_is_read_or_refused(tmp_path_factory, changes):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["id"])
    book.save(buffer)
    content = bytearray(buffer.getvalue())
    for position, byte in changes:
        content[position % len(content)] = byte
    with contextlib.suppress(DataError):
        assert read(saved(tmp_path_factory.getbasetemp(), bytes(content), "t.xlsx")).header == ("id",)
