"""Splitting, training and thresholds: no information may leak from the test rows."""

import _thread
import threading
import time
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import brier_score_loss, log_loss, precision_recall_curve, roc_auc_score

from evallab.datasets.builtin import SYNTHETIC_NAME
from evallab.datasets.dataset import Dataset
from evallab.datasets.predictions.from_arrays import convert_predictions
from evallab.errors import LabError
from evallab.evaluation.results import evaluate_predictions
from evallab.evaluation.settings import EvaluationSettings
from evallab.modeling import validation
from evallab.modeling.builtin_estimators import build_estimator_factories, make_model
from evallab.modeling.models import train_models
from evallab.modeling.scoring import compute_scores
from evallab.modeling.settings import CALIBRATION_METHODS, MODEL_NAMES, TrainingSettings
from evallab.modeling.splitting import make_folds, split_dataset, split_stratified
from evallab.modeling.thresholds import search_threshold, select_thresholds
from evallab.parallel import map_in_threads
from evallab.reporting.serialization import serialize_evaluation


def make_dataset(X, y, **fields):
    names = tuple(f"x{index}" for index in range(X.shape[1]))
    return Dataset("table", X.astype(float), np.asarray(y, int), names, np.arange(len(y)), **fields)


def simulate_dataset(row_count=200, signal=1.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(row_count) < 0.4 * row_count)
    return make_dataset(rng.normal(size=(row_count, 3)) + signal * y[:, None], y)


def train_builtin_models(train, *names, **settings):
    factories = build_estimator_factories(names or ["logistic"], 42)
    return train_models(train, factories, TrainingSettings(**settings))


def predict_test_rows(dataset, *names, **settings):
    factories = build_estimator_factories(names or ["logistic"], 42)
    return validation.predict_out_of_sample(dataset, factories, TrainingSettings(**settings))


def get_codes(diagnostics):
    return [diagnostic.code for diagnostic in diagnostics]


def test_test_labels_affect_no_prediction_or_threshold(monkeypatch):
    dataset = simulate_dataset()
    before = predict_test_rows(dataset)
    y = dataset.y.copy()
    y[before.row_indices] = 1 - y[before.row_indices]

    def split_as_before(changed, test_size, seed):  # stratification reads every label
        return split_dataset(
            changed, test_size, seed, lambda X, _, *rest: split_stratified(X, dataset.y, *rest)
        )

    monkeypatch.setattr(validation, "split_dataset", split_as_before)
    after = predict_test_rows(replace(dataset, y=y))
    np.testing.assert_array_equal(after.y_true, 1 - before.y_true)
    for name, output in before.outputs.items():
        np.testing.assert_array_equal(after.outputs[name].values, output.values)
        assert after.outputs[name].thresholds == output.thresholds


def test_runs_on_one_dataset_share_no_diagnostics():
    dataset = simulate_dataset()
    first, second = (predict_test_rows(dataset) for _ in range(2))
    assert get_codes(second.diagnostics) == ["holdout_split", "out_of_fold_calibration"]
    assert (first.diagnostics, dataset.diagnostics) == (second.diagnostics, ())


# For naive Bayes, scikit-learn calibrates the log odds only with temperature scaling.
@pytest.mark.parametrize(
    ("name", "method"),
    [*product(["logistic"], CALIBRATION_METHODS), ("naive_bayes", "temperature")],
)
def test_calibration_matches_sklearn_within_and_beyond_training_range(name, method):
    train = simulate_dataset()
    actual = train_builtin_models(train, name, calibration=method)[0][f"{name}_calibrated"]
    expected = CalibratedClassifierCV(
        make_model(name, 42, train), method=method, cv=make_folds(train, 42), ensemble=False
    ).fit(train.X, train.y)
    X = np.vstack([simulate_dataset(seed=1).X, np.full((1, 3), 9), np.full((1, 3), -9)])
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-3)


# The outlier also offsets naive Bayes' log odds, which a temperature cannot correct.
@pytest.mark.parametrize(
    ("name", "method"),
    [*product(["logistic", "naive_bayes"], ["sigmoid", "isotonic"]), ("logistic", "temperature")],
)
def test_calibration_survives_one_extreme_score(name, method):
    train, test = simulate_dataset(400), simulate_dataset(2000, seed=1)
    train.X[:, 2] = np.random.default_rng(2).normal(size=400) + 0.3 * train.y
    test.X[:, 2] -= 0.7 * test.y
    train.X[np.flatnonzero(train.y == 0)[0], 2] = 99_999
    models, diagnostics = train_builtin_models(train, name, calibration=method)
    y_prob = models[f"{name}_calibrated"].predict_values(test.X)
    assert "calibration_reversed" not in get_codes(diagnostics)
    assert brier_score_loss(test.y, y_prob) < 0.21  # a constant gives 0.24


def test_baseline_has_class_weights_on_synthetic_data_only():
    train = simulate_dataset(1000)
    means = [
        train_builtin_models(each)[0]["logistic"].predict_values(train.X).mean()
        for each in (train, replace(train, name=SYNTHETIC_NAME))
    ]
    assert means[0] == pytest.approx(0.4, abs=0.001)
    assert means[1] > 0.44


@pytest.mark.parametrize(("row_count", "expected"), [(10_000, False), (10_001, True)])
def test_every_boosting_fit_has_one_early_stopping_rule(row_count, expected):
    created = []

    def create_estimator(train):
        created.append(make_model("boosting", 0, train).set_params(max_iter=1))
        return created[-1]

    factories = {"boosting": create_estimator}
    train_models(simulate_dataset(row_count), factories, TrainingSettings())
    assert [each.do_early_stopping_ for each in created if hasattr(each, "n_iter_")] == [
        expected
    ] * 6


def test_large_table_is_calibrated_on_rows_held_out_of_one_fit():
    dataset = simulate_dataset(80_000)
    result = validation.run_validation(
        dataset, build_estimator_factories(["logistic"], 0), TrainingSettings()
    )
    model = result.models["logistic_calibrated"]
    calibration_count = np.sum(~np.isnan(model.out_of_fold))
    assert calibration_count == 11_200
    assert model.estimator[0].n_samples_seen_ == 56_000 - calibration_count
    evaluation = evaluate_predictions(result.predictions, EvaluationSettings("screening"))
    metrics = evaluation.models["logistic_calibrated"].metrics
    assert metrics["calibration_slope"].value == pytest.approx(1, abs=0.1)
    assert metrics["recall"].value == pytest.approx(0.91, abs=0.015)


def test_boosting_stops_early_on_the_calibration_set(monkeypatch):
    monkeypatch.setattr("evallab.modeling.fit_plans.CALIBRATION_ROW_COUNT", 2000)
    dataset = simulate_dataset(12_000)
    model = train_builtin_models(dataset, "boosting")[0]["boosting_calibrated"]
    is_held_out = ~np.isnan(model.out_of_fold)
    y_prob = model.estimator.predict_proba(dataset.X)
    for scores, rows in (
        (model.estimator.validation_score_, is_held_out),
        (model.estimator.train_score_, ~is_held_out),
    ):
        assert -scores[-1] == pytest.approx(log_loss(dataset.y[rows], y_prob[rows]))


def test_threads_do_not_change_an_evaluation(monkeypatch):
    predictions = predict_test_rows(simulate_dataset(), "logistic", "naive_bayes")
    expected = evaluate_predictions(predictions, EvaluationSettings("screening"))
    monkeypatch.setattr("evallab.parallel.MIN_PARALLEL_ROW_COUNT", 0)
    actual = evaluate_predictions(predictions, EvaluationSettings("screening"))
    np.testing.assert_equal(serialize_evaluation(actual), serialize_evaluation(expected))


def test_keyboard_interrupt_cancels_running_and_pending_jobs():
    started, finished, barrier = [], [], threading.Barrier(2)

    def run_job(index):
        started.append(threading.current_thread())
        if barrier.wait() == 0:
            _thread.interrupt_main()
        for _ in range(1000):
            time.sleep(0.01)
        finished.append(index)

    with pytest.raises(KeyboardInterrupt), map_in_threads(run_job, range(6), 2) as results:
        list(results)
    for thread in started:
        thread.join()
    assert (len(started), finished) == (2, [])


def test_scores_distinguish_probabilities_that_round_to_1():
    model = train_builtin_models(simulate_dataset(), "naive_bayes")[0]["naive_bayes"]
    outliers = np.array([[14.0] * 3, [15.0] * 3])
    assert np.ptp(compute_scores(model.estimator, outliers)) > 1
    assert model.predict_proba(outliers)[:, 1] == pytest.approx(1, abs=1e-12)


def test_unanimous_forest_has_probability_below_1():
    forest = train_builtin_models(simulate_dataset(60, signal=9), "forest")[0]["forest"]
    assert forest.predict_proba(np.full((1, 3), 9))[0, 1] == pytest.approx(100.5 / 101)


@pytest.mark.filterwarnings("error")
def test_every_model_handles_categories_and_missing_values():
    rng = np.random.default_rng(0)
    code = rng.integers(6, size=150)
    X = np.column_stack([code, rng.normal(size=150), np.full(150, np.nan)])
    X[::17, :2], X[3, 2] = np.nan, 1
    dataset = make_dataset(X, code % 2, categorical_indices=(0,))  # not linear in the codes
    predictions = predict_test_rows(dataset, *MODEL_NAMES)
    assert list(predictions.outputs) == ["logistic", *(f"{n}_calibrated" for n in MODEL_NAMES)]
    for output in predictions.outputs.values():
        assert roc_auc_score(predictions.y_true, output.values) > 0.9


def test_first_model_without_predict_proba_has_no_baseline():
    predictions = predict_test_rows(simulate_dataset(), "svm")
    assert (list(predictions.outputs), predictions.baseline) == (["svm_calibrated"], None)


@pytest.mark.parametrize("is_grouped", [False, True])
def test_duplicates_and_groups_stay_on_one_side_of_every_split(is_grouped):
    unique = simulate_dataset(120)
    patient = np.tile(np.arange(120), 3)
    ward = patient // 2 if is_grouped else None
    expected_groups = patient // 2 if is_grouped else patient
    dataset = make_dataset(unique.X[patient], unique.y[patient], groups=ward)
    train, test = split_dataset(dataset, 0.3, 42)
    rows = train.row_indices
    sides = [(rows, test.row_indices), *((rows[a], rows[b]) for a, b in make_folds(train, 0))]
    for a, b in sides:
        assert not set(expected_groups[a]) & set(expected_groups[b])
    assert len(train.y) + len(test.y) == 360


def test_common_patterns_are_split_by_row():
    rng = np.random.default_rng(0)
    dataset = make_dataset(rng.integers(2, size=(200, 2)), rng.integers(2, size=200))
    test = split_dataset(dataset, 0.3, 42)[1]
    assert len(test.y) == 60
    assert "common_patterns" in get_codes(test.diagnostics)


def test_sparse_rows_are_common_patterns_but_oversampled_rows_are_duplicates():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 16)) < 0.04
    dataset = make_dataset(X, X.any(axis=1) & (rng.random(3000) < 0.5))
    test = split_dataset(dataset, 0.3, 42)[1]
    assert len(test.y) == pytest.approx(900, rel=0.02)
    assert test.y.mean() == pytest.approx(dataset.y.mean(), abs=0.01)

    patient = np.concatenate([np.arange(600), np.repeat(np.arange(600, 630), 20)])
    dataset = make_dataset(rng.normal(size=(630, 4))[patient], patient >= 600)
    train, test = split_dataset(dataset, 0.3, 42)
    assert not set(patient[train.row_indices]) & set(patient[test.row_indices])


def test_duplicated_rows_of_a_group_add_no_evidence():
    def evaluate_copies(copy_count, grouped):
        rng = np.random.default_rng(3)
        y, patient = np.arange(60) % 2, np.tile(np.arange(60), copy_count)
        shifts = {"a": 1.3, "b": 1}
        scores = {name: (s * y + rng.normal(size=60))[patient] for name, s in shifts.items()}
        predictions = convert_predictions(y[patient], scores, threshold=0.5)
        predictions = replace(predictions, groups=patient if grouped else None)
        return evaluate_predictions(predictions, EvaluationSettings(threshold=0.5))

    assert evaluate_copies(1, grouped=False).recommendation.model is None
    assert evaluate_copies(50, grouped=False).recommendation.model is not None
    evaluation = evaluate_copies(50, grouped=True)
    assert evaluation.design_effect == pytest.approx(50 * 60 / 59)
    assert evaluation.recommendation.model is None
    single = evaluate_copies(1, grouped=False)
    errors = [each.comparisons[0].difference.standard_error for each in (evaluation, single)]
    assert errors[0] == pytest.approx(errors[1], rel=0.05)


def test_uneven_groups_warn():
    dataset = replace(simulate_dataset(400), groups=np.minimum(np.arange(400), 150))
    assert "uneven_groups" in get_codes(split_dataset(dataset, 0.3, 42)[1].diagnostics)


@pytest.mark.parametrize(("method", "expected"), [("sigmoid", False), ("temperature", True)])
def test_miscalibration_after_calibration_warns(method, expected):
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.05
    dataset = make_dataset(rng.normal(size=(2000, 1)) + y[:, None], y)
    # The lab's baseline has class weights, whose offset a temperature cannot remove.
    predictions = predict_test_rows(replace(dataset, name=SYNTHETIC_NAME), calibration=method)
    evaluation = evaluate_predictions(predictions, EvaluationSettings("screening", goal=0.9))
    assert ("still_miscalibrated" in get_codes(evaluation.diagnostics)) == expected


def test_calibrator_that_reverses_ranking_is_discarded():
    train = simulate_dataset(signal=0, seed=3)
    models, diagnostics = train_builtin_models(train)
    assert roc_auc_score(train.y, models["logistic"].out_of_fold) < 0.5
    np.testing.assert_array_equal(*(model.predict_proba(train.X) for model in models.values()))
    assert "calibration_reversed" in get_codes(diagnostics)


@pytest.mark.parametrize(
    ("positive_count", "test_size", "message"),
    [
        (3, 0.3, "3 of '1' and 97 of '0'"),
        (40, 0.99, "test_size=0.99 leaves 1 for training and 99 for testing"),
        (40, 0.001, "and 1 for testing"),
        (8, 0.6, "too few rows of one class for training"),
        (8, 0.02, "too few rows of one class for testing"),
    ],
)
def test_too_few_rows_raise_with_counts(positive_count, test_size, message):
    dataset = make_dataset(simulate_dataset(100).X, np.arange(100) < positive_count)
    with pytest.raises(LabError, match=message):
        split_dataset(dataset, test_size, 42)


@pytest.mark.parametrize("seed", range(5))
def test_threshold_search_matches_precision_recall_curve(seed):
    rng = np.random.default_rng(seed)
    y_prob = rng.random(80).round(1 + seed % 2)
    y_true = (rng.random(80) < y_prob).astype(int)
    precision, recall, thresholds = precision_recall_curve(y_true, y_prob)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    expected = {
        "screening": thresholds[recall[:-1] >= 0.7].max(),
        "confirmatory": thresholds[precision[:-1] >= 0.7].min(),
        "balanced": thresholds[f1[:-1].argmax()],
    }
    assert {case: search_threshold(y_true, y_prob, case, 0.7) for case in expected} == expected


def select_on_uniform_scores(y_true):
    y_prob = np.arange(len(y_true)) / len(y_true)
    return select_thresholds(np.array(y_true), y_prob, "screening", 0.9)


def test_screening_threshold_has_recall_margin():
    # With 100 positives the margin is 1.645 * 0.03, so 95 of them must be flagged.
    # The lowest of those scores 0.5275, and the row below it 0.525.
    assert select_on_uniform_scores([0] * 200 + [0, 1] * 100).screening == 0.527


def test_threshold_keeps_significant_digits():
    y_true, y_prob = (np.arange(200) >= 100).astype(int), 0.477 + np.arange(200) / 3e6
    assert select_thresholds(y_true, y_prob, "balanced", 0.9).chosen == 0.4770333


def test_confirmatory_threshold_flags_20_rows_and_reports_unmet_goals():
    thresholds = select_on_uniform_scores([0, 1] * 48 + [0, 1, 1, 1])
    assert thresholds.confirmatory <= 0.8
    assert get_codes(thresholds.diagnostics) == ["precision_goal_unreachable", "recall_goal_costly"]


def test_separable_scores_share_one_threshold():
    thresholds = select_on_uniform_scores([0] * 100 + [1] * 100)
    assert 0.445 < thresholds.screening == thresholds.confirmatory < 0.525
    assert get_codes(thresholds.diagnostics) == ["shared_threshold"]


@pytest.mark.parametrize("prevalence", [0.05, 0.1])
def test_confirmatory_threshold_meets_goal_at_stated_prevalence(prevalence):
    y_true = np.arange(4000) % 2
    y_prob = 1 / (1 + np.exp(1 - np.random.default_rng(0).normal(2 * y_true)))
    thresholds = select_thresholds(y_true, y_prob, "confirmatory", 0.7, prevalence=prevalence)
    is_flagged = y_prob >= thresholds.chosen
    tp = prevalence * is_flagged[y_true == 1].mean()
    fp = (1 - prevalence) * is_flagged[y_true == 0].mean()
    assert 0.7 <= tp / (tp + fp) < 0.72


def test_unreachable_precision_is_restated_for_prevalence():
    y_true, y_prob = np.array([0] * 100 + [0, 1, 1, 1] * 50), np.repeat([0.1, 0.9], [100, 200])
    thresholds = select_thresholds(y_true, y_prob, "screening", 0.7, prevalence=0.1)
    # Recall is 1 and the false positive rate 1/3, so precision is 0.1 / (0.1 + 0.9 / 3).
    assert get_codes(thresholds.diagnostics) == ["precision_goal_unreachable"]
    assert "was 0.25, at a prevalence of 10%" in thresholds.diagnostics[0].message
