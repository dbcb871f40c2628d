"""Divide rows into subgroups by the values of the columns that the `by` parameter names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evallab.arrays import Integers
from evallab.datasets.arguments import (
    convert_named_arguments,
    convert_to_series,
    validate_row_alignment,
)
from evallab.diagnostics import Diagnostic
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.cells import FactorizedColumn, factorize_column
from evallab.tables.frames import convert_frame, convert_to_pandas
from evallab.tables.numbers import parse_number
from evallab.tables.table import Table

MAX_SUBGROUP_COUNT = 30  # per column
MAX_SUBGROUP_COLUMN_COUNT = 10
MISSING_LABEL = "(missing)"

# The `by` parameter of `evaluate_estimators`: labels by name, or the names of columns of X.
type SubgroupArgument = Mapping[str, Any] | str | Sequence[str]


def split_subgroups(table: Table, by: Sequence[str]) -> dict[str, dict[str, Integers]]:
    """Return the row indices of each subgroup, by column name and then by value.

    Rows without a value form the last subgroup. Raise LabError for an unusable column.
    """
    names = dict.fromkeys(table.resolve_column(name, "by") for name in by)
    if len(names) > MAX_SUBGROUP_COLUMN_COUNT:
        raise LabError(
            f"{format_parameter('by')} names {len(names)} columns; the limit is "
            f"{MAX_SUBGROUP_COLUMN_COUNT}."
        )
    return {name: _split_column(name, table.frame[name]) for name in names}


def convert_subgroup_argument(
    by: SubgroupArgument, X: Any, parameter: str
) -> tuple[pd.DataFrame, list[Diagnostic]]:
    """Return the validated columns that `by` gives or names, with one row per row of `X`."""
    diagnostics: list[Diagnostic] = []
    names = [by] if isinstance(by, str) else by
    features = convert_to_pandas(X)
    if isinstance(features, pd.DataFrame) and _is_name_list(names):
        table = convert_frame(features, parameter)
        frame = table.frame[list(dict.fromkeys(table.resolve_column(n, "by") for n in names))]
    else:
        arguments = convert_named_arguments(by, "by", '{"sex": sex}')
        frame_columns = {
            name: convert_to_series(values, f"by[{name!r}]").reset_index(drop=True)
            for name, values in arguments.items()
        }
        diagnostics = validate_row_alignment(
            {parameter: X, **{f"by[{name!r}]": values for name, values in arguments.items()}}
        )
        frame = pd.DataFrame(frame_columns)
    split_subgroups(Table(parameter, frame), list(frame.columns))
    return frame, diagnostics


def _is_name_list(names: object) -> bool:
    return (
        isinstance(names, list | tuple)
        and 0 < len(names) <= MAX_SUBGROUP_COLUMN_COUNT
        and all(isinstance(name, str) for name in names)
    )


def _split_column(name: str, column: pd.Series) -> dict[str, Integers]:
    factorized = factorize_column(column)
    if len(factorized.names) > MAX_SUBGROUP_COUNT:
        raise LabError(_describe_too_many_values(name, column, factorized))
    if not factorized.names:
        raise LabError(f"{format_parameter('by')}: column {name!r} is empty in every row.")
    numbers = [parse_number(label) for label in factorized.names]
    codes = list(range(len(numbers)))
    if None not in numbers:
        codes.sort(key=lambda code: numbers[code] or 0)
    subgroups = {factorized.names[code]: np.flatnonzero(factorized.codes == code) for code in codes}
    if len(missing := np.flatnonzero(factorized.codes < 0)):
        subgroups[MISSING_LABEL] = np.union1d(subgroups.get(MISSING_LABEL, missing), missing)
    return subgroups


def _describe_too_many_values(name: str, column: pd.Series, factorized: FactorizedColumn) -> str:
    problem = (
        f"{format_parameter('by')}: column {name!r} has {len(factorized.names):,} distinct values, "
        f"which is too many subgroups; the limit is {MAX_SUBGROUP_COUNT}."
    )
    if column.dtype.kind not in "iuf":
        return f"{problem} Merge its rarer values, or choose a column of broader categories."
    values = column[np.isfinite(column)]
    quartiles = ", ".join(f"{value:.4g}" for value in values.quantile([0.25, 0.5, 0.75]))
    return (
        f"{problem} If it is continuous, add a column that divides it into intervals, and name "
        f"that. Its quartiles are {quartiles}."
    )
