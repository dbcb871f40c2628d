"""Recognise dates, and convert them to days since 1970."""

import re

import numpy as np
import pandas as pd

from evallab.arrays import Floats
from evallab.errors import LabError
from evallab.parameters import format_parameter

SECONDS_PER_DAY = 86_400
DAYS_PER_CENTURY = 36_525
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?:,? .*)?")
_DATE = re.compile(
    rf"{_YEAR_LAST.pattern}|\d{{4}}[-/.]\d\d?[-/.]\d\d?(?:[ t].*)?|(?:19|20)\d\d-[01]\d"
    rf"|(?:[a-z]+,? )?(?:\d\w{{0,3}}[-/. ]*{_MONTH}|{_MONTH}[- ]\d\w{{0,3}})[-/, ]*\d{{2,4}}\b.*"
)


def is_date(key: str) -> bool:
    return _DATE.fullmatch(key) is not None


def parse_dates(
    keys: list[str], day_first: bool | None, central_day: float | None = None
) -> Floats:
    """Return days since 1970 for each lower-case key, and NaN for a key that is not a date.

    A two-digit year gets the century that is nearest to `central_day`, if that is given.
    """
    texts = pd.Series([key.upper() if is_date(key) else None for key in keys], dtype=object)
    is_year_last = np.array([bool(_YEAR_LAST.fullmatch(key)) for key in keys], dtype=bool)
    days = np.full(len(keys), np.nan)
    # Two calls, because `dayfirst` would also swap the month and day of 2024-01-02.
    for mask, dayfirst in ((is_year_last, day_first is not False), (~is_year_last, False)):
        dates = pd.to_datetime(
            texts[mask], format="mixed", dayfirst=dayfirst, errors="coerce", utc=True
        )
        elapsed = dates - pd.Timestamp(0, unit="s", tz="UTC")
        days[mask] = elapsed.dt.total_seconds() / SECONDS_PER_DAY
    has_short_year = np.array([not re.search(r"\d{4}", key) for key in keys], dtype=bool)
    has_short_year &= ~np.isnan(days)
    days[has_short_year] = _resolve_centuries(days[has_short_year], central_day)
    return days


def find_central_day(days: Floats) -> float:
    """Return the middle of the range of `days`, without placeholders such as 9999-12-31."""
    median = np.nanquantile(days, 0.5, method="lower")
    days = days[np.abs(days - median) < DAYS_PER_CENTURY]
    return float(days.min() + days.max()) / 2


def infer_day_first(keys: list[str], column_name: str, default: bool | None = None) -> bool | None:
    """Infer the field order of year-last dates, or return `default` if no date determines it.

    Raise LabError if the order is mixed, or if it is ambiguous and `default` is None.
    """
    matches = [match for key in keys if (match := _YEAR_LAST.fullmatch(key))]
    day_first = next((m[0] for m in matches if int(m[1]) > 12 >= int(m[3])), None)
    month_first = next((m[0] for m in matches if int(m[3]) > 12 >= int(m[1])), None)
    # Dot-separated dates are day first by convention.
    ambiguous = next((m[0] for m in matches if m[2] != "." and int(m[1]) != int(m[3])), None)
    is_determined = day_first or month_first
    if (day_first and month_first) or (ambiguous and not is_determined and default is None):
        examples = f"both {day_first} and {month_first}" if day_first else ambiguous
        raise LabError(
            f"Column {column_name!r} contains {examples}, so the day or the month could come "
            f"first. Write its dates as YYYY-MM-DD, or exclude it with {format_parameter('drop')}."
        )
    return not month_first if is_determined else default


def _resolve_centuries(days: Floats, central_day: float | None) -> Floats:
    """Without `central_day`, assign the centuries that minimise the range: 45 precedes 80."""
    if central_day is not None:
        return days - DAYS_PER_CENTURY * np.round((days - central_day) / DAYS_PER_CENTURY)
    sorted_days = np.sort(days)
    intervals = np.diff(sorted_days)
    if intervals.size and intervals.max() > DAYS_PER_CENTURY - np.ptp(sorted_days):
        return np.where(days > sorted_days[intervals.argmax()], days - DAYS_PER_CENTURY, days)
    return days
