"""Read a column of dates or numbers as times, and split off the latest rows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evallab.arrays import Floats
from evallab.datasets.dataset import ColumnType, Dataset
from evallab.datasets.features.encoding import infer_column
from evallab.datasets.targets.outcomes import report_dropped_rows
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.modeling.overlap import find_copied_rows, find_shared_subjects
from evallab.parameters import format_parameter
from evallab.tables.cells import factorize_column, normalize_text
from evallab.tables.dates import is_date
from evallab.tables.table import Table

SAMPLE_SIZE = 50
CALENDAR_RANGES = ((1950, 2100), (1950_01, 2100_12), (1950_01_01, 2100_12_31))  # YYYY[MM[DD]]
_BIRTH_NAME = re.compile(r"(?i)birth|born|(^|[\W_])[dy]ob($|[\W_])")  # measures age, not time


def read_times(dataset: Dataset, name: str) -> Floats:
    """Return the column `name` as numbers that increase with time, with NaN where missing."""
    column = infer_column(Table(dataset.name, dataset.other_columns), name, is_kept=True)
    if column.schema.type not in (ColumnType.NUMERIC, ColumnType.DATE):
        values = factorize_column(dataset.other_columns[name]).format_counts() or "all missing"
        raise LabError(
            f"{format_parameter('time', name)} needs dates or numbers that vary, such as "
            f"2024-03-01 or 2024. The column's values are {values}."
        )
    return column.values


def find_latest_rows(times: Floats, share: float) -> NDArray[np.bool_]:
    """Mark the latest rows, as near to `share` of them as is possible without dividing a time."""
    levels, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(levels) < 2:
        return np.zeros(len(times), dtype=bool)
    later_shares = 1 - np.cumsum(counts)[:-1] / counts.sum()
    return np.asarray(times > levels[np.abs(later_shares - share).argmin()])


def list_time_columns(dataset: Dataset) -> list[str]:
    """Return the columns whose first values are dates or years, other than dates of birth."""
    return [
        str(name)
        for name, column in dataset.other_columns.items()
        if not _BIRTH_NAME.search(str(name)) and _is_calendar_sample(column.dropna()[:SAMPLE_SIZE])
    ]


def _is_calendar_sample(sample: pd.Series) -> bool:
    if sample.dtype.kind not in "iuf":
        return 2 * sum(is_date(str(value).strip().casefold()) for value in sample) > len(sample)
    values = sample.to_numpy(dtype=float)
    if not values.size or (values != values.round()).any():
        return False
    return any(low <= values.min() and values.max() <= high for low, high in CALENDAR_RANGES)


def split_by_time(dataset: Dataset, name: str, test_size: float) -> tuple[Dataset, Dataset]:
    times, row_count = read_times(dataset, name), len(dataset.y)
    is_latest, is_missing = find_latest_rows(times, test_size), np.isnan(times)
    parameter = format_parameter("time", name)
    if not is_latest.any():
        raise LabError(f"{parameter} has only one value, so no rows are later than others.")
    train = dataset.select_rows(np.flatnonzero(~is_latest & ~is_missing))
    test = dataset.select_rows(np.flatnonzero(is_latest))
    first_row = np.flatnonzero(is_latest)[times[is_latest].argmin()]
    start = normalize_text(dataset.other_columns[name].iloc[first_row])
    is_overlap = find_shared_subjects(train, test) | find_copied_rows(train, test)
    if is_overlap.all():
        raise LabError(
            f"{parameter} leaves no row to test on: every row from {start} on belongs to a group, "
            "or repeats a row, that is among the earlier rows. Use "
            f"{format_parameter('cv')}, which keeps each group whole."
        )
    message = (
        f"Tested on the {np.sum(~is_overlap):,} rows with {name!r} from {start} on. Everything was "
        f"fitted or chosen on the {len(train.y):,} earlier rows."
    )
    overlap_reason = "in the test period whose group or values are among the training rows"
    diagnostics = (
        *report_dropped_rows(
            "missing_times", int(is_missing.sum()), row_count, f"with no {name!r}"
        ),
        *report_dropped_rows("overlap_removed", int(is_overlap.sum()), len(test.y), overlap_reason),
        Diagnostic("temporal_split", Severity.INFO, message),
    )
    return train, replace(test.select_rows(np.flatnonzero(~is_overlap)), diagnostics=diagnostics)
