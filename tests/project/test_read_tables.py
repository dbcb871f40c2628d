"""Each file format gives the same table as a clean CSV file, or an error that names the cause."""

from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from evallab.datasets.building import build_dataset
from evallab.datasets.predictions.from_table import build_prediction_set
from evallab.diagnostics import Severity
from evallab.errors import LabError
from evallab.tables import files
from evallab.tables.files import read_table
from evallab.tables.table import MAX_COLUMNS

CLEAN = "âge,risk,sick\n61,0.25,1\n47,0.5,0\n55,,1\n70,0.125,0\n38,0.75,0\n"
RISK = [0.25, 0.5, np.nan, 0.125, 0.75]
HEADER, BODY = CLEAN.split("\n", 1)
EXPLICIT_NA = CLEAN.replace(",,", ",NA,")
VARIANTS = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "".join(
        '"' + line.replace(",", '";"').replace(".", ",").replace(";", ",") + '"\n'
        for line in CLEAN.splitlines()
    ),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": EXPLICIT_NA.replace(",", "   "),
    "spaces and decimal commas": EXPLICIT_NA.replace(",", " ").replace(".", ","),
    "uneven tabs": EXPLICIT_NA.replace("5,", "5\t\t").replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Who is sick, by age\nExported 2024\n\n" + CLEAN,
    "padded title": "Ward 3,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "header ends in a comma": f"{HEADER},\n{BODY}",
    "rows end in a comma": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "units": f"{HEADER}\nyears,share,-\n{BODY}",
    "no units": f"{HEADER}\n-,-,-\n{BODY}",
    "repeated header": CLEAN.replace("55,", f"{HEADER}\n55,"),
    "comment": CLEAN.replace("55,", "# second ward\n55,"),
    "total and note": CLEAN + "Total,1.625,2\n\nSource: the ward\n",
    "question mark": CLEAN.replace(",,", ",?,"),
    "N/A": CLEAN.replace(",,", ",N/a,"),
    "space": CLEAN.replace(",,", ", ,"),
    "dash": CLEAN.replace(",,", ",-,"),
    "percent": "âge,risk,sick\n61,25%,1\n47,50 %,0\n55,,1\n70,12.5%,0\n38,75%,0\n",
    "upper case": CLEAN.replace("sick", " SICK "),
    "R row names": "".join(
        f"{i or ''} {row.replace(',', ' ')}\n" for i, row in enumerate(EXPLICIT_NA.split())
    ),
    "NumPy header": "# " + EXPLICIT_NA.replace(",", " "),
    "title and spaces": "Who is sick here\n" + EXPLICIT_NA.replace(",", " "),
}


def write_file(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    return path


def read_dataset(path, target="sick"):
    return build_dataset(read_table(path, target=target), target=target)


def assert_matches_clean_file(path, target="sick", names=("âge", "risk"), **options):
    table = read_table(path, target=target, **options)
    data = build_dataset(table, target=target)
    assert (data.feature_names, data.categorical_indices) == (names, ())
    assert {item.severity for item in data.diagnostics} == {Severity.INFO}
    assert data.diagnostics[: len(table.diagnostics)] == table.diagnostics
    assert_array_equal(data.X.T, [[61, 47, 55, 70, 38], RISK])
    assert (data.y.tolist(), data.row_indices.tolist()) == ([1, 0, 1, 0, 0], [0, 1, 2, 3, 4])
    data = build_prediction_set(table, target=target)
    assert data.diagnostics[: len(table.diagnostics)] == table.diagnostics
    scores = {name: output.values.tolist() for name, output in data.outputs.items()}
    assert scores == {names[1]: [0.25, 0.5, 0.125, 0.75]}
    assert (data.y_true.tolist(), data.row_indices.tolist()) == ([1, 0, 0, 0], [0, 1, 3, 4])


@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variants_match_clean_file(tmp_path, variant):
    assert_matches_clean_file(write_file(tmp_path, VARIANTS[variant]))


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (CLEAN, []),
        (VARIANTS["title"], ["title_skipped"]),
        (VARIANTS["units"], ["units_row_skipped"]),
        (VARIANTS["decimal commas"], ["decimal_comma"]),
        (VARIANTS["total and note"], ["non_data_rows_skipped"]),
        (BODY, ["no_header"]),
        (CLEAN.replace("risk", "âge"), ["duplicate_column_renamed"]),
        ("x;sick\n1.234;1\n2.500;0\n", ["ambiguous_decimal_point"]),
    ],
)
def test_read_table_reports_each_change(tmp_path, text, codes):
    table = read_table(write_file(tmp_path, text), target="sick")
    assert [item.code for item in table.diagnostics] == codes


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_match_clean_file(tmp_path, encoding):
    assert_matches_clean_file(write_file(tmp_path, CLEAN, encoding))


@pytest.mark.parametrize("variant", ["clean", "decimal commas", "tabs", "spaces", "question mark"])
@pytest.mark.parametrize("no_header", [False, True])
def test_no_header(tmp_path, variant, no_header):
    path = write_file(tmp_path, VARIANTS[variant].split("\n", 1)[1])
    assert_matches_clean_file(path, target="3", names=("1", "2"), no_header=no_header)


def test_sparse_first_data_row_is_not_a_title(tmp_path):
    path = write_file(tmp_path, "1,,,\n0,2,3,4\n1,7,5,6\n")
    assert read_dataset(path, target="1").y.tolist() == [1, 0, 1]


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me", date(2024, 1, 1)])
    sheet = book.create_sheet("Patients")
    for row in (["Ward 3"], [], [None, *HEADER.split(",")]):
        sheet.append(row)
    for age, risk, sick in zip([61, 47, 55, 70, 38], RISK, "10100", strict=True):
        sheet.append([None, age, None if np.isnan(risk) else risk, sick == "1"])
    book.save(tmp_path / "book.xlsx")
    assert_matches_clean_file(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "header but no rows"),
        ("sick\n1\n0\n", "two or more columns"),
        ("PK\3\4\0\0\0\1\2", "is a ZIP archive"),
        ("\0\0\1\2", "not a plain-text table"),
        (CLEAN.replace("sick", "sicks"), "Did you mean 'sicks'"),
        (CLEAN.replace("risk", "sick"), "two columns named 'sick'"),
        (BODY, "no header, so give a number from 1 to 3"),
        (CLEAN + "50,0,5,1\n", "Row 6 .* more values"),
        (CLEAN + BODY * 30 + "50,0,5,1,7\n", "Line 157 .* more values"),
        (CLEAN + '50,"0.5,1\n', "never closed"),
        (CLEAN.replace(",", " "), "Line 4 .* 2 values for 3 columns"),
        ("x;sick\n1,234;1\n2,500;0\n", "1,234 could mark decimals or thousands"),
        ("x,sick\n5%,1\n7,0\n", "mixes percentages"),
        ("sick" + ",x" * MAX_COLUMNS + "\n1,2\n", "the limit is 5,000"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_malformed_file_raises_with_cause(tmp_path, text, message):
    with pytest.raises(LabError, match=message):
        read_dataset(write_file(tmp_path, text))


def test_unreadable_or_oversized_file_raises(tmp_path, monkeypatch):
    (tmp_path / "text.xlsx").write_text("not a workbook")
    for name, message in (("absent.csv", "Cannot read"), ("text.xlsx", "Cannot open")):
        with pytest.raises(LabError, match=message):
            read_dataset(tmp_path / name)
    monkeypatch.setattr(files, "MAX_TEXT_MB", 1e-5)
    with pytest.raises(LabError, match="larger than the limit"):
        read_dataset(write_file(tmp_path, CLEAN))
