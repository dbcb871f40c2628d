"""Read an instructor's CSV file, and write it back with only some cells changed."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

lazy from bs4.dammit import EncodingDetector, UnicodeDammit

from evallab.errors import LabError

MAX_SHEET_MB = 50
MAX_HEADER_INDEX = 10


@dataclass(frozen=True)
class Row:
    line_number: int
    cells: Sequence[str]
    source: str  # the row's text in the file, with its quotes and line ending

    def get_cell(self, index: int | None) -> str:
        return "" if index is None or index >= len(self.cells) else self.cells[index].strip()


@dataclass(frozen=True)
class Sheet:
    path: Path
    all_rows: Sequence[Row]
    header: Row
    delimiter: str
    encoding: str
    byte_order_mark: bytes

    @cached_property
    def rows(self) -> list[Row]:
        """The rows below the header, without empty rows and repetitions of the header."""
        return [
            row
            for row in self.all_rows
            if row.line_number > self.header.line_number
            and "".join(row.cells).strip()
            and row.cells != self.header.cells
        ]

    @property
    def column_count(self) -> int:
        return max(len(row.cells) for row in (self.header, *self.rows))

    @cached_property
    def _column_names(self) -> list[str]:
        return [*map(normalize_column_name, self.header.cells)]

    def find_column(self, *keys: str) -> int | None:
        """Return the index of the first of `keys` that is a normalized column name."""
        names = self._column_names
        return next((names.index(key) for key in keys if key in names), None)

    def replace_cells(self, column_index: int, values: Mapping[int, str]) -> bytes:
        """Return the file with one column set to `values`, which is keyed by line number."""
        text = "".join(
            self._replace_cell(row, column_index, values[row.line_number])
            if row.line_number in values
            else row.source
            for row in self.all_rows
        )
        return self.byte_order_mark + text.encode(self.encoding, errors="replace")

    def _replace_cell(self, row: Row, column_index: int, value: str) -> str:
        line = row.source.rstrip("\r\n")
        padded_line = line + self.delimiter * (column_index + 1 - len(row.cells))
        field = rf'(?> *"(?:[^"]|"")*+")?+[^{self.delimiter}]*+'
        match = re.match(rf"(?:{field}{self.delimiter}){{{column_index}}}({field})", padded_line)
        assert match
        if self.delimiter in value or '"' in value or match[1].startswith('"'):
            value = '"' + value.replace('"', '""') + '"'
        start, end = match.span(1)
        return padded_line[:start] + value + padded_line[end:] + row.source[len(line) :]


def normalize_column_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def drop_decimal_zero(identifier: str) -> str:
    """Undo the 11.0 that pandas writes for the id 11 in a column with empty cells."""
    return re.sub(r"^(\d+)\.0$", r"\1", identifier)


def read_sheet(path: Path, is_header: Callable[[list[Row]], bool], format_hint: str) -> Sheet:
    """Read `path`. Its header is the first row for which `is_header(rows from there on)` holds."""
    try:
        if path.stat().st_size > MAX_SHEET_MB * 10**6:
            raise LabError(f"{path} is larger than the limit of {MAX_SHEET_MB} MB.")
        content = path.read_bytes()
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}.") from error
    decoded = UnicodeDammit(content, user_encodings=("utf-8", "cp1252"))
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise LabError(f"{path} is not plain text. Save it as UTF-8 CSV.")
    byte_order_mark = content.removesuffix(EncodingDetector.strip_byte_order_mark(content)[0])
    encoding = decoded.original_encoding or "utf-8"
    sheets = []
    for delimiter in ",;\t":
        rows = list(_iter_rows(text, delimiter, path))
        for index, row in enumerate(rows[:MAX_HEADER_INDEX]):
            if is_header(rows[index:]):
                sheets.append(Sheet(path, rows, row, delimiter, encoding, byte_order_mark))
                break
    if not sheets:
        raise LabError(f"{path} has no header row that can be recognised.\n{format_hint}")
    sheet = max(sheets, key=lambda sheet: len(sheet.header.cells))
    last_row = sheet.all_rows[-1]
    if last_row.source.count('"') % 2 and len(last_row.source.splitlines()) > 1:
        raise LabError(f'Line {last_row.line_number} of {path} has a quote (") that is not closed.')
    return sheet


def get_column_names(row: Row) -> set[str]:
    return {*map(normalize_column_name, row.cells)}


def _iter_rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    lines = io.StringIO(text, newline="").readlines()
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for cells in reader:
            yield Row(start + 1, cells, "".join(lines[start : reader.line_num]))
            start = reader.line_num
    except csv.Error as error:
        raise LabError(f"Cannot read line {start + 1} of {path}: {error}.") from error
