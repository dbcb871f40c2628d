"""How the scored rows were kept apart from the training rows, and how the two differ."""

from dataclasses import dataclass
from enum import StrEnum


class ValidationScheme(StrEnum):
    HOLDOUT = "holdout"
    CROSS_VALIDATION = "cross_validation"
    TEMPORAL = "temporal"
    EXTERNAL = "external"


@dataclass(frozen=True)
class ColumnShift:
    """One column in the training rows and in the test rows."""

    column: str
    category: str | None  # the category whose share differs most; None for a numeric column
    training_mean: float  # for a category, its share of the rows that have a value
    test_mean: float
    standardized_difference: float  # test minus training, over the pooled standard deviation
    training_missing: float  # the share of rows without a value
    test_missing: float


@dataclass(frozen=True)
class Validation:
    scheme: ValidationScheme
    training_row_count: int  # of the final models; every row under cross-validation
    fold_count: int | None = None
    # Temporal and external validation: the outcome, then each feature by descending difference.
    population_shifts: tuple[ColumnShift, ...] = ()
