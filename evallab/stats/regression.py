"""Metrics of predictions for a continuous target. An error is predicted minus observed."""

import math
from dataclasses import replace

import numpy as np

from evallab.arrays import Floats
from evallab.stats.design import SamplingDesign
from evallab.stats.intervals import (
    CONFIDENCE_LEVEL,
    UNDEFINED,
    Estimate,
    clip_estimate,
    get_critical_value,
)
from evallab.stats.losses import MAX_LOG_MARGIN
from evallab.stats.summation import compute_mean, sum_squares, sum_values

# The upper limit of a mean error allows for one more row whose loss is this multiple of the largest
# in the sample. It was selected by simulation (benchmarks/target_types.py), not from a publication.
UNSEEN_LOSS_MULTIPLE = 2.0


def estimate_regression_metrics(
    y_true: Floats, y_pred: Floats, design: SamplingDesign
) -> dict[str, Estimate]:
    """Return every metric of at least one row. A metric has no interval on under three rows."""
    errors = y_pred - y_true
    squares = errors**2
    mse = _estimate_loss_ratio(squares, None, design)
    rmse = math.sqrt(mse.value)
    rmse_error = mse.standard_error / (2 * rmse) if rmse else mse.standard_error
    r2 = UNDEFINED
    if np.ptp(y_true):
        null_squares = (y_true - compute_mean(y_true)) ** 2
        ratio = _estimate_loss_ratio(squares, null_squares, design)
        r2 = replace(ratio, value=1 - ratio.value, low=1 - ratio.high, high=1 - ratio.low)
    return {
        "mae": _estimate_loss_ratio(np.abs(errors), None, design),
        "mse": mse,
        "rmse": Estimate(rmse, math.sqrt(mse.low), math.sqrt(mse.high), rmse_error, mse.method),
        "r2": r2,
        "bias": estimate_mean(errors, design),
        "calibration_slope": _estimate_slope(y_true, y_pred, design),
    }


def compute_absolute_errors(y_true: Floats, y_pred: Floats) -> Floats:
    return np.abs(y_pred - y_true)


def compute_squared_errors(y_true: Floats, y_pred: Floats) -> Floats:
    return np.square(y_pred - y_true)


def estimate_mean(values: Floats, design: SamplingDesign) -> Estimate:
    """Return the mean of one value per row, with Student's t interval."""
    mean, row_count = compute_mean(values), len(values)
    influences = (values - mean) / math.sqrt(row_count * max(row_count - 1, 1))
    return _build_t_interval(mean, influences, design)


def _build_t_interval(value: float, influences: Floats, design: SamplingDesign) -> Estimate:
    if len(influences) < 3:
        return Estimate(value, math.nan, math.nan)
    adjustment = design.adjust_estimate(lambda: influences)
    degrees_of_freedom = min(len(influences) - 1, adjustment.degrees_of_freedom)
    error = math.sqrt(sum_squares(influences) * adjustment.variance_ratio)
    margin = error * get_critical_value(CONFIDENCE_LEVEL, degrees_of_freedom)
    return clip_estimate(value, value - margin, value + margin, standard_error=error, method="t")


def _estimate_loss_ratio(
    losses: Floats, null_losses: Floats | None, design: SamplingDesign
) -> Estimate:
    """Return the mean loss, over the mean of any `null_losses`, with an interval on the log scale.

    A sample that omits the tail of the errors underestimates both the mean and its variance, so
    the upper margin includes one unseen row.
    """
    mean = compute_mean(losses)
    value, influences = mean, losses / mean - 1 if mean else losses
    if null_losses is not None:
        null_mean = compute_mean(null_losses)
        value, influences = mean / null_mean, influences - (null_losses / null_mean - 1)
    row_count = len(losses)
    influences = influences / math.sqrt(row_count * max(row_count - 1, 1))
    log_interval = _build_t_interval(0, influences, design)
    if math.isnan(margin := log_interval.high):
        return Estimate(value, math.nan, math.nan)
    totals = design.sum_by_group(influences)
    totals = influences if totals is None else totals
    below, above = (
        margin * math.sqrt(1 + (UNSEEN_LOSS_MULTIPLE * extreme) ** 2 / (sum_squares(totals) or 1))
        for extreme in (totals.min(), totals.max())
    )
    low, high = value * math.exp(-below), value * math.exp(min(above, MAX_LOG_MARGIN))
    return Estimate(value, low, high, value * log_interval.standard_error, "log_t")


def _estimate_slope(y_true: Floats, y_pred: Floats, design: SamplingDesign) -> Estimate:
    """Return the least-squares slope of observed on predicted, with the HC3 standard error."""
    if not np.ptp(y_pred):
        return UNDEFINED
    x, y = y_pred - compute_mean(y_pred), y_true - compute_mean(y_true)
    weights = x / sum_squares(x)
    slope = sum_values(weights * y)
    leverages = np.minimum(1 / len(x) + weights * x, 1 - 1e-6)
    influences = weights * (y - slope * x) / (1 - leverages)
    return _build_t_interval(slope, influences, design)
