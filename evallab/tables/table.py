"""A DataFrame with its source's name, whose columns are found by the names that users type."""

import difflib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import pandas as pd

from evallab.arrays import Integers
from evallab.diagnostics import Diagnostic
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.cells import normalize_key
from evallab.text import format_items

MAX_COLUMNS = 5_000


@dataclass(frozen=True, eq=False)
class Table:
    """Numeric or text columns with unique names, and no empty rows."""

    name: str
    frame: pd.DataFrame
    decimal_mark: str | None = "."  # None if the file does not determine it
    has_header: bool = True
    diagnostics: tuple[Diagnostic, ...] = ()
    # Parses a numeric column again as text, indexed like `frame`. None if there is no source text.
    text_reader: Callable[[str], pd.Series] | None = field(default=None, repr=False)

    @property
    def column_names(self) -> list[str]:
        return list(self.frame.columns)

    def read_text(self, name: str) -> pd.Series:
        """Return a column as it was written, so that 1.1 and 1.10, or 007 and 7, stay distinct."""
        column = self.frame[name]
        is_parsed = not isinstance(column.dtype, pd.StringDtype)
        return self.text_reader(name) if self.text_reader and is_parsed else column

    def select_rows(self, indices: Integers, text_names: Collection[str] = ()) -> pd.DataFrame:
        """Return the rows at the increasing `indices`, with the columns `text_names` as text."""
        frame = self.frame.copy(deep=False)
        for name in text_names:
            frame[name] = self.read_text(name)
        return frame if len(indices) == len(frame) else frame.iloc[indices].reset_index(drop=True)

    def find_column(self, name: str) -> str | None:
        """Return the first column that matches `name`, ignoring case and whitespace, or None."""
        return next(iter(self._match_columns(name)), None)

    def resolve_column(self, name: str, parameter: str, *, allow_duplicate: bool = False) -> str:
        """Return the column that matches `name`, ignoring case and surrounding whitespace.

        Errors name `parameter`. `allow_duplicate` accepts the first of several identical names.
        """
        names, prefix = self.column_names, f"{format_parameter(parameter)}: {self.name}"
        matches = self._match_columns(name)
        if len(matches) > 1 or (matches and not allow_duplicate and f"{matches[0]} (2)" in names):
            raise LabError(f"{prefix} has two columns named {name!r}. Rename one.")
        if matches:
            return matches[0]
        if not self.has_header:
            hint = f"It has no header, so give a number from 1 to {names[-1]}."
        elif close_matches := difflib.get_close_matches(name, names, n=1):
            hint = f"Did you mean {close_matches[0]!r}?"
        else:
            hint = f"Its columns are {format_items(names, limit=25)}."
            if name.isdigit():
                hint += f" If those are data, set {format_parameter('no_header')}."
        raise LabError(f"{prefix} has no column {name!r}. {hint}")

    def _match_columns(self, name: str) -> list[str]:
        if name in self.frame.columns:
            return [name]
        key = normalize_key(name)
        return [column for column in self.frame if normalize_key(column) == key]


def validate_column_count(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise LabError(f"{name} has {count:,} columns; the limit is {MAX_COLUMNS:,}. Remove some.")
