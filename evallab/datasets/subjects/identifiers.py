"""Detect a column that identifies rows or subjects, from its own name and values."""

import re

import numpy as np
import pandas as pd

from evallab.arrays import Floats
from evallab.tables.cells import FactorizedColumn
from evallab.tables.table import Table

# The index of the scored row, as caret, tidymodels and mlr3 name it.
ROW_KEY_NAMES = frozenset({"rowIndex", ".row", "row_ids"})

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|mrn|seqn|identifier)$|^id[\W_]"
    r"|^(pat|patient|u?subj|subject|participant|person|customer|record|case|sample|user)"
    r"[\W_]?(id|no\.?|nr|nbr|number)?$)"
    r"|[a-z]I[Dd]$"
)
_ROW_INDEX_NAME = re.compile(
    r"(?i)unnamed.*|rows?|rownames|(.*[\W_])?(index|key|number|nbr|n[or]\.?|#)"
)
_FOLD_NAME = re.compile(r"(?i)(cv[\W_]?)?(fold|resample|rep|repeat|repetition|split)([\W_]?id)?")
_FOLD_LABEL = re.compile(r"(?i)(fold|rep|repeat|resample|bootstrap|split|slice)[ _]?\d+(\.rep\d+)?")
_MAX_EXACT_INTEGER = 2**53  # of a float64


def has_identifier_name(name: str) -> bool:
    return name in ROW_KEY_NAMES or bool(_IDENTIFIER_NAME.search(name))


def is_named_identifier(name: str, distinct_count: int, row_count: int) -> bool:
    """Test the name and the cardinality: `site_id` with few distinct values is a category."""
    return name in ROW_KEY_NAMES or (
        has_identifier_name(name) and (distinct_count >= 20 or distinct_count > row_count / 5)
    )


def is_fold_label(name: str, column: pd.Series) -> bool:
    """Return whether a column names the resample of each row, such as Fold3.Rep1."""
    values = column.iloc[:20].dropna()
    return bool(_FOLD_NAME.fullmatch(name)) or (
        not values.empty and all(_FOLD_LABEL.fullmatch(str(value)) for value in values)
    )


def is_text_identifier(name: str, column: FactorizedColumn) -> bool:
    counts = column.counts
    distinct_count, value_count = len(counts), int(counts.sum())
    is_nearly_unique = distinct_count > max(0.9 * value_count, min(10, len(column.codes) - 1))
    # High cardinality with no frequent value indicates a patient or household code.
    is_sparse = distinct_count > 100 and int(counts.max()) <= min(20, value_count / 50)
    return is_nearly_unique or is_sparse or is_named_identifier(name, distinct_count, value_count)


def is_numeric_identifier(table: Table, name: str, values: Floats) -> bool:
    """Return whether a numeric column is an identifier. `values` must contain no NaN."""
    row_count = values.size
    if row_count < 2:
        return False
    if (values != np.round(values)).any():  # such as 1.1 and 1.10, for centre and patient
        if not has_identifier_name(name):
            return False
        text_count = table.read_text(name).nunique()
        return text_count <= 0.75 * row_count and is_named_identifier(name, text_count, row_count)
    if has_long_digit_strings(table, name, values):
        return True
    distinct_count = pd.unique(values).size
    if distinct_count < row_count:
        return is_named_identifier(name, distinct_count, row_count)
    range_size = np.ptp(values) + 1
    # This many measurements in so small a range would contain a tie (the birthday problem).
    is_dense = row_count >= 10 and (range_size <= 2 * row_count or row_count**2 > 20 * range_size)
    is_increasing = row_count >= 20 and (np.diff(values) > 0).all()
    is_serial_date = values.min() > 32_000 and values.max() < 50_000  # Excel: 1987 to 2036
    return bool(
        ((is_dense or is_increasing) and not is_serial_date)
        or has_identifier_name(name)
        or _ROW_INDEX_NAME.fullmatch(name)
    )


def has_long_digit_strings(table: Table, name: str, values: Floats) -> bool:
    """Return whether most values have more digits than a float64, or any measurement, holds."""
    if not 2 * np.sum(values >= _MAX_EXACT_INTEGER) > np.sum(~np.isnan(values)):
        return False
    return all(str(value).strip().isdecimal() for value in table.read_text(name).dropna()[:100])


def is_subject_code(table: Table, name: str, values: Floats) -> bool:
    """Return whether a column is an arbitrary code, and not a subject-level measurement.

    Both group the rows, but a measurement, such as the weight at enrolment, remains a feature.
    """
    levels = np.unique(values[~np.isnan(values)])
    if (levels != np.round(levels)).any():
        return bool(table.read_text(name).nunique() > len(levels))  # both 1.1 and 1.10 occur
    range_size = np.ptp(levels) + 1
    is_serial = len(levels) >= 0.8 * range_size and (len(levels) > 100 or levels[0] % 100 <= 1)
    is_rounded = not (levels % 5).any()
    return bool(is_serial or (range_size > 1_000 and not is_rounded))
