"""Parse numbers with either decimal mark, digit grouping, a currency symbol or a percent sign."""

import re
from collections.abc import Iterable

import numpy as np

AMBIGUOUS_NUMBER = re.compile(r"\D{0,2}[1-9]\d{0,2}[.,]\d{3}\D{0,2}")  # 1,234 or 1.234

_ASCII_TRANSLATION = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | dict.fromkeys("$€£¥", "")
    # Full-width forms. NFKC normalisation would also convert 10² to 102.
    | {chr(code + 0xFEE0): chr(code) for code in range(ord("%"), ord("9") + 1)}
)
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{grouping}'\s]\d{{2}})*(?:[{grouping}'\s]\d{{3}})+|\d+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for mark, grouping in ((".", ","), (",", "."))
}
_COMPARATOR = re.compile(r"^\s*(?:(?P<below>[<≤\uff1c])|[>≥\uff1e])=?\s*")
_GROUPING_PATTERNS = {".": re.compile(r"[,'\s]"), ",": re.compile(r"[.'\s]")}


def parse_number(text: str, preferred_mark: str = ".") -> float | None:
    """Parse with either decimal mark, `preferred_mark` first. Return None for a non-number."""
    value = _parse_with_mark(text, preferred_mark)
    return _parse_with_mark(text, "," if preferred_mark == "." else ".") if value is None else value


def parse_censored_number(text: str, preferred_mark: str = ".") -> float | None:
    """Return a substitute for a value such as <8 or >100, or None if `text` has another form.

    Below a positive limit it is half the limit. Otherwise it is beyond the limit by half a unit of
    the limit's last digit, so that >0.999 remains a probability.
    """
    match = _COMPARATOR.match(text)
    if not match or (limit := parse_number(text[match.end() :], preferred_mark)) is None:
        return None
    is_below = match["below"] is not None
    if is_below and limit > 0:
        return limit / 2
    decimal_count = len(np.format_float_positional(limit, trim="-").partition(".")[2])
    offset = 0.5 / 10.0 ** max(decimal_count, 2 * text.endswith("%"))
    return limit - offset if is_below else limit + offset


def remove_comparator(text: str) -> str:
    return _COMPARATOR.sub("", text)


def count_numbers(texts: Iterable[str]) -> int:
    return sum(parse_number(text) is not None for text in texts)


def infer_decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that parses more of `texts`, or None for a tie."""
    point_margin = sum(
        (_parse_with_mark(text, ".") is not None) - (_parse_with_mark(text, ",") is not None)
        for text in texts
        if "." in text or "," in text
    )
    return None if point_margin == 0 else "." if point_margin > 0 else ","


def _parse_with_mark(text: str, decimal_mark: str) -> float | None:
    text = text.translate(_ASCII_TRANSLATION).strip()
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):  # accounting notation
        text = "-" + text[:-1].removeprefix("(").strip()
    digits = text.removesuffix("%").rstrip()
    if not _NUMBER_PATTERNS[decimal_mark].fullmatch(digits):
        return None
    literal = _GROUPING_PATTERNS[decimal_mark].sub("", digits).replace(",", ".")
    if digits == text:
        return float(literal)
    # float("12.3e-2") equals 0.123, whereas 12.3 / 100 has a rounding error.
    return float(literal) / 100 if "e" in literal.lower() else float(literal + "e-2")
