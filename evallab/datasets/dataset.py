"""A table that is ready for training, and the schema by which it was encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evallab.arrays import Features, Integers, TargetValues
from evallab.diagnostics import Diagnostic
from evallab.parameters import TargetType

# For each normalised label: its class code, or NaN if it is in no class.
type LabelEncoding = Mapping[str, float]


@dataclass(frozen=True)
class Target:
    """The outcome column, resolved once. Class `i` of an encoded target is `classes[i]`."""

    name: str = "y_true"
    type: TargetType = TargetType.BINARY
    classes: tuple[str, ...] = ("0", "1")  # empty for regression

    @property
    def is_binary(self) -> bool:
        return self.type is TargetType.BINARY

    @property
    def negative(self) -> str:
        return self.classes[0]

    @property
    def positive(self) -> str:
        return self.classes[1]

    def decode(self, y: TargetValues) -> TargetValues:
        """Return `y` as it is written to a file. Only multiclass codes become their labels."""
        is_coded = self.type is TargetType.MULTICLASS
        return np.array(self.classes, dtype=object)[y.astype(np.int64)] if is_coded else y

    def count_positives(self, y: TargetValues) -> int | None:
        return int(np.sum(y)) if self.is_binary else None

    def count_classes(self, y: TargetValues) -> Integers:
        """Return the row count of each class, which is an empty array for regression."""
        codes = y.astype(np.int64, copy=False) if self.classes else np.zeros(0, np.int64)
        return np.bincount(codes, minlength=len(self.classes))


class ColumnType(Enum):
    NUMERIC = auto()
    DATE = auto()
    CATEGORICAL = auto()
    POOLED_CATEGORICAL = auto()
    IDENTIFIER = auto()
    CONSTANT = auto()


@dataclass(frozen=True)
class ColumnSchema:
    name: str
    type: ColumnType
    unit: str | None = None  # the suffix removed from the numbers, such as "kg" or "%"
    day_first: bool | None = None  # the field order of year-last dates, if they determine it
    central_day: float | None = None  # of the dates; it resolves the century of a two-digit year
    category_codes: frozendict[str, int] = frozendict()  # by normalised category
    pooled_code: int | None = None  # the code of rare and unseen categories

    @property
    def is_categorical(self) -> bool:
        return self.type in (ColumnType.CATEGORICAL, ColumnType.POOLED_CATEGORICAL)


@dataclass(frozen=True)
class FeatureSchema:
    """The training table's column types and categories, by which a second table is encoded."""

    columns: tuple[ColumnSchema, ...]  # one per column of X, in order
    identifier_names: tuple[str, ...] = ()  # the group columns, then the other identifiers
    label_encoding: LabelEncoding = frozendict()  # of the target column


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features `X` and encoded outcomes `y`, with one row per observation."""

    name: str
    X: Features  # NaN where missing; a category is a code 0, 1, 2, ...
    y: TargetValues
    feature_names: tuple[str, ...]
    row_indices: Integers  # each row's index in the user's table, from 0
    target: Target = Target()
    categorical_indices: tuple[int, ...] = ()  # the columns of X that hold category codes
    groups: Integers | None = None  # rows with equal codes stay on one side of every split
    diagnostics: tuple[Diagnostic, ...] = ()
    suspected_leaks: tuple[str, ...] = ()  # features that alone almost determine the outcome
    # The strongest features' univariate skill, highest first. No feature is selected by it.
    feature_skill: frozendict[str, float] = frozendict()
    group_names: tuple[str, ...] = ()  # the columns from which `groups` was read
    schema: FeatureSchema | None = None  # None unless the data set was built from a table
    # Every column of the user's table, unencoded, with one row per row here and a RangeIndex.
    other_columns: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def positive_count(self) -> int | None:
        return self.target.count_positives(self.y)

    @property
    def minority_count(self) -> int:
        """Return the row count of the rarest class; for regression, of the data set."""
        return int(self.target.count_classes(self.y).min(initial=len(self.y)))

    def select_rows(self, indices: Integers) -> Self:
        groups = None if self.groups is None else self.groups[indices]
        return replace(
            self,
            X=self.X[indices],
            y=self.y[indices],
            row_indices=self.row_indices[indices],
            groups=groups,
            other_columns=select_frame_rows(self.other_columns, indices),
        )


def select_frame_rows(frame: pd.DataFrame, rows: NDArray[np.bool_] | Integers) -> pd.DataFrame:
    """Select rows by position. A frame without columns stands for any number of rows."""
    return frame.iloc[rows].reset_index(drop=True) if len(frame.columns) else frame
