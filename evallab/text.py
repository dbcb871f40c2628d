"""Format values as text for messages, tables and the terminal. Standard library only."""

import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import SupportsInt
lazy import math
lazy import shutil
lazy from numbers import Integral, Real

MAX_LINE_WIDTH = 96


def escape_control_characters(text: str) -> str:
    """Escape control characters, so that user-supplied text cannot inject terminal sequences."""
    return re.sub(
        r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]",
        lambda match: ascii(match[0])[1:-1],
        text,
    )


def format_single_line(value: object) -> str:
    """Escape control characters and collapse whitespace in user-supplied text."""
    return " ".join(escape_control_characters(str(value)).split())


def wrap_text(text: str, indent: str = "") -> str:
    """Wrap each line of `text` to the terminal's width, and add `indent` to its indentation."""
    width = MAX_LINE_WIDTH
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, width)
    wrapped_lines = []
    for line in escape_control_characters(text).split("\n"):
        margin = indent + " " * (len(line) - len(line.lstrip()))
        wrapper = textwrap.TextWrapper(width, margin, margin, break_on_hyphens=False)
        # Escaped text has no \0, so \0 serves as a non-breaking space in "p = 0.03".
        protected = re.sub(r"\bp ([=<]) ", "p\0\\1\0", line.lstrip())
        wrapped_lines.append(wrapper.fill(protected).replace("\0", " "))
    return "\n".join(wrapped_lines)


def join_with_and(items: Iterable[object]) -> str:
    """Return 'a', 'a and b' or 'a, b and c'."""
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def format_count(count: SupportsInt, noun: str) -> str:
    """Return '1 missed case' or '2 missed cases'."""
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def format_items(items: Sequence[str], quote: bool = True, limit: int = 12) -> str:
    """Join the first `limit` items with commas, and count the remainder."""
    text = ", ".join(repr(item[:60]) if quote else item for item in items[:limit])
    return text + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def format_number(value: object, digits: int = 3) -> str:
    """Format an integer in full, a float to `digits` decimals, and NaN or None as 'undefined'."""
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "undefined"
    if isinstance(value, Real) and abs(float(value)) >= 1e15:  # further digits would be noise
        return f"{float(value):.3g}"
    return f"{float(value):z,.{digits}f}" if isinstance(value, Real) else str(value)


def format_threshold(threshold: float) -> str:
    """Format a threshold without rounding, which could change the rows that it flags."""
    text = repr(float(threshold)).removesuffix(".0")
    if len(text) > 12 and 0 < threshold < 1:  # a cost ratio of 20 gives the threshold 1/21
        denominator = f"{1 / threshold:g}"
        if math.isclose(threshold * float(denominator), 1, rel_tol=1e-15) and denominator != "1":
            return f"1/{denominator}"
    return text


def format_p_value(p: float | None) -> str:
    return "p < 0.001" if p is not None and p < 0.001 else f"p = {format_number(p)}"


def format_per_1000(value: float) -> str:
    return f"{value:.2g}" if 0 < value < 10 else f"{value:.0f}"
