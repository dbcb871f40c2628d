"""Convert one visible sheet of a workbook to tab-separated text."""

import io
import re
import warnings
import zipfile
import zlib

import pandas as pd
lazy from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum

from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.tables.rows import contains_target
from evallab.text import format_items

MAX_UNCOMPRESSED_MB = 1_000
MAX_HEADER_ROWS = 20  # searched for the target's name
_CELL_REFERENCE = re.compile(rb'(<(?:\w+:)?c\b[^>]*? r=")([A-Z]+)(\d+)"')
_ROW_REFERENCE = re.compile(rb'(<(?:\w+:)?row\b[^>]*?) r="\d+"')
_DIMENSION = re.compile(rb"<(?:\w+:)?dimension\b[^>]*/>")


def read_sheet(content: bytes, file_name: str, target_key: str) -> tuple[str, list[Diagnostic]]:
    """Return the longest visible sheet that contains the target name, or else the longest."""
    try:
        sheets = _read_visible_sheets(_compact_workbook(content, file_name))
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise LabError(
            f"Cannot open {file_name} ({error}). Save it again as .xlsx or CSV."
        ) from None
    sheets = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if not sheets:
        raise LabError(f"{file_name} has no visible sheet with data. Hidden sheets are ignored.")
    matching_names = [
        name
        for name, sheet in sheets.items()
        if contains_target([*map(str, sheet[:MAX_HEADER_ROWS].to_numpy().flat)], target_key)
    ]
    sheet_name = max(matching_names or sheets, key=lambda name: len(sheets[name]))
    diagnostics = []
    if len(sheets) > 1:
        severity = Severity.WARNING if len(matching_names) > 1 else Severity.INFO
        message = f"Read only the sheet {sheet_name!r}, of {format_items(list(sheets))}."
        diagnostics.append(Diagnostic("sheet_selected", severity, message))
    return str(sheets[sheet_name].to_csv(sep="\t", header=False, index=False)), diagnostics


def _read_visible_sheets(content: bytes) -> dict[str, pd.DataFrame]:
    sheets = {}
    with warnings.catch_warnings(), pd.ExcelFile(io.BytesIO(content), engine="calamine") as file:
        # Calamine warns pandas about a default for merged cells, which are not read here.
        warnings.filterwarnings("ignore", "The default load_merged_cells")
        for metadata in file.book.sheets_metadata:
            is_visible = metadata.visible == SheetVisibleEnum.Visible
            if is_visible and metadata.typ == SheetTypeEnum.WorkSheet:
                sheets[metadata.name] = pd.read_excel(
                    file, metadata.name, header=None, dtype=object, na_filter=False
                )
    return sheets


def _compact_workbook(content: bytes, file_name: str) -> bytes:
    """Remove the unused rows and columns of each sparse .xlsx sheet.

    Calamine allocates the bounding rectangle of a sheet's cells: 3 GB for one cell at CQ1048576.
    """
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as source:
        if sum(entry.file_size for entry in source.infolist()) > MAX_UNCOMPRESSED_MB * 1e6:
            raise LabError(
                f"{file_name} expands to more than the limit of {MAX_UNCOMPRESSED_MB:,} MB. "
                "Save it as CSV."
            )
        compacted = {
            name: sheet
            for name in source.namelist()
            if re.search(r"worksheets/[^/]+\.xml$", name)
            and (sheet := _compact_sheet(source.read(name)))
        }
        if not compacted:
            return content
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as destination:
            for name in dict.fromkeys(source.namelist()):
                destination.writestr(name, compacted.get(name) or source.read(name))
    return output.getvalue()


def _compact_sheet(sheet: bytes) -> bytes | None:
    """Renumber the cells consecutively, or return None if the sheet is dense enough."""
    columns = sorted(set(re.findall(rb' r="([A-Z]+)\d+"', sheet)), key=lambda c: (len(c), c))
    rows = sorted(set(map(int, re.findall(rb' r="[A-Z]+(\d+)"', sheet))))
    if not rows:
        return None
    width = sum((letter - ord("@")) * 26**i for i, letter in enumerate(reversed(columns[-1])))
    if rows[-1] * width <= 2 * len(rows) * len(columns) + 10_000 and width < len(columns) + 100:
        return None
    new_columns = {column: _format_column(number) for number, column in enumerate(columns, 1)}
    new_rows = {row: number for number, row in enumerate(rows, 1)}

    def renumber_cell(match: re.Match[bytes]) -> bytes:
        return b'%s%s%d"' % (match[1], new_columns[match[2]], new_rows[int(match[3])])

    sheet = _ROW_REFERENCE.sub(rb"\1", _DIMENSION.sub(b"", sheet))
    return _CELL_REFERENCE.sub(renumber_cell, sheet)


def _format_column(number: int) -> bytes:
    """Return A for 1, Z for 26 and AA for 27."""
    prefix, letter = divmod(number - 1, 26)
    return (_format_column(prefix) if prefix else b"") + bytes([ord("A") + letter])
