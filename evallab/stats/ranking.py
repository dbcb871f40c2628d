"""Rank-based metrics of one model, all computed from a single sort of its scores."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from evallab.arrays import Floats, Integers, Labels
from evallab.errors import LabError
from evallab.stats.design import (
    INDEPENDENT,
    Linearization,
    SamplingDesign,
    build_design,
    compute_jackknife_influences,
)
from evallab.stats.intervals import (
    CONFIDENCE_LEVEL,
    UNDEFINED,
    Adjustment,
    Estimate,
    clip_estimate,
    estimate_proportion,
)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Cumulative class counts at each level (distinct value) of a model's scores.

    Attributes
    ----------
    y_true : ndarray of shape (n_samples,)
        The labels, in input order.
    thresholds : ndarray of shape (n_levels,)
        The distinct scores, in descending order.
    tp, fp : ndarray of shape (n_levels,)
        The numbers of positives and of negatives with a score at or above each threshold.
    level_indices : ndarray of shape (n_samples,)
        Each row's index into `thresholds`.
    positive_count, negative_count : int
        The class sizes.
    """

    y_true: Labels
    thresholds: Floats
    tp: Integers
    fp: Integers
    level_indices: Integers
    positive_count: int
    negative_count: int

    @cached_property
    def cell_indices(self) -> Integers:
        """Return each row's index into the negatives' levels followed by the positives' levels."""
        return self.level_indices + len(self.thresholds) * self.y_true


def rank(y: ArrayLike, score: ArrayLike) -> Ranking:
    """Sort binary labels by descending score.

    Parameters
    ----------
    y : array_like of shape (n_samples,)
        The true labels: 1 or True for positive, 0 or False for negative.
    score : array_like of shape (n_samples,)
        Scores on any scale, where higher means more likely positive. Ties and infinite values
        are allowed.

    Returns
    -------
    Ranking
        The input of `roc_auc` and `evallab.stats.paired.delong`.

    Raises
    ------
    ValueError
        If the arrays are not one-dimensional with equal shapes, `y` contains a value other
        than 0 and 1, or `score` contains NaN.

    Examples
    --------
    >>> ranking = rank([1, 0, 1, 0], [0.9, 0.6, 0.6, 0.1])
    >>> ranking.thresholds.tolist(), ranking.tp.tolist(), ranking.fp.tolist()
    ([0.9, 0.6, 0.1], [1, 2, 2], [0, 1, 2])
    """
    labels, y_score = np.asarray(y, dtype=np.float64), np.asarray(score, dtype=np.float64)
    if labels.ndim != 1 or labels.shape != y_score.shape:
        raise LabError(
            "y and score must be one-dimensional and have equal shapes; "
            f"got {labels.shape} and {y_score.shape}."
        )
    if len(invalid_labels := labels[(labels != 0) & (labels != 1)]):
        raise LabError(f"y must contain only 0 and 1; got {invalid_labels[0]:g}.")
    if (is_nan := np.isnan(y_score)).any():
        raise LabError(f"score must not contain NaN; got NaN at index {is_nan.argmax()}.")
    y_true = labels.astype(np.int64)
    order = np.argsort(-y_score)
    sorted_scores = y_score[order]
    is_level_end = np.ones(len(y_score), dtype=bool)
    is_level_end[:-1] = sorted_scores[:-1] != sorted_scores[1:]
    level_indices = np.empty_like(y_true)
    level_indices[order] = np.cumsum(is_level_end) - is_level_end
    end_indices = np.flatnonzero(is_level_end)
    tp = np.cumsum(y_true[order])[end_indices]
    positive_count = int(y_true.sum())
    return Ranking(
        y_true=y_true,
        thresholds=sorted_scores[end_indices],
        tp=tp,
        fp=end_indices + 1 - tp,
        level_indices=level_indices,
        positive_count=positive_count,
        negative_count=len(y_true) - positive_count,
    )


def count_flagged(ranking: Ranking, thresholds: ArrayLike) -> tuple[Integers, Integers]:
    """Return the true and false positive counts of `score >= threshold`, for each threshold."""
    indices = np.searchsorted(-ranking.thresholds, -np.asarray(thresholds, float), side="right")
    return np.append(0, ranking.tp)[indices], np.append(0, ranking.fp)[indices]


def count_per_level(cumulative_counts: Integers) -> Integers:
    """Convert a ranking's `tp` or `fp` to the count at each level."""
    return np.diff(cumulative_counts, prepend=0)


def expand_to_rows(ranking: Ranking, if_negative: ArrayLike, if_positive: ArrayLike) -> Floats:
    """Return one value per row, selected by its label from two arrays of one value per level."""
    return np.concatenate([if_negative, if_positive], dtype=np.float64).take(ranking.cell_indices)


def _compute_auc(ranking: Ranking) -> float:
    """Return the ROC AUC of a ranking that has both classes."""
    positives_above = 2 * ranking.tp - count_per_level(ranking.tp)
    pair_count = ranking.positive_count * ranking.negative_count
    return int(count_per_level(ranking.fp) @ positives_above) / (2 * pair_count)


def _compute_auc_influences(ranking: Ranking) -> Floats:
    """Return the centred placement values, scaled so that their squares sum to DeLong's variance.

    A row's placement is the fraction of the other class that it is concordant with. A tie is half.
    """
    auc, positives, negatives = (
        _compute_auc(ranking),
        ranking.positive_count,
        ranking.negative_count,
    )
    positives_above = (ranking.tp - count_per_level(ranking.tp) / 2) / positives
    negatives_below = (negatives - ranking.fp + count_per_level(ranking.fp) / 2) / negatives
    return expand_to_rows(
        ranking,
        (positives_above - auc) / math.sqrt(negatives * max(negatives - 1, 1)),
        (negatives_below - auc) / math.sqrt(positives * max(positives - 1, 1)),
    )


def resolve_design(groups: ArrayLike | SamplingDesign | None, ranking: Ranking) -> SamplingDesign:
    return groups if isinstance(groups, SamplingDesign) else build_design(groups, ranking.y_true)


def roc_auc(
    ranking: Ranking,
    *,
    groups: ArrayLike | SamplingDesign | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Estimate:
    """Estimate the area under the ROC curve, with a score interval (Newcombe 2006, method 5).

    Parameters
    ----------
    ranking : Ranking
        The result of `rank`.
    groups : array_like of shape (n_samples,) or SamplingDesign, optional
        One label per row. Rows with equal labels may be correlated.
    confidence_level : float, default 0.95
        The confidence level of the interval.

    Returns
    -------
    Estimate
        The AUC as `value`, with `low`, `high`, `standard_error` and `method`. Tied scores count
        one half. Every number is NaN if the labels contain only one class.

    Raises
    ------
    ValueError
        If `confidence_level` is not strictly between 0 and 1.

    Examples
    --------
    >>> auc = roc_auc(rank([1, 1, 1, 0, 0, 0], [0.9, 0.8, 0.4, 0.5, 0.2, 0.1]))
    >>> round(auc.value, 3), round(auc.low, 3), round(auc.high, 3)
    (0.889, 0.401, 0.988)
    """
    if not ranking.positive_count or not ranking.negative_count:
        return UNDEFINED
    design = resolve_design(groups, ranking)
    adjustment = design.adjust_estimate(lambda: _compute_auc_influences(ranking))
    return _estimate_auc(ranking, adjustment, confidence_level)


def linearize_auc(
    ranking: Ranking, design: SamplingDesign, confidence_level: float = CONFIDENCE_LEVEL
) -> Linearization:
    if min(ranking.positive_count, ranking.negative_count) < 2:
        estimate = roc_auc(ranking, groups=design, confidence_level=confidence_level)
        return Linearization(estimate, None)
    influences = design.collect_influences(_compute_auc_influences(ranking))
    adjustment = design.compute_adjustment(influences)
    return Linearization(_estimate_auc(ranking, adjustment, confidence_level), influences)


def _estimate_auc(ranking: Ranking, adjustment: Adjustment, confidence_level: float) -> Estimate:
    """Return what `roc_auc` does, for a ranking with both classes and a known adjustment."""
    auc, class_sizes = _compute_auc(ranking), (ranking.positive_count, ranking.negative_count)
    z = adjustment.get_score_multiplier(confidence_level)
    low, high = compute_auc_limits(auc, *class_sizes, z)
    standard_error = math.sqrt(compute_auc_variance(auc, *class_sizes, adjustment.variance_ratio))
    return clip_estimate(auc, low, high, 0, 1, standard_error=standard_error, method="newcombe")


def compute_auc_variance(
    auc: float, positive_count: float, negative_count: float, scale: float = 1
) -> float:
    """Return `scale` times Newcombe's (2006) variance of an estimate whose true value is `auc`."""
    mean_class_size = (positive_count + negative_count) / 2
    inflation = 1 + (mean_class_size - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    return scale * auc * (1 - auc) * inflation / (positive_count * negative_count)


def compute_auc_limits(
    auc: float, positive_count: float, negative_count: float, z: float
) -> tuple[float, float]:
    """Return the limits of the score interval whose critical value is `z`."""

    def compute_residual(theta: float) -> float:
        return (auc - theta) ** 2 - compute_auc_variance(
            theta, positive_count, negative_count, z**2
        )

    # An AUC of 0 or 1 is itself a root, so the bracket for the other root must exclude it.
    interior = min(max(auc, 1e-12), 1 - 1e-12)
    low = brentq(compute_residual, 0, interior) if auc > 0 else 0
    high = brentq(compute_residual, interior, 1) if auc < 1 else 1
    return low, high


def estimate_average_precision(
    ranking: Ranking,
    design: SamplingDesign = INDEPENDENT,
    *,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Estimate:
    """Return the non-interpolated average precision, with a Wilson interval."""
    total = np.sum(count_per_level(ranking.tp) * (ranking.tp / (ranking.tp + ranking.fp)))
    adjustment = design.adjust_estimate(lambda: _compute_average_precision_influences(ranking))
    # The sample size is the number of positives, as in Boyd, Eng and Page 2013.
    return estimate_proportion(
        float(total), ranking.positive_count, adjustment, confidence_level=confidence_level
    )


def linearize_average_precision(
    ranking: Ranking, design: SamplingDesign, confidence_level: float = CONFIDENCE_LEVEL
) -> Linearization:
    estimate = estimate_average_precision(ranking, design, confidence_level=confidence_level)
    if ranking.positive_count < 2:
        return Linearization(estimate, None)
    influences = _compute_average_precision_influences(ranking)
    return Linearization(estimate, design.collect_influences(influences))


def _compute_average_precision_influences(ranking: Ranking) -> Floats:
    """Return the jackknife influences; zeros with fewer than two positives.

    Leaving a row out changes only the levels at or below it, so all rows take linear time.
    """
    tp, predicted_positives = ranking.tp, ranking.tp + ranking.fp
    if ranking.positive_count < 2 or ranking.fp[tp.argmax()] == 0:  # or every positive is first
        return np.zeros(len(ranking.y_true))
    level_positives = count_per_level(tp)
    terms = level_positives * (tp / predicted_positives)
    prefix_sums = np.cumsum(terms) - terms

    def sum_terms(precision: Floats) -> Floats:
        return prefix_sums + np.cumsum((level_positives * precision)[::-1])[::-1]

    denominator = np.maximum(predicted_positives - 1, 1)
    reduced_precision = (tp - 1) / denominator
    leave_one_out = expand_to_rows(
        ranking,
        sum_terms(tp / denominator) / ranking.positive_count,
        (sum_terms(reduced_precision) - reduced_precision) / (ranking.positive_count - 1),
    )
    return compute_jackknife_influences(leave_one_out)
