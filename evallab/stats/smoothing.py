"""A smooth calibration curve with a pointwise confidence band."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.special import expit, logit

from evallab.arrays import Floats, Integers
from evallab.stats.intervals import CONFIDENCE_LEVEL, get_critical_value
from evallab.stats.logistic import MAX_NEWTON_ITERATIONS
from evallab.stats.ranking import Ranking, count_per_level

MIN_CLASS_COUNT = 10  # rows, or groups, that hold the rarer class
# The sum of p (1 - p) under a straight line. Below this the classes barely overlap, so the penalty
# would decide a spline's shape, and the line is kept.
MIN_SPLINE_INFORMATION = 8
MAX_BIN_COUNT = 2000
GRID_SIZE = 80
# By the minimum count of the rarer class: Harrell's default quantiles for 5, 4 and 3 knots.
KNOT_QUANTILES = frozendict(
    {300: (0.05, 0.275, 0.5, 0.725, 0.95), 50: (0.05, 0.35, 0.65, 0.95), 0: (0.1, 0.5, 0.9)}
)


class SmoothCurve(NamedTuple):
    """The fitted observed rate, and its confidence limits, at each predicted probability."""

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


def fit_calibration_curve(
    ranking: Ranking, groups: Integers | None = None, *, variance_inflation: float = 1.0
) -> SmoothCurve | None:
    """Regress the outcome on a natural cubic spline of the predicted log odds.

    The fit has Firth's penalty, so it is finite under separation. The band is a Wald interval on
    the log odds. With `groups`, its variance is the larger of the model-based variance and the
    one-step leave-one-group-out jackknife's.

    Returns
    -------
    SmoothCurve or None
        The curve from the 1st to the 99th class-balanced percentile of the predictions. None if
        they are nearly constant, or if fewer than MIN_CLASS_COUNT rows or groups hold a class.
    """
    unit_count = min(ranking.positive_count, ranking.negative_count)
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        unit_count = min(
            int(np.count_nonzero(np.bincount(groups[ranking.y_true == label]))) for label in (0, 1)
        )
    if unit_count < MIN_CLASS_COUNT:
        return None
    level_bins, x, sizes, positives = _bin_levels(ranking)
    quantiles = next(q for minimum, q in KNOT_QUANTILES.items() if unit_count >= minimum)
    # Each class has equal weight, so that the knots and the range also cover a rare class.
    weights = positives / ranking.positive_count + (sizes - positives) / ranking.negative_count
    first, *knots, last = np.quantile(
        x, (0.01, *quantiles, 0.99), weights=weights, method="inverted_cdf"
    )
    if last - first < 1e-6:
        return None
    # Half of the grid is uniform in log odds and half in probability, to be smooth everywhere.
    grid = np.union1d(
        np.linspace(first, last, GRID_SIZE // 2),
        logit(np.linspace(expit(first), expit(last), GRID_SIZE // 2)),
    )
    scaled_knots = (np.unique(knots) - first) / (last - first)
    basis, grid_basis = (
        _build_spline_basis((values - first) / (last - first), scaled_knots) for values in (x, grid)
    )
    try:
        beta, information = _fit_firth(basis[:, :2], sizes, positives)
        if information[0, 0] >= MIN_SPLINE_INFORMATION:
            beta, information = _fit_firth(basis, sizes, positives)
        basis, grid_basis = basis[:, : len(beta)], grid_basis[:, : len(beta)]
        variance = np.sum(grid_basis @ np.linalg.inv(information) * grid_basis, axis=1)
        if groups is not None:
            row_bins = level_bins[ranking.level_indices]
            steps = _compute_jackknife_steps(
                basis, row_bins, ranking.y_true, groups, beta, information
            )
            jackknife = np.sum(grid_basis @ (steps.T @ steps) * grid_basis, axis=1)
            variance = np.maximum(variance, jackknife)
    except np.linalg.LinAlgError:
        return None
    degrees_of_freedom = len(ranking.y_true) if groups is None else unit_count - 1
    critical_value = get_critical_value(CONFIDENCE_LEVEL, degrees_of_freedom)
    log_odds, margin = grid_basis @ beta, critical_value * np.sqrt(variance_inflation * variance)
    return SmoothCurve(*map(expit, (grid, log_odds, log_odds - margin, log_odds + margin)))


def _bin_levels(ranking: Ranking) -> tuple[Integers, Floats, Floats, Floats]:
    """Return each level's bin, and each bin's mean log odds, row count and positive count."""
    # n rows cannot resolve a probability under 1 / n. Its log odds would have a leverage near 1,
    # where Firth's penalty pulls the curve far towards 0.5.
    epsilon = 1 / len(ranking.y_true)
    log_odds = logit(np.clip(ranking.thresholds, epsilon, 1 - epsilon))
    positives, level_sizes = count_per_level(ranking.tp), count_per_level(ranking.tp + ranking.fp)
    bin_width = np.ptp(log_odds) / MAX_BIN_COUNT or 1
    bins = np.append(0, np.cumsum(np.diff(np.floor(log_odds / bin_width)) != 0))
    sizes, sums, positive_counts = (
        np.bincount(bins, weights).astype(np.float64)
        for weights in (level_sizes, level_sizes * log_odds, positives)
    )
    return bins, sums / sizes, sizes, positive_counts


def _build_spline_basis(x: Floats, knots: Floats) -> Floats:
    """Return the natural cubic spline basis; with fewer than 3 knots, that of a line."""
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    differences = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones_like(x), x, differences[:, :-1] - differences[:, -1:]])


def _fit_firth(basis: Floats, sizes: Floats, positives: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients that maximise the Jeffreys-penalised likelihood, and X'WX."""

    def evaluate_objective(beta: Floats) -> tuple[float, Floats, Floats]:
        eta = basis @ beta
        information = basis.T * (sizes * expit(eta) * expit(-eta)) @ basis
        likelihood = positives @ eta - sizes @ np.logaddexp(0, eta)
        return likelihood + np.linalg.slogdet(information)[1] / 2, expit(eta), information

    beta = np.zeros(basis.shape[1])
    objective, p, information = evaluate_objective(beta)
    for _ in range(MAX_NEWTON_ITERATIONS):
        covariance = np.linalg.inv(information)
        leverage = sizes * p * (1 - p) * np.sum(basis @ covariance * basis, axis=1)
        score = basis.T @ (positives - sizes * p + leverage * (0.5 - p))
        step = covariance @ score
        if score @ step < 1e-9:
            break
        while (candidate := evaluate_objective(beta + step))[0] < objective:
            step = step / 2
        beta, (objective, p, information) = beta + step, candidate
    return beta, information


def _compute_jackknife_steps(
    basis: Floats,
    row_bins: Integers,
    y_true: Integers,
    groups: Integers,
    beta: Floats,
    information: Floats,
) -> Floats:
    """Return the Newton step of the coefficients on removing each group, one row per group."""
    p = expit(basis @ beta)
    residuals, counts = (
        coo_array((values, (groups, row_bins)), shape=(groups.max() + 1, len(basis)))
        for values in (y_true - p[row_bins], np.ones(len(y_true)))
    )
    bin_information = np.einsum("b,bi,bj->bij", p * (1 - p), basis, basis)
    shares = (counts @ bin_information.reshape(len(basis), -1)).reshape(-1, *information.shape)
    return np.linalg.solve(information - shares, (residuals @ basis)[..., None])[..., 0]
