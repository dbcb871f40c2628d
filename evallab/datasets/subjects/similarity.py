"""Measure whether rows that share a column's value belong to one subject.

Rows with equal values of a measurement are about as similar as rows with adjacent values. Rows with
equal values of an identifier are far more similar. The size of that discontinuity is the `step`:
the semivariance of pairs with adjacent values minus that of pairs with equal values, on columns
scaled to unit variance. For an identifier it estimates the intraclass correlation.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evallab.arrays import Floats, Integers, Labels

MAX_SAMPLE_ROWS = 20_000
MAX_REFERENCE_COLUMNS = 30
MAX_PAIRS = 3_000
MIN_REPEATED_VALUES = 20
MIN_T_STATISTIC = 4.0
MIN_FEATURE_STEP = 0.3
MIN_OUTCOME_STEP = 0.15
# With fewer values, a step in the outcome alone indicates a categorical feature or a leak.
MIN_VALUES_FOR_OUTCOME_STEP = 52


@dataclass(frozen=True, eq=False)
class ReferenceSample:
    """A sample of distinct rows, on which the similarity of two rows is measured."""

    rows: Integers
    names: list[str]
    values: Floats  # standardised ranks: one column per name, then the outcome


@dataclass(frozen=True)
class Similarity:
    step: float = 0.0  # the mean of the features' step and the outcome's
    is_significant: bool = False


def build_reference_sample(columns: Mapping[str, Floats], y: Labels) -> ReferenceSample:
    """`columns` and `y` have one value per row. The sample is the same in every run."""
    rows = np.random.default_rng(0).permutation(len(y))[:MAX_SAMPLE_ROWS]
    names = list(columns)[:: math.ceil(len(columns) / MAX_REFERENCE_COLUMNS) or 1]
    ranks = pd.DataFrame(np.array([*(columns[name][rows] for name in names), y[rows]]).T).rank()
    values = ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()
    return ReferenceSample(rows, names, values)


def measure_similarity(
    sample: ReferenceSample, name: str, keys: Floats, groups: Integers | None = None
) -> Similarity:
    """Measure the step of column `name`, whose sortable values are `keys` (NaN if missing).

    Pairs of rows within one of `groups` are excluded, because the group explains their similarity.
    """
    keys = keys[sample.rows]
    order = np.argsort(keys, kind="stable")[: np.count_nonzero(~np.isnan(keys))]
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    if np.sum(counts > 1) < MIN_REPEATED_VALUES:
        return Similarity()
    # Each row is compared with the next row of its own value, and with a row of the next value.
    levels = np.repeat(np.arange(len(counts)), counts)
    offsets = np.arange(len(order)) - starts[levels]
    next_levels = np.where(levels + 1 < len(counts), levels + 1, levels - 1)
    equal = order[starts[levels] + (offsets + 1) % counts[levels]]
    adjacent = order[starts[next_levels] + offsets % counts[next_levels]]
    is_usable = (counts[levels] > 1) & (offsets < 10)
    if groups is not None:
        row_groups = groups[sample.rows]
        is_usable &= row_groups[order] != row_groups[equal]
    pairs = np.flatnonzero(is_usable)
    pairs = pairs[:: len(pairs) // MAX_PAIRS + 1]
    is_feature = np.array([*(other != name for other in sample.names), False])
    values, equal_values, adjacent_values = (
        sample.values[rows[pairs]] for rows in (order, equal, adjacent)
    )
    differences = ((values - adjacent_values) ** 2 - (values - equal_values) ** 2) / 2
    return _summarize_differences(differences, levels[pairs], is_feature, len(counts))


def is_clustered_sparse_code(values: Floats, y: Labels) -> bool:
    """Return whether `values` are widely spaced integers whose rows share their outcomes.

    Such integers would rarely tie if they were measured for each row, so Pearson's chi-squared
    statistic suffices. On a few dozen subjects it has far more power than the step.
    """
    values, y = values[:MAX_SAMPLE_ROWS], y[:MAX_SAMPLE_ROWS]
    is_present = ~np.isnan(values)
    levels, codes, counts = np.unique(values[is_present], return_inverse=True, return_counts=True)
    if not MIN_REPEATED_VALUES <= len(levels) <= 0.75 * len(codes):
        return False
    y = y[is_present]
    is_rounded = not (levels % 5).any()
    if (levels % 1).any() or is_rounded or np.median(np.diff(levels)) < 20 or y.var() == 0:
        return False
    residuals = (np.bincount(codes, y) - counts * y.mean()) / np.sqrt(counts * y.var())
    statistic, degrees = residuals @ residuals, len(levels) - 1
    excess = statistic - degrees
    is_clustered = excess > max(2.5 * np.sqrt(2 * degrees), 0.1 * (len(y) - degrees))
    # A trend, as with a price, correlates the residuals of adjacent values.
    return bool(is_clustered and residuals[1:] @ residuals[:-1] < 0.4 * statistic)


def _summarize_differences(
    differences: Floats, levels: Integers, is_feature: NDArray[np.bool_], value_count: int
) -> Similarity:
    """Test the mean over values, because the pairs of one value are not independent."""
    codes = np.unique(levels, return_inverse=True)[1]
    pair_counts = np.bincount(codes)
    if len(pair_counts) < MIN_REPEATED_VALUES:
        return Similarity()
    feature_differences = differences[:, is_feature].sum(axis=1) / max(1, int(is_feature.sum()))
    means = np.array([np.bincount(codes, d) for d in (feature_differences, differences[:, -1])])
    means /= pair_counts
    feature_step, outcome_step = steps = means.mean(axis=1)
    standard_errors = means.std(axis=1, ddof=1) / np.sqrt(len(pair_counts))
    has_feature_step, has_outcome_step = steps > MIN_T_STATISTIC * standard_errors
    is_significant = (has_feature_step and feature_step >= MIN_FEATURE_STEP) or (
        has_outcome_step
        and outcome_step >= MIN_OUTCOME_STEP
        and (has_feature_step or value_count >= MIN_VALUES_FOR_OUTCOME_STEP)
    )
    return Similarity(float(steps.mean()), bool(is_significant))
