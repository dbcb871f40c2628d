"""Tests between estimates from disjoint rows, which need only their confidence intervals."""

import math
from collections.abc import Sequence

from evallab.stats.intervals import Estimate, compute_p_value, get_critical_value


def average_estimates(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """Return the weighted mean of independent estimates, with their margins added in quadrature."""
    terms = [(weight / sum(weights), each) for weight, each in zip(weights, estimates, strict=True)]
    value = sum(share * each.value for share, each in terms)
    below = math.hypot(*(share * (each.value - each.low) for share, each in terms))
    above = math.hypot(*(share * (each.high - each.value) for share, each in terms))
    return Estimate(value, value - below, value + above, method="mover")


def compute_independent_p(a: Estimate, b: Estimate, degrees_of_freedom: float = math.inf) -> float:
    """Return a two-sided p-value that is 0.05 when MOVER's interval of the difference ends at 0.

    For two Wilson intervals, that is Newcombe's (1998) method 10 for independent proportions.
    """
    lower, higher = sorted((a, b), key=lambda estimate: estimate.value)
    difference = higher.value - lower.value
    margin = math.hypot(lower.high - lower.value, higher.value - higher.low)
    if not margin:
        return 0.0 if difference else 1.0
    statistic = get_critical_value(degrees_of_freedom=degrees_of_freedom) * difference / margin
    return compute_p_value(statistic, degrees_of_freedom)
