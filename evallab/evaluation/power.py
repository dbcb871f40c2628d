"""The difference that each comparison could detect, and the rows that it would need."""

import math
from collections.abc import Sequence
from dataclasses import replace

from evallab.evaluation.comparisons import Comparison
from evallab.evaluation.samples import Study
from evallab.stats.sample_size import compute_detectable_difference

DEFAULT_USEFUL_DIFFERENCE = 0.02  # as a share of the metric's scale


def attach_power(
    comparisons: Sequence[Comparison], study: Study, baseline: str | None
) -> tuple[Comparison, ...]:
    """Set each comparison's `useful_difference`, `detectable_difference` and `rows_needed`."""
    family_size = sum(comparison.pair.a != baseline for comparison in comparisons)
    results = []
    for comparison in comparisons:
        useful_difference = DEFAULT_USEFUL_DIFFERENCE * _get_scale(study, comparison.metric)
        useful_difference, test_count = float(f"{useful_difference:.2g}"), 1
        if comparison.pair.a != baseline:
            useful_difference = study.settings.useful_difference or useful_difference
            test_count = family_size
        comparison = replace(comparison, useful_difference=useful_difference)
        standard_error = comparison.difference.standard_error
        if standard_error > 0 and useful_difference:
            detectable = compute_detectable_difference(
                standard_error, test_count, study.design.degrees_of_freedom
            )
            # Between near-perfect models the standard error collapses, and the interval is widened.
            half_width = (comparison.difference.high - comparison.difference.low) / 2
            detectable = max(detectable, half_width)
            row_count = math.ceil(len(study.y_true) * (detectable / useful_difference) ** 2)
            comparison = replace(
                comparison, detectable_difference=detectable, rows_needed=row_count
            )
        results.append(comparison)
    return tuple(results)


def _get_scale(study: Study, metric_key: str) -> float:
    """Return the difference between a perfect model and a useless one, in order of magnitude."""
    if metric_key == "net_benefit":
        return study.settings.get_prevalence(study.y_true)
    is_squared_error = metric_key == "mse" or (metric_key == "brier" and study.target.is_binary)
    return float(study.y_true.var()) if is_squared_error else 1.0
