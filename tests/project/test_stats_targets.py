"""Multiclass and regression statistics, against scikit-learn, SciPy and the jackknife."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from target_samples import simulate_multiclass, simulate_regression

from evallab.stats.design import INDEPENDENT, linearize_mean
from evallab.stats.multiclass import Confusion, estimate_label_metrics, linearize_macro_f1
from evallab.stats.multiclass_probabilities import (
    compute_brier_losses,
    compute_log_losses,
    estimate_pairwise_auc,
)
from evallab.stats.paired import compare_losses
from evallab.stats.regression import compute_squared_errors, estimate_regression_metrics


def estimate_labels(y_true, y_pred, class_count):
    return estimate_label_metrics(Confusion(y_true, y_pred, class_count, INDEPENDENT))


def compute_jackknife_error(statistic, *arrays):
    rows = range(len(arrays[0]))
    values = [statistic(*(np.delete(each, row, axis=0) for each in arrays)) for row in rows]
    return np.std(values) * math.sqrt(len(rows) - 1)


@pytest.mark.parametrize("seed", range(4))
def test_multiclass_values_match_scikit_learn(seed):
    y_true, scores = simulate_multiclass(120, seed)
    y_prob = np.round(scores["b"] * 8) + (seed % 2)  # with ties, and for even seeds with zeros
    y_prob /= y_prob.sum(axis=1, keepdims=True)
    y_pred = y_prob.argmax(axis=1)
    actual = {key: each.value for key, each in estimate_labels(y_true, y_pred, 4).items()}
    assert actual == pytest.approx(
        {
            "accuracy": sk.accuracy_score(y_true, y_pred),
            "null_accuracy": np.bincount(y_true).max() / 120,
            "balanced_accuracy": sk.balanced_accuracy_score(y_true, y_pred),
            "macro_precision": sk.precision_score(y_true, y_pred, average="macro", zero_division=0),
            "macro_recall": sk.recall_score(y_true, y_pred, average="macro"),
            "macro_f1": sk.f1_score(y_true, y_pred, average="macro"),
            "weighted_f1": sk.f1_score(y_true, y_pred, average="weighted"),
            "mcc": sk.matthews_corrcoef(y_true, y_pred),
        }
    )
    assert estimate_pairwise_auc(y_true, y_prob, INDEPENDENT).value == pytest.approx(
        sk.roc_auc_score(y_true, y_prob, multi_class="ovo")
    )
    assert compute_log_losses(y_true, y_prob).mean() == pytest.approx(sk.log_loss(y_true, y_prob))
    assert compute_brier_losses(y_true, y_prob).mean() == pytest.approx(
        sk.brier_score_loss(y_true, y_prob)
    )


def test_macro_f1_has_takahashis_standard_error():
    """The expected values follow from the formula of Takahashi et al. 2022."""
    cells = np.repeat(np.arange(9), [2, 2, 2, 5, 70, 2, 0, 2, 15])
    estimate = estimate_labels(cells // 3, cells % 3, 3)["macro_f1"]
    assert (estimate.value, estimate.standard_error) == pytest.approx(
        (0.689393, 0.065042), abs=1e-6
    )


def test_standard_errors_match_the_jackknife():
    y_true, scores = simulate_multiclass(200, shares=(0.4, 0.35, 0.25))
    y_prob, y_pred = scores["b"], scores["b"].argmax(axis=1)
    estimates = estimate_labels(y_true, y_pred, 3)
    left_out = [estimate_labels(np.delete(y_true, i), np.delete(y_pred, i), 3) for i in range(200)]
    errors = {key: np.std([e[key].value for e in left_out]) * math.sqrt(199) for key in estimates}
    assert {key: each.standard_error for key, each in estimates.items()} == pytest.approx(
        errors, rel=0.03
    )
    confusion = Confusion(y_true, y_pred, 3, INDEPENDENT)
    influences = linearize_macro_f1(confusion, estimates["macro_f1"]).influences
    assert math.sqrt(influences.independent_variance) == pytest.approx(errors["macro_f1"])
    auc_error = compute_jackknife_error(
        lambda y, p: estimate_pairwise_auc(y, p, INDEPENDENT).value, y_true, y_prob
    )
    auc = estimate_pairwise_auc(y_true, y_prob, INDEPENDENT)
    assert auc.standard_error == pytest.approx(auc_error, rel=0.03)


def test_class_without_rows_is_left_out_of_averages():
    y_true, y_pred = np.array([0, 0, 1, 1, 3, 3]), np.array([0, 2, 1, 1, 3, 0])
    expected = sk.f1_score(y_true, y_pred, labels=[0, 1, 3], average="macro")
    assert estimate_labels(y_true, y_pred, 4)["macro_f1"].value == pytest.approx(expected)


def test_perfect_labels_keep_an_interval():
    y_true = np.arange(60) % 3
    estimates = estimate_labels(y_true, y_true, 3)
    estimates["roc_auc"] = estimate_pairwise_auc(y_true, np.eye(3)[y_true], INDEPENDENT)
    del estimates["null_accuracy"]
    for estimate in estimates.values():
        assert (estimate.value, estimate.high) == pytest.approx((1, 1))
        assert 0.8 < estimate.low < 0.96


def test_regression_values_match_scikit_learn_and_scipy():
    y_true, scores = simulate_regression(80)
    y_pred = 1.2 * scores["a"] - 1
    estimates = estimate_regression_metrics(y_true, y_pred, INDEPENDENT)
    assert {key: each.value for key, each in estimates.items()} == pytest.approx(
        {
            "mae": sk.mean_absolute_error(y_true, y_pred),
            "mse": sk.mean_squared_error(y_true, y_pred),
            "rmse": sk.root_mean_squared_error(y_true, y_pred),
            "r2": sk.r2_score(y_true, y_pred),
            "bias": np.mean(y_pred - y_true),
            "calibration_slope": stats.linregress(y_pred, y_true).slope,
        }
    )
    expected = stats.ttest_rel(y_pred, y_true).confidence_interval()
    assert (estimates["bias"].low, estimates["bias"].high) == pytest.approx(tuple(expected))
    for key, statistic in {
        "r2": lambda y, p: 1 - np.mean((y - p) ** 2) / y.var(),
        "calibration_slope": lambda y, p: np.polyfit(p, y, 1)[0],
    }.items():
        expected_error = compute_jackknife_error(statistic, y_true, y_pred)
        assert estimates[key].standard_error == pytest.approx(expected_error, rel=0.05)


def test_squared_errors_are_compared_by_a_paired_t_test():
    y_true, scores = simulate_regression(50)
    losses = [compute_squared_errors(100 * y_true, 100 * each) for each in scores.values()]
    a, b = (linearize_mean(each, INDEPENDENT) for each in losses)
    actual, expected = compare_losses(a, b, INDEPENDENT, bound=math.inf), stats.ttest_rel(*losses)
    assert actual.p == pytest.approx(expected.pvalue)
    limits = (actual.estimate.low, actual.estimate.high)
    assert limits == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_regression_intervals_scale_with_the_units(scale):
    y_true, scores = simulate_regression(60)
    plain, scaled = (
        estimate_regression_metrics(factor * y_true, factor * scores["a"], INDEPENDENT)
        for factor in (1, scale)
    )
    for key, power in {"mae": 1, "mse": 2, "rmse": 1, "r2": 0, "bias": 1}.items():
        limits = np.array([scaled[key].low, scaled[key].high]) / scale**power
        assert limits == pytest.approx([plain[key].low, plain[key].high])


def test_degenerate_regression_samples_are_undefined_and_raise_nothing():
    y_true = np.array([1.0, 2.0, 4.0, 8.0])
    constant = estimate_regression_metrics(y_true, np.full(4, 3.0), INDEPENDENT)
    assert math.isnan(constant["calibration_slope"].value)
    assert math.isnan(estimate_regression_metrics(np.ones(4), y_true, INDEPENDENT)["r2"].value)
    assert estimate_regression_metrics(y_true, y_true, INDEPENDENT)["rmse"].high == 0
    single = estimate_regression_metrics(y_true[:1], y_true[1:2], INDEPENDENT)["mae"]
    assert single.value == 1
    assert math.isnan(single.low)
