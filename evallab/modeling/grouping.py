"""Find the sets of rows that must stay on one side of a split: groups and duplicate rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evallab.arrays import Floats, Integers
from evallab.datasets.dataset import Dataset
from evallab.diagnostics import Diagnostic, Severity
from evallab.text import format_count


def assign_groups(dataset: Dataset) -> Dataset:
    """Return `dataset` with a group code for every row, numbered in order of first appearance.

    Duplicate rows form a group only if `dataset` has no groups. Joining given groups through equal
    rows is transitive, and would merge most subjects of a table with few distinct rows.
    """
    frame, row_count = pd.DataFrame(dataset.X), len(dataset.y)
    diagnostics = list(dataset.diagnostics)
    groups: Integers = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    if dataset.groups is not None:
        given_groups = pd.factorize(dataset.groups)[0]
        diagnostics += _report_shared_rows(frame, groups, given_groups)
        return replace(dataset, groups=given_groups, diagnostics=tuple(diagnostics))
    if (is_common := _find_common_patterns(frame, groups)).any():
        groups = pd.factorize(np.where(is_common, row_count + np.arange(row_count), groups))[0]
        message = (
            f"{is_common.sum():,} rows have a pattern of values that many share. Such repeats are "
            "natural, so they were split like any other row."
        )
        diagnostics.append(Diagnostic("common_patterns", Severity.INFO, message))
    if duplicate_count := row_count - 1 - groups.max():
        message = (
            f"Found {format_count(duplicate_count, 'row')} with the same values as an earlier "
            "one, and kept copies on one side of every split."
        )
        diagnostics.append(Diagnostic("duplicate_rows", Severity.INFO, message))
    return replace(dataset, groups=groups, diagnostics=tuple(diagnostics))


def _report_shared_rows(
    frame: pd.DataFrame, patterns: Integers, groups: Integers
) -> list[Diagnostic]:
    """Warn of equal rows in different groups, if chance does not explain them."""
    first_rows = np.unique(patterns, return_index=True)[1][patterns]
    is_shared = groups != groups[first_rows]
    if is_shared.any():
        is_shared &= np.bincount(patterns)[patterns] < 5
        is_shared &= _compute_expected_frequency(frame) * len(frame) < 0.1
    if is_shared.sum() <= len(frame) / 100:
        return []
    message = (
        f"Found {format_count(is_shared.sum(), 'row')} with the same values as a row of another "
        "group. If they are one subject under two identifiers, correct the identifiers; otherwise "
        "the results may look too good."
    )
    return [Diagnostic("duplicate_rows_across_groups", Severity.WARNING, message)]


def _compute_expected_frequency(frame: pd.DataFrame) -> Floats:
    """Return the number of rows that would equal each row if the columns were independent."""
    expected = np.full(len(frame), float(len(frame)))
    for _, column in frame.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected *= np.bincount(codes)[codes] / len(frame)
    return expected


def _find_common_patterns(frame: pd.DataFrame, patterns: Integers) -> NDArray[np.bool_]:
    """Mark the rows whose values many distinct subjects would share, such as "no symptoms"."""
    row_count, frequency = len(frame), np.bincount(patterns)[patterns]
    if frequency.max() < 5:  # avoids a pass over every column for most tables
        return np.zeros(row_count, dtype=bool)
    is_expected = (frequency >= 5) & (4 * _compute_expected_frequency(frame) >= frequency)
    return np.asarray(is_expected | (frequency > max(20, row_count / 20)))
