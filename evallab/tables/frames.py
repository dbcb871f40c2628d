"""Convert a pandas or Polars DataFrame to a Table, whose columns are numbers or text."""

from typing import Any

import numpy as np
import pandas as pd

from evallab.errors import LabError
from evallab.tables.table import Table, validate_column_count


def convert_frame(frame: object, name: str) -> Table:
    """Return a pandas or Polars DataFrame as a Table. `name` stands for it in messages."""
    frame = convert_to_pandas(frame)
    if not isinstance(frame, pd.DataFrame):
        raise LabError(f"{name} must be a DataFrame; got {type(frame).__name__}.")
    validate_column_count(frame.shape[1], name)
    if frame.empty:
        raise LabError(f"{name} is empty: its shape is {frame.shape}.")
    names = pd.Index([str(column) for column in frame.columns])
    if names.has_duplicates:
        raise LabError(
            f"{name} has two columns named {names[names.duplicated()][0]!r}. Rename one."
        )
    frame = frame.reset_index(drop=True).set_axis(names, axis="columns")
    columns = {key: normalize_column(column) for key, column in frame.items()}
    return Table(name, pd.DataFrame(columns, copy=False))


def convert_to_pandas(value: Any) -> Any:
    """Convert a Polars DataFrame or Series to pandas, and return any other value unchanged.

    Polars is not a dependency, so it is not imported. Its `to_pandas` needs pyarrow.
    """
    if type(value).__module__.partition(".")[0] != "polars":
        return value
    if hasattr(value, "get_columns"):
        return pd.DataFrame(
            {column.name: _convert_series(column) for column in value.get_columns()}
        )
    return _convert_series(value) if hasattr(value, "to_list") else value


def normalize_column(column: pd.Series) -> pd.Series:
    """Return numbers as they are, durations as days, and any other values as text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype == object and pd.api.types.infer_dtype(column) == "integer":
        # Beside a missing value, `infer_objects` would round long identifiers to float64.
        column = pd.Series(pd.array(column.tolist()), index=column.index)
    column = column.infer_objects()
    if column.dtype == np.float16:  # pandas cannot factorise float16
        return column.astype(float)
    if column.dtype.kind == "m":
        return column / pd.Timedelta(days=1)
    return column if column.dtype.kind in "iuf" else column.astype("str")


def _convert_series(series: Any) -> pd.Series:
    if series.dtype.is_integer() and series.null_count():  # float64 would round identifiers
        return pd.Series(pd.array(series.to_list()))
    return pd.Series(series.to_list() if series.dtype.is_nested() else series.to_numpy())
