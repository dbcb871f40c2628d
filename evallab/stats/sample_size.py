"""The rows needed for an interval of a given width, or for a paired test of a given power."""

import math
from bisect import bisect_left
from collections.abc import Callable

from scipy.special import stdtrit

from evallab.errors import LabError
from evallab.parameters import format_parameter, validate_fraction
from evallab.stats.intervals import CONFIDENCE_LEVEL, estimate_proportion, get_critical_value
from evallab.stats.ranking import compute_auc_limits, compute_auc_variance

POWER = 0.8
MAX_ROW_COUNT = 10**12
# The published formulas assume Wald intervals, which are far too narrow near 0 and 1. A plan grows
# until the score interval that a report prints is at most this multiple of the requested width.
WIDTH_TOLERANCE = 1.05


def plan_sample_size(
    prevalence: float,
    half_width: float,
    *,
    recall: float | None = None,
    specificity: float | None = None,
    roc_auc: float | None = None,
) -> dict[str, int]:
    """Return, for each metric with an expected value, the independent rows that a study needs.

    Recall and specificity follow Buderer 1996, and ROC AUC Riley et al. 2021.

    >>> plan_sample_size(0.2, 0.1, recall=0.9, specificity=0.85)
    {'recall': 173, 'specificity': 62}
    """
    validate_fraction("prevalence", prevalence)
    if not 0 < half_width < 0.5:
        raise LabError(
            f"{format_parameter('half_width')} must lie between 0 and 0.5, such as 0.05, not "
            f"{half_width!r}."
        )
    planners = {
        "recall": (recall, _plan_proportion, prevalence),
        "specificity": (specificity, _plan_proportion, 1 - prevalence),
        "roc_auc": (roc_auc, _plan_auc, prevalence),
    }
    row_counts = {}
    for key, (expected, plan_metric, class_share) in planners.items():
        if expected is not None:
            validate_fraction(key, expected)
            row_counts[key] = plan_metric(expected, class_share, half_width)
    if not row_counts:
        raise LabError(
            "Give the value that you expect for at least one of "
            f"{', '.join(map(format_parameter, planners))}."
        )
    return row_counts


def compute_detectable_difference(
    standard_error: float, test_count: int, degrees_of_freedom: float
) -> float:
    """Return the true difference that a two-sided test finds with probability POWER.

    One of `test_count` tests is taken at the level of Holm's first step.
    """
    confidence_level = 1 - (1 - CONFIDENCE_LEVEL) / test_count
    critical_value = get_critical_value(confidence_level, degrees_of_freedom)
    return (critical_value + float(stdtrit(degrees_of_freedom, POWER))) * standard_error


def _plan_proportion(expected: float, class_share: float, half_width: float) -> int:
    def is_sufficient(row_count: int) -> bool:
        class_size = row_count * class_share
        interval = estimate_proportion(expected * class_size, class_size)
        variance = expected * (1 - expected) / class_size
        return _is_narrow_enough(variance, interval.high - interval.low, half_width)

    return _find_min_row_count(is_sufficient)


def _plan_auc(expected: float, prevalence: float, half_width: float) -> int:
    def is_sufficient(row_count: int) -> bool:
        class_sizes = row_count * prevalence, row_count * (1 - prevalence)
        low, high = compute_auc_limits(expected, *class_sizes, get_critical_value())
        return _is_narrow_enough(
            compute_auc_variance(expected, *class_sizes), high - low, half_width
        )

    return _find_min_row_count(is_sufficient)


def _is_narrow_enough(variance: float, score_width: float, half_width: float) -> bool:
    wald_half_width = get_critical_value() * math.sqrt(variance)
    return wald_half_width <= half_width and score_width / 2 <= WIDTH_TOLERANCE * half_width


def _find_min_row_count(is_sufficient: Callable[[int], bool]) -> int:
    row_count = bisect_left(range(MAX_ROW_COUNT), True, lo=2, key=is_sufficient)
    if row_count == MAX_ROW_COUNT:
        raise LabError(
            f"This needs over {MAX_ROW_COUNT:,} rows. Check {format_parameter('half_width')} and "
            f"{format_parameter('prevalence')}."
        )
    return row_count
