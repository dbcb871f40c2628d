"""Adjustment of p-values for multiple comparisons."""

import math
from collections.abc import Sequence


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    """Return step-down adjusted p-values (Holm 1979). A NaN stays NaN and counts as no test."""
    ascending = sorted((p, index) for index, p in enumerate(p_values) if not math.isnan(p))
    adjusted, running_maximum = [math.nan] * len(p_values), 0.0
    for sorted_index, (p, index) in enumerate(ascending):
        running_maximum = max(running_maximum, float(p) * (len(ascending) - sorted_index))
        adjusted[index] = min(running_maximum, 1.0)
    return adjusted
