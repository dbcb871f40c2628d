"""Metrics of predicted probabilities for several classes. `y_prob` has one column per class."""

import math

import numpy as np

from evallab.arrays import Floats, Labels
from evallab.stats.design import SamplingDesign
from evallab.stats.intervals import UNDEFINED, Estimate, clip_estimate, estimate_proportion
from evallab.stats.summation import sum_squares

MIN_PROBABILITY = float(np.finfo(np.float64).eps)  # scikit-learn's floor for the log loss
MAX_LOG_LOSS = -math.log(MIN_PROBABILITY)


def compute_log_losses(y_true: Labels, y_prob: Floats) -> Floats:
    return -np.log(np.maximum(y_prob[np.arange(len(y_true)), y_true], MIN_PROBABILITY))


def compute_brier_losses(y_true: Labels, y_prob: Floats) -> Floats:
    """Return each row's squared errors, summed over the classes: from 0 to 2."""
    squares = np.einsum("ij,ij->i", y_prob, y_prob)
    return np.asarray(np.maximum(squares - 2 * y_prob[np.arange(len(y_true)), y_true] + 1, 0))


def estimate_pairwise_auc(y_true: Labels, y_prob: Floats, design: SamplingDesign) -> Estimate:
    """Return the mean ROC AUC over ordered pairs of classes with rows (Hand and Till 2001)."""
    classes, codes, sizes = np.unique(y_true, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        return UNDEFINED
    placements = _compute_placements(codes, y_prob, classes)
    class_means = np.bincount(codes, placements) / sizes
    auc, residuals = float(class_means.mean()), placements - class_means[codes]
    # Each pair of classes counts in the placements of both, hence the 2.
    weights = 2 / (len(classes) * sizes)
    adjustment = design.adjust_estimate(lambda: residuals * weights[codes])
    # A rare class's own variance is unreliable, so each class gets one row of the pooled variance.
    pooled = sum_squares(residuals) / max(len(codes) - len(classes), 1)
    variance = float(weights**2 @ (np.bincount(codes, residuals**2) + pooled))
    # Wilson's interval, at the sample size that gives this variance. The two added terms make that
    # size `balanced_count` if the classes are separated, where the ratio would be 0 / 0.
    balanced_count = len(classes) ** 2 / float(np.sum(1 / sizes))
    count = (auc * (1 - auc) + 0.25 / balanced_count) / (variance + 0.25 / balanced_count**2)
    score = estimate_proportion(auc * count, count, adjustment)
    standard_error = math.sqrt(variance * adjustment.variance_ratio)
    return clip_estimate(
        auc, score.low, score.high, 0, 1, standard_error=standard_error, method="rescaled_wilson"
    )


def _compute_placements(codes: Labels, y_prob: Floats, classes: Labels) -> Floats:
    """Return each row's share of concordant pairs, with every other class weighted equally.

    Only each class's own scores are sorted, and the other rows are located among them.
    """
    row_weights, totals = 1 / np.bincount(codes)[codes], np.zeros(len(codes))
    for code, column in enumerate(classes):
        scores, own_rows = np.ascontiguousarray(y_prob[:, column]), np.flatnonzero(codes == code)
        levels = np.append(np.unique(scores[own_rows]), np.inf)
        indices = np.searchsorted(levels, scores)
        bins = 2 * indices + (levels[indices] == scores)  # odd if tied with a level
        own = np.bincount(bins[own_rows], minlength=2 * len(levels)) / len(own_rows)
        others = np.bincount(bins, row_weights, minlength=2 * len(levels)) - own
        shares = (1 - np.cumsum(own) + own / 2)[bins]
        shares[own_rows] = (np.cumsum(others) - others / 2)[bins[own_rows]]
        totals += shares
    return np.clip(totals / (2 * (len(classes) - 1)), 0, 1)
