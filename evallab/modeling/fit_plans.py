"""Decide which rows each model is fitted on, and which rows calibrate it."""

import math
from dataclasses import dataclass

import numpy as np

from evallab.arrays import Folds, Integers
from evallab.datasets.dataset import Dataset
from evallab.modeling.settings import TrainingSettings
from evallab.modeling.splitting import FOLD_COUNT, make_folds, validate_class_counts, validate_folds
from evallab.parameters import format_parameter

# One held-out set replaces the folds if it has this many rows, and this many of the rarer class.
CALIBRATION_ROW_COUNT = 10_000
CALIBRATION_MINORITY_COUNT = 500
# With K folds in this range, a fold's model is calibrated on the other K - 1 folds. The fit that
# excludes folds i and j then serves both, so that 5 folds take 16 fits and not 36.
SHARED_FIT_FOLD_COUNTS = range(5, 11)


@dataclass(frozen=True, eq=False)
class FitPlan:
    """The rows that one model is fitted on, and the folds that give its out-of-fold scores."""

    fit_rows: Integers
    folds: Folds


def plan_training(train: Dataset, settings: TrainingSettings) -> FitPlan:
    """Plan one fit per fold and a final fit; on a large table, one fit and a calibration set."""
    if not _needs_out_of_fold_scores(train, settings):
        return FitPlan(np.arange(len(train.y)), [])
    fold_count, seed = _count_calibration_sets(train), settings.seed
    folds = make_folds(train, seed, max(fold_count, FOLD_COUNT))
    if fold_count >= FOLD_COUNT:
        fit_rows, calibration_rows = folds[0]
        # Uneven groups can make one fold far smaller or larger than the others.
        minority_count = train.select_rows(calibration_rows).minority_count
        if 0.8 <= minority_count * fold_count / train.minority_count <= 1.25:
            return FitPlan(fit_rows, folds[:1])
        folds = make_folds(train, seed)
    return FitPlan(np.arange(len(train.y)), folds)


def plan_cross_validation(
    dataset: Dataset, fold_count: int, settings: TrainingSettings
) -> tuple[Integers, list[FitPlan]]:
    """Return each row's fold; and one plan per fold, which excludes that fold, then the final."""
    cause = format_parameter("cv", str(fold_count))
    # Each fold needs a row of each class, and must leave FOLD_COUNT of each for training.
    min_count = max(fold_count, math.ceil(FOLD_COUNT * fold_count / (fold_count - 1)))
    validate_class_counts(dataset, min_count, cause, "its folds")
    fold_indices = np.empty(len(dataset.y), dtype=np.int64)
    for index, (_, held_out_rows) in enumerate(make_folds(dataset, settings.seed, fold_count)):
        fold_indices[held_out_rows] = index
    plans = []
    for index in range(fold_count + 1):  # the last index excludes no fold
        rows = np.flatnonzero(fold_indices != index)
        train = dataset.select_rows(rows)
        if (
            fold_count in SHARED_FIT_FOLD_COUNTS
            and _needs_out_of_fold_scores(train, settings)
            and _count_calibration_sets(train) < FOLD_COUNT
        ):
            plan = FitPlan(np.arange(len(rows)), _list_folds(fold_indices[rows]))
            validate_folds(train, plan.folds)
        else:
            plan = plan_training(train, settings)
        plans.append(FitPlan(rows[plan.fit_rows], [(rows[a], rows[b]) for a, b in plan.folds]))
    return fold_indices, plans


def _needs_out_of_fold_scores(train: Dataset, settings: TrainingSettings) -> bool:
    """Only thresholds and calibrators are fitted on them."""
    return train.target.is_binary or bool(train.target.classes and settings.calibration)


def _count_calibration_sets(train: Dataset) -> int:
    """Return how many disjoint calibration sets of sufficient size `train` holds."""
    return min(
        len(train.y) // CALIBRATION_ROW_COUNT, train.minority_count // CALIBRATION_MINORITY_COUNT
    )


def _list_folds(fold_indices: Integers) -> Folds:
    return [
        (np.flatnonzero(fold_indices != index), np.flatnonzero(fold_indices == index))
        for index in np.unique(fold_indices)
    ]
