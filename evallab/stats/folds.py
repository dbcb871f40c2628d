"""Allow for decisions that differ between cross-validation folds, or from the final model's."""

from dataclasses import replace

import numpy as np

from evallab.arrays import Floats, Integers, Labels
from evallab.stats.design import SamplingDesign

# Folds share training rows, so their errors are correlated. benchmarks/cross_validation.py
# measures this factor, and docs/validation.md has the results.
CV_VARIANCE_INFLATION = 2.0
# The final model is one more draw from the process that made each fold's. These multiples come
# from simulation (benchmarks/cross_validation.py), not from a publication.
FOLD_EFFECT_MULTIPLE = 2.5
MCNEMAR_FOLD_EFFECT_MULTIPLE = 4.0  # accuracy is more sensitive to a noisy threshold than F1


def shift_decisions(margins: Floats, share_difference: float) -> Labels | None:
    """Return the decisions `margins >= 0`, moved to flag `share_difference` more of the rows.

    Return None if that difference is within the binomial standard error of the flagged share.
    """
    row_count, share = len(margins), float(np.mean(margins >= 0))
    if share_difference**2 <= max(share * (1 - share), 1 / row_count) / row_count:
        return None
    cleared_count = int(np.clip(round(row_count * (1 - share - share_difference)), 0, row_count))
    # Rows that tie at the cutoff all move, so that their order has no effect.
    if share_difference > 0:
        is_flagged = margins >= np.sort(margins)[cleared_count]
    else:
        is_flagged = margins > np.sort(margins)[cleared_count - 1]
    return np.asarray(is_flagged, dtype=np.int64)


def adjust_for_folds(
    design: SamplingDesign,
    y_true: Labels,
    decisions: Integers,
    fold_indices: Integers,
    multiple: float = FOLD_EFFECT_MULTIPLE,
) -> SamplingDesign:
    """Raise `variance_inflation` if `decisions` vary between folds by more than chance.

    `decisions` holds one model's 0 or 1 per row, or the difference between two models'.
    """
    class_means = np.bincount(y_true, decisions) / np.maximum(np.bincount(y_true), 1)
    residuals = decisions - class_means[y_true]
    group_totals = design.sum_by_group(residuals)
    chance_squares = np.sum((residuals if group_totals is None else group_totals) ** 2)
    fold_count = len(np.unique(fold_indices))
    if fold_count < 2 or not chance_squares:
        return design
    fold_squares = np.sum(np.bincount(fold_indices, residuals) ** 2) * fold_count / (fold_count - 1)
    inflation = multiple * float(fold_squares / chance_squares)
    return replace(design, variance_inflation=max(design.variance_inflation, inflation))
