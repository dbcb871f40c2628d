"""Decide a target's type. It is inferred only if the data allow no other reading."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from evallab.datasets.targets.labels import BOOLEAN_LABELS
from evallab.errors import LabError
from evallab.parameters import TargetType, format_parameter
from evallab.tables.cells import FactorizedColumn
from evallab.tables.columns import parse_numeric_column
from evallab.text import format_items

MAX_CLASSES = 200
MAX_DISCRETE_VALUE_COUNT = 20  # a target with more values, and fractions, is continuous

# Given the labels' keys, returns those that have no probability column, or None if there is no
# model with a probability for each of three or more classes.
type MissingColumnFinder = Callable[[list[str]], list[str] | None]


def is_continuous(column: pd.Series, name: str, decimal_mark: str | None) -> bool:
    if len(column.unique()) <= MAX_DISCRETE_VALUE_COUNT:
        return False
    values, _ = parse_numeric_column(column, name, decimal_mark)
    if values is None:
        return False
    levels = pd.unique(values[~np.isnan(values)])
    return len(levels) > MAX_DISCRETE_VALUE_COUNT and bool((levels % 1).any())


def infer_class_type(
    labels: FactorizedColumn,
    name: str,
    usage_hint: str,
    find_missing_columns: MissingColumnFinder | None,
) -> TargetType:
    """Return the type of a target that is not continuous, or raise LabError if it is ambiguous."""
    missing_keys = find_missing_columns(labels.keys) if find_missing_columns else None
    if missing_keys == []:
        return TargetType.MULTICLASS
    if len(labels.keys) <= 2 or BOOLEAN_LABELS.keys() >= set(labels.keys):
        return TargetType.BINARY
    names = dict(zip(labels.keys, labels.names, strict=True))
    missing = format_items([names[key] for key in missing_keys or ()])
    raise LabError(
        f"Column {name!r} has {len(names):,} distinct values: {labels.format_counts()}."
        + (f" There is no probability column for {missing}." if missing else "")
        + f"\nSpecify which class is positive, with {usage_hint}. If the outcome is not binary, "
        f"give {format_parameter('target_type', TargetType.MULTICLASS)} for classes, or "
        f"{format_parameter('target_type', TargetType.REGRESSION)} for a quantity."
    )


def validate_class_count(count: int, name: str, min_count: int = 3) -> None:
    if count > MAX_CLASSES:
        raise LabError(
            f"Column {name!r} has {count:,} classes; the limit is {MAX_CLASSES}. Merge the rare "
            f"ones or, for a quantity, give {format_parameter('target_type', 'regression')}."
        )
    if count < min_count:
        raise LabError(
            f"A multiclass target needs 3 or more classes, and column {name!r} has {count}. For 2, "
            f"leave out {format_parameter('target_type')} and give {format_parameter('positive')}."
        )


def sort_classes(labels: FactorizedColumn, column: pd.Series) -> list[int]:
    """Return the indices of `labels.keys` in scikit-learn's order: that of the original values."""
    codes, first_rows = np.unique(labels.codes, return_index=True)
    values = column.iloc[first_rows[codes >= 0]].tolist()
    return sorted(range(len(values)), key=values.__getitem__)
