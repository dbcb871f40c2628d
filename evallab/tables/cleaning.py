"""Remove the parsed rows and columns that are not data, and name the other columns."""

import re

import numpy as np
import pandas as pd

from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.tables.cells import normalize_key
from evallab.tables.numbers import parse_number
from evallab.tables.rows import Row, count_nonempty_cells
from evallab.text import format_count, format_items

MAX_FOOTER_ROWS = 100
_SUMMARY_LABEL = re.compile(r"(grand )?totals?:?|sum|mean|average")


def drop_non_data_rows(frame: pd.DataFrame, header: Row) -> tuple[pd.DataFrame, list[Diagnostic]]:
    """Drop empty rows, repeated headers, comments, and trailing notes or totals. Keep the index."""
    is_present = frame.notna().to_numpy()
    value_counts = is_present.sum(axis=1)
    first_index = int(is_present.any(axis=0).argmax())
    first_column = frame.iloc[:, first_index]
    is_skipped = np.zeros(len(frame), dtype=bool)
    named_indices = [index for index, name in enumerate(header) if name]
    if named_indices:  # a row with one cell, outside the named columns, is a stray note
        is_skipped = (value_counts == 1) & ~is_present[:, named_indices].any(axis=1)
    if not pd.api.types.is_numeric_dtype(first_column):
        first_name = header[first_index] if first_index < len(header) else ""
        for row in np.flatnonzero(first_column == first_name):
            is_skipped[row] = _equals_header(frame.iloc[row], header)
        for row, cell in first_column[value_counts == 1].items():
            is_skipped[row] |= str(cell).startswith("#")
        for row in np.flatnonzero(value_counts * ~is_skipped)[::-1][:MAX_FOOTER_ROWS]:
            is_single_cell = value_counts[row] == 1 and is_present[row, first_index]
            if not _is_footer(first_column, int(row), is_single_cell):
                break
            is_skipped[row] = True
    diagnostics = []
    if is_skipped.any():
        message = f"Skipped {format_count(is_skipped.sum(), 'line')} of notes, totals or headings."
        diagnostics.append(Diagnostic("non_data_rows_skipped", Severity.INFO, message))
    is_data = (value_counts > 0) & ~is_skipped
    return frame if is_data.all() else frame[is_data], diagnostics


def assign_column_names(
    frame: pd.DataFrame, header: Row, file_name: str
) -> tuple[dict[str, int], list[Diagnostic]]:
    """Return each column's index by a unique name, omitting stray cells and identical copies."""
    columns: dict[str, int] = {}
    diagnostics = []
    for index, (_, column) in enumerate(frame.items()):
        name = " ".join(header[index].split()) if index < len(header) else ""
        if not name and column.isna().all():
            continue
        if not name and index < len(header) and column.count() == 1 and len(column) >= 10:
            cell = format_items([str(column.dropna().iloc[0])])
            message = f"Skipped a cell outside the named columns: {cell}."
            diagnostics.append(Diagnostic("stray_cell_skipped", Severity.WARNING, message))
            continue
        if name in columns and column.equals(frame.iloc[:, columns[name]]):
            message = f"Skipped a second column {name!r}, which equals the first."
            diagnostics.append(Diagnostic("duplicate_column_skipped", Severity.INFO, message))
            continue
        if index >= len(header):
            raise LabError(
                f"Row {column.first_valid_index() + 1} of the data in {file_name} has more values "
                "than columns. Name every column, and quote any value that contains a delimiter."
            )
        unique_name = name = name or f"unnamed {index + 1}"
        occurrence = 1
        while unique_name in columns:
            occurrence += 1
            unique_name = f"{name} ({occurrence})"
        if occurrence > 1:
            message = f"A further column named {name!r} is called {unique_name!r} here."
            diagnostics.append(Diagnostic("duplicate_column_renamed", Severity.INFO, message))
        columns[unique_name] = index
    return columns, diagnostics


def _equals_header(cells: pd.Series, header: Row) -> bool:
    pairs = zip(cells, header, strict=False)
    match_count = sum(normalize_key(cell) == normalize_key(name) for cell, name in pairs)
    return match_count == count_nonempty_cells(header)


def _is_footer(first_column: pd.Series, row: int, is_single_cell: bool) -> bool:
    """Return whether a row is a note or a total. A value that repeats in the column is data."""
    cell = first_column.iloc[row]
    key = normalize_key(cell)
    is_note = is_single_cell and parse_number(key) is None
    return bool((is_note or _SUMMARY_LABEL.fullmatch(key)) and (first_column == cell).sum() <= 1)
