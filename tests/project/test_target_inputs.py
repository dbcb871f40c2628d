"""Inferring the target type, and reading multiclass and regression predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from target_samples import simulate_multiclass, simulate_regression

import evallab
from evallab.datasets.building import build_dataset
from evallab.datasets.predictions.from_table import build_prediction_set
from evallab.datasets.targets.types import MAX_CLASSES
from evallab.errors import LabError
from evallab.parameters import TargetType
from evallab.reporting.csv_files import encode_predictions_csv
from evallab.tables.files import read_table
from evallab.tables.frames import convert_frame

LABELS = np.array(["VF", "F", "very low", "low"])
CODES, SCORES = simulate_multiclass()
MULTICLASS, REGRESSION = TargetType.MULTICLASS, TargetType.REGRESSION


def create_frame(pattern="{}", model="a"):
    columns = [pattern.format(label) for label in LABELS]
    return pd.DataFrame(SCORES[model], columns=columns).assign(y=LABELS[CODES])


def read_frame(frame, **options):
    return build_prediction_set(convert_frame(frame, "table"), target="y", **options)


def get_log_loss(result, name="m"):
    return result.models[name].metrics["log_loss"].value


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("{}", "model"),
        (".pred_{}", "model"),
        ("prob_{}", "model"),
        ("P({})", None),
        ("{}_probability", "model"),
        ("forest.prob.{}", "forest"),
    ],
)
def test_columns_are_matched_to_classes_by_name(pattern, name):
    predictions = read_frame(create_frame(pattern).iloc[:, ::-1])
    (actual_name, output), classes = *predictions.outputs.items(), predictions.target.classes
    assert actual_name == (name or "model")
    assert classes == ("F", "VF", "low", "very low")
    np.testing.assert_allclose(output.values, SCORES["a"][:, [1, 0, 3, 2]])
    assert [classes[code] for code in predictions.y_true] == list(LABELS[CODES])


def test_models_are_separated_by_prefix_and_selected_by_name():
    frame = pd.concat([create_frame("rf_{}"), create_frame("rf_2_{}", "b").iloc[:, :4]], axis=1)
    frame["guess"] = LABELS[SCORES["b"].argmax(axis=1)]
    assert list(read_frame(frame).outputs) == ["rf", "rf_2"]
    outputs = read_frame(frame, scores=["rf_2", "guess"]).outputs
    assert [(name, each.kind) for name, each in outputs.items()] == [
        ("rf_2", "probabilities"),
        ("guess", "labels"),
    ]
    np.testing.assert_array_equal(*(each.predict_labels() for each in outputs.values()))
    assert list(read_frame(frame, scores=["rf"]).outputs) == ["rf"]


def test_stacked_multiclass_models_are_unstacked():
    frame = pd.concat([create_frame(model=name).assign(model=name) for name in "ab"])
    outputs = read_frame(frame).outputs
    np.testing.assert_allclose(outputs["b"].values[:, 1], SCORES["b"][:, 0])


def test_rows_that_do_not_sum_to_one_are_named():
    frame = create_frame()
    assert read_frame(frame.round(2)).outputs["model"].values.sum(axis=1) == pytest.approx(1)
    frame.loc[6, LABELS] *= 0.9
    with pytest.raises(LabError, match=r"do not sum to 1 in 1 row, such as row 7 \(0\.9\)"):
        read_frame(frame)


@pytest.mark.parametrize("target_type", [None, MULTICLASS])
def test_class_without_a_column_is_named(target_type):
    with pytest.raises(LabError, match="no probability column for 'low'"):
        read_frame(create_frame("p_{}").drop(columns="p_low"), target_type=target_type)


def test_features_that_are_named_like_some_classes_are_no_model():
    frame = create_frame("p_{}").assign(share_F=np.linspace(0, 1, 300), share_low=0.5)
    assert list(read_frame(frame).outputs) == ["model"]


@pytest.mark.parametrize("pattern", ["{}", "p_{}"])
def test_class_without_rows_is_named(pattern):
    frame = create_frame(pattern).assign(weight=np.linspace(0, 1, 300))[CODES != 2]
    assert read_frame(frame).target.classes == ("F", "VF", "low", "very low")
    result = evallab.evaluate(frame["y"], {"m": frame.drop(columns="y")})
    (warning,) = result.diagnostics
    assert warning.code == "classes_without_rows"
    assert "'very low'" in warning.message
    expected = log_loss(CODES[CODES != 2], SCORES["a"][CODES != 2], labels=range(4))
    assert get_log_loss(result) == pytest.approx(expected)


@pytest.mark.parametrize("pattern", ["{}", "p_{}"])
def test_two_observed_classes_of_four_are_multiclass(pattern):
    frame, is_observed = create_frame(pattern)[CODES < 2], CODES < 2
    assert read_frame(frame).target.classes == ("F", "VF", "very low", "low")
    assert read_frame(frame, positive=["F"]).target.is_binary
    numbered = frame.assign(y=CODES[is_observed]).set_axis(["p0", "p1", "p2", "p3", "y"], axis=1)
    assert read_frame(numbered).target.classes == ("0", "1", "2", "3")
    assert read_frame(numbered, scores=["p1"]).target.is_binary
    y_true, y_prob = CODES[is_observed], SCORES["a"][is_observed]
    for arguments in ((frame["y"], {"m": frame.drop(columns="y")}), (y_true, {"m": y_prob})):
        actual = get_log_loss(evallab.evaluate(*arguments))
        assert actual == pytest.approx(log_loss(y_true, y_prob, labels=range(4)))


@pytest.mark.parametrize("labels", [["a", "b", "c"], [0, 1, 2], ["no", "yes", "maybe"]])
@pytest.mark.parametrize("scale", [1, 1e-6, 0])
def test_saved_predictions_with_two_observed_classes_round_trip(tmp_path, labels, scale):
    frames = {}
    for name, key in (("svm", "a"), ("svm_tuned", "b")):
        y_prob = SCORES[key][:, :3] * [1, 1, scale]
        frames[name] = pd.DataFrame(y_prob / y_prob.sum(axis=1, keepdims=True), columns=labels)
    result = evallab.evaluate(np.array(labels)[CODES % 2], frames)
    (tmp_path / "predictions.csv").write_bytes(encode_predictions_csv(result.predictions))
    actual = build_prediction_set(read_table(tmp_path / "predictions.csv"), target="y_true")
    assert actual.target.classes == tuple(map(str, labels))
    assert list(actual.outputs) == list(frames)
    for name, frame in frames.items():
        np.testing.assert_allclose(actual.outputs[name].values, frame, atol=1e-12)


@pytest.mark.parametrize("scale", [1, 0.1])
@pytest.mark.parametrize("target", ["y", "y_true"])
def test_numbered_binary_models_are_not_classes(scale, target):
    models = pd.DataFrame(np.random.default_rng(0).random((300, 3)) * scale).add_prefix("model_")
    frame = pd.DataFrame({"row": range(300), target: CODES % 2, **models})
    predictions = build_prediction_set(convert_frame(frame, "table"), target=target)
    assert (predictions.target.is_binary, list(predictions.outputs)) == (True, list(models))
    with pytest.raises(LabError, match="one value per row"):
        evallab.evaluate(CODES % 2, {"m": models})


@pytest.mark.parametrize("labels", [["b", "C", "a", "D"], [10, 2, -1, 33], ["10", "2", "1", "33"]])
def test_array_columns_are_in_scikit_learns_order(labels):
    y_true, y_prob = np.array(labels)[CODES], SCORES["a"][:, np.argsort(labels)]
    result = evallab.evaluate(y_true, {"m": y_prob, "frame": pd.DataFrame(y_prob)})
    expected = log_loss(y_true, y_prob)
    assert [get_log_loss(result), get_log_loss(result, "frame")] == pytest.approx([expected] * 2)


def test_row_with_a_missing_probability_is_dropped():
    frame = create_frame()
    frame.loc[3, "F"] = np.nan
    predictions = read_frame(frame)
    assert 3 not in predictions.row_indices
    assert len(predictions.y_true) == 299


@pytest.mark.parametrize(
    "columns", [{"p": 0.3}, {"yes": 0.3, "no": 0.7}, {"pred": "yes"}], ids=["one", "two", "labels"]
)
def test_stray_third_label_is_never_multiclass(columns):
    frame = pd.DataFrame({"y": ["yes", "no"] * 50 + ["yse"], **columns})
    message = r"(?s)'yse' \(1\).*positive.*target_type=multiclass"
    with pytest.raises(LabError, match=message):
        read_frame(frame)
    with pytest.raises(LabError, match=message):
        build_dataset(convert_frame(frame, "table"), target="y")
    with pytest.raises(LabError, match=message):
        evallab.evaluate(frame["y"], {"m": frame.drop(columns="y")})


def test_positive_keeps_a_target_with_class_columns_binary():
    predictions = read_frame(create_frame(), positive=["VF"], negative=["F", "low", "very low"])
    assert predictions.target.type is TargetType.BINARY


@pytest.mark.parametrize(
    ("values", "is_inferred"),
    [(np.arange(21) + 0.5, True), (np.arange(20) + 0.5, False), (np.arange(100.0), False)],
)
def test_regression_needs_fractions_and_over_20_values(values, is_inferred):
    frame = pd.DataFrame({"y": values, "pred": values + np.cos(values)})
    assert read_frame(frame, target_type=REGRESSION).target.type is REGRESSION
    if is_inferred:
        assert read_frame(frame).target.type is REGRESSION
    else:
        with pytest.raises(LabError, match="target_type=regression"):
            read_frame(frame)


def test_regression_columns_are_detected_without_the_outcomes():
    y_true, scores = simulate_regression()
    frame = pd.DataFrame({"id": np.arange(300), "y": y_true, **scores})
    predictions = read_frame(frame)
    assert list(predictions.outputs) == ["a", "b"]
    assert "numeric_columns_detected" in [each.code for each in predictions.diagnostics]
    frame[".pred"], frame[".pred_lower"] = scores["b"], scores["b"] - 1
    assert list(read_frame(frame).outputs) == [".pred"]


def test_copy_of_a_continuous_target_is_no_candidate():
    y_true, scores = simulate_regression()
    assert evallab.evaluate(y_true, {"copy": y_true, **scores}).recommendation.model == "a"


@pytest.mark.parametrize("class_count", [MAX_CLASSES + 1, 50_000])
def test_too_many_classes_are_refused(class_count):
    labels = np.arange(class_count)
    with pytest.raises(LabError, match=f"{class_count:,} classes; the limit is {MAX_CLASSES}"):
        evallab.evaluate(labels, {"m": labels}, target_type="multiclass")


@pytest.mark.parametrize(
    ("y_true", "values", "target_type", "message"),
    [
        (CODES, SCORES["a"][:, :3], "multiclass", "3 columns, but y_true has 4 classes"),
        (CODES, np.log(SCORES["a"]), None, "must be from 0 to 1"),
        (CODES, SCORES["a"][:, 0], "multiclass", "needs a probability for every class"),
        (CODES % 2, CODES % 2, "multiclass", "3 or more classes"),
        (LABELS[CODES], CODES, "regression", "Regression needs numbers in 'y_true'"),
        (np.ones(300), CODES, "regression", "nothing varies"),
        (CODES, CODES, "ordinal", "target_type cannot be 'ordinal'"),
    ],
)
def test_bad_arguments_name_the_cause(y_true, values, target_type, message):
    with pytest.raises(LabError, match=message):
        evallab.evaluate(y_true, {"m": values}, target_type=target_type)


@pytest.mark.parametrize(
    "option",
    [{"threshold": 0.5}, {"use_case": "screening"}, {"prevalence": 0.1}, {"cost_ratio": 3}],
)
@pytest.mark.parametrize("simulate", [simulate_multiclass, simulate_regression])
def test_binary_parameters_are_refused(simulate, option):
    with pytest.raises(LabError, match=f"{next(iter(option))} does not apply to a"):
        evallab.evaluate(*simulate(), **option)


def test_provenance_columns_are_not_regression_models():
    rng = np.random.default_rng(0)
    y, run = rng.normal(size=60), np.arange(60) % 2 + 1
    columns = {"y": y, "prediction": y + rng.normal(size=60), "model_version": run, "model_seed": 7}
    assert list(read_frame(pd.DataFrame(columns)).outputs) == ["prediction"]


def test_unparsable_unused_column_does_not_abort_regression():
    y_true, scores = simulate_regression()
    frame = pd.DataFrame({"y": y_true, "prediction": scores["a"], "discount": ["5%", "7"] * 150})
    assert list(read_frame(frame).outputs) == ["prediction"]
