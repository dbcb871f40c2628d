"""Label encoding, score column detection and thresholds, for files and for arrays."""

import numpy as np
import pandas as pd
import pytest
from reading import get_codes, get_messages, get_scores

from evallab.datasets.prediction_set import (
    MAX_MODELS,
    DataSource,
    OutputKind,
    Thresholds,
    ThresholdSource,
)
from evallab.datasets.predictions.from_arrays import convert_predictions
from evallab.datasets.predictions.from_table import build_prediction_set
from evallab.diagnostics import Severity
from evallab.errors import LabError
from evallab.parameters import PARAMETER_FORMATTER
from evallab.tables.files import read_table

P = [0.9, 0.2, 0.6, 0.4]
Y = [1, 0, 1, 0]


@pytest.fixture
def read_columns(tmp_path):
    def read_columns(columns, target="y", **options):
        path = tmp_path / "predictions.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        data = build_prediction_set(read_table(path, target=target), target=target, **options)
        return data, get_scores(data)

    return read_columns


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["1.0", "0", " 1", "0.00"], {}),
        ([True, False, True, False], {}),
        (["Yes", "no ", "YES", "No"], {}),
        (["M", "B", "m", "b"], {"positive": ("m",)}),
        (["M", "B", "m", "b"], {"negative": ("B",)}),
        (["+", "-", "+", "-"], {"positive": ("+",)}),
        (["=1+1", "None", "=1+1", "None"], {"negative": ("none",)}),
        ([2, 0, 3, 0], {"positive": ("2", "3.0")}),
        ([0, 1, 0, 1], {"positive": ("0",)}),
        ([True, False, True, False], {"positive": ("1",)}),
    ],
)
def test_labels_are_encoded(read_columns, labels, options):
    assert read_columns({"y": labels, "p": P}, **options)[0].y_true.tolist() == Y


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([1, 1, 1, 1], {}, r"one class only: '1' \(4\)"),
        (["M", "B", "B", "B"], {}, r"which class is positive(.|\n)*'B' \(3\), 'M' \(1\)"),
        ([1, 2, 1, 2], {}, "which class is positive"),
        ([0, 1, 2, 2], {"negative": ("0",)}, "More than one label is left"),
        (Y, {"positive": ("ill",)}, "No row has the label 'ill', which positive names"),
        (Y, {"positive": ("1",), "negative": ("1.0",)}, "both positive and negative"),
        (Y, {"positive": ("1", "0")}, "falls in one class"),
        (Y, {"scores": ("y",)}, "named twice"),
        (Y, {"target": None}, "target=COLUMN.*'y', 'p'"),
        ([None] * 4, {}, "'y' is empty"),
    ],
)
def test_invalid_class_specification_raises(read_columns, labels, options, message):
    with pytest.raises(LabError, match=message):
        read_columns({"y": labels, "p": P}, **options)


def test_positive_and_negative_exclude_other_labels(read_columns):
    data, scores = read_columns({"y": [1, 0.5, 1, 0], "p": P}, positive=("1",), negative=("0",))
    assert (data.row_indices.tolist(), scores) == ([0, 2, 3], {"p": [0.9, 0.6, 0.4]})
    assert get_messages(data, "unassigned_labels") == [
        "Left out 1 row whose label is in neither class."
    ]


def test_detection_selects_probabilities_without_complements(read_columns):
    complement = [0.1, 0.8, 0.4, 0.6]
    others = {"age": [50, 60, 70, 80], "lost": [0, 1, 0, 1], "team": list("abab")}
    data, scores = read_columns({"y": Y, "p0": complement, "p1": P, "duplicate": P} | others)
    assert scores == {"p1": P, "duplicate": P}
    assert data.source == DataSource("predictions.csv", row_count=4, positive_count=2)
    assert "score for 1 is 'p1'" in get_messages(data, "class_columns_combined")[0]


def test_explicit_complements_are_kept_with_warning(read_columns):
    columns = {"y": Y, "p": P, "q": 1 - np.array(P), "copy": Y}
    data, scores = read_columns(columns, scores=("p", "q", "copy"))
    assert list(scores) == ["p", "q", "copy"]
    assert get_codes(data, Severity.WARNING) == ["scores_duplicate_target", "complementary_scores"]
    assert "'copy'" in get_messages(data, "scores_duplicate_target")[0]
    assert "'q' is 1 minus 'p'" in get_messages(data, "complementary_scores")[0]


def test_other_scores_must_be_named(read_columns):
    columns = {"y": Y, "logit": [2.5, -1, 0.5, 0]}
    with pytest.raises(LabError, match="with scores, from: 'logit'"):
        read_columns(columns)
    assert read_columns(columns, scores=("LOGIT",), threshold=0)[1] == {"logit": [2.5, -1, 0.5, 0]}


def test_predicted_labels_use_target_encoding(read_columns):
    columns = {"y": list("MBMB"), "tree": list("mmBB"), "copy": list("MBMB")}
    assert read_columns(columns, positive=("M",))[1] == {"tree": [1, 1, 0, 0]}
    assert read_columns({"y": [1, 2, 1, 2], "m": [1, 1, 2, 2]}, positive=("2",))[1] == {
        "m": [0, 0, 1, 1]
    }
    flipped = read_columns({"y": ["yes", "no"] * 2, "m": [1, 1, 0, 0]}, positive=("no",))
    assert flipped[1] == {"m": [0, 0, 1, 1]}
    with pytest.raises(LabError, match=r"neither numbers nor .* 'X' \(1\)"):
        read_columns(columns | {"tree": list("MXBB")}, positive=("M",), scores=("tree",))


def test_saved_predictions_round_trip(read_columns):
    y, p = np.arange(200) % 2, np.random.default_rng(0).random(200)
    _, scores = read_columns(
        {"row": range(200), "y_true": y, "a": p, "b": y * 1.0}, target="y_true"
    )
    assert scores == {"a": pytest.approx(p.tolist(), abs=1e-15), "b": y.tolist()}


def test_incomplete_rows_are_dropped_for_all_models(read_columns):
    data, scores = read_columns({"y": Y, "a": [None, *P[1:]], "b": [*P[:3], "failed"]})
    assert (data.row_indices.tolist(), scores) == ([1, 2], {"a": P[1:3], "b": P[1:3]})
    assert "Left out 2 rows" in get_messages(data, "missing_scores")[0]
    assert (data.source.row_count, data.source.positive_count) == (2, 1)
    with pytest.raises(LabError, match="0 positive and 2 negative"):
        read_columns({"y": Y, "a": [None, 0.2, None, 0.4]})


def test_too_many_models_raise(read_columns):
    with pytest.raises(LabError, match=f"limit of {MAX_MODELS}"):
        read_columns({"y": Y} | {f"m{i}": P for i in range(MAX_MODELS + 1)})


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.float32,
        pd.Series,
        lambda values: pd.Series(values).convert_dtypes(),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: np.array(values)[:, None],
    ],
)
def test_array_types_are_converted(convert):
    data = convert_predictions(
        convert([*Y, np.nan, 1]), {"m": convert([1, 0, 0.75, 0.25, 0.5, np.nan])}
    )
    assert (data.y_true.tolist(), get_scores(data)["m"]) == (Y, [1, 0, 0.75, 0.25])
    assert (data.y_true.dtype, data.outputs["m"].values.dtype) == (np.int64, np.float64)


def test_text_arrays_are_encoded():
    data = convert_predictions(["Ill", "well", None], {"m": ["well", "ill", "ill"]}, positive="ill")
    assert (data.y_true.tolist(), get_scores(data)["m"]) == ([1, 0], [0, 1])
    assert (data.target.positive, data.target.negative) == ("Ill", "well")
    assert convert_predictions(Y, {"m": P}, positive=0).y_true.tolist() == [0, 1, 0, 1]


def test_disjoint_indexes_match_by_position_with_warning():
    data = convert_predictions(pd.Series(Y), {"m": pd.Series(P, index=[7, 6, 5, 4])})
    assert get_scores(data)["m"] == P
    assert get_codes(data, Severity.WARNING) == ["index_mismatch"]


@pytest.mark.parametrize(
    ("y_true", "scores", "message"),
    [
        (Y, P, "by name"),
        (Y, {}, "by name"),
        (Y, {"m": P[:3]}, "3 values but y_true has 4"),
        (Y, {"m": np.ones((4, 2))}, r"\[:, 1\]"),
        (Y, {"m": [None] * 4}, "'m' is empty"),
        ([], {"m": []}, "empty"),
        (list("abab"), {"m": P}, "positive=LABEL"),
    ],
)
def test_invalid_arrays_raise(y_true, scores, message):
    with pytest.raises(LabError, match=message):
        convert_predictions(y_true, scores)


def test_rows_of_one_patient_form_a_group(read_columns):
    data, _ = read_columns({"patient_id": [7, 7, 8, 8], "y": Y, "m": P})
    assert data.groups.tolist() == [0, 0, 1, 1]


def test_each_output_kind_gets_its_threshold():
    scores = {"default": P, "given": P, "marker": [12, 3, 9, 10], "rule": [1, 1, 0, 0]}
    outputs = convert_predictions(Y, scores, threshold={"given": 0.3, "marker": 10}).outputs
    assert [(output.kind, output.thresholds) for output in outputs.values()] == [
        (OutputKind.PROBABILITIES, Thresholds(0.5, 0.5, 0.5, ThresholdSource.DEFAULT)),
        (OutputKind.PROBABILITIES, Thresholds(0.3, 0.3, 0.3, ThresholdSource.GIVEN)),
        (OutputKind.SCORES, Thresholds(10, 10, 10, ThresholdSource.GIVEN)),
        (OutputKind.LABELS, Thresholds(0.5, 0.5, 0.5, ThresholdSource.GIVEN)),
    ]


def test_float32_score_equal_to_threshold_is_positive():
    data = convert_predictions(Y, {"m": np.float32([0.7, 0.2, 0.9, 0.6])}, threshold=0.7)
    assert data.outputs["m"].predict_labels().tolist() == Y


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (P, {"threshold": {"other": 0.5}}, "^threshold names 'other'"),
        (P, {"threshold": 2}, "so threshold must be from 0 to 1, not 2"),
        (P, {"use_case": "screening"}, "screening use case needs threshold for 'm'"),
        ([3, -1, 2, 0], {}, "from -1 to 3, .* threshold=T"),
    ],
)
def test_invalid_threshold_raises(values, options, message):
    with pytest.raises(LabError, match=message):
        convert_predictions(Y, {"m": values}, **options)


def test_diagnostics_use_the_parameter_formatter(read_columns):
    with PARAMETER_FORMATTER.set(lambda name, value: f"<{name}>"):
        data, _ = read_columns({"patient_id": [7, 7, 8, 8], "y": Y, "a": P, "b": P})
    assert "<scores>" in get_messages(data, "columns_ignored")[0]
    assert "<groups>" in get_messages(data, "groups_inferred")[0]
    assert "<threshold>" in get_messages(data, "default_threshold")[0]
