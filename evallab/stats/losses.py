"""The interval of a mean loss. Losses are non-negative and right-skewed."""

import math

from evallab.arrays import Floats
from evallab.stats.design import SamplingDesign
from evallab.stats.intervals import CONFIDENCE_LEVEL, Estimate, clip_estimate, get_critical_value
from evallab.stats.summation import compute_mean, sum_squares

MAX_LOG_MARGIN = 50  # Prevents an overflow on one or two groups.
# The sizes of the pseudo-observation in `build_log_interval`.
BRIER_PSEUDO_LOSS = 1
LOG_PSEUDO_LOSS = 3


def estimate_mean_loss(
    losses: Floats, design: SamplingDesign, *, pseudo_loss: float, upper_bound: float
) -> Estimate:
    """Return the mean of one loss per row, with the interval of `build_log_interval`."""
    row_count, mean = len(losses), compute_mean(losses)
    if row_count < 2:
        return Estimate(mean, math.nan, math.nan)
    deviations = losses - mean
    adjustment = design.adjust_estimate(lambda: deviations)
    return build_log_interval(
        mean,
        sum_squares(deviations) / (row_count - 1),
        row_count / adjustment.variance_ratio,
        get_critical_value(CONFIDENCE_LEVEL, min(row_count - 1, adjustment.degrees_of_freedom)),
        pseudo_loss=pseudo_loss,
        upper_bound=upper_bound,
    )


def build_log_interval(
    mean: float,
    variance: float,
    effective_count: float,
    critical_value: float,
    *,
    pseudo_loss: float,
    upper_bound: float,
) -> Estimate:
    """Return a Wald interval on the log scale, for the mean of losses with this `variance`.

    A sample often omits an accurate model's rare large losses, so the variance includes one
    pseudo-observation of size `pseudo_loss`. That term comes from simulation, not a publication.
    """
    standard_error = math.sqrt(variance / effective_count + (pseudo_loss / effective_count) ** 2)
    margin = critical_value * standard_error
    low = mean * math.exp(-margin / mean) if mean > 1e-300 else 0
    # Without this floor, the upper limit diverges as the mean approaches 0.
    floored_mean = max(mean, pseudo_loss / effective_count, 1e-300)
    high = floored_mean * math.exp(min(margin / floored_mean, MAX_LOG_MARGIN)) if margin else mean
    return clip_estimate(
        mean, low, high, 0, upper_bound, standard_error=standard_error, method="log_wald"
    )
