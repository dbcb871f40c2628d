"""Encodings, quotes, workbooks and binary formats lose no row and no character."""

import gzip
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from bs4 import dammit
from numpy.testing import assert_array_equal
from reading import get_codes, get_messages

from evallab.datasets.building import build_dataset
from evallab.errors import LabError
from evallab.tables import files, workbooks
from evallab.tables.files import read_table
from evallab.tables.frames import convert_frame

FRAME = pd.DataFrame(
    {
        "patient_id": [202401010000000001, 202401010000000002, 202401010000000002, None],
        "age": [61, 47, 55, 70],
        "ward": pd.Categorical(["b", "a", None, "b"]),
        "seen": pd.to_datetime(["2024-01-02", "2024-03-25", None, "2024-01-03"]),
        "y": [True, False, True, False],
    },
    dtype=object,
).astype({"patient_id": "Int64", "age": int, "ward": "category", "seen": "M8[s]", "y": bool})


def assert_matches_frame(table):
    data = build_dataset(table, target="y")
    assert_array_equal(
        data.X.T, [[61, 47, 55, 70], [1, 0, np.nan, 1], [19724, 19807, np.nan, 19725]]
    )
    assert (data.y.tolist(), data.groups.tolist()) == ([1, 0, 1, 0], [0, 1, 1, 2])


def read_bytes(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content)
    return read_table(tmp_path / name, target="y", **options)


def test_gzip_stata_and_pandas_give_the_same_dataset(tmp_path):
    FRAME.to_csv(tmp_path / "table.csv.gz", index=False)
    identifiers = FRAME["patient_id"].astype("string").fillna("").astype(object)
    FRAME.assign(patient_id=identifiers).to_stata(tmp_path / "table.dta", write_index=False)
    assert_matches_frame(read_table(tmp_path / "table.csv.gz", target="y"))
    assert_matches_frame(read_table(tmp_path / "table.dta"))
    assert_matches_frame(convert_frame(FRAME, "X"))


def test_parquet_gives_the_same_dataset(tmp_path):
    pytest.importorskip("pyarrow")
    for frame in (FRAME, FRAME.set_index("patient_id")):
        frame.to_parquet(tmp_path / "table.parquet")
        assert_matches_frame(read_table(tmp_path / "table.parquet"))
    with pytest.raises(LabError, match=r"Cannot open bad\.parquet as Parquet"):
        read_bytes(tmp_path, b"y,x\n1,2\n", "bad.parquet")


def test_parquet_without_pyarrow_names_the_package(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(LabError, match="pip install pyarrow"):
        read_bytes(tmp_path, b"PAR1....PAR1", "table.parquet")


def test_polars_frame_gives_the_same_dataset():
    polars = pytest.importorskip("polars")
    columns = FRAME.astype(object).where(FRAME.notna(), None).to_dict("list")
    frame = polars.DataFrame(columns).cast({"ward": polars.Categorical, "seen": polars.Date})
    assert_matches_frame(convert_frame(frame, "X"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.sav", b"$FL2", "an SPSS file"),
        ("t.sas7bdat", b"\0\0", "a SAS file"),
        ("t.rds", gzip.compress(b"X\n\0\0\0\3"), "an R data file"),
        ("t.csv", b"ARROW1\0\0", "a Feather or Arrow file"),
        ("t.json.gz", gzip.compress(b"[]"), "a JSON file"),
        ("t.csv.gz", gzip.compress(b"y,x\n1,2\n")[:-9], "damaged gzip"),
        ("t.dta", b"y,x\n1,2\n", "Cannot open t.dta as Stata"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(LabError, match=message):
        read_bytes(tmp_path, content, name)


def test_size_limit_applies_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_TEXT_MB", 0.001)
    with pytest.raises(LabError, match="larger than the limit"):
        read_bytes(tmp_path, gzip.compress(b"y,x\n" + b"1,2\n" * 1000), "t.csv.gz")


def test_other_encodings_need_the_option_whatever_is_installed(tmp_path, monkeypatch):
    monkeypatch.setattr(dammit, "_chardet_dammit", lambda content: "shift_jis")
    content = "y,size\n1,大\n0,小\n".encode("shift_jis")
    with pytest.raises(LabError, match="encoding=NAME"):
        read_bytes(tmp_path, content)
    table = read_bytes(tmp_path, content, encoding="shift_jis")
    assert (table.frame["size"].tolist(), get_codes(table)) == (["大", "小"], ["file_decoded"])
    for encoding, message in (("utf-8", "decode line 2"), ("nil", "not a text"), ("hex", "not a")):
        with pytest.raises(LabError, match=message):
            read_bytes(tmp_path, content, encoding=encoding)


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1252", "Windows-1252"), ("utf-16", "utf-16"), ("utf-8-sig", None)]
)
def test_any_encoding_but_utf_8_is_named(tmp_path, encoding, name):
    table = read_bytes(tmp_path, "y,x\n1,é€\n0,œ\n".encode(encoding))
    assert table.frame["x"].tolist() == ["é€", "œ"]
    assert [name in text for text in get_messages(table, "file_decoded")] == [True] * bool(name)


@pytest.mark.parametrize("delimiter", ",\t;")
@pytest.mark.parametrize(
    "notes",
    [
        {2: '"worse', 150: 'said "better'},
        {0: '"worse', 1: '5"'},
        {7: '"', 8: '"', 30: '"'},
        {3: '"never closed'},
        {3: '"open', 9: '"quoted"'},
    ],
)
def test_stray_quotes_lose_no_row(tmp_path, delimiter, notes):
    cells = [notes.get(i, "ok") for i in range(200)]
    rows = [("y", "note", "p"), *((str(i % 2), cell, f"0.{i}") for i, cell in enumerate(cells))]
    table = read_bytes(tmp_path, "".join(delimiter.join(row) + "\n" for row in rows).encode())
    assert table.frame["note"].tolist() == [cell.replace('"quoted"', "quoted") for cell in cells]
    assert get_codes(table) == ["stray_quotes_escaped"]


def test_multi_line_cells_are_kept(tmp_path):
    notes = ["a\nb", 'he said "no"\nthen, later, yes', "12, High St\nFlat 3, Town, 1234", "ok"]
    frame = pd.DataFrame({"y": [1, 0, 1, 0], "p": [0.1, 0.2, 0.3, 0.4], "note": notes})
    table = read_bytes(tmp_path, frame.to_csv(index=False).encode())
    assert (table.frame["note"].tolist(), get_codes(table)) == (notes, [])


def create_workbook():
    book = openpyxl.Workbook()
    for row in [["y", "p", "note"], *([i % 2, i / 20, None if i % 3 else "a"] for i in range(20))]:
        book.active.append(row)
    return book


@pytest.mark.parametrize("reference", ["CQ1048576", "XFD1048576", "XFD5", "A900000", "F40"])
def test_far_cell_changes_nothing_and_allocates_nothing(tmp_path, monkeypatch, reference):
    book = create_workbook()
    book.save(tmp_path / "clean.xlsx")
    book.active[reference] = "x"
    book.save(tmp_path / "far.xlsx")
    read_visible_sheets = workbooks._read_visible_sheets

    def read_small_sheets(content):
        (tmp_path / "seen.xlsx").write_bytes(content)
        assert openpyxl.load_workbook(tmp_path / "seen.xlsx").active.max_row <= 40
        assert openpyxl.load_workbook(tmp_path / "seen.xlsx").active.max_column <= 6
        return read_visible_sheets(content)

    monkeypatch.setattr(workbooks, "_read_visible_sheets", read_small_sheets)
    actual, expected = (
        build_dataset(read_table(tmp_path / name, target="y"), target="y")
        for name in ("far.xlsx", "clean.xlsx")
    )
    assert_array_equal(actual.X, expected.X)
    assert_array_equal(actual.y, expected.y)


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheets_are_ignored(tmp_path, state):
    book = create_workbook()
    hidden = book.copy_worksheet(book.active)
    hidden.append([1, 0.5])
    hidden.sheet_state = state
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx", target="y")
    assert (len(table.frame), get_codes(table)) == (20, [])


def test_workbook_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNCOMPRESSED_MB", 1)
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2_000_000)
    with pytest.raises(LabError, match="expands to more than"):
        read_table(tmp_path / "book.xlsx")
