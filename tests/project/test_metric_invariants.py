"""The properties that every metric of every target type has."""

import math

import numpy as np
import pytest
from target_samples import SIMULATORS

from evallab.datasets.predictions.from_arrays import convert_predictions
from evallab.evaluation.metrics import METRICS
from evallab.evaluation.samples import ModelSample, build_study
from evallab.evaluation.settings import EvaluationSettings
from evallab.parameters import TargetType

# Every metric is listed under exactly one kind.
EXPECTED_METRICS = {
    "binary": {
        "tested": "f1 net_benefit roc_auc average_precision brier",
        "interval": "recall specificity precision npv accuracy null_accuracy balanced_accuracy mcc "
        "log_loss calibration_slope calibration_intercept observed_expected_ratio",
        "value": "miscalibration discrimination",
    },
    "multiclass": {
        "tested": "macro_f1 log_loss brier",
        "interval": "accuracy null_accuracy balanced_accuracy macro_precision macro_recall "
        "weighted_f1 mcc roc_auc",
    },
    "regression": {"tested": "mae mse", "interval": "rmse r2 bias calibration_slope"},
}
KINDS = {
    (target_type, key): kind
    for target_type, keys_by_kind in EXPECTED_METRICS.items()
    for kind, keys in keys_by_kind.items()
    for key in keys.split()
}
CASES = {(str(each), metric.key): metric for each in METRICS for metric in METRICS[each]}


def build_samples(target_type, rows, groups=None):
    y_true, scores = SIMULATORS[target_type]()
    scores = {name: values[rows] for name, values in scores.items()}
    predictions = convert_predictions(y_true[rows], scores, groups=groups)
    assert predictions.target.type == target_type
    study = build_study(predictions, EvaluationSettings())
    return [ModelSample(study, output) for output in predictions.outputs.values()]


def list_limits(estimate):
    return [estimate.value, estimate.low, estimate.high]


def test_no_metric_or_target_type_is_left_out():
    assert set(EXPECTED_METRICS) == set(SIMULATORS) == set(TargetType)
    assert sorted(KINDS) == sorted(CASES)
    assert len(CASES) == sum(map(len, METRICS.values()))  # no duplicate key


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize(("target_type", "key"), CASES)
def test_metric_has_the_invariants(target_type, key, is_grouped):
    metric, kind, rows = CASES[target_type, key], KINDS[target_type, key], np.arange(300)
    (a, b), (shuffled_a, shuffled_b) = (
        build_samples(target_type, order, order // 3 if is_grouped else None)
        for order in (rows, np.random.default_rng(1).permutation(rows))
    )
    estimate, (lower_bound, upper_bound) = metric.estimate(a), metric.bounds
    assert list_limits(metric.estimate(shuffled_a)) == pytest.approx(
        list_limits(estimate), rel=1e-9, nan_ok=kind == "value"
    )
    assert lower_bound <= estimate.value <= upper_bound
    assert math.isnan(estimate.low) == (kind == "value")
    if kind != "value":
        assert lower_bound <= estimate.low < estimate.value < estimate.high <= upper_bound
        assert estimate.standard_error > 0
        # Four copies of each row, in one group, are no more evidence than the row.
        copies = np.repeat(rows, 4)
        copied = metric.estimate(
            build_samples(target_type, copies, copies // (3 if is_grouped else 1))[0]
        )
        assert copied.value == pytest.approx(estimate.value)
        assert 0.8 < (copied.high - copied.low) / (estimate.high - estimate.low) < 1.25

    assert (metric.compare is not None) == (kind == "tested")
    if kind == "tested":
        forward, backward = metric.compare(a, b), metric.compare(b, a)
        value, low, high = list_limits(forward.estimate)
        assert value == pytest.approx(estimate.value - metric.estimate(b).value)
        assert (value > 0) == metric.greater_is_better
        assert low < value < high
        assert (forward.p < 0.05) == (not low <= 0 <= high)
        assert list_limits(backward.estimate) == pytest.approx([-value, -high, -low])
        assert backward.p == pytest.approx(forward.p)
        shuffled = metric.compare(shuffled_a, shuffled_b)
        assert [*list_limits(shuffled.estimate), shuffled.p] == pytest.approx(
            [value, low, high, forward.p]
        )
        assert (metric.compare(a, a).estimate.value, metric.compare(a, a).p) == (0, 1)
