"""Assign rows to groups by the values of one or more columns."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from evallab.arrays import Integers
from evallab.diagnostics import Diagnostic, Severity
from evallab.tables.cells import factorize_column
from evallab.text import format_count, format_items


def encode_groups(columns: Mapping[str, pd.Series]) -> tuple[Integers, list[Diagnostic]]:
    """Return one code per combination of values. A row with a missing value gets its own code."""
    codes = [factorize_column(column).codes for column in columns.values()]
    is_missing = np.min(codes, axis=0) < 0
    groups = np.zeros(len(is_missing), dtype=np.int64)
    for column_codes in codes:
        combined = (groups * (column_codes.max() + 1) + column_codes)[~is_missing]
        groups[~is_missing] = pd.factorize(combined, sort=True)[0]
    group_count, missing_count = int(groups[~is_missing].max(initial=-1)) + 1, int(is_missing.sum())
    groups[is_missing] = group_count + np.arange(missing_count)
    names = format_items(list(columns))
    subject = f"Column {names} puts" if len(columns) == 1 else f"Columns {names} put"
    message = f"{subject} the rows in {format_count(group_count, 'group')}."
    diagnostics = [Diagnostic("rows_grouped", Severity.INFO, message)]
    if missing_count:
        message = (
            f"{' or '.join(map(repr, columns))} is missing in "
            f"{format_count(missing_count, 'row')}; each is a group of its own."
        )
        diagnostics.append(Diagnostic("missing_groups", Severity.WARNING, message))
    return groups, diagnostics
