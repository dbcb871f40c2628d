"""The observed rate of positives in bins of predicted probability."""

from typing import NamedTuple

import numpy as np

from evallab.arrays import Floats, Integers, Labels, Probabilities
from evallab.stats.cells import estimate_cell_ratio, tabulate_cells
from evallab.stats.design import SamplingDesign
from evallab.stats.intervals import Estimate

RELIABILITY_BIN_COUNT = 10


class ReliabilityCurve(NamedTuple):
    """One value per non-empty bin of predicted probability."""

    mean_predicted: Floats
    observed_rate: Floats
    counts: Integers


class ReliabilityBin(NamedTuple):
    """One non-empty bin of predicted probability, with an interval that allows for groups."""

    mean_predicted: float
    observed_rate: Estimate


def compute_reliability_curve(
    y_true: Labels, y_prob: Probabilities, bin_count: int = RELIABILITY_BIN_COUNT
) -> ReliabilityCurve:
    bins = _assign_bins(y_prob, bin_count)
    counts = np.bincount(bins)
    is_used = counts > 0
    predicted, observed = (np.bincount(bins, weights)[is_used] for weights in (y_prob, y_true))
    counts = counts[is_used]
    return ReliabilityCurve(predicted / counts, observed / counts, counts)


def estimate_reliability_bins(
    y_true: Labels,
    y_prob: Probabilities,
    design: SamplingDesign,
    bin_count: int = RELIABILITY_BIN_COUNT,
) -> tuple[ReliabilityBin, ...]:
    curve = compute_reliability_curve(y_true, y_prob, bin_count)
    table = tabulate_cells(2 * _assign_bins(y_prob, bin_count) + y_true, 2 * bin_count, design)
    masks = np.eye(2 * bin_count)
    rates = [
        estimate_cell_ratio(table, positives, negatives + positives)
        for negatives, positives in zip(masks[::2], masks[1::2], strict=True)
        if table.counts @ (negatives + positives)
    ]
    return tuple(map(ReliabilityBin, curve.mean_predicted.tolist(), rates, strict=True))


def _assign_bins(y_prob: Probabilities, bin_count: int) -> Integers:
    return np.minimum((y_prob * bin_count).astype(np.int64), bin_count - 1)
