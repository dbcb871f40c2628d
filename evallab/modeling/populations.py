"""Compare the test rows with the training rows, column by column."""

import math

import numpy as np

from evallab.arrays import Floats
from evallab.datasets.dataset import Dataset
from evallab.datasets.validation import ColumnShift
from evallab.diagnostics import Diagnostic, Severity
from evallab.modeling.raw_dataset import FINGERPRINT_NAME
from evallab.parameters import TargetType
from evallab.text import format_items

LARGE_STANDARDIZED_DIFFERENCE = 0.5  # Cohen's "medium" effect


def compare_populations(train: Dataset, test: Dataset) -> tuple[ColumnShift, ...]:
    """Return the shift of the outcome, then of each feature by descending absolute difference."""
    shifts = []
    for index, name in enumerate(train.feature_names):
        columns = train.X[:, index], test.X[:, index]
        if name == FINGERPRINT_NAME:
            continue
        if index in train.categorical_indices:
            shifts.append(_compare_categories(name, _get_category_names(train, index), *columns))
        else:
            shifts.append(_compare_means(name, None, *columns))
    target, outcomes = train.target, (train.y * 1.0, test.y * 1.0)
    if target.type is TargetType.MULTICLASS:
        outcome = _compare_categories(target.name, dict(enumerate(target.classes)), *outcomes)
    else:
        outcome = _compare_means(
            target.name, target.positive if target.is_binary else None, *outcomes
        )
    return (outcome, *sorted(shifts, key=_get_magnitude, reverse=True))


def describe_shifts(shifts: tuple[ColumnShift, ...]) -> Diagnostic:
    outcome, *features = shifts
    message = (
        f"{outcome.category!r} is the outcome of {outcome.training_mean:.1%} of the training rows "
        f"and {outcome.test_mean:.1%} of the test rows."
    )
    if outcome.category is None:
        message = (
            f"The mean of {outcome.column!r} is {outcome.training_mean:.4g} in the training rows "
            f"and {outcome.test_mean:.4g} in the test rows."
        )
    limit = LARGE_STANDARDIZED_DIFFERENCE
    if names := [shift.column for shift in features if _get_magnitude(shift) >= limit]:
        message += (
            f" The two differ by {limit:g} standard deviations or more in "
            f"{format_items(names, limit=5)}."
        )
    return Diagnostic("population_shift", Severity.INFO, message)


def _get_magnitude(shift: ColumnShift) -> float:
    """Rank first a column whose difference is undefined, as when one side has no value."""
    difference = shift.standardized_difference
    return math.inf if math.isnan(difference) else abs(difference)


def _get_category_names(dataset: Dataset, index: int) -> dict[int, str]:
    if dataset.schema is None:
        return {}
    column = dataset.schema.columns[index]
    return {
        code: "rare categories" if code == column.pooled_code else key
        for key, code in column.category_codes.items()
    }


def _compare_categories(
    name: str, category_names: dict[int, str], training: Floats, test: Floats
) -> ColumnShift:
    shifts = (
        _compare_means(
            name,
            category_names.get(int(code), f"{code:g}"),
            *(np.where(np.isnan(values), np.nan, values == code) for values in (training, test)),
        )
        for code in np.unique(np.nan_to_num(np.concatenate([training, test])))
    )
    return max(shifts, key=_get_magnitude)


def _compare_means(name: str, category: str | None, training: Floats, test: Floats) -> ColumnShift:
    present = [values[~np.isnan(values)] for values in (training, test)]
    training_mean, test_mean = (float(each.mean()) if each.size else math.nan for each in present)
    pooled_deviation = math.sqrt(sum(each.var() for each in present if each.size) / 2)
    difference = test_mean - training_mean
    if difference:  # infinite if each side is constant
        difference = difference / pooled_deviation if pooled_deviation else difference * math.inf
    training_missing, test_missing = (float(np.isnan(each).mean()) for each in (training, test))
    return ColumnShift(
        name, category, training_mean, test_mean, difference, training_missing, test_missing
    )
