"""Measure how well each feature alone predicts the target."""

import numpy as np
import pandas as pd

from evallab.arrays import Floats, Integers, Labels, TargetValues
from evallab.datasets.dataset import Dataset
from evallab.datasets.features.encoding import MAX_CATEGORIES

MAX_SAMPLE_SIZE = 10_000
MIN_SAMPLE_SIZE = 20
MAX_CLASS_SAMPLE_SIZE = 5_000
MIN_CLASS_SIZE = 5  # smaller classes are often separable by chance
MAX_NUMERIC_LEVEL_COUNT = 5  # the most frequent values of a numeric feature that are tested


def measure_aucs(dataset: Dataset) -> tuple[dict[str, float], float]:
    """Return each feature's ROC AUC, and the value 2.5 null standard errors above chance."""
    if dataset.minority_count < MIN_CLASS_SIZE:
        return {}, 1.0
    class_rows = [np.flatnonzero(dataset.y == code) for code in (0, 1)]
    sample = np.concatenate(
        [rows[:: len(rows) // MAX_CLASS_SAMPLE_SIZE + 1] for rows in class_rows]
    )
    y, categorical_indices = dataset.y[sample], set(dataset.categorical_indices)
    aucs = {
        name: _compute_best_auc(dataset.X[sample, index], y, index in categorical_indices)
        for index, name in enumerate(dataset.feature_names)
    }
    # The variance of the Mann-Whitney statistic under the null hypothesis.
    standard_error = np.sqrt((len(y) + 1) / (12 * y.sum() * (len(y) - y.sum())))
    return aucs, 0.5 + 2.5 * standard_error


def measure_skills(dataset: Dataset) -> tuple[dict[str, float], float]:
    """Return each feature's skill, from 0 for chance to 1, and a value that chance rarely exceeds.

    Each row is predicted by the next row in the feature's order, so the relation can have any
    shape, and categories and missing values need no special case.
    """
    rows = _sample_rows(dataset)
    y = dataset.y[rows]
    if len(rows) < MIN_SAMPLE_SIZE or not np.ptp(y):
        return {}, 1.0
    has_classes = bool(dataset.target.classes)
    if has_classes and np.sum(np.bincount(y) >= MIN_CLASS_SIZE) < 2:
        return {}, 1.0
    measure = _measure_class_skill if has_classes else _measure_rank_skill
    y = y if has_classes else pd.Series(y).rank().to_numpy()
    skills = {
        name: measure(y[np.argsort(dataset.X[rows, index], kind="stable")])
        for index, name in enumerate(dataset.feature_names)
    }
    return skills, 3 / np.sqrt(len(y))


def find_revealed_classes(dataset: Dataset, min_auc: float) -> dict[str, str]:
    """Return the class, if any, that each feature reveals by one value or by being missing.

    The test is the ROC AUC of that indicator, in either direction, for the class against the rest.
    A measurement's range is not tested, because a real marker often separates one class of several.
    """
    rows, classes = _sample_rows(dataset), dataset.target.classes
    y = dataset.y[rows]
    class_counts = dataset.target.count_classes(y)
    is_tested = (class_counts >= MIN_CLASS_SIZE) & (len(y) - class_counts >= MIN_SAMPLE_SIZE)
    if not is_tested.any():
        return {}
    sizes, revealed = class_counts[is_tested], {}
    for index, name in enumerate(dataset.feature_names):
        codes = pd.factorize(dataset.X[rows, index], use_na_sentinel=False)[0]
        is_categorical = index in dataset.categorical_indices
        level_count = None if is_categorical else MAX_NUMERIC_LEVEL_COUNT
        for level in np.argsort(-np.bincount(codes))[:level_count]:
            counts = dataset.target.count_classes(y[codes == level])
            inside, outside = counts[is_tested], counts.sum() - counts[is_tested]
            aucs = 0.5 + np.abs(inside / sizes - outside / (len(y) - sizes)) / 2
            if aucs.max() >= min_auc:
                revealed[name] = classes[np.flatnonzero(is_tested)[aucs.argmax()]]
    return revealed


def _sample_rows(dataset: Dataset) -> Integers:
    """Return shuffled rows, one per group, because a subject's rows predict each other."""
    rows = np.random.default_rng(0).permutation(len(dataset.y))
    if dataset.groups is not None:
        rows = rows[np.sort(np.unique(dataset.groups[rows], return_index=True)[1])]
    return rows[:MAX_SAMPLE_SIZE]


def _measure_rank_skill(ranks: TargetValues) -> float:
    """Return the R² of the ranks, with the residual variance from successive differences."""
    return float(1 - np.mean(np.diff(ranks) ** 2) / (2 * ranks.var()))


def _measure_class_skill(y: TargetValues) -> float:
    """Return the mean over classes of the share of rows whose next row has the same class."""
    counts = np.bincount(y)
    matches = np.bincount(y[1:][y[1:] == y[:-1]], minlength=len(counts))
    is_used = counts >= MIN_CLASS_SIZE
    share = np.mean(matches[is_used] / (counts[is_used] - 1))
    chance = counts[is_used].mean() / len(y)
    return float((share - chance) / (1 - chance))


def _compute_best_auc(values: Floats, y: Labels, is_categorical: bool) -> float:
    """Return the highest AUC over orderings of the levels. Missingness is a level too."""
    levels, codes = np.unique(values, return_inverse=True)  # NaN is the last level
    positives, negatives = (np.bincount(codes[y == code], minlength=len(levels)) for code in (1, 0))
    positive_count, negative_count = int(positives.sum()), int(negatives.sum())
    ascending = np.arange(len(levels))
    orders = [] if is_categorical else [ascending, np.roll(ascending, int(np.isnan(levels[-1])))]
    # Ordering levels by their positive rate overfits, unless each level has several rows.
    max_level_count = min(MAX_CATEGORIES + 1, len(y) / 10, positive_count, negative_count)
    if len(levels) <= max(2, max_level_count):
        orders.append(np.argsort(positives / (positives + negatives)))
    pair_count = positive_count * negative_count
    aucs = [
        positives[order] @ (np.cumsum(negatives[order]) - negatives[order] / 2) / pair_count
        for order in orders
    ]
    return float(max((max(auc, 1 - auc) for auc in aucs), default=0.5))
