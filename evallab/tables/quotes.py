"""Escape a stray quotation mark, which would otherwise merge the following rows into one cell."""

import re

import numpy as np

from evallab.diagnostics import Diagnostic, Severity
from evallab.tables.numbers import parse_number
from evallab.text import format_count

_MAX_COMPARED_LINES = 20


def escape_stray_quotes(data: bytes, delimiter: str) -> tuple[bytes, list[Diagnostic]]:
    """Treat an opening quote as text if its field would contain lines that are rows of the table.

    A field that spans lines of any other form is a valid multi-line cell, and is left as it is.
    """
    if b'"' not in data or not _has_unbalanced_line(data):
        return data, []
    separator = re.escape(delimiter.encode())
    quoted_field = re.compile(rb'(?<![^\n%s]) *"((?:[^"]++|"")*+)("|\Z)' % separator)
    parts: list[bytes] = []
    stray_positions = []
    copied_end = position = 0
    while match := quoted_field.search(data, position):
        position = match.end()
        if b"\n" not in match[1]:
            continue
        line_start = data.rfind(b"\n", 0, match.start()) + 1
        line_end = data.index(b"\n", match.start())
        last_end = data.find(b"\n", position)
        following = data[line_end + 1 : last_end if last_end >= 0 else None]
        lines = following.split(b"\n", _MAX_COMPARED_LINES)[:_MAX_COMPARED_LINES]
        quote = match.start(1) - 1
        own_line = data[line_start:quote] + data[quote:line_end].replace(b'"', b"'", 1)
        if _contains_rows(own_line, lines, separator):
            position = quote + len(data[quote:line_end].split(delimiter.encode())[0])
            parts += [data[copied_end:quote], b'"%s"' % data[quote:position].replace(b'"', b'""')]
            copied_end = position
            stray_positions.append(quote)
    if not parts:
        return data, []
    first_line = data.count(b"\n", 0, stray_positions[0]) + 1
    message = (
        f"Read {format_count(len(stray_positions), 'unpaired quotation mark')} as text; the first "
        f"is on line {first_line:,}."
    )
    diagnostic = Diagnostic("stray_quotes_escaped", Severity.INFO, message)
    return b"".join([*parts, data[copied_end:]]), [diagnostic]


def _has_unbalanced_line(data: bytes) -> bool:
    # Lines after the last quote cannot change the result, and often only the header has quotes.
    end = data.find(b"\n", data.rfind(b'"')) + 1 or len(data)
    codes = np.frombuffer(data, dtype=np.uint8, count=end)
    quotes, newlines = (np.flatnonzero(codes == ord(character)) for character in '"\n')
    return bool((np.searchsorted(quotes, newlines) % 2).any())


def _contains_rows(own_line: bytes, lines: list[bytes], separator: bytes) -> bool:
    """Return whether a line has as many fields as `own_line`, and a number in the same field."""
    own_fields = _classify_fields(own_line, separator)
    rows = [
        fields
        for fields in (_classify_fields(line, separator) for line in lines)
        if 1 < len(fields) == len(own_fields)
    ]
    if any(own_fields):
        return any(np.logical_and(own_fields, fields).any() for fields in rows)
    return len(rows) >= max(2, len(lines) - 1)


def _classify_fields(line: bytes, separator: bytes) -> list[bool]:
    """Return for each field of one line whether it is a number."""
    line = re.sub(
        rb'(?<![^%s]) *"((?:[^"]|"")*+)"(?![^%s])' % (separator, separator),
        lambda match: re.sub(separator, b"", match[1]),
        line,
    )
    fields = line.split() if separator == re.escape(b" ") else re.split(separator, line)
    return [parse_number(field.decode()) is not None for field in fields]
