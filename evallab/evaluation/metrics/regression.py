"""The metrics of a continuous target, in the order of the report."""

import math
from functools import partial
from typing import Any

from evallab.evaluation.metrics.definition import UNBOUNDED, Metric, SubgroupRule
from evallab.evaluation.samples import ModelSample
from evallab.stats.paired import Difference, compare_losses


def _define_metric(key: str, label: str, description: str, **fields: Any) -> Metric:
    return Metric(key, label, description, lambda sample: sample.regression_metrics[key], **fields)


_define_error = partial(
    _define_metric,
    greater_is_better=False,
    bounds=(0, math.inf),
    advantage="makes smaller errors",
    is_proper_noun=True,
)


def _compare_errors(key: str, a: ModelSample, b: ModelSample) -> Difference:
    first, second = a.linearize_loss(key), b.linearize_loss(key)
    return compare_losses(first, second, a.study.design, bound=math.inf)


REGRESSION_METRICS = (
    _define_error(
        "mae",
        "MAE",
        "mean absolute error, in the target's units",
        compare=partial(_compare_errors, "mae"),
        subgroup_rule=SubgroupRule(0.25, min_count=20, is_relative=True),
        unit_power=1,
    ),
    _define_error(
        "mse",
        "MSE",
        "mean squared error, in squared units",
        compare=partial(_compare_errors, "mse"),
        unit_power=2,
    ),
    _define_error("rmse", "RMSE", "root of the MSE, in the target's units", unit_power=1),
    _define_metric(
        "r2",
        "R²",
        "the share of squared error saved, against predicting the mean",
        bounds=(-math.inf, 1),
        chance_value=0,
        is_proper_noun=True,
    ),
    _define_metric(
        "bias",
        "Bias",
        "mean of predicted minus observed; 0 is ideal",
        greater_is_better=None,
        bounds=UNBOUNDED,
        unit_power=1,
        subgroup_rule=SubgroupRule(0.3, min_count=20, ideal_value=0),
    ),
    _define_metric(
        "calibration_slope",
        "Calibration slope",
        "1 is ideal; under 1, predictions are too extreme",
        greater_is_better=None,
        bounds=UNBOUNDED,
    ),
)
