"""Metrics of predicted labels for several classes, computed from the confusion matrix.

An average over classes includes only the classes that have rows. A class that is never predicted
contributes a precision of 0, as in scikit-learn.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evallab.arrays import Floats, Integers, Labels
from evallab.stats.cells import CellTable, build_cell_table, estimate_cell_ratio
from evallab.stats.counts import FN, FP, TP, estimate_f1, tabulate_confusion
from evallab.stats.design import (
    Linearization,
    SamplingDesign,
    compute_jackknife_influences,
    estimate_share,
)
from evallab.stats.intervals import (
    CONFIDENCE_LEVEL,
    UNDEFINED,
    Estimate,
    clip_estimate,
    get_critical_value,
)


@dataclass(frozen=True)
class ClassRates:
    """One class against all the others."""

    recall: Estimate
    precision: Estimate
    f1: Estimate


@dataclass(frozen=True, eq=False)
class Confusion:
    """True and predicted class codes, from 0 to `class_count - 1`, and their metrics."""

    y_true: Labels
    y_pred: Labels
    class_count: int
    design: SamplingDesign

    @cached_property
    def counts(self) -> Integers:
        """Return the matrix, with one row per true class and one column per predicted class."""
        cells = self.y_true * self.class_count + self.y_pred
        return np.bincount(cells, minlength=self.class_count**2).reshape(self.class_count, -1)

    @cached_property
    def true_counts(self) -> Integers:
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def predicted_counts(self) -> Integers:
        return np.asarray(self.counts.sum(axis=0))

    @cached_property
    def macro_weights(self) -> Floats:
        return np.asarray((self.true_counts > 0) / np.count_nonzero(self.true_counts))

    @cached_property
    def class_rates(self) -> tuple[ClassRates, ...]:
        return tuple(
            ClassRates(
                estimate_cell_ratio(table, TP, TP + FN),
                estimate_cell_ratio(table, TP, TP + FP),
                estimate_f1(table),
            )
            for table in map(self._tabulate_class, range(self.class_count))
        )

    def compute_standard_error(self, cell_influences: Floats) -> float:
        """Return an estimate's standard error, given the influence of one row in each cell."""
        adjustment = self.design.adjust_estimate(lambda: cell_influences[self.y_true, self.y_pred])
        return math.sqrt(np.sum(self.counts * cell_influences**2) * adjustment.variance_ratio)

    def _tabulate_class(self, code: int) -> CellTable:
        if self.design.groups is not None:
            y_true, y_pred = ((each == code) * 1 for each in (self.y_true, self.y_pred))
            return tabulate_confusion(y_true, y_pred, self.design)
        tp = self.counts[code, code]
        fp, fn = self.predicted_counts[code] - tp, self.true_counts[code] - tp
        return build_cell_table([len(self.y_true) - fp - fn - tp, fp, fn, tp], self.design)


def estimate_label_metrics(confusion: Confusion) -> dict[str, Estimate]:
    """Return every metric that depends only on the confusion matrix."""
    accuracy = estimate_share(confusion.y_true == confusion.y_pred, confusion.design)
    weights, shares = confusion.macro_weights, confusion.true_counts / len(confusion.y_true)
    recall = _estimate_mean_rate(confusion, "recall", weights)
    return {
        "accuracy": accuracy,
        "null_accuracy": _estimate_null_accuracy(confusion),
        "balanced_accuracy": recall,
        "macro_precision": _estimate_mean_rate(confusion, "precision", weights),
        "macro_recall": recall,
        "macro_f1": _estimate_mean_rate(confusion, "f1", weights),
        "weighted_f1": _estimate_mean_rate(confusion, "f1", shares, has_sampled_weights=True),
        "mcc": _estimate_mcc(confusion, accuracy),
    }


def linearize_macro_f1(confusion: Confusion, estimate: Estimate) -> Linearization:
    """Return jackknife influences. Leaving a row out changes the F1 of at most two classes."""
    if len(confusion.y_true) < 2:
        return Linearization(estimate, None)
    doubled, sizes = (
        2 * np.diag(confusion.counts),
        confusion.true_counts + confusion.predicted_counts,
    )
    f1 = doubled / np.maximum(sizes, 1)
    without_error = confusion.macro_weights * (doubled / np.maximum(sizes - 1, 1) - f1)
    without_match = confusion.macro_weights * ((doubled - 2) / np.maximum(sizes - 2, 1) - f1)
    changes = without_error[:, None] + without_error
    np.fill_diagonal(changes, without_match)
    influences = compute_jackknife_influences(changes[confusion.y_true, confusion.y_pred])
    return Linearization(estimate, confusion.design.collect_influences(influences))


def _estimate_null_accuracy(confusion: Confusion) -> Estimate:
    """The largest of similar shares is biased upwards, so the lower limit is Bonferroni's."""
    counts = confusion.true_counts
    is_majority = confusion.y_true == counts.argmax()
    estimate = estimate_share(is_majority, confusion.design)
    cutoff = estimate.value - 3 * (estimate.value - estimate.low)
    candidate_count = int(np.sum((counts > 0) & (counts / counts.sum() >= cutoff)))
    level = 1 - (1 - CONFIDENCE_LEVEL) / candidate_count
    return replace(estimate, low=estimate_share(is_majority, confusion.design, level).low)


def _estimate_mean_rate(
    confusion: Confusion, name: str, weights: Floats, *, has_sampled_weights: bool = False
) -> Estimate:
    """Average one of the ClassRates, and combine the classes' score intervals (MOVER).

    The margins are widened if the influences show that the classes' errors are correlated. They
    are at least Wald's, because a rate of 0 or 1 on a few rows has no margin on one side.
    """
    rates: Sequence[Estimate] = [getattr(each, name) for each in confusion.class_rates]
    table = np.array([(each.value, each.low, each.high, each.standard_error) for each in rates])
    is_undefined = np.isnan(table[:, 0])
    values, lows, highs, errors = np.nan_to_num(table).T
    value = float(weights @ values)

    # Each rate is the diagonal count over a mixture of the class's true and predicted counts.
    true_share = {"recall": 1, "precision": 0, "f1": 0.5}[name]
    sizes = true_share * confusion.true_counts + (1 - true_share) * confusion.predicted_counts
    scales = weights / np.maximum(sizes, 0.5)
    influences = np.diag(scales) - true_share * (scales * values)[:, None]
    influences -= (1 - true_share) * scales * values
    if has_sampled_weights:
        influences += (values[:, None] - value) / len(confusion.y_true)
    standard_error = confusion.compute_standard_error(influences)

    uncorrelated_error = float(np.linalg.norm(weights * errors))
    factor = max(1.0, standard_error / uncorrelated_error) if uncorrelated_error else 1.0
    # On m rows, a rate's estimated variance is too low by p(1 - p) / m², which is all of it if m
    # is 1. Over p from 0 to 1, the mean of p(1 - p) is 1/6.
    omitted_variances = 1 / (6 * np.maximum(sizes, 1) ** 2)
    wald_margin = math.sqrt(
        standard_error**2 + weights**2 @ omitted_variances
    ) * get_critical_value(CONFIDENCE_LEVEL, confusion.design.degrees_of_freedom)
    below, above = (
        max(wald_margin, factor * float(np.linalg.norm(weights * margins)))
        for margins in (values - lows, highs - values)
    )
    if name == "f1":  # It is concave in a proportion, so each class adds a downward bias.
        above += float(weights @ ((errors**2 + omitted_variances / 2) / (2 - values)))
    # An undefined rate counts as 0, and those errors all have the same sign.
    above = math.hypot(above, weights @ is_undefined)
    return clip_estimate(
        value, value - below, value + above, 0, 1, standard_error=standard_error, method="mover"
    )


def _estimate_mcc(confusion: Confusion, accuracy: Estimate) -> Estimate:
    """Gorodkin's R_K. It is nearly linear in accuracy, whose score interval is rescaled for it."""
    row_count = len(confusion.y_true)
    if row_count in (confusion.true_counts.max(), confusion.predicted_counts.max()):
        return UNDEFINED
    true, predicted = confusion.true_counts / row_count, confusion.predicted_counts / row_count
    true_variance, predicted_variance = 1 - true @ true, 1 - predicted @ predicted
    scale = 1 / math.sqrt(true_variance * predicted_variance)
    value = float(accuracy.value - true @ predicted) * scale
    gradient = scale * (np.eye(confusion.class_count) - predicted[:, None] - true)
    gradient += value * (true[:, None] / true_variance + predicted / predicted_variance)
    influences = (gradient - np.sum(confusion.counts * gradient) / row_count) / row_count
    standard_error = confusion.compute_standard_error(influences)
    if accuracy.standard_error:
        scale = max(standard_error / accuracy.standard_error, 1.0)
    low, high = (
        value + scale * (limit - accuracy.value) for limit in (accuracy.low, accuracy.high)
    )
    return clip_estimate(
        value, low, high, -1, 1, standard_error=standard_error, method="rescaled_wilson"
    )
