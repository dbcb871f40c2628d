"""Encode strict JSON, and CSV that a spreadsheet opens correctly."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from evallab.text import format_single_line


def escape_cell(text: str) -> str:
    """Return `text` on one line, with an apostrophe before anything that would be a formula."""
    # A spreadsheet also starts a cell after a semicolon, if that is its delimiter.
    return re.sub(r"(^|;)(?=[ \"]*[=+@-])", r"\1'", format_single_line(text))


def encode_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """Encode `rows` as UTF-8. Pass each cell of user text through `escape_cell` first."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    text = buffer.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the BOM


def to_json_compatible(value: Any) -> Any:
    """Convert `value` to JSON's types, with None for NaN and infinity."""
    if isinstance(value, Mapping):
        return {str(key): to_json_compatible(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_compatible(item) for item in value]
    if hasattr(value, "tolist"):
        return to_json_compatible(value.tolist())
    if isinstance(value, str):
        return str(value)  # the value of a StrEnum
    return None if isinstance(value, float) and not math.isfinite(value) else value


def encode_json(values: Mapping[str, Any]) -> bytes:
    return json.dumps(to_json_compatible(values), indent=2, allow_nan=False).encode() + b"\n"
