"""The `Estimate` type, critical values, and the interval of a proportion."""

import math
from dataclasses import dataclass, field, replace

from scipy.special import stdtr, stdtrit

from evallab.errors import LabError
from evallab.parameters import format_parameter

CONFIDENCE_LEVEL = 0.95
SIGNIFICANCE_LEVEL = round(1 - CONFIDENCE_LEVEL, 12)


@dataclass(frozen=True)
class Estimate:
    """A point estimate with its confidence interval.

    Attributes
    ----------
    value : float
        The point estimate; NaN if it is undefined.
    low, high : float
        The confidence limits; NaN if there is no interval.
    standard_error : float
        The standard error of `value`; NaN if there is none. Most intervals are asymmetric, so
        the limits cannot be recomputed from it.
    method : str
        The name of the interval's method; empty if there is no interval.
    """

    value: float
    low: float
    high: float
    standard_error: float = field(default=math.nan, repr=False)
    method: str = field(default="", repr=False)

    def to_dict(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high}


UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def get_tail_probability(confidence_level: float) -> float:
    """Return the probability in each tail outside a two-sided interval."""
    if not 0 < confidence_level < 1:
        raise LabError(
            f"{format_parameter('confidence_level')} must be greater than 0 and less than 1; "
            f"got {confidence_level}."
        )
    return (1 - confidence_level) / 2


def get_critical_value(
    confidence_level: float = CONFIDENCE_LEVEL, degrees_of_freedom: float = math.inf
) -> float:
    """Return the two-sided critical value of Student's t; by default, of the standard normal."""
    return float(stdtrit(degrees_of_freedom, 1 - get_tail_probability(confidence_level)))


def compute_p_value(statistic: float, degrees_of_freedom: float) -> float:
    """Return the two-sided p-value of a non-negative t `statistic`."""
    return 2 * float(stdtr(degrees_of_freedom, -statistic))


@dataclass(frozen=True)
class Adjustment:
    """How dependence between rows changes one estimate's interval. The default changes nothing."""

    variance_ratio: float = 1.0  # the design effect, times any variance inflation
    degrees_of_freedom: float = math.inf
    max_variance_ratio: float = math.inf  # the ratio if all rows of a group were identical

    def get_score_multiplier(self, confidence_level: float) -> float:
        """Return what replaces the normal critical value in a score interval.

        It is equivalent to dividing the sample size by `variance_ratio` and using Student's t.
        A score interval does not estimate its variance, so it need not be wider than the interval
        that counts each group as one observation.
        """
        t = get_critical_value(confidence_level, self.degrees_of_freedom)
        limit = get_critical_value(confidence_level) * math.sqrt(self.max_variance_ratio)
        return min(t * math.sqrt(self.variance_ratio), limit)


NO_ADJUSTMENT = Adjustment()


def clip_estimate(
    value: float,
    low: float,
    high: float,
    lower_bound: float = -math.inf,
    upper_bound: float = math.inf,
    *,
    standard_error: float,
    method: str,
) -> Estimate:
    """Return an estimate with `lower_bound <= low <= value <= high <= upper_bound`."""
    if math.isnan(value):
        return UNDEFINED
    value = min(max(value, lower_bound), upper_bound)  # Rounding error can exceed a bound.
    low, high = max(min(low, value), lower_bound), min(max(high, value), upper_bound)
    return Estimate(float(value), float(low), float(high), float(standard_error), method)


def extend_interval(estimate: Estimate, other: Estimate) -> Estimate:
    """Return `estimate` with an interval that also contains that of `other`, if both have one."""
    if math.isnan(estimate.low + other.low):
        return estimate
    return replace(estimate, low=min(estimate.low, other.low), high=max(estimate.high, other.high))


def estimate_proportion(
    successes: float,
    n: float,
    adjustment: Adjustment = NO_ADJUSTMENT,
    *,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Estimate:
    """Return `successes / n` with its score interval (Wilson 1927) and binomial standard error.

    Unlike SciPy's `binomtest`, this takes fractional counts and an adjustment.
    """
    z = adjustment.get_score_multiplier(confidence_level)
    if n == 0:
        return UNDEFINED
    count_variance = successes * (1 - successes / n)
    centre = (successes + z**2 / 2) / (n + z**2)
    margin = z * math.sqrt(count_variance + z**2 / 4) / (n + z**2)
    return clip_estimate(
        successes / n,
        centre - margin,
        centre + margin,
        0,
        1,
        standard_error=math.sqrt(max(count_variance, 0) * adjustment.variance_ratio) / n,
        method="wilson",
    )
