"""How `build_dataset` encodes each type of column."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reading import get_codes, get_messages
from sklearn.metrics import roc_auc_score

from evallab.datasets.building import build_dataset
from evallab.diagnostics import Severity
from evallab.errors import LabError
from evallab.tables.files import read_table


@pytest.fixture
def read_columns(tmp_path):
    def read_columns(columns, sep=",", **options):
        frame = pd.DataFrame(columns)
        if "y" not in frame:
            frame["y"] = np.arange(len(frame)) % 2
        frame.to_csv(tmp_path / "table.csv", index=False, sep=sep)
        return build_dataset(read_table(tmp_path / "table.csv", target="y"), target="y", **options)

    return read_columns


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "-2", "1,000"],
        ["1.234,5", "-2", "1.000"],
        ["1 234,5", "\N{MINUS SIGN}2", "1\N{NO-BREAK SPACE}000"],
        ["$1,234.50", "($2.00)", "$1,000"],
        ["1'234.5", "2-", "1e3"],
        ["1234.5 kg", "-2 kg", "1000 kg"],
        ["1234,5 €", "-\N{FULLWIDTH DIGIT TWO}", "+1000"],
    ],
)
@pytest.mark.parametrize("sep", ",;")
def test_number_formats_are_parsed(read_columns, cells, sep):
    assert read_columns({"x": cells}, sep).X[:, 0].tolist() == [1234.5, -2, 1000]


def test_decimal_mark_is_inferred_per_column(read_columns):
    data = read_columns({"a": ["0,5", "1,5"], "b": ["2,5", "3,5"], "c": ["0.25", "1.125"]}, ";")
    assert data.X.T.tolist() == [[0.5, 1.5], [2.5, 3.5], [0.25, 1.125]]


@pytest.mark.parametrize("invalid", ["~0.1", "#DIV/0!", "inf", "1e300"])
def test_invalid_value_becomes_nan_with_warning(read_columns, invalid):
    data = read_columns({"x": ["1.5", invalid, "2.5", "4"]})
    assert_array_equal(data.X[:, 0], [1.5, np.nan, 2.5, 4])
    assert get_codes(data, Severity.WARNING) == ["invalid_values"]
    assert "'x' has 1 unreadable value" in get_messages(data, "invalid_values")[0]


def test_ordinal_scale_with_text_is_categorical_with_warning(read_columns):
    data = read_columns({"x": ["0", "1", "2", "3+", "0"] * 4})
    assert (data.categorical_indices, data.X[:5, 0].tolist()) == ((0,), [0, 1, 2, 3, 0])
    assert "'3+'" in get_messages(data, "mixed_column_read_as_text")[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-02", "2024-03-25"],
        ["2024/1/2", "2024/3/25"],
        ["2024-01-02T01:00:00+01:00", "2024-03-25 00:00"],
        ["02/01/2024", "25/03/2024"],
        ["1/2/24", "3/25/24"],
        ["02.01.2024", "25.03.2024"],
        ["2 Jan 2024", "March 25, 2024"],
        ["02-JAN-24", "25MAR2024"],
        ["2024-01-02", "25/03/2024"],
    ],
)
def test_dates_are_converted_to_days(read_columns, cells):
    assert read_columns({"seen": cells}).X[:, 0].tolist() == [19724, 19807]


@pytest.mark.parametrize("cells", [["01/02/2024", "03/04/2024"], ["13/01/2024", "01/13/2024"]])
def test_ambiguous_dates_raise(read_columns, cells):
    with pytest.raises(LabError, match="day or the month could come first"):
        read_columns({"seen": cells})


def test_categories_ignore_case_and_keep_none(read_columns):
    data = read_columns({"pain": ["None", "mild ", "MILD", "?", "<b>x</b>"]})
    assert_array_equal(data.X[:, 0], [2, 1, 1, np.nan, 0])
    assert data.categorical_indices == (0,)


def test_rare_categories_are_pooled(read_columns):
    codes = read_columns({"town": ["zed"] * 100 + [f"town {i}" for i in range(200)] * 2}).X[:, 0]
    assert set(codes) == set(range(50))
    assert (codes == codes[0]).sum() == 100
    assert (codes == 49).sum() == 2 * (200 - 48)


def test_identifiers_and_constants_are_dropped_and_reported(read_columns):
    order = np.random.default_rng(0).permutation(40)
    dropped = {"n": order, "PatientID": order * 917, "name": [f"p{i}" for i in order], "ward": 3}
    data = read_columns(dropped | {"income": order * 917, "site_id": order % 3, "lipid": order * 7})
    assert data.feature_names == ("income", "site_id", "lipid")
    assert get_messages(data, "identifiers_dropped")[0].endswith(": 'n', 'PatientID', 'name'.")
    assert get_messages(data, "constants_dropped")[0].endswith(": 'ward'.")
    with pytest.raises(LabError, match="no column left"):
        read_columns(dropped)


def test_nonconsecutive_identifiers_are_detected_by_value(read_columns):
    rng = np.random.default_rng(0)
    increasing, dense = rng.integers(1, 900, 300).cumsum(), 3 * rng.permutation(300)
    data = read_columns(
        {"a": increasing, "b": dense, "income": rng.permutation(increasing), "day": 45_000 + dense}
    )
    assert data.feature_names == ("income", "day")


@pytest.mark.parametrize(
    ("name", "format_id"), [("patient_id", int), ("USUBJID", "S-{}".format), ("who", "P{}".format)]
)
def test_a_repeated_identifier_groups_the_rows(read_columns, name, format_id):
    person = np.arange(600) // 5
    data = read_columns({name: list(map(format_id, person)), "x": np.arange(600) / 7})
    assert data.feature_names == ("x",)
    assert pd.factorize(data.groups)[0].tolist() == person.tolist()


def test_identifier_with_dominant_value_warns_without_grouping(read_columns):
    data = read_columns({"patient_id": np.minimum(np.arange(60), 30), "x": np.arange(60) / 7})
    assert data.groups is None
    assert get_codes(data, Severity.WARNING) == ["repeated_identifier"]
    assert "name it with groups;" in get_messages(data, "repeated_identifier")[0]


@pytest.mark.parametrize("marker", [".", "-", "unknown", "#NULL!"])
@pytest.mark.parametrize("unit", ["", " kg"])
def test_mostly_missing_column_stays_numeric(read_columns, marker, unit):
    data = read_columns({"x": [f"1.5{unit}", f"70{unit}", *[marker] * 18]})
    assert_array_equal(data.X[:, 0], [1.5, 70, *[np.nan] * 18])


def test_a_dot_is_a_missing_outcome(read_columns):
    assert read_columns({"x": [0.5, 1.5, 2.5], "y": ["1", ".", "0"]}).row_indices.tolist() == [0, 2]


def test_two_digit_years_keep_their_order(read_columns):
    years = [1931, 1945, 1968, 1969, 1980, 1999, 2004]
    short = read_columns({"born": [f"3/25/{year % 100:02}" for year in years]})
    assert_array_equal(short.X, read_columns({"born": [f"{year}-03-25" for year in years]}).X)


def test_drop_group_and_rows_without_an_outcome(read_columns):
    columns = {"who": ["a", "b", "A ", None, None], "x": [1, 2, 3, 4, 5], "z": [5, 3, 1, 1, 2]}
    data = read_columns(columns | {"y": [1, None, 0, 1, 0]}, groups="WHO", drop=("z",))
    assert (data.feature_names, data.X[:, 0].tolist()) == (("x",), [1, 3, 4, 5])
    assert (data.row_indices.tolist(), data.groups.tolist()) == ([0, 2, 3, 4], [0, 0, 1, 2])
    assert get_messages(data, "missing_outcomes") == ["Left out 1 row with no outcome."]
    assert get_codes(data, Severity.WARNING) == ["many_rows_dropped", "missing_groups"]


def test_leakage_is_reported_and_encoding_ignores_target(read_columns):
    rng = np.random.default_rng(0)
    y, noise = np.arange(200) % 2, rng.random(200)
    columns = {
        "falls": noise - y,
        "ward": np.where(y, "b", rng.choice(["a", "c"], 200)),
        "dose": np.where(y, np.nan, noise),
        "useful": noise + y / 3,
        "town": [f"t{i}" for i in rng.integers(0, 45, 200)],
    }
    data = read_columns(columns | {"y": y})
    assert get_codes(data, Severity.WARNING) == ["possible_leakage"] * 3
    messages = get_messages(data, "possible_leakage")
    assert [message.split("'")[1] for message in messages] == ["falls", "ward", "dose"]
    assert data.feature_names == tuple(columns)
    assert data.suspected_leaks == ("falls", "ward", "dose")
    assert list(data.feature_skill)[:4] == ["falls", "ward", "dose", "useful"]
    assert data.feature_skill["useful"] == pytest.approx(roc_auc_score(y, columns["useful"]))
    assert read_columns(columns | {"y": y}, keep=["Ward"]).suspected_leaks == ("falls", "dose")
    assert_array_equal(read_columns(columns | {"y": rng.permutation(y)}).X, data.X)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["<8", "9.5", ">100", "< 8"], [4, 9.5, 100.5, 4]),
        (["≤0,5", "1,5", ">=2,25", "2,0"], [0.25, 1.5, 2.255, 2]),
        (["<8 ng/L", "12 ng/L", "<8 ng/L", "30 ng/L"], [4, 12, 4, 30]),
        (["<1%", "20%", ">99%", "50%"], [0.005, 0.2, 0.995, 0.5]),
        (["<-3", "0.5", "<0", "1.5"], [-3.5, 0.5, -0.5, 1.5]),
        (["<8"] * 19 + ["11.5"], [4] * 19 + [11.5]),
    ],
)
def test_detection_limits_are_substituted(read_columns, cells, expected):
    data = read_columns({"x": cells})
    assert data.X[:, 0].tolist() == pytest.approx(expected)
    assert "detection_limits_substituted" in get_codes(data)
    assert get_codes(data, Severity.WARNING) == []


@pytest.mark.parametrize("cells", [["<40", "40-60", ">60"], ["<30", ">30", "NO"], ["<5", ">=5"]])
def test_bands_remain_categories(read_columns, cells):
    data = read_columns({"x": cells * 3})
    assert (data.categorical_indices, len(set(data.X[:, 0]))) == ((0,), len(cells))


def test_full_stops_and_full_width_letters_are_merged(read_columns):
    full_width = "".join(chr(ord(letter) + 0xFEE0) for letter in "Mild")
    cells = ["mild", "mild.", full_width, "severe", "severe\N{IDEOGRAPHIC FULL STOP}", "n.a."]
    data = read_columns({"pain": cells, "y": ["yes", "no", "Yes.", "no", "yes", "no."]})
    assert_array_equal(data.X[:, 0], [0, 0, 0, 1, 1, np.nan])
    assert data.y.tolist() == [1, 0, 1, 0, 1, 0]
