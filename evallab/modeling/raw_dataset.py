"""A Dataset that also holds the caller's X, for estimators that do their own preprocessing."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sklearn.utils import _safe_indexing  # public, despite the underscore

from evallab.arrays import Integers
from evallab.datasets.dataset import Dataset

FINGERPRINT_NAME = "(row fingerprint)"  # stands in for features that cannot be encoded


@dataclass(frozen=True, eq=False)
class RawDataset(Dataset):
    """Estimators receive `raw_X`. The encoded `X` is for leak and duplicate checks only."""

    raw_X: Any = field(kw_only=True)

    def select_rows(self, indices: Integers) -> Self:
        return replace(super().select_rows(indices), raw_X=_safe_indexing(self.raw_X, indices))


def get_model_input(dataset: Dataset, rows: Integers | None = None) -> Any:
    """Return the features as the estimators take them: a copy of `rows`, or else all."""
    X = dataset.raw_X if isinstance(dataset, RawDataset) else dataset.X
    return X if rows is None else _safe_indexing(X, rows)


def drop_columns(X: Any, names: Collection[str]) -> Any:
    """Return a pandas or Polars DataFrame without any of the columns `names` that it has."""
    if not names or not hasattr(X, "columns"):
        return X
    return X[[column for column in X.columns if str(column) not in names]]


def align_columns(X: Any, training_X: Any) -> Any:
    """Return the columns of `training_X` from `X`, in order, if both are DataFrames with them."""
    names = list(getattr(training_X, "columns", ()))
    return X[names] if names and set(names) <= set(getattr(X, "columns", ())) else X
