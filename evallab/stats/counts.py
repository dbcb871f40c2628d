"""Metrics of binary predictions, computed from the confusion matrix."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evallab.arrays import Floats, Labels
from evallab.stats.cells import CellTable, estimate_cell_ratio, tabulate_cells
from evallab.stats.design import Linearization, SamplingDesign, compute_jackknife_influences
from evallab.stats.intervals import (
    CONFIDENCE_LEVEL,
    UNDEFINED,
    Estimate,
    clip_estimate,
    get_critical_value,
    get_tail_probability,
)

POSTERIOR_DRAW_COUNT = 4000

type CountMetric = Callable[[Floats, Floats, Floats, Floats], Floats]  # (tn, fp, fn, tp)

# Masks of the cells of a confusion matrix. A sum of masks selects several cells.
TN, FP, FN, TP = np.eye(4)
ALL_CELLS = np.ones(4)


class ConfusionCounts(NamedTuple):
    """The confusion matrix, in scikit-learn's order."""

    tn: int
    fp: int
    fn: int
    tp: int


def count_confusion(y_true: ArrayLike, y_pred: ArrayLike) -> ConfusionCounts:
    """Return the confusion matrix of 0/1 labels and 0/1 predictions."""
    cell_indices = 2 * np.asarray(y_true, dtype=np.int64) + np.asarray(y_pred, dtype=bool)
    return ConfusionCounts(*np.bincount(cell_indices, minlength=4).tolist())


def tabulate_confusion(y_true: Labels, y_pred: Labels, design: SamplingDesign) -> CellTable:
    """Return the confusion matrix in the form whose intervals allow for `design`."""
    return tabulate_cells(2 * y_true + y_pred, 4, design)


def estimate_count_metrics(
    table: CellTable, seed: int, *, confidence_level: float = CONFIDENCE_LEVEL
) -> dict[str, Estimate]:
    """Return every metric that depends only on the confusion matrix."""
    estimate_rate = partial(estimate_cell_ratio, table, confidence_level=confidence_level)
    estimate_metric = build_posterior_estimator(table, seed, confidence_level)
    majority_cells = max(TP + FN, TN + FP, key=lambda cells: float(table.counts @ cells))
    return {
        "accuracy": estimate_rate(TP + TN, ALL_CELLS),
        "null_accuracy": estimate_rate(majority_cells, ALL_CELLS),
        "balanced_accuracy": estimate_metric(_compute_balanced_accuracy, 0),
        "precision": estimate_rate(TP, TP + FP),
        "recall": estimate_rate(TP, TP + FN),
        "specificity": estimate_rate(TN, TN + FP),
        "npv": estimate_rate(TN, TN + FN),
        "f1": estimate_f1(table, confidence_level=confidence_level),
        "mcc": estimate_metric(_compute_mcc, -1),
    }


def estimate_f1(table: CellTable, *, confidence_level: float = CONFIDENCE_LEVEL) -> Estimate:
    """Apply the monotone map F1 = 2J / (1 + J). Unlike F1, the Jaccard index is a proportion."""
    jaccard = estimate_cell_ratio(table, TP, TP + FP + FN, confidence_level=confidence_level)
    value, low, high = (2 * j / (1 + j) for j in (jaccard.value, jaccard.low, jaccard.high))
    standard_error = 2 * jaccard.standard_error / (1 + jaccard.value) ** 2  # The delta method.
    return Estimate(value, low, high, standard_error, jaccard.method)


def linearize_f1(
    y_true: Labels,
    y_pred: Labels,
    design: SamplingDesign,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Linearization:
    table = tabulate_confusion(y_true, y_pred, design)
    estimate = estimate_f1(table, confidence_level=confidence_level)
    if table.counts[1:].sum() < 2:
        return Linearization(estimate, None)
    _, fp, fn, tp = np.maximum(table.counts - np.eye(4), 0).T  # without one row of each cell
    leave_one_out = (2 * tp / (2 * tp + fp + fn))[2 * y_true + y_pred]
    influences = compute_jackknife_influences(leave_one_out)
    return Linearization(estimate, design.collect_influences(influences))


def estimate_predictive_values(
    table: CellTable, prevalence: float, seed: int, *, confidence_level: float = CONFIDENCE_LEVEL
) -> dict[str, Estimate]:
    """Return precision and NPV in a population with the given `prevalence`, by Bayes' rule."""

    def compute_precision(tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats:
        tp_probability = prevalence * tp / (tp + fn)
        return tp_probability / (tp_probability + (1 - prevalence) * fp / (tn + fp))

    def compute_npv(tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats:
        tn_probability = (1 - prevalence) * tn / (tn + fp)
        return tn_probability / (tn_probability + prevalence * fn / (tp + fn))

    estimate_metric = build_posterior_estimator(table, seed, confidence_level)
    return {
        "precision": estimate_metric(compute_precision, 0),
        "npv": estimate_metric(compute_npv, 0),
    }


def _compute_balanced_accuracy(tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats:
    return (tp / (tp + fn) + tn / (tn + fp)) / 2


def _compute_mcc(tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats:
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


def build_posterior_estimator(
    table: CellTable, seed: int, confidence_level: float
) -> Callable[[CountMetric, float], Estimate]:
    """Return a function from a metric and its lower bound to an equal-tailed interval.

    The cell probabilities are drawn under Jeffreys' prior. Unlike a bootstrap, that gives an empty
    cell a non-zero probability. The counts are first reduced to the metric's effective sample size.
    """
    tail_count = max(1, round(POSTERIOR_DRAW_COUNT * get_tail_probability(confidence_level)))

    def estimate_metric(metric: CountMetric, lower_bound: float) -> Estimate:
        with np.errstate(invalid="ignore"):  # An undefined metric is 0 / 0, which gives NaN.
            value = float(metric(*table.counts))
        if np.isnan(value):
            return UNDEFINED
        # A cell's influence is the metric's derivative by its count.
        gradient = metric(*(table.counts + 1e-5 * np.diag(table.counts + 1)).T) - value
        adjustment = table.compute_adjustment(gradient / (table.counts + 1))
        multiplier = adjustment.get_score_multiplier(confidence_level)
        effective_counts = table.counts * (get_critical_value(confidence_level) / multiplier) ** 2
        samples = np.sort(metric(*_draw_cell_probabilities(tuple(effective_counts), seed)))
        low, high = samples[tail_count - 1], samples[-tail_count]
        standard_error = float(samples.std(ddof=1))
        return clip_estimate(
            value, low, high, lower_bound, 1, standard_error=standard_error, method="dirichlet"
        )

    return estimate_metric


@lru_cache(maxsize=4)  # On independent rows, every metric of one table uses the same draws.
def _draw_cell_probabilities(counts: tuple[float, ...], seed: int) -> Floats:
    return np.random.default_rng(seed).dirichlet(np.add(counts, 0.5), POSTERIOR_DRAW_COUNT).T
