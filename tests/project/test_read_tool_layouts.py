"""Prediction files in the layouts of caret, tidymodels, PyCaret, Weka and H2O."""

import numpy as np
import pandas as pd
import pytest
from reading import get_codes, get_scores, write_and_read
from sklearn.metrics import roc_auc_score

import evallab
from evallab.datasets.predictions.from_table import build_prediction_set
from evallab.diagnostics import Severity
from evallab.errors import LabError
from evallab.tables.files import read_table

RNG = np.random.default_rng(0)
P, Q, FEATURE = RNG.uniform(0.01, 0.99, (3, 60)).round(3)
Y = (RNG.random(60) < P).astype(int)
ROW = np.arange(1, 61)
FOLD = [f"Fold{i % 5 + 1}" for i in ROW]


def format_labels(is_positive):
    return np.where(is_positive, "yes", "no")


def create_caret_frame(p, **tuning):
    columns = {"pred": format_labels(p > 0.5), "y": format_labels(Y), "no": 1 - p, "yes": p}
    return pd.DataFrame(columns | {"rowIndex": ROW, **tuning, "Resample": FOLD})


def create_tidymodels_frame(p, config, penalty):
    columns = {".pred_class": format_labels(p > 0.5), ".pred_no": 1 - p, ".pred_yes": p}
    columns |= {"id": FOLD, ".row": ROW, "penalty": penalty, "y": format_labels(Y)}
    return pd.DataFrame(columns | {".config": config})


@pytest.fixture
def read_columns(tmp_path):
    def read_columns(columns, **options):
        return build_prediction_set(write_and_read(tmp_path, columns), target="y", **options)

    return read_columns


def assert_scores(predictions, expected, y=Y):
    assert get_scores(predictions) == {name: pytest.approx(p) for name, p in expected.items()}
    assert predictions.y_true.tolist() == y.tolist()


@pytest.mark.parametrize(
    ("negative_name", "positive_name"),
    [
        (".pred_no", ".pred_yes"),
        ("no", "yes"),
        ("p0", "p1"),
        ("X0", "X1"),
        ("prediction_score_no", "prediction_score_yes"),
        ("P(no)", "P(yes)"),
        ("probNo", "probYes"),
        ("neg_prob", "pos_prob"),
    ],
)
def test_name_selects_the_class_column_whatever_the_outcomes(
    read_columns, negative_name, positive_name
):
    for y in (Y, 1 - Y):
        columns = {"y": format_labels(y), negative_name: 1 - P, positive_name: P}
        assert_scores(read_columns(columns), {positive_name: P}, y)
    assert_scores(read_columns(columns, positive=["no"]), {negative_name: 1 - P})


def test_longest_label_decides(read_columns):
    columns = {"y": np.where(Y, "ill", "not ill"), "p_not_ill": 1 - P, "p_ill": P}
    assert_scores(read_columns(columns, positive=["ill"]), {"p_ill": P})


def test_complements_with_uninformative_names_raise(read_columns):
    with pytest.raises(LabError, match="Name that one with scores"):
        read_columns({"y": Y, "a": 1 - P, "b": P})


def test_only_the_negative_class_column_is_inverted(read_columns):
    assert_scores(read_columns({"y": format_labels(Y), ".pred_no": 1 - P}), {"1 - .pred_no": P})


def test_class_columns_are_summed_for_merged_labels(read_columns):
    labels = np.where(Y, np.where(ROW % 2, "b", "c"), "a")
    columns = {"y": labels, "a": 1 - P, "b": P * Q, "c": P * (1 - Q)}
    assert_scores(read_columns(columns, positive=["b", "c"]), {"b + c": P})


def test_h2o_features_are_not_models(read_columns):
    columns = {"share": FEATURE, "y": Y, "predict": (P > 0.3) * 1, "p0": 1 - P, "p1": P}
    assert_scores(read_columns(columns), {"p1": P})


def test_caret_repeats_are_grouped_and_settings_are_paired(read_columns):
    repeats = [
        create_caret_frame(p, cp=cp).assign(Resample=[f"{fold}.Rep{repeat}" for fold in FOLD])
        for repeat in (1, 2)
        for p, cp in ((P, 0.01), (Q, 0.2))
    ]
    repeats[1] = repeats[1][::-1]
    data = read_columns(pd.concat(repeats))
    assert_scores(data, {"cp=0.01": np.tile(P, 2), "cp=0.2": np.tile(Q, 2)}, np.tile(Y, 2))
    assert pd.factorize(data.groups)[0].tolist() == [*range(60)] * 2
    assert_scores(read_columns(create_caret_frame(P, cp=0.01)), {"yes": P})


def test_caret_labels_without_probabilities(read_columns):
    frame = pd.concat([create_caret_frame(P, cp=0.01), create_caret_frame(Q, cp=0.2)])
    expected = {"cp=0.01": (P > 0.5) * 1, "cp=0.2": (Q > 0.5) * 1}
    assert_scores(read_columns(frame.drop(columns=["no", "yes"])), expected)


def test_tidymodels_configurations_are_models(read_columns):
    frames = [create_tidymodels_frame(P, "Model1", 0.1), create_tidymodels_frame(Q, "Model2", 0.5)]
    data = read_columns(pd.concat(frames))
    assert_scores(data, {"Model1": P, "Model2": Q})
    assert data.groups is None


def test_long_format_is_paired_by_position_or_refused(read_columns):
    frame = pd.DataFrame({"y": [*Y, *Y], "p": [*P, *Q], "model": ["a"] * 60 + ["b"] * 60})
    assert_scores(read_columns(frame), {"a": P, "b": Q})
    with pytest.raises(LabError, match=r"do not have the same rows.*drop=model"):
        read_columns(frame[1:])
    assert len(read_columns(frame[1:], drop=["model"]).y_true) == 119
    with pytest.raises(LabError, match=r"same outcomes in the same order.*drop=run"):
        read_columns(frame.rename(columns={"model": "run"}))


def test_visits_are_not_models(read_columns):
    columns = {"patient_id": [*ROW, *ROW], "visit": [1] * 60 + [2] * 60}
    data = read_columns(columns | {"y": [*Y, *Y], "p": [*P, *Q]})
    assert (list(data.outputs), len(set(data.groups))) == (["p"], 60)


@pytest.mark.parametrize(
    ("label_name", "score_name", "threshold"),
    [
        ("prediction_label", "prediction_score", 0.5),
        ("prediction_label", "prediction_score", 0.2),
        ("prediction_label", "prediction_score", 1),
        ("Label", "Score", 0.7),
        ("predicted", "confidence", 0.5),
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_confidence_becomes_probability(read_columns, label_name, score_name, threshold, is_named):
    p = P if threshold < 1 else P / 2  # no row is predicted positive
    columns = {"y": Y, label_name: (p > threshold) * 1}
    options = {"scores": [score_name] * is_named}
    for scores in (np.where(p > threshold, p, 1 - p), p):
        assert_scores(read_columns(columns | {score_name: scores}, **options), {score_name: p})


def test_high_probabilities_beside_a_binary_feature_are_unchanged(read_columns):
    p = 0.5 + P / 2
    assert_scores(read_columns({"y": Y, "smoker": ROW % 2, "score": p}), {"score": p})


@pytest.mark.parametrize("has_distribution", [False, True])
def test_weka_output(tmp_path, has_distribution):
    lines = ["=== Predictions under cross-validation ===", ""]
    lines.append(
        f"inst#,actual,predicted,error,{'distribution,' if has_distribution else 'prediction'}"
    )
    classes = ("2:well", "1:ill")
    for index, (y, p) in enumerate(zip(Y, P, strict=True)):
        label = int(p > 0.5)
        distribution = f"*{p},{1 - p:.3f}" if label else f"{p},*{1 - p:.3f}"
        scores = distribution if has_distribution else f"{max(p, 1 - p):.3f}"
        lines.append(
            f"{index % 12 + 1},{classes[y]},{classes[label]},{'+' * int(y != label)},{scores}"
        )
    (tmp_path / "weka.csv").write_text("\n".join(lines) + "\n\n")
    table = read_table(tmp_path / "weka.csv", target="actual")
    for positive in ("ill", "1:ill"):
        data = build_prediction_set(table, target="actual", positive=[positive])
        assert_scores(data, {"ill" if has_distribution else "prediction": P})
        assert data.groups is None


@pytest.mark.parametrize("last", ["0.5", "failed"])
def test_infinite_scores_keep_their_rows_and_ranks(read_columns, last):
    cells = ["Inf", "-Inf", "1e300", "inf", "-2", "-Infinity", last]
    data = read_columns({"y": [1, 0, 0, 1, 1, 0, 1], "s": cells}, scores=["s"], threshold=0)
    output = data.outputs["s"]
    assert roc_auc_score(data.y_true[:6], output.values[:6]) == pytest.approx(8 / 9)
    assert output.predict_labels()[:6].tolist() == [1, 0, 1, 1, 0, 0]


def test_infinity_among_probabilities_is_invalid(read_columns):
    data = read_columns({"y": Y, "p": [np.inf, *P[1:]]})
    assert_scores(data, {"p": P[1:]}, Y[1:])
    assert get_codes(data, Severity.WARNING) == ["invalid_values"]


@pytest.mark.parametrize("copy", [Y, 1 - Y, 0.1 + 0.8 * Y])
def test_copy_of_the_outcome_is_never_a_candidate(read_columns, copy):
    columns, options = {"y": Y, "model": P, "copy": copy}, {"scores": ["model", "copy"]}
    data = read_columns(columns, **options)
    assert (data.candidates, data.source.suspected_leaks) == (["model"], ())
    assert get_codes(data, Severity.WARNING) == ["scores_duplicate_target"]
    assert read_columns(columns, keep=["copy"], **options).candidates == ["model", "copy"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_copy_of_the_outcome_is_never_recommended():
    y, p = np.tile(Y, 10), np.tile(P, 10)
    assert (
        evallab.evaluate(y, {"copy": y, "model": p}, threshold=0.5).recommendation.model == "model"
    )
    assert evallab.evaluate(y, {"copy": y}).recommendation.model is None
