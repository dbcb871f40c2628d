"""Validate the Python arguments that have one value, or one row, per observation."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.tables.frames import convert_to_pandas, normalize_column
from evallab.text import format_count


def validate_row_alignment(arguments: Mapping[str, Any]) -> list[Diagnostic]:
    """Check that arguments of any dimension, such as `X`, `y` and `groups`, match by position.

    Raise LabError if their lengths differ, or if two pandas objects have the same index labels in
    different orders. Other unequal indexes give a warning. None is skipped.
    """
    arguments = {name: values for name, values in arguments.items() if values is not None}
    lengths = {name: _count_rows(values, name) for name, values in arguments.items()}
    first_name = next(iter(lengths), "")
    for name, length in lengths.items():
        if length != lengths[first_name]:
            raise LabError(
                f"{name} has {format_count(length, 'value')} but {first_name} has "
                f"{lengths[first_name]:,}. Their lengths must be equal."
            )
    indexes: dict[str, pd.Index] = {}  # the first argument with each distinct index
    for name, values in arguments.items():
        if not isinstance(values, pd.Series | pd.DataFrame):
            continue
        if any(values.index.equals(index) for index in indexes.values()):
            continue
        for other_name, index in indexes.items():
            if values.index.to_flat_index().isin(index.to_flat_index()).all():
                raise LabError(
                    f"{name} and {other_name} have the same index labels in different orders, so "
                    "matching by position and by label would pair different rows. To match by "
                    "label, apply .sort_index() to both; by position, pass .to_numpy()."
                )
        indexes[name] = values.index
    first_name, *other_names = indexes or [""]
    return [
        Diagnostic(
            "index_mismatch",
            Severity.WARNING,
            f"{name} and {first_name} have different indexes; rows were matched by position.",
        )
        for name in other_names
    ]


def convert_named_arguments(values: object, parameter: str, example: str) -> dict[str, object]:
    """Return a mapping, or the columns of a pandas or Polars DataFrame, by distinct text names."""
    values = convert_to_pandas(values)
    if not isinstance(values, Mapping | pd.DataFrame) or not len(values.keys()):
        raise LabError(f"{parameter} must give its values by name, such as {example}.")
    items = list(values.items())
    validate_distinct_names((name for name, _ in items), parameter)
    return {str(name): column for name, column in items}


def validate_distinct_names(names: Iterable[object], parameter: str) -> None:
    """Raise LabError if a name is blank, or two are equal as text, as 1 and "1" are."""
    seen = set()
    for name in map(str, names):
        if not name.strip():
            raise LabError(f"{parameter} has a blank name. Name each entry.")
        if name in seen:
            raise LabError(f"{parameter} has two entries named {name!r}. Rename one.")
        seen.add(name)


def convert_to_series(values: object, name: str) -> pd.Series:
    """Return one-dimensional `values` as a Series of numbers or text, with NaN where missing."""
    values = convert_to_pandas(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series):
        series = values
    else:
        array = convert_to_array(values, name)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            hint = " From predict_proba, pass the positive class's column: [:, 1]."
            raise LabError(
                f"{name} must have one value per row; got {type(values).__name__} of shape "
                f"{array.shape}.{hint if array.ndim == 2 and name.startswith('scores') else ''}"
            )
        series = pd.Series(array.ravel())
    if series.dtype.kind == "c":
        raise LabError(f"{name} must contain real numbers or labels; got {series.dtype}.")
    if series.dtype == object:
        value_types = set(map(type, series))
        for value_type in value_types:
            if issubclass(value_type, Iterable) and not issubclass(value_type, str | bytes):
                raise LabError(
                    f"{name} must have one value per row; got a {value_type.__name__} in a row."
                )
        series = series.map(_decode_bytes) if bytes in value_types else series
    return series if series.dtype.kind == "b" else normalize_column(series)


def convert_to_array(values: object, name: str) -> np.ndarray[Any, Any]:
    if isinstance(values, Mapping | Set):
        raise LabError(f"{name} must be a list, array or Series; got {type(values).__name__}.")
    try:
        # The object dtype prevents a None or NaN among text labels from becoming the text "nan".
        is_sequence = isinstance(values, list | tuple)
        array = np.array(values, dtype=object) if is_sequence else np.asanyarray(values)
    except (TypeError, ValueError, RuntimeError) as error:  # such as a tensor on a GPU
        raise LabError(f"{name} cannot be converted to an array: {error}") from error
    if array.dtype.kind == "V":
        raise LabError(f"{name} must have one value per row; got the dtype {array.dtype}.")
    return array.astype(object) if array.dtype.kind == "S" else array


def list_labels(labels: object) -> list[object]:
    """Return the `positive` argument, which is None, one label or a collection, as a list."""
    is_scalar = isinstance(labels, str | bytes) or getattr(labels, "ndim", None) == 0
    if isinstance(labels, Iterable) and not is_scalar:
        return list(labels)
    return [] if labels is None else [labels]


def _decode_bytes(value: object) -> object:
    """HDF5 and ARFF readers return labels as bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def _count_rows(values: Any, name: str) -> int:
    try:
        return int(values.shape[0]) if hasattr(values, "shape") else len(values)
    except TypeError, IndexError:
        raise LabError(
            f"{name} must have one value per row; got {type(values).__name__}."
        ) from None
