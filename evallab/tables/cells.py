"""Normalise the text of cells, recognise missing values, and factorise a column."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evallab.arrays import Floats, Integers
from evallab.text import format_items

MISSING_MARKERS = frozenset(
    {"", "?", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "#null!", "\\n"}
)
# For columns of numbers or dates only: in a text column, "-" and "none" are valid categories.
NUMERIC_MISSING_MARKERS = MISSING_MARKERS.union(
    {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "none", "missing", "unknown"}
)

FULL_STOPS = ".\N{IDEOGRAPHIC FULL STOP}"
# Full-width ASCII and half-width kana. NFKC on all text would also convert 10² to 102.
_WIDTH_VARIANTS = re.compile("[\uff01-\uff9f]+")


@dataclass(frozen=True, eq=False)
class FactorizedColumn:
    """A column as its distinct values and one code per row."""

    codes: Integers  # an index into `keys` and `names`, or -1 for a missing value
    keys: list[str]  # the form in which values are compared
    names: list[str]  # the form in which values are displayed

    @property
    def counts(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.keys) + 1)[1:]

    def map_to_rows(self, values: Sequence[float] | Floats) -> Floats:
        """Expand one value per key to one value per row, with NaN for missing rows."""
        lookup: Floats = np.append(np.asarray(values, dtype=float), np.nan)  # code -1 selects NaN
        return lookup[self.codes]

    def format_counts(self) -> str:
        counts = self.counts
        order = np.argsort(-counts, kind="stable")
        return format_items([f"{self.names[i]!r} ({counts[i]:,})" for i in order], quote=False)


def factorize_column(column: pd.Series) -> FactorizedColumn:
    """Factorise by `normalize_key`. Keys are sorted, so codes do not depend on row order.

    A value that differs from another only by a trailing full stop is merged with it.
    """
    codes, values = pd.factorize(column)
    names = [normalize_text(value) for value in values.tolist()]
    keys = [name.casefold() for name in names]
    first_names = dict(zip(reversed(keys), reversed(names), strict=True))
    keys = [
        stem if key[-1:] in FULL_STOPS and (stem := key.rstrip(FULL_STOPS)) in first_names else key
        for key in keys
    ]
    sorted_keys = sorted(set(keys) - MISSING_MARKERS)
    key_indices = {key: index for index, key in enumerate(sorted_keys)}
    new_codes = np.array([*(key_indices.get(key, -1) for key in keys), -1], dtype=np.int64)
    sorted_names = [first_names[key] for key in sorted_keys]
    return FactorizedColumn(new_codes[codes], sorted_keys, sorted_names)


def normalize_text(value: object) -> str:
    """Collapse whitespace, fold full-width forms, and write an integer such as 1.0 or 1,00 as 1."""
    text = str(value)
    if not text.isascii():
        text = _WIDTH_VARIANTS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
        text = unicodedata.normalize("NFC", text)
    text = " ".join(text.split())
    if text.isdecimal() and not text.isascii():
        text = str(int(text))
    integer_match = text.endswith("0") and re.fullmatch(r"(-?\d+)(?:\.0+|,00?)", text)
    return integer_match[1] if integer_match else text


def normalize_key(value: object) -> str:
    """Return the case-insensitive form in which column names and labels are compared."""
    return normalize_text(value).casefold()
