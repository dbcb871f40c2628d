"""Find a table's header, and the title above it and the units below it, in a sample of rows."""

import statistics
from dataclasses import dataclass
from typing import NamedTuple

from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.tables.cells import MISSING_MARKERS, NUMERIC_MISSING_MARKERS, normalize_key
from evallab.tables.numbers import count_numbers, parse_number
from evallab.tables.rows import (
    Row,
    RowsByLine,
    contains_target,
    count_nonempty_cells,
    get_modal_width,
)
from evallab.text import format_count

MAX_COMPARED_COLUMNS = 50


@dataclass(frozen=True)
class Header:
    names: Row
    is_in_file: bool  # False if the names are generated
    first_data_line: int
    data_sample: list[Row]


class _RowComparison(NamedTuple):
    text_count: int  # text cells above numeric columns
    number_count: int  # numeric cells above numeric columns
    repeat_count: int  # cells whose value occurs again in their column


def read_header(
    rows: RowsByLine, delimiter: str, target_key: str, no_header: bool, file_name: str
) -> tuple[Header, list[Diagnostic]]:
    first_line = _find_first_line(rows, target_key)
    first_row, *body = (row for line, row in rows.items() if line >= first_line)
    diagnostics = []
    if title_count := sum(line < first_line for line in rows):
        message = f"Skipped {format_count(title_count, 'line')} above the table."
        diagnostics.append(Diagnostic("title_skipped", Severity.INFO, message))
    if no_header or not (contains_target(first_row, target_key) or _is_header(first_row, body)):
        message = "The file has no header, so its columns are numbered from 1."
        diagnostics.append(Diagnostic("no_header", Severity.INFO, message))
        width = max(len(first_row), get_modal_width(rows))
        names = [str(index + 1) for index in range(width)]
        return Header(names, False, first_line, [first_row, *body]), diagnostics
    if not body:
        raise LabError(f"{file_name} has a header but no rows below it.")
    if _is_units_row(body[0], body[1:]):
        message = "Skipped the line below the header, which holds units or notes."
        diagnostics.append(Diagnostic("units_row_skipped", Severity.INFO, message))
        body = body[1:]
    # R's write.table omits the header cell of its row names.
    has_row_names = (
        delimiter != ","
        and all(len(row) == len(first_row) + 1 and row[-1] for row in body)
        and len({row[0] for row in body}) == len(body)
    )
    names = ["", *first_row] if has_row_names else first_row
    return Header(names, True, list(rows)[-len(body)], body), diagnostics


def _find_first_line(rows: RowsByLine, target_key: str) -> int:
    """Return the table's first line index. A title has few cells, and none is the target name."""
    counts = {line: count_nonempty_cells(row) for line, row in rows.items()}
    median_count = statistics.median_low(count for count in counts.values() if count > 1)
    dense_lines = [line for line, count in counts.items() if count > max(1, median_count / 2)]
    width = get_modal_width(rows)
    if target_lines := [line for line in dense_lines if contains_target(rows[line], target_key)]:
        header_lines = (
            line
            for line in target_lines
            if len(rows[line]) == width and not count_numbers(rows[line])
        )
        return next(header_lines, target_lines[0])
    for line, row in rows.items():
        is_numeric_row = len(row) == width and count_numbers(row) == counts[line]
        if is_numeric_row or (line in dense_lines and counts[line] <= width <= len(row) + 1):
            return line
    return dense_lines[0]


def _is_header(row: Row, body: list[Row]) -> bool:
    """Return whether `row` differs in type or content from the rows of `body`."""
    names = [cell for cell in row if cell]
    if len(names) > 2 and names == [str(i) for i in range(len(names))]:  # pandas' default names
        return True
    text_count, number_count, repeat_count = _compare_with_body(row, body)
    return text_count > number_count or (text_count == number_count and not repeat_count)


def _is_units_row(row: Row, body: list[Row]) -> bool:
    text_count, _, repeat_count = _compare_with_body(row, body)
    return bool(body and (text_count or "-" in row)) and not repeat_count and not count_numbers(row)


def _compare_with_body(row: Row, body: list[Row]) -> _RowComparison:
    text_count = number_count = repeat_count = 0
    for index, cell in enumerate(row[:MAX_COMPARED_COLUMNS]):
        if normalize_key(cell) in NUMERIC_MISSING_MARKERS:
            continue
        keys = (normalize_key(body_row[index]) for body_row in body if index < len(body_row))
        column = [key for key in keys if key not in MISSING_MARKERS]
        repeat_count += normalize_key(cell) in column
        if 2 * count_numbers(column) > len(column):
            is_number = parse_number(cell) is not None
            text_count += not is_number
            number_count += is_number
    return _RowComparison(text_count, number_count, repeat_count)
