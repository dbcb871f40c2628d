"""Parse a column as numbers, with units, percentages, detection limits and a few invalid values."""

import re
import statistics

import numpy as np
import pandas as pd

from evallab.arrays import Floats
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.tables.cells import NUMERIC_MISSING_MARKERS, FactorizedColumn
from evallab.tables.numbers import (
    AMBIGUOUS_NUMBER,
    count_numbers,
    infer_decimal_mark,
    parse_censored_number,
    parse_number,
    remove_comparator,
)
from evallab.text import format_count, format_items

MAX_MAGNITUDE = 1e38  # scikit-learn's trees use float32
SAMPLE_SIZE = 500  # the number of values from which a column's type is inferred
_NUMBER_WITH_UNIT = re.compile(r"-?[\d.,]+ ([^\d\s%]\S*)\s*")  # such as 70 kg
_INFINITY = re.compile(r"(?i)[+-]?(inf|infinity|∞)")


def parse_numeric_column(
    column: pd.Series,
    name: str,
    decimal_mark: str | None,
    *,
    is_required: bool = False,
    max_magnitude: float = MAX_MAGNITUDE,
) -> tuple[Floats | None, list[Diagnostic]]:
    """Return the values, with NaN where missing or invalid, or None for a non-numeric column.

    With `is_required`, the column is known to be numeric, and None means that no value is valid.
    """
    if column.dtype.kind in "iuf":
        values: Floats = column.to_numpy(dtype=float, na_value=np.nan)
        if (is_too_large := np.abs(values) > max_magnitude).any():
            examples = [str(values[is_too_large][0])]
            diagnostic = report_invalid_values(name, int(is_too_large.sum()), examples)
            return np.where(is_too_large, np.nan, values), [diagnostic]
        return values, []
    sample = _sample_texts(column)
    diagnostics = []
    if (unit := _find_sample_unit(sample)) and unit != "%":
        message = f"The unit {unit!r} was taken off the numbers in {name!r}."
        diagnostics.append(Diagnostic("unit_removed", Severity.INFO, message))
        column = column.astype("str").str.strip().str.removesuffix(unit)
        sample = _sample_texts(column)
    elif not is_required and 5 * count_numbers(sample) < len(sample):
        return None, []
    # Not `factorize_column`, whose normalisation would convert 1.000 to 1.
    codes, unique_values = pd.factorize(column)
    texts = [str(value).strip() for value in unique_values.tolist()]
    factorized = FactorizedColumn(codes, texts, texts)
    decimal_mark = infer_decimal_mark(sample) or decimal_mark
    parsed, parse_diagnostics = _parse_texts(texts, name, decimal_mark)
    diagnostics += parse_diagnostics
    # Without an exact value, <40 and >60 are the names of bands.
    if is_required or not np.isnan(parsed).all():
        parsed, limit_diagnostics = _substitute_limits(parsed, factorized, name, decimal_mark)
        diagnostics += limit_diagnostics
    parsed[np.abs(parsed) > max_magnitude] = np.nan
    result, expand_diagnostics = expand_parsed_values(
        parsed, factorized, name, is_required=is_required
    )
    return result, expand_diagnostics if result is None else diagnostics + expand_diagnostics


def parse_quantity(
    column: pd.Series, name: str, decimal_mark: str | None
) -> tuple[Floats, list[Diagnostic]]:
    """Return a continuous target or its predictions, with NaN where missing or unreadable."""
    values, diagnostics = parse_numeric_column(column, name, decimal_mark)
    if values is None or np.isnan(values).all():
        examples = format_items([str(value) for value in column.dropna().unique()[:5]])
        raise LabError(
            f"Regression needs numbers in {name!r}, which "
            f"{f'holds {examples}' if examples else 'is empty'}."
        )
    return values, diagnostics


def find_unit(column: pd.Series) -> str | None:
    """Return the suffix that most numbers of a text column have, such as "kg" or "%"."""
    return None if column.dtype.kind in "iuf" else _find_sample_unit(_sample_texts(column))


def expand_parsed_values(
    parsed: Floats, column: FactorizedColumn, name: str, *, is_required: bool = False
) -> tuple[Floats | None, list[Diagnostic]]:
    """Map one parsed value per key to the rows. Return None if too many failed to parse."""
    is_valid, counts = ~np.isnan(parsed), column.counts
    invalid_indices = [
        index
        for index in np.flatnonzero(~is_valid)
        if column.keys[index].casefold() not in NUMERIC_MISSING_MARKERS
    ]
    examples = [column.names[index] for index in invalid_indices]
    valid_count, invalid_count = int(counts[is_valid].sum()), int(counts[invalid_indices].sum())
    # An ordinal scale such as 0, 1, 2, 3+ is categorical.
    is_ordinal = invalid_count > max(2, valid_count / 20) and is_valid.sum() <= 10
    if not valid_count and (invalid_count or not is_required):
        return None, []
    if not is_required and (valid_count <= invalid_count or is_ordinal):
        message = (
            f"Column {name!r} was read as text: beside its numbers or dates it holds "
            f"{format_items(examples, limit=3)}."
        )
        return None, [Diagnostic("mixed_column_read_as_text", Severity.WARNING, message)]
    diagnostics = [report_invalid_values(name, invalid_count, examples)] if invalid_count else []
    return column.map_to_rows(parsed), diagnostics


def report_invalid_values(name: str, count: int, examples: list[str]) -> Diagnostic:
    message = (
        f"Column {name!r} has {format_count(count, 'unreadable value')}, treated as missing: "
        f"{format_items(examples, limit=3)}."
    )
    return Diagnostic("invalid_values", Severity.WARNING, message)


def _sample_texts(column: pd.Series) -> list[str]:
    """Return evenly spaced values, without missing markers and comparators."""
    present = column.dropna()
    return [
        remove_comparator(text)
        for text in map(str, present.iloc[:: len(present) // SAMPLE_SIZE + 1])
        if text.strip().casefold() not in NUMERIC_MISSING_MARKERS
    ]


def _find_sample_unit(sample: list[str]) -> str | None:
    units = [match[1] for text in sample if (match := _NUMBER_WITH_UNIT.fullmatch(text))]
    units += ["%" for text in sample if text.rstrip().endswith("%")]
    if units and units.count(unit := statistics.mode(units)) >= 0.7 * len(sample):
        return unit
    return None


def _parse_texts(
    texts: list[str], name: str, decimal_mark: str | None
) -> tuple[Floats, list[Diagnostic]]:
    ambiguous_texts = (text for text in texts if "," in text and AMBIGUOUS_NUMBER.fullmatch(text))
    if decimal_mark is None and (example := next(ambiguous_texts, None)):
        raise LabError(
            f"In column {name!r}, the comma in {example} could mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    parsed = np.array([parse_number(text, decimal_mark or ".") for text in texts], dtype=float)
    for index in np.flatnonzero(np.isnan(parsed)):
        if _INFINITY.fullmatch(texts[index]):
            parsed[index] = -np.inf if texts[index].startswith("-") else np.inf
    is_percentage = np.array([text.endswith("%") for text in texts], dtype=bool)
    if not is_percentage.any():
        return parsed, []
    if (plain_indices := np.flatnonzero(~is_percentage & (parsed > 1))).size:
        raise LabError(
            f"Column {name!r} mixes percentages with plain numbers such as "
            f"{texts[plain_indices[0]]}. Write all of them one way."
        )
    message = f"The percentages in {name!r} were divided by 100."
    return parsed, [Diagnostic("percentages_converted", Severity.INFO, message)]


def _substitute_limits(
    parsed: Floats, column: FactorizedColumn, name: str, decimal_mark: str | None
) -> tuple[Floats, list[Diagnostic]]:
    substitutes = {
        index: value
        for index in np.flatnonzero(np.isnan(parsed))
        if (value := parse_censored_number(column.keys[index], decimal_mark or ".")) is not None
    }
    if not substitutes:
        return parsed, []
    indices, result = list(substitutes), parsed.copy()
    result[indices] = list(substitutes.values())
    items = [f"{column.keys[index]!r} as {value:g}" for index, value in substitutes.items()]
    message = (
        f"Column {name!r} has {format_count(column.counts[indices].sum(), 'value')} at a "
        f"detection limit. Read {format_items(items, quote=False, limit=4)}."
    )
    return result, [Diagnostic("detection_limits_substituted", Severity.INFO, message)]
