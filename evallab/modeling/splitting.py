"""Stratified, seeded train/test splits and folds that keep each group whole."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from evallab.arrays import Folds, Integers, Labels
from evallab.datasets.dataset import Dataset
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.modeling.grouping import assign_groups
from evallab.parameters import format_parameter
from evallab.text import format_count, format_items

FOLD_COUNT = 5
MIN_SPLIT_GROUP_COUNT = 2 * FOLD_COUNT + 2

# (X, y, test_size, seed) -> X_train, X_test, y_train, y_test
type SplitFunction = Callable[..., Sequence[Any]]


def split_stratified(X: Integers, y: Labels, test_size: float, seed: int) -> Sequence[Integers]:
    return list(train_test_split(X, y, test_size=test_size, stratify=y, random_state=seed))


def split_dataset(
    dataset: Dataset, test_size: float, seed: int, split: SplitFunction = split_stratified
) -> tuple[Dataset, Dataset]:
    """Return the training rows and the test rows. `split` receives one row per group.

    The test set carries the diagnostics of `dataset` and of the split.
    """
    validate_group_count(dataset, MIN_SPLIT_GROUP_COUNT)
    dataset = assign_groups(dataset)
    groups = _encode_groups(dataset)
    strata = _assign_strata(dataset, groups, min_count=2)
    parameter = format_parameter("test_size", f"{test_size:g}")
    test_group_count = math.ceil(test_size * len(strata))
    if dataset.minority_count <= FOLD_COUNT:
        raise LabError(
            f"There are too few {_describe_scarce_rows(dataset)} to split: "
            f"{_format_class_counts(dataset)}. Training and testing need at least "
            f"{FOLD_COUNT + 1}{' of each' if dataset.target.classes else ''}."
        )
    if not 2 <= test_group_count <= len(strata) - 2 * FOLD_COUNT:
        raise LabError(
            f"{parameter} leaves {len(strata) - test_group_count:,} for training and "
            f"{test_group_count:,} for testing, of {len(strata):,} independent rows or groups. "
            f"Training needs at least {2 * FOLD_COUNT} and testing 2."
        )
    if len(np.unique(strata)) > min(test_group_count, len(strata) - test_group_count):
        strata = np.zeros_like(strata)  # one side is too small to hold every stratum
    sides = split(np.arange(len(strata)).reshape(-1, 1), strata, test_size, seed)[:2]
    train, test = (dataset.select_rows(_expand_groups(groups, np.ravel(side))) for side in sides)
    validate_split(train, test, parameter)
    diagnostics = list(dataset.diagnostics)
    test_fraction, is_binary = len(test.y) / len(dataset.y), dataset.target.is_binary
    ratios = (test_fraction / test_size, test.y.mean() / dataset.y.mean() if is_binary else 1)
    if len(strata) < 0.9 * len(dataset.y) and not all(0.8 <= ratio <= 1.25 for ratio in ratios):
        prevalences = (
            f", and {test.y.mean():.1%} of them are positive against {dataset.y.mean():.1%} overall"
        )
        message = (
            f"The groups are uneven, so the test rows are {test_fraction:.0%} of the data"
            f"{prevalences if is_binary else ''}. Try other seeds too."
        )
        diagnostics.append(Diagnostic("uneven_groups", Severity.WARNING, message))
    message = (
        f"Held out {len(test.y):,} of {len(dataset.y):,} rows for testing, "
        f"{'stratified' if dataset.target.classes else 'at random'}, with seed {seed}. "
        f"Everything was fitted or chosen on the other {len(train.y):,}."
    )
    diagnostics.append(Diagnostic("holdout_split", Severity.DETAIL, message))
    test = test.select_rows(np.argsort(test.row_indices))
    return train, replace(test, diagnostics=tuple(diagnostics))


def make_folds(train: Dataset, seed: int, fold_count: int = FOLD_COUNT) -> Folds:
    validate_group_count(train, fold_count)
    groups = _encode_groups(train)
    strata = _assign_strata(train, groups, min_count=fold_count)
    if len(strata) < fold_count:
        raise LabError(
            f"The training rows form only {len(strata)} independent rows or groups, and "
            f"{fold_count} folds need at least {fold_count}. Check {format_parameter('groups')}."
        )
    # StratifiedGroupKFold loops over the groups, and takes 300 times as long on 10,000 of them.
    splitter = StratifiedKFold(fold_count, shuffle=True, random_state=seed)
    folds = [
        (_expand_groups(groups, fit_groups), _expand_groups(groups, held_out_groups))
        for fit_groups, held_out_groups in splitter.split(strata, strata)
    ]
    validate_folds(train, folds)
    return folds


def validate_group_count(dataset: Dataset, min_count: int) -> None:
    """Raise LabError if the group columns divide `dataset` into under `min_count` groups."""
    if dataset.groups is None or not dataset.group_names:
        return
    if (group_count := len(np.unique(dataset.groups))) < min_count:
        raise LabError(
            f"Too few groups: {format_items(dataset.group_names)} puts the "
            f"{len(dataset.y):,} rows to be split in {format_count(group_count, 'group')}, and "
            f"the split needs {min_count}. Give {format_parameter('groups')} the units that were "
            f"sampled, such as patients. For results by a category, such as sex or site, use "
            f"{format_parameter('by')}."
        )


def validate_folds(train: Dataset, folds: Folds) -> None:
    if not all(train.target.count_classes(train.y[fit_rows]).all() for fit_rows, _ in folds):
        raise LabError(
            f"The training rows of one class all fall in one fold ({_format_class_counts(train)}), "
            f"because they are duplicates or share a value of {format_parameter('groups')}. More "
            "groups with that class are needed."
        )


def validate_class_counts(rows: Dataset, min_count: int, cause: str, purpose: str) -> None:
    """Raise LabError if a class has under `min_count` of `rows`. `cause` names the parameter."""
    if rows.minority_count < min_count:
        raise LabError(
            f"{cause} leaves too few {_describe_scarce_rows(rows)} for {purpose}: "
            f"{_format_class_counts(rows)}, where {'each' if rows.target.classes else 'it'} "
            f"needs {min_count}. Split the rows "
            "differently, or add data."
        )


def validate_split(train: Dataset, test: Dataset, cause: str) -> None:
    validate_class_counts(train, FOLD_COUNT, cause, "training")
    if test.target.is_binary:
        validate_class_counts(test, 1, cause, "testing")
    elif not len(test.y) or not np.ptp(test.y):
        raise LabError(
            f"{cause} leaves test rows in which {test.target.name!r} does not vary. Split the "
            "rows differently, or add data."
        )


def _encode_groups(dataset: Dataset) -> Integers:
    labels = dataset.row_indices if dataset.groups is None else dataset.groups
    return np.asarray(pd.factorize(labels)[0])


def _assign_strata(dataset: Dataset, groups: Integers, min_count: int) -> Labels:
    """Return each group's stratum. Every stratum has `min_count` groups, or there is only one."""
    y, strata = dataset.y, np.zeros(groups.max() + 1, dtype=np.int64)
    if dataset.target.is_binary:  # 1 if the group's prevalence is above average
        strata[np.bincount(groups, y) / np.bincount(groups) > y.mean()] = 1
    elif dataset.target.classes:  # the group's rarest class; small strata join the largest
        rarity = np.argsort(np.argsort(-dataset.target.count_classes(y), kind="stable"))
        np.maximum.at(strata, groups, rarity[y])
        sizes = np.bincount(strata)
        return np.where(sizes[strata] >= min_count, strata, sizes.argmax())
    return strata if np.bincount(strata, minlength=2).min() >= min_count else np.zeros_like(strata)


def _expand_groups(groups: Integers, selected: Integers) -> Integers:
    """Return the row indices of the `selected` groups, in the order of `selected`."""
    position = np.full(groups.max() + 1, -1)
    position[selected.astype(int)] = np.arange(len(selected))
    rows = np.flatnonzero(position[groups] >= 0)
    # Sorting these distinct keys equals a stable argsort by position, and is several times as fast.
    return np.asarray(np.sort(position[groups[rows]] * len(groups) + rows) % len(groups))


def _describe_scarce_rows(dataset: Dataset) -> str:
    return "rows of one class" if dataset.target.classes else "rows"


def _format_class_counts(dataset: Dataset) -> str:
    target, counts = dataset.target, dataset.target.count_classes(dataset.y)
    items = [f"{count:,} of {name!r}" for name, count in zip(target.classes, counts, strict=True)]
    if target.is_binary:
        return " and ".join(reversed(items))
    rarest_first = [items[index] for index in np.argsort(counts, kind="stable")]
    return format_items(rarest_first, quote=False, limit=6) or f"{len(dataset.y):,}"
