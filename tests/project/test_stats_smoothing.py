"""The smooth calibration curve and its band."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from evallab.stats.ranking import rank
from evallab.stats.smoothing import KNOT_QUANTILES, fit_calibration_curve


def test_curve_matches_logistic_regression_on_natural_spline():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1.5, 20_000)
    y_true = rng.random(len(x)) < expit(np.sin(x) + 0.3 * x)
    curve = fit_calibration_curve(rank(y_true, expit(x)))
    weights = compute_sample_weight("balanced", y_true)
    knots = np.quantile(x, KNOT_QUANTILES[300], weights=weights, method="inverted_cdf")
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")

    def build_basis(values):
        inner = values.clip(knots[0], knots[-1])
        return spline(inner) + (values - inner)[:, None] * spline(inner, 1)

    model = LogisticRegression(alpha=0, fit_intercept=False, tol=1e-8).fit(build_basis(x), y_true)
    expected = model.predict_proba(build_basis(logit(curve.predicted)))[:, 1]
    np.testing.assert_allclose(curve.observed, expected, atol=0.002)


def measure_coverage(group_count, group_size, use_groups, run_count=200):
    """Return the mean pointwise coverage, when rows of a group share their outcome's noise."""
    rng, coverages = np.random.default_rng(0), []
    groups = np.repeat(np.arange(group_count), group_size)
    for _ in range(run_count):
        x = rng.normal(-0.5, 1.2, group_count)[groups] + rng.normal(0, 0.3, len(groups))
        y_true = rng.random(group_count)[groups] < expit(0.7 * x + 0.2)
        curve = fit_calibration_curve(rank(y_true, expit(x)), groups if use_groups else None)
        expected = expit(0.7 * logit(curve.predicted) + 0.2)
        coverages.append(np.mean((curve.low <= expected) & (expected <= curve.high)))
    return np.mean(coverages)


@pytest.mark.parametrize(("group_count", "group_size"), [(300, 1), (60, 8)])
def test_band_covers_true_curve(group_count, group_size):
    assert 0.93 < measure_coverage(group_count, group_size, use_groups=group_size > 1) < 0.985


def test_band_without_groups_is_too_narrow_on_grouped_rows():
    assert measure_coverage(60, 8, use_groups=False, run_count=40) < 0.8


@pytest.mark.parametrize("y_prob", [np.linspace(0, 1, 60), np.repeat([0.2, 0.7], 30)])
def test_separated_classes_give_finite_band(y_prob):
    curve = fit_calibration_curve(rank(np.arange(60) >= 30, y_prob))
    assert np.all((curve.low <= curve.observed) & (curve.observed <= curve.high))
    assert curve.observed[0] < 0.1 < 0.9 < curve.observed[-1]


def test_insufficient_data_give_no_curve():
    y_true, y_prob = np.arange(100) % 2, np.linspace(0.1, 0.9, 100)
    assert fit_calibration_curve(rank(y_true, np.full(100, 0.3))) is None
    assert fit_calibration_curve(rank(y_true[:18], y_prob[:18])) is None
    assert fit_calibration_curve(rank(y_true, y_prob), np.arange(100) // 20) is None
