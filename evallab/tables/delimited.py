"""Parse delimited text as a Table."""

import io
import re
from dataclasses import dataclass
from functools import cache

import pandas as pd

from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.tables.cells import MISSING_MARKERS
from evallab.tables.chunks import parse_in_chunks
from evallab.tables.cleaning import assign_column_names, drop_non_data_rows
from evallab.tables.header import read_header
from evallab.tables.numbers import AMBIGUOUS_NUMBER, infer_decimal_mark
from evallab.tables.quotes import escape_stray_quotes
from evallab.tables.rows import (
    DELIMITER_NAMES,
    Row,
    count_nonempty_cells,
    detect_delimiter,
    iterate_rows,
    sample_rows,
)
from evallab.tables.table import Table, validate_column_count
from evallab.text import format_count


@dataclass(frozen=True)
class _Body:
    """The text below the header."""

    data: bytes
    file_name: str
    first_line: int  # its index in the file
    delimiter: str
    decimal_mark: str
    width: int


def parse_table(
    data: bytes, file_name: str, target_key: str, *, no_header: bool, is_sheet: bool
) -> Table:
    """Parse UTF-8 text with LF line endings. The text of a sheet has decimal points."""
    delimiter, rows = detect_delimiter(data, target_key)
    data, diagnostics = escape_stray_quotes(data, delimiter)
    if diagnostics:
        rows = sample_rows(data, delimiter)
    if not any(count_nonempty_cells(row) > 1 for row in rows.values()):
        raise LabError(
            f"{file_name} contains no table of two or more columns. "
            "Separate the columns with commas, semicolons, tabs or spaces."
        )
    width = max(map(len, rows.values()))
    validate_column_count(width, file_name)
    header, header_diagnostics = read_header(rows, delimiter, target_key, no_header, file_name)
    decimal_mark, decimal_diagnostics = (
        (".", []) if is_sheet else _detect_decimal_mark(header.data_sample, delimiter)
    )

    line = header.first_data_line
    data = data.split(b"\n", line)[-1]
    body = _Body(data, file_name, line, delimiter, decimal_mark or ".", width)
    if delimiter == " ":
        _validate_row_widths(body, len(header.names))
    frame, row_diagnostics = drop_non_data_rows(
        _parse_body(body), header.names if header.is_in_file else []
    )
    indices, name_diagnostics = assign_column_names(frame, header.names, file_name)
    diagnostics += header_diagnostics + decimal_diagnostics + row_diagnostics + name_diagnostics
    row_labels = frame.index

    @cache
    def read_text(name: str) -> pd.Series:
        column = _parse_body(body, text_column=indices[name]).iloc[:, 0]
        return column.loc[row_labels].reset_index(drop=True)

    frame = frame.iloc[:, list(indices.values())].set_axis(list(indices), axis="columns")
    frame = frame.reset_index(drop=True)
    return Table(file_name, frame, decimal_mark, header.is_in_file, tuple(diagnostics), read_text)


def _detect_decimal_mark(rows: list[Row], delimiter: str) -> tuple[str | None, list[Diagnostic]]:
    cells = [cell for row in rows for cell in row[:100]]
    mark = infer_decimal_mark(cells)
    diagnostics = []
    if mark == ",":
        message = "Numbers were read with a decimal comma."
        diagnostics.append(Diagnostic("decimal_comma", Severity.INFO, message))
    ambiguous_cells = (cell for cell in cells if "." in cell and AMBIGUOUS_NUMBER.fullmatch(cell))
    if mark is None and delimiter == ";" and (example := next(ambiguous_cells, None)):
        message = f"The point in numbers such as {example} was read as a decimal point."
        diagnostics.append(Diagnostic("ambiguous_decimal_point", Severity.WARNING, message))
    return mark or ("." if delimiter == "," else None), diagnostics


def _validate_row_widths(body: _Body, width: int) -> None:
    """Reject space-delimited rows of another width: an empty cell would shift later values."""
    for line, row in iterate_rows(body.data, " "):
        if len(row) != width:
            raise LabError(
                f"Line {body.first_line + line + 1} of {body.file_name} has "
                f"{format_count(len(row), 'value')} for {width} columns. In a space-delimited "
                "file, quote any text that contains a space, and write NA in empty cells."
            )


def _parse_body(body: _Body, text_column: int | None = None) -> pd.DataFrame:
    """Return the columns "0", "1", ..., or only the one at index `text_column`, as text."""
    # A generated header with one extra column permits short rows and a trailing delimiter.
    header = body.delimiter.join(map(str, range(body.width + 1))).encode()

    def parse(*parts: bytes) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(b"".join([header, b"\n", *parts])),
            sep=r"\s+" if body.delimiter == " " else body.delimiter,
            decimal=body.decimal_mark,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[*MISSING_MARKERS, *map(str.upper, MISSING_MARKERS), "NaN"],
            low_memory=False,
            usecols=None if text_column is None else [text_column],
            dtype=None if text_column is None else "str",
        )

    try:
        frame = parse_in_chunks(body.data, parse)
        return parse(body.data) if frame is None else frame
    except pd.errors.ParserError as error:
        if match := re.search(r"in line (\d+)", str(error)):
            raise LabError(
                f"Line {int(match[1]) + body.first_line - 1} of {body.file_name} has more values "
                f"than columns. Quote any value that contains {DELIMITER_NAMES[body.delimiter]}."
            ) from None
        raise LabError(
            f'{body.file_name} has a quote (") that is never closed. Remove or close it.'
        ) from None
