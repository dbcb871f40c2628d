"""Paired tests of two models on the same rows. Every difference is model A minus model B."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evallab.errors import LabError
from evallab.stats.design import Linearization, SamplingDesign
from evallab.stats.intervals import (
    CONFIDENCE_LEVEL,
    UNDEFINED,
    Estimate,
    clip_estimate,
    compute_p_value,
    get_critical_value,
)
from evallab.stats.ranking import Ranking, linearize_auc, resolve_design
from evallab.stats.summation import sum_values


@dataclass(frozen=True)
class Difference:
    """The result of a paired test.

    Attributes
    ----------
    estimate : Estimate
        Model A's metric minus model B's, with its confidence interval.
    p : float
        The two-sided p-value for the null hypothesis of no difference; NaN if it is undefined.
    """

    estimate: Estimate
    p: float


UNTESTABLE = Difference(UNDEFINED, math.nan)


def delong(
    ranking_a: Ranking,
    ranking_b: Ranking,
    *,
    groups: ArrayLike | SamplingDesign | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Difference:
    """Test the difference between two ROC AUCs (DeLong, DeLong and Clarke-Pearson 1988).

    Parameters
    ----------
    ranking_a, ranking_b : Ranking
        The results of `evallab.stats.ranking.rank` for two models, on the same rows in the
        same order.
    groups : array_like of shape (n_samples,) or SamplingDesign, optional
        One label per row. Rows with equal labels may be correlated.
    confidence_level : float, default 0.95
        The confidence level of the interval.

    Returns
    -------
    Difference
        `estimate` is the AUC of A minus the AUC of B, and `p` is the two-sided p-value. Every
        number is NaN if the labels contain only one class. The limits are NaN if a class has
        one row, or if the difference is non-zero and its variance is zero.

    Raises
    ------
    ValueError
        If the rankings have different labels, or `confidence_level` is not strictly between
        0 and 1.

    Examples
    --------
    >>> from evallab.stats.ranking import rank
    >>> y_true = [1, 1, 1, 0, 0, 0]
    >>> ranking_a = rank(y_true, [0.9, 0.8, 0.4, 0.5, 0.2, 0.1])
    >>> ranking_b = rank(y_true, [0.6, 0.3, 0.7, 0.8, 0.4, 0.2])
    >>> result = delong(ranking_a, ranking_b)
    >>> round(result.estimate.value, 3), round(result.p, 3)
    (0.333, 0.221)
    """
    if not np.array_equal(ranking_a.y_true, ranking_b.y_true):
        raise LabError(
            "ranking_a and ranking_b must rank the same rows in the same order; their labels "
            f"differ ({len(ranking_a.y_true)} and {len(ranking_b.y_true)} rows)."
        )
    design = resolve_design(groups, ranking_a)
    a, b = (linearize_auc(each, design, confidence_level) for each in (ranking_a, ranking_b))
    return compare_estimates(a, b, design, "delong", confidence_level=confidence_level)


def compare_estimates(
    a: Linearization,
    b: Linearization,
    design: SamplingDesign,
    method: str,
    *,
    bound: float = 1.0,
    degrees_of_freedom: float = math.inf,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Difference:
    """Return a Wald test, and an interval within +-`bound` that excludes 0 when the test rejects.

    If both estimates have score intervals, the Wald interval is widened by their asymmetry.
    `degrees_of_freedom` is that of the variance on independent rows.
    """
    value = a.estimate.value - b.estimate.value
    if math.isnan(value):
        return UNTESTABLE
    if a.influences is None or b.influences is None:
        return Difference(Estimate(value, math.nan, math.nan), math.nan if value else 1.0)
    influences = a.influences - b.influences
    adjustment = design.compute_adjustment(influences)
    degrees_of_freedom = min(degrees_of_freedom, adjustment.degrees_of_freedom)
    critical_value = get_critical_value(confidence_level, degrees_of_freedom)
    standard_error = math.sqrt(influences.independent_variance * adjustment.variance_ratio)
    if not standard_error and value:  # A zero-width interval would overstate the precision.
        return Difference(Estimate(value, math.nan, math.nan), 0.0)
    statistic = abs(value) / standard_error if value else 0.0
    below = above = margin = critical_value * standard_error
    are_identical = not standard_error and a.influences.independent_variance > 0
    if not math.isnan(a.estimate.low + b.estimate.low) and not are_identical:
        below, above = (
            max(margin, each)
            for each in _recover_margins(a, b, standard_error, design, confidence_level)
        )
        # On the side of 0, the widening falls to nothing as the test becomes significant.
        weight = max(0.0, 1 - statistic / critical_value)
        if value > 0:
            below = margin + weight * (below - margin)
        else:
            above = margin + weight * (above - margin)
    estimate = clip_estimate(
        value,
        value - below,
        value + above,
        -bound,
        bound,
        standard_error=standard_error,
        method=method,
    )
    return Difference(estimate, compute_p_value(statistic, degrees_of_freedom))


def compare_losses(
    a: Linearization,
    b: Linearization,
    design: SamplingDesign,
    *,
    bound: float = 1.0,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Difference:
    """Compare two results of `linearize_mean` by a paired t-test."""
    degrees_of_freedom = len(a.influences.rows) - 1 if a.influences else math.inf
    return compare_estimates(
        a,
        b,
        design,
        "paired_t",
        bound=bound,
        degrees_of_freedom=degrees_of_freedom,
        confidence_level=confidence_level,
    )


def compare_sparse_means(
    a: Linearization, b: Linearization, design: SamplingDesign, extremes: tuple[float, float]
) -> Difference:
    """Compare two means whose difference can depend on a few rows, such as missed cases.

    `extremes` holds the most that one row can subtract from the difference and add to it. A sample
    may contain no such row, so each limit allows for half of one. As in a score interval, the
    variance is the one at the limit: it grows by the third moment over the second, times the shift.
    """
    value = a.estimate.value - b.estimate.value
    if math.isnan(value) or a.influences is None or b.influences is None:
        return UNTESTABLE
    influences = a.influences - b.influences
    adjustment = design.compute_adjustment(influences)
    variance, ratio = influences.independent_variance, adjustment.variance_ratio
    third_moment = sum_values(np.square(influences.rows) * influences.rows)
    scale = ratio * get_critical_value(CONFIDENCE_LEVEL, adjustment.degrees_of_freedom) ** 2
    margins, statistic = [], 0.0
    for sign, extreme in zip((-1, 1), extremes, strict=True):
        side_variance = variance + extreme**2 / 2
        skew = max(0.0, sign * third_moment + extreme**3 / 2)
        slope = skew / side_variance if skew else 0.0
        # The positive root of margin**2 = scale * (side_variance + slope * margin).
        half_shift = scale * slope / 2
        margins.append(half_shift + math.sqrt(half_shift**2 + scale * side_variance))
        if sign * value < 0:
            null_variance = ratio * (side_variance + slope * abs(value))
            statistic = abs(value) / math.sqrt(null_variance) if null_variance else math.inf
    estimate = clip_estimate(
        value,
        value - margins[0],
        value + margins[1],
        standard_error=math.sqrt(variance * ratio),
        method="skewed_score",
    )
    return Difference(estimate, compute_p_value(statistic, adjustment.degrees_of_freedom))


def combine_margins(first: float, second: float, correlation: float) -> float:
    """Return the margin of a difference from one margin of each term (MOVER; Newcombe 1998)."""
    return math.sqrt(max(first**2 + second**2 - 2 * correlation * (first * second), 0))


def _recover_margins(
    a: Linearization,
    b: Linearization,
    standard_error: float,
    design: SamplingDesign,
    confidence_level: float,
) -> tuple[float, float]:
    """Return MOVER's margins below and above the difference, which has `standard_error`."""
    (error_a, below_a, above_a), (error_b, below_b, above_b) = (
        _rescale_margins(each, design, confidence_level) for each in (a, b)
    )
    correlation = 0.0
    if product := error_a * error_b:
        correlation = (error_a**2 + error_b**2 - standard_error**2) / (2 * product)
        correlation = min(max(correlation, -1), 1)
    return (
        combine_margins(below_a, above_b, correlation),
        combine_margins(below_b, above_a, correlation),
    )


def _rescale_margins(
    model: Linearization, design: SamplingDesign, confidence_level: float
) -> tuple[float, float, float]:
    """Return the empirical standard error, and the score interval's margins moved to match it.

    A score interval assumes a variance. Keeping only its excess over its own Wald margin makes the
    interval of a difference converge to the Wald interval as the sample grows.
    """
    assert model.influences is not None
    estimate, adjustment = model.estimate, design.compute_adjustment(model.influences)
    error = math.sqrt(model.influences.independent_variance * adjustment.variance_ratio)
    critical_value = get_critical_value(confidence_level, adjustment.degrees_of_freedom)
    shift = critical_value * (error - estimate.standard_error)
    below, above = estimate.value - estimate.low, estimate.high - estimate.value
    return error, max(below + shift, 0), max(above + shift, 0)
