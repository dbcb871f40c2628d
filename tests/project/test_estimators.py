"""evallab.evaluate_estimators, and the result object of the Python API."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import evallab
from evallab.errors import EvaluationWarning

RNG = np.random.default_rng(0)
Y = (RNG.random(300) < 0.4).astype(int)
X = RNG.normal(size=(300, 3)) + 0.8 * Y[:, None]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
LOGISTIC = {"lr": LogisticRegression()}


def get_codes(result):
    return [each.code for each in (*result.diagnostics, *result.provenance.steps)]


def get_auc(result, name="lr_calibrated"):
    return result.models[name].metrics["roc_auc"].value


def test_pipeline_receives_dataframe_and_predicts_original_labels():
    frame = FRAME.assign(site=RNG.choice(["north", "south"], 300)).set_axis(np.arange(300) * 7)
    y = pd.Series(np.where(Y, "case", "control"), index=frame.index, name="status")
    encoding = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    pipeline = make_pipeline(encoding, LogisticRegression())
    result = evallab.evaluate_estimators({"lr": pipeline}, frame, y, positive="case")
    assert not hasattr(pipeline[-1], "coef_")
    assert result.predictions.target.name == "status"
    fitted, test = result.estimators["lr"], frame.iloc[result.predictions.row_indices]
    assert list(result.estimators) == ["lr"]
    assert result.estimators[result.recommendation.model] is fitted
    output = result.predictions.outputs["lr_calibrated"]
    assert fitted.classes_.tolist() == ["case", "control"]
    np.testing.assert_allclose(fitted.predict_proba(test)[:, 0], output.values)
    np.testing.assert_array_equal(fitted.predict(test) == "case", output.predict_labels())
    assert get_scorer("roc_auc")(fitted, test, y[test.index]) == pytest.approx(get_auc(result))


def test_uncalibrated_output_equals_sklearn():
    estimators = {"forest": RandomForestClassifier(5, random_state=1), "svm": LinearSVC()}
    result = evallab.evaluate_estimators(
        estimators, X[:200], Y[:200], X_test=X[200:], y_test=Y[200:], calibration=None
    )
    forest, svm = (clone(each).fit(X[:200], Y[:200]) for each in estimators.values())
    outputs = result.predictions.outputs
    assert list(outputs) == ["forest", "svm"]
    np.testing.assert_array_equal(outputs["forest"].values, forest.predict_proba(X[200:])[:, 1])
    np.testing.assert_allclose(outputs["svm"].values, svm.decision_function(X[200:]), atol=1e-6)
    assert not hasattr(result.estimators["svm"], "predict_proba")


def test_probabilities_of_0_and_1_are_calibrated_reproducibly():
    estimators = {"tree": DecisionTreeClassifier(max_features=1), "knn": KNeighborsClassifier()}
    first, second = (evallab.evaluate_estimators(estimators, X, Y) for _ in range(2))
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame())
    for name in ("tree_calibrated", "knn_calibrated"):
        assert first.models[name].metrics["brier"].value < Y.var()


def test_cost_ratio_sets_the_threshold_of_predict():
    fitted = evallab.evaluate_estimators(LOGISTIC, X, Y, cost_ratio=4).estimators["lr"]
    np.testing.assert_array_equal(fitted.predict(X), fitted.predict_proba(X)[:, 1] >= 0.2)


def test_threshold_of_a_raw_score_may_exceed_1_and_name_its_estimator_by_number():
    estimators = {1: LogisticRegression(), 2: LinearSVC()}
    result = evallab.evaluate_estimators(estimators, X, Y, calibration=None, threshold={2: 1.5})
    assert result.estimators["2"].threshold == 1.5


def test_auto_early_stopping_follows_the_training_set():
    estimators = {"hgb": make_pipeline(HistGradientBoostingClassifier(max_iter=2))}
    fitted = evallab.evaluate_estimators(estimators, X, Y).estimators["hgb"]
    assert fitted.estimator_[-1].early_stopping is False


@pytest.mark.parametrize("convert", [np.ndarray.tolist, sparse.coo_matrix, pd.DataFrame])
def test_input_types_give_equal_results(convert):
    expected = get_auc(evallab.evaluate_estimators(LOGISTIC, X, Y))
    assert get_auc(evallab.evaluate_estimators(LOGISTIC, convert(X), Y)) == pytest.approx(expected)


def test_polars_frame_matches_pandas():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({name: FRAME[name].to_numpy() for name in FRAME})
    result = evallab.evaluate_estimators(LOGISTIC, frame, polars.Series("y", Y), drop="c")
    assert get_auc(result) == get_auc(evallab.evaluate_estimators(LOGISTIC, X[:, :2], Y))


def test_duplicated_texts_stay_on_one_side():
    texts = [f"note word{index}" for index in range(100)] * 3
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression())
    result = evallab.evaluate_estimators({"lr": pipeline}, texts, np.tile(Y[:100], 3))
    assert get_auc(result) == 0.5
    assert {"duplicate_rows", "columns_not_screened"} <= set(get_codes(result))


@pytest.mark.parametrize("is_given", [True, False])
def test_subjects_stay_whole(is_given):
    patient = np.repeat(np.arange(100), 4)
    frame = pd.DataFrame(RNG.normal(size=(100, 4))[patient] + 0.01 * RNG.normal(size=(400, 4)))
    frame = frame.rename(columns=str)
    arguments = {"groups": patient} if is_given else {}
    frame = frame if is_given else frame.assign(patient_id=patient)
    estimators = {"knn": KNeighborsClassifier(1)}
    result = evallab.evaluate_estimators(estimators, frame, Y[patient], cv=5, **arguments)
    assert result.group_count == 100
    assert get_auc(result, "knn") < 0.65


@pytest.mark.parametrize("name", ["discharge_code", "row_id"])
def test_leak_blocks_recommendation_and_warns(name):
    leak = Y + 0.01 * X[:, 0] if name == "discharge_code" else np.argsort(np.argsort(Y))
    frame, estimators = FRAME.assign(**{name: leak}), {"tree": DecisionTreeClassifier(max_depth=2)}
    with pytest.warns(EvaluationWarning) as caught:
        result = evallab.evaluate_estimators(estimators, frame, Y)
    assert [str(each.message) for each in caught] == [each.message for each in result.diagnostics]
    assert {each.filename for each in caught} == {__file__}
    assert (result.recommendation.model, result.predictions.source.suspected_leaks) == (
        None,
        (name,),
    )
    assert all(each.message in repr(result) for each in result.diagnostics)
    dropped = evallab.evaluate_estimators(estimators, frame, Y, drop=[name])
    assert get_auc(dropped, "tree") < 0.9
    assert dropped.estimators["tree"].predict(frame).shape == (300,)


@pytest.mark.parametrize("target_type", ["binary", "multiclass", "regression"])
def test_identifier_of_a_partly_sorted_table_blocks_recommendation(target_type):
    rng = np.random.default_rng(1)
    order = np.arange(300) / 100 + 0.7 * rng.normal(size=300)
    y = {"binary": order > 1.5, "multiclass": np.digitize(order, [1, 2]), "regression": order}
    estimator = LinearRegression() if target_type == "regression" else DecisionTreeClassifier()

    def find_leaks(identifiers, **options):
        frame = pd.DataFrame({"noise": rng.normal(size=300), "id": identifiers})
        return evallab.evaluate_estimators(
            {"m": estimator}, frame, y[target_type], target_type=target_type, **options
        ).predictions.source.suspected_leaks

    assert find_leaks(np.arange(300)) == ("id",)
    assert find_leaks(np.arange(300), keep="id") == find_leaks(rng.permutation(300)) == ()


def test_test_columns_are_matched_by_name():
    expected, actual = (
        evallab.evaluate_estimators(LOGISTIC, FRAME[:200], Y[:200], X_test=X_test, y_test=Y[200:])
        for X_test in (FRAME[200:], FRAME[200:][["c", "a", "b"]].assign(note="extra"))
    )
    assert get_auc(actual) == get_auc(expected)


def test_time_column_is_a_feature_only_if_kept():
    frame = FRAME.assign(day=pd.date_range("2020-01-01", periods=300))
    dropped = evallab.evaluate_estimators(LOGISTIC, frame, Y, time="day")
    assert dropped.predictions.source.feature_names == ("a", "b", "c")
    assert dropped.estimators["lr"].predict(frame).shape == (300,)
    frame = FRAME.assign(day=range(300))
    kept = evallab.evaluate_estimators(LOGISTIC, frame, Y, time="day", keep="day")
    assert kept.estimators["lr"].estimator_.n_features_in_ == 4


def test_evaluate_issues_warnings():
    with pytest.warns(EvaluationWarning, match="worse than chance"):
        evallab.evaluate(Y, {"inverted": 0.5 - 0.1 * X[:, 0]}, threshold=0.5)


def test_estimator_warning_becomes_a_diagnostic():
    class NoisyClassifier(LogisticRegression):
        def fit(self, X, y):
            warnings.warn("collinear features", stacklevel=1)
            return super().fit(X, y)

    result = evallab.evaluate_estimators({"lr": NoisyClassifier()}, X, Y)
    assert get_codes(result).count("estimator_warning") == 1


def test_time_takes_a_column_or_values():
    dates = pd.date_range("2020-01-01", periods=300)
    by_values = evallab.evaluate_estimators(LOGISTIC, X, Y, time=dates)
    by_name = evallab.evaluate_estimators(LOGISTIC, FRAME.assign(day=range(300)), Y, time="day")
    for result in (by_values, by_name):
        np.testing.assert_array_equal(result.predictions.row_indices, np.arange(210, 300))


def test_result_pickles_and_renders(tmp_path):
    name = "<b>lr</b>"
    result = evallab.evaluate_estimators({name: LogisticRegression()}, FRAME, Y, cv=3)
    restored = pickle.loads(pickle.dumps(result))
    assert restored.to_dict() == result.to_dict()
    np.testing.assert_array_equal(*(r.estimators[name].predict(FRAME) for r in (result, restored)))
    frame = result.to_frame().set_index(["model", "metric"])
    expected = roc_auc_score(Y, result.predictions.outputs[name].values)
    assert frame.loc[(name, "roc_auc"), "value"] == pytest.approx(expected)
    assert "&lt;b&gt;lr" in result._repr_html_()
    assert name not in result._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimators": [LogisticRegression()]}, "estimators must give each estimator by name"),
        ({"estimators": {"a": LogisticRegression}}, r"estimators\['a'\] is not a scikit-learn"),
        ({"estimators": {"a": LinearRegression()}}, "neither predict_proba nor decision_function"),
        ({"estimators": {"a": LogisticRegression(tol=-1)}}, "'a' failed to fit.*'tol' parameter"),
        ({"estimators": {**LOGISTIC, "lr_calibrated": LinearSVC()}}, "Rename one"),
        ({"X": np.where(X > 2, np.nan, X)}, "'lr' failed to fit.*NaN"),
        ({"X": None}, "X must"),
        ({"X": FRAME[::-1], "y": pd.Series(Y)}, "different orders"),
        ({"y": Y[1:]}, "y has 299 values but X has 300"),
        ({"y": None}, "y must"),
        ({"cv": 1}, "cv must be a number of folds"),
        ({"cv": 5, "test_size": 0.2}, "cv and test_size"),
        ({"cv": 5, "X_test": X, "y_test": Y}, "cv and X_test"),
        ({"X_test": X}, "both X_test and y_test"),
        ({"y_test": Y}, "both X_test and y_test"),
        ({"X_test": X[:50], "y_test": Y[:50]}, "X_test overlaps the training rows.* 50 with"),
        ({"X_test": X[:, :2] + 1, "y_test": Y}, "X_test lacks columns.*x2"),
        ({"time": "year"}, "time: X has no column 'year'"),
        ({"drop": ["x0"]}, "X must be a DataFrame"),
        ({"threshold": {"forest": 0.2}}, "threshold cannot be 'forest'"),
        ({"threshold": 7, "calibration": None}, "threshold is a probability"),
        ({"seed": "a"}, "seed"),
        ({"goal": None}, "goal"),
    ],
)
def test_invalid_argument_names_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        evallab.evaluate_estimators(**{"estimators": LOGISTIC, "X": X, "y": Y, **arguments})
