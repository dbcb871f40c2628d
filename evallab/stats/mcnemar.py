"""Compare two models' accuracy on the same rows: McNemar's test, and the difference A minus B."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, chdtrc

from evallab.arrays import Floats, Integers
from evallab.stats.design import SamplingDesign
from evallab.stats.intervals import (
    CONFIDENCE_LEVEL,
    NO_ADJUSTMENT,
    UNDEFINED,
    Adjustment,
    Estimate,
    clip_estimate,
    estimate_proportion,
)
from evallab.stats.paired import Difference, combine_margins
from evallab.stats.summation import sum_squares


@dataclass(frozen=True, eq=False)
class Correctness:
    """Which rows one model classifies correctly. It is computed once and shared by every pair."""

    is_correct: NDArray[np.bool_]
    group_totals: Floats | None


def mark_correct(y_true: ArrayLike, y_pred: ArrayLike, design: SamplingDesign) -> Correctness:
    is_correct = np.asarray(y_pred) == np.asarray(y_true)
    return Correctness(is_correct, design.sum_by_group(is_correct))


def count_agreement(a: Correctness, b: Correctness) -> Integers:
    """Return `[[both correct, only A correct], [only B correct, both incorrect]]`."""
    both = np.count_nonzero(a.is_correct & b.is_correct)
    only_a, only_b = (np.count_nonzero(each.is_correct) - both for each in (a, b))
    return np.array([[both, only_a], [only_b, len(a.is_correct) - both - only_a - only_b]])


def compare_accuracy(a: Correctness, b: Correctness, design: SamplingDesign) -> Difference:
    """Return the difference in accuracy with the p-value of McNemar's test.

    With groups, p is that of Yang, Sun and Hardin 2010, but no less than on independent rows.
    """
    table = count_agreement(a, b)
    p = compute_mcnemar_p(table / design.variance_inflation)
    if a.group_totals is None or b.group_totals is None or design.group_sizes is None:
        adjustment = Adjustment(design.variance_inflation)
        return Difference(estimate_accuracy_difference(table, adjustment), p)
    (_, only_a), (only_b, _) = table.tolist()
    difference, row_count = only_a - only_b, len(a.is_correct)
    group_differences = a.group_totals - b.group_totals
    centred_squares = sum_squares(group_differences - design.group_sizes * (difference / row_count))
    if difference:
        variance = (
            (centred_squares + sum_squares(group_differences)) / 2 * design.variance_inflation
        )
        p = max(p, float(chdtrc(1, (1 - 1 / len(group_differences)) * difference**2 / variance)))
    adjustment = design.compare_squares(
        centred_squares, only_a + only_b - difference**2 / row_count
    )
    return Difference(estimate_accuracy_difference(table, adjustment), p)


def compute_mcnemar_p(table: ArrayLike) -> float:
    """Return the two-sided mid-p value of McNemar's test on a table from `count_agreement`."""
    (_, only_a), (only_b, _) = np.asarray(table).tolist()
    smaller, larger = sorted((only_a, only_b))
    if smaller == larger:
        return 1.0
    # Mid-p is P(X <= smaller) + P(X < smaller), for X ~ Binomial(smaller + larger, 0.5).
    exclusive_tail = betainc(larger + 1, smaller, 0.5) if smaller else 0
    return float(betainc(larger, smaller + 1, 0.5) + exclusive_tail)


def estimate_accuracy_difference(
    table: ArrayLike,
    adjustment: Adjustment = NO_ADJUSTMENT,
    *,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Estimate:
    """Return the accuracy difference of a `count_agreement` table (Newcombe 1998, method 10)."""
    (both, only_a), (only_b, neither) = np.asarray(table).tolist()
    row_count = both + only_a + only_b + neither
    if not row_count:
        return UNDEFINED
    a = estimate_proportion(both + only_a, row_count, adjustment, confidence_level=confidence_level)
    b = estimate_proportion(both + only_b, row_count, adjustment, confidence_level=confidence_level)
    determinant = both * neither - only_a * only_b
    if determinant > 0:  # Method 10's continuity correction, at the effective sample size.
        determinant = max(determinant - adjustment.variance_ratio * row_count / 2, 0)
    marginal_product = (both + only_a) * (only_b + neither) * (both + only_b) * (only_a + neither)
    phi = determinant / math.sqrt(marginal_product) if marginal_product else 0

    count_variance = only_a + only_b - (only_a - only_b) ** 2 / row_count
    value = (only_a - only_b) / row_count
    return clip_estimate(
        value,
        value - combine_margins(a.value - a.low, b.high - b.value, phi),
        value + combine_margins(b.value - b.low, a.high - a.value, phi),
        -1,
        1,
        standard_error=math.sqrt(adjustment.variance_ratio * count_variance) / row_count,
        method="newcombe_paired",
    )
