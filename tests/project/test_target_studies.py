"""Multiclass and regression end to end: recommendations, training and reports."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import confusion_matrix, log_loss
from sklearn.naive_bayes import GaussianNB
from target_samples import SIMULATORS, simulate_multiclass, simulate_regression

import evallab
from evallab.cli.evaluate import run_evaluate
from evallab.cli.evaluate_options import parse_pipeline_options
from evallab.cli.parser import format_flag
from evallab.datasets.building import build_dataset
from evallab.errors import LabError
from evallab.learner import load_dataset
from evallab.parameters import PARAMETER_FORMATTER, TargetType
from evallab.stats.folds import CV_VARIANCE_INFLATION
from evallab.tables.frames import convert_frame

TARGET_TYPES = ("multiclass", "regression")
BASELINES = {"multiclass": LogisticRegression(), "regression": LinearRegression()}


def simulate_table(target_type, row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, row_count))
    y = 2 * a + b + noise
    if target_type == "multiclass":
        y = np.array(["low", "Mid", "-1"])[np.digitize(y, [-1, 1.5])]
    return pd.DataFrame({"a": a, "b": b, "y": y})


def evaluate_baseline(target_type, frame, **options):
    X, y = frame.drop(columns="y"), frame["y"]
    estimators = {"m": BASELINES[target_type]}
    return evallab.evaluate_estimators(estimators, X, y, target_type=target_type, **options)


def list_concerns(result):
    return [concern.code for concern in result.recommendation.concerns]


def list_warnings(result):
    return [diagnostic.code for diagnostic in result.diagnostics]


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(arguments, output="output"):
        with PARAMETER_FORMATTER.set(format_flag):
            run_evaluate(None, [*arguments.split(), "--output", output])
        return json.loads((tmp_path / output / "results.json").read_text(encoding="utf-8"))

    return run


@pytest.mark.parametrize(
    ("target_type", "key"), [("multiclass", "log_loss"), ("regression", "mse")]
)
def test_better_model_is_recommended_without_concerns(target_type, key):
    result = evallab.evaluate(*SIMULATORS[target_type](2000))
    assert (result.recommendation.model, result.comparisons[0].metric) == ("a", key)
    assert list_concerns(result) == list_warnings(result) == []
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_macro_f1_decides_for_hard_labels():
    y_true, scores = simulate_multiclass()
    result = evallab.evaluate(y_true, {"a": scores["a"].argmax(axis=1), "b": scores["b"]})
    assert (result.recommendation.model, result.comparisons[0].metric) == ("a", "macro_f1")
    expected = confusion_matrix(y_true, scores["b"].argmax(axis=1))
    assert result.to_dict()["models"]["b"]["confusion_matrix"] == expected.tolist()


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_recommendation_does_not_depend_on_units(scale):
    y_true, scores = simulate_regression()
    result = evallab.evaluate(scale * y_true, {name: scale * each for name, each in scores.items()})
    assert result.recommendation.model == "a"
    printed = result.recommendation.text.split("absolute error is ")[1].split()[0]
    expected = result.models["a"].metrics["mae"].value
    assert float(printed.replace(",", "")) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("target_type", TARGET_TYPES)
def test_noise_is_worse_than_no_model_and_few_rows_cannot_tell(target_type):
    y_true, scores = SIMULATORS[target_type]()
    assert evallab.evaluate(y_true[::-1], scores).recommendation.status == "worse_than_no_model"
    few = evallab.evaluate(y_true[:39], {"a": scores["a"][:39]}, target_type=target_type)
    assert few.recommendation.status == "too_few_rows"


@pytest.mark.parametrize("target_type", TARGET_TYPES)
def test_few_groups_cannot_tell(target_type):
    result = evallab.evaluate(*SIMULATORS[target_type](), groups=np.arange(300) % 4)
    assert result.recommendation.status == "too_few_groups"


@pytest.mark.parametrize("target_type", TARGET_TYPES)
def test_tie_states_the_rows_needed(target_type):
    y_true, scores = SIMULATORS[target_type]()
    halves = np.arange(300) % 2 == 0
    mixtures = {"first": scores["a"].copy(), "second": scores["a"].copy()}
    mixtures["first"][halves], mixtures["second"][~halves] = (
        scores["b"][halves],
        scores["b"][~halves],
    )
    result = evallab.evaluate(y_true, mixtures)
    assert result.recommendation.status == "tie"
    assert result.comparisons[0].rows_needed > 300


def test_miscalibration_is_stated():
    y_true, scores = simulate_regression(1000)
    assert list_concerns(evallab.evaluate(y_true, {"m": scores["a"] + 1})) == [
        "predictions_too_high"
    ]
    stretched = evallab.evaluate(y_true, {"m": 1.5 * scores["a"] - 5})
    assert list_concerns(stretched) == ["predictions_too_extreme"]
    y_true, scores = simulate_multiclass(2000)
    logits = np.log(scores["a"])
    assert list_concerns(evallab.evaluate(y_true, {"m": softmax(3 * logits, 1)})) == [
        "overconfident"
    ]
    shifted = evallab.evaluate(y_true, {"m": softmax(logits + np.eye(4)[3] * 2, 1)})
    assert "class_overestimated" in list_concerns(shifted)


@pytest.mark.parametrize("target_type", TARGET_TYPES)
def test_failed_subgroup_is_named(target_type):
    y_true, scores = SIMULATORS[target_type](600)
    site, values = np.arange(600) % 3, scores["a"].copy()
    assert list_warnings(evallab.evaluate(y_true, {"m": values}, by={"site": site})) == []
    values[site == 2] = values[site == 2][::-1]
    result = evallab.evaluate(y_true, {"m": values}, by={"site": site, "row": np.arange(600) < 1})
    assert "fails the subgroup site = 2." in result.recommendation.headline


@pytest.mark.parametrize("target_type", TARGET_TYPES)
def test_groups_stay_whole_under_cross_validation(target_type):
    frame, groups = simulate_table(target_type), np.arange(300) // 3
    predictions = evaluate_baseline(target_type, frame, cv=5, groups=groups).predictions
    assert np.ptp(predictions.fold_indices.reshape(-1, 3), axis=1).max() == 0
    assert (len(predictions.y_true), predictions.variance_inflation) == (300, CV_VARIANCE_INFLATION)


@pytest.mark.parametrize("target_type", TARGET_TYPES)
def test_test_outcomes_affect_no_prediction(target_type):
    train, test = simulate_table(target_type), simulate_table(target_type, 100, seed=1)
    first, second = (
        evaluate_baseline(target_type, train, X_test=test[["a", "b"]], y_test=y).predictions
        for y in (test["y"].to_numpy(), test["y"].to_numpy()[::-1])
    )
    for name, output in first.outputs.items():
        np.testing.assert_array_equal(output.values, second.outputs[name].values)


@pytest.mark.parametrize("target_type", TARGET_TYPES)
def test_drift_is_reported_and_time_tests_on_the_latest_rows(target_type):
    frame = simulate_table(target_type, 600).assign(year=2000 + np.arange(600) // 60)
    assert "performance_drift" not in list_warnings(evaluate_baseline(target_type, frame))
    frame.loc[420:, "a"] *= -1
    assert "performance_drift" in list_warnings(evaluate_baseline(target_type, frame))
    result = evaluate_baseline(target_type, frame, time="year", drop="year")
    assert result.predictions.row_indices.tolist() == list(range(420, 600))
    assert result.recommendation.model is None


@pytest.mark.parametrize("target_type", TARGET_TYPES)
def test_leak_blocks_the_recommendation(target_type):
    frame = simulate_table(target_type)
    frame["billed"] = pd.factorize(frame["y"], sort=True)[0] ** 2 + 0.01 * frame["b"]
    result = evaluate_baseline(target_type, frame)
    assert result.predictions.source.suspected_leaks == ("billed",)
    assert result.recommendation.status == "suspected_leak"


@pytest.mark.parametrize(
    ("inside", "outside"),
    [("date", None), ("days", 0), ("text", "none given"), (1, 0), (None, "days")],
)
def test_feature_that_reveals_one_class_is_a_leak(inside, outside):
    frame, rng = simulate_table("multiclass"), np.random.default_rng(0)
    columns = {
        "date": rng.choice(pd.date_range("2020", periods=900).strftime("%Y-%m-%d"), len(frame)),
        "days": 1 + rng.exponential(9, len(frame)),
        "text": rng.choice(["stroke", "sepsis", "cancer"], len(frame)),
    }
    is_class = frame["y"] == frame["y"][0]
    values = np.where(is_class, columns.get(inside, inside), columns.get(outside, outside))
    table = convert_frame(frame.assign(after=values), "table")
    for keep, expected in (((), ("after",)), (["after"], ())):
        dataset = build_dataset(table, target="y", keep=keep, target_type=TargetType.MULTICLASS)
        assert dataset.suspected_leaks == expected


def test_strong_marker_is_no_leak():
    table = convert_frame(load_iris(as_frame=True).frame, "iris")
    dataset = build_dataset(table, target="target", target_type=TargetType.MULTICLASS)
    assert dataset.suspected_leaks == ()
    assert next(iter(dataset.feature_skill)).startswith("petal")


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
def test_calibration_repairs_an_overconfident_classifier(method):
    frame = simulate_table("multiclass", 1500)
    X, y = (
        np.tile(frame[["a", "b"]].to_numpy(), 6),
        frame["y"].to_numpy(),
    )  # naive Bayes counts each copy
    result = evallab.evaluate_estimators(
        {"m": GaussianNB()}, X, y, target_type="multiclass", calibration=method
    )
    raw, calibrated = (model.metrics["log_loss"].value for model in result.models.values())
    assert calibrated < 0.7 * raw
    model, rows = result.estimators["m"], result.predictions.row_indices
    assert is_classifier(model)
    assert model.classes_.tolist() == ["-1", "Mid", "low"]
    assert log_loss(y[rows], model.predict_proba(X[rows])) == pytest.approx(calibrated)
    assert model.score(X[rows], y[rows]) == result.models["m_calibrated"].metrics["accuracy"].value


@pytest.mark.parametrize(("calibration", "kind"), [("sigmoid", "probabilities"), (None, "labels")])
def test_classifier_without_probabilities_is_evaluated(calibration, kind):
    frame = simulate_table("multiclass")
    result = evallab.evaluate_estimators(
        {"m": RidgeClassifier()},
        frame[["a", "b"]],
        frame["y"],
        target_type="multiclass",
        calibration=calibration,
    )
    assert [model.kind for model in result.models.values()] == [kind]
    assert result.recommendation.status == "recommended"


def test_regressor_is_returned_and_a_classifier_is_refused():
    frame = simulate_table("regression")
    result = evaluate_baseline("regression", frame)
    test, model = frame.iloc[result.predictions.row_indices], result.estimators["m"]
    assert is_regressor(model)
    expected = model.score(test[["a", "b"]], test["y"])
    assert result.models["m"].metrics["r2"].value == pytest.approx(expected)
    with pytest.raises(LabError, match="is not a regressor"):
        evallab.evaluate_estimators({"m": LogisticRegression()}, frame[["a"]], frame["y"])


def test_class_too_rare_to_split_is_named():
    frame = simulate_table("multiclass")
    frame.loc[:1, "y"] = "typo"
    with pytest.raises(LabError, match="too few rows of one class to split: 2 of 'typo'"):
        evaluate_baseline("multiclass", frame)


@pytest.mark.parametrize(
    ("target_type", "options", "models", "figure"),
    [
        ("multiclass", "--models logistic", ["logistic", "logistic_calibrated"], "reliability.png"),
        ("regression", "", ["linear", "boosting"], "residuals.png"),
    ],
)
def test_command_trains_predicts_and_reads_its_own_output(
    target_type, options, models, figure, run_command, tmp_path
):
    simulate_table(target_type).to_csv("train.csv", index=False)
    test = simulate_table(target_type, 600, seed=1)
    test.assign(site=np.arange(600) % 2).to_csv("test.csv", index=False)
    results = run_command(
        f"--data train.csv --target y --target-type {target_type} {options} "
        "--test-data test.csv --predict test.csv --by site"
    )
    assert (list(results["models"]), results["data"]["target_type"]) == (models, target_type)
    assert figure in results["files"]
    assert "--use-case" not in results["reproduce"]["command"]
    saved, new = (pd.read_csv(f"output/{n}.csv") for n in ("predictions", "new_predictions"))
    pd.testing.assert_frame_equal(saved.iloc[:, 2:], new[saved.columns[2:]])
    again = run_command("--predictions output/predictions.csv --target y_true", "again")
    for name in models:
        for key, estimate in results["models"][name]["metrics"].items():
            assert again["models"][name]["metrics"][key] == pytest.approx(estimate)
    page = (tmp_path / "output/report.html").read_text(encoding="utf-8")
    text = page[page.index("<body>") : page.index("</main>")].lower()
    assert not [word for word in ("threshold", "use case", ">nan<", "net benefit") if word in text]


@pytest.mark.parametrize(
    "option", ["--use-case screening", "--goal 0.9", "--calibration sigmoid", "--models logistic"]
)
def test_command_refuses_options_that_do_not_apply(option, run_command):
    simulate_table("regression").to_csv("data.csv", index=False)
    with pytest.raises(LabError, match=f"{option.split()[0]}.* does not apply to a regression"):
        run_command(f"--data data.csv --target y {option}")


def test_pipeline_script_names_the_command_for_other_targets(tmp_path):
    simulate_table("regression").to_csv(path := tmp_path / "data.csv", index=False)
    with pytest.raises(LabError, match=r"cannot serve a regression target.*lab\.py evaluate"):
        load_dataset(parse_pipeline_options(["--data", str(path), "--target", "y"]))
