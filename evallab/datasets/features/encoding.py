"""Infer each column's type, and encode columns as features. The target is never an input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evallab.arrays import Floats
from evallab.datasets.dataset import ColumnSchema, ColumnType
from evallab.datasets.subjects.identifiers import is_numeric_identifier, is_text_identifier
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.tables.cells import FULL_STOPS, FactorizedColumn, factorize_column
from evallab.tables.columns import (
    SAMPLE_SIZE,
    expand_parsed_values,
    find_unit,
    parse_numeric_column,
)
from evallab.tables.dates import find_central_day, infer_day_first, is_date, parse_dates
from evallab.tables.table import Table
from evallab.text import format_count, format_items

MAX_CATEGORIES = 50

# The code and message prefix of each type's diagnostic, in the order in which they are reported.
_TYPE_DIAGNOSTICS = {
    ColumnType.IDENTIFIER: (
        "identifiers_dropped",
        "Left out as identifiers, which say nothing about new rows",
    ),
    ColumnType.CONSTANT: ("constants_dropped", "Left out because they are empty or never vary"),
    ColumnType.DATE: ("dates_converted", "Dates became days since 1970"),
    ColumnType.CATEGORICAL: ("categories_encoded", "Read as categories"),
    ColumnType.POOLED_CATEGORICAL: (
        "rare_categories_pooled",
        f"Rare categories were pooled, to leave at most {MAX_CATEGORIES} a column",
    ),
}


@dataclass(frozen=True, eq=False)
class EncodedColumn:
    schema: ColumnSchema
    values: Floats  # one per row of the table; empty for an identifier
    diagnostics: Sequence[Diagnostic] = ()

    @property
    def is_feature(self) -> bool:
        return self.schema.type not in (ColumnType.IDENTIFIER, ColumnType.CONSTANT)


def create_identifier_column(name: str) -> EncodedColumn:
    return EncodedColumn(ColumnSchema(name, ColumnType.IDENTIFIER), np.empty(0))


def infer_column(table: Table, name: str, is_kept: bool = False) -> EncodedColumn:
    """Infer the type of a column, and encode it. With `is_kept`, it is never an identifier."""
    column = table.frame[name]
    values, diagnostics = parse_numeric_column(column, name, table.decimal_mark)
    if values is not None:
        if not is_kept and is_numeric_identifier(table, name, values[~np.isnan(values)]):
            return create_identifier_column(name)
        schema = ColumnSchema(name, ColumnType.NUMERIC, unit=find_unit(column))
    else:
        factorized = factorize_column(column)
        sample = factorized.keys[:: len(factorized.keys) // SAMPLE_SIZE + 1]
        if 2 * sum(map(is_date, sample)) > len(sample):
            day_first = infer_day_first(factorized.keys, name)
            days = parse_dates(factorized.keys, day_first)
            values, date_diagnostics = expand_parsed_values(days, factorized, name)
            diagnostics += date_diagnostics
        if values is not None:
            schema = ColumnSchema(
                name, ColumnType.DATE, day_first=day_first, central_day=find_central_day(days)
            )
        elif not is_kept and is_text_identifier(name, factorized):
            return create_identifier_column(name)
        else:
            schema = _infer_categories(factorized, name)
            values, _ = _encode_categories(factorized, schema)
    if np.isnan(values).all() or (values == values[0]).all():
        schema = ColumnSchema(name, ColumnType.CONSTANT)
    return EncodedColumn(schema, values, diagnostics)


def encode_column(table: Table, name: str, schema: ColumnSchema) -> tuple[Floats, list[Diagnostic]]:
    """Encode the column `name` of `table` as the training table's column was encoded."""
    column = table.frame[name]
    if schema.is_categorical:
        # As text, because this table may have only the codes that look like numbers, such as 01.
        return _encode_categories(factorize_column(table.read_text(name)), schema)
    if schema.type is ColumnType.DATE:
        factorized = factorize_column(column)
        day_first = infer_day_first(factorized.keys, name, default=schema.day_first)
        days = parse_dates(factorized.keys, day_first, schema.central_day)
        values, diagnostics = expand_parsed_values(days, factorized, name, is_required=True)
    else:
        values, diagnostics = parse_numeric_column(
            column, name, table.decimal_mark, is_required=True
        )
    if values is None:
        raise LabError(
            f"Column {name!r} is {schema.type.name.lower()} in the training table, but in "
            f"{table.name} its values are {factorize_column(column).format_counts()}."
        )
    unit = find_unit(column) if schema.type is ColumnType.NUMERIC else None
    # A bare number has the training table's unit, but 12 may mean 12% or 1200%.
    is_bare_percentage = (schema.unit, unit) == ("%", None) and (values > 1).any()
    if is_bare_percentage or (unit != schema.unit and unit and (schema.unit or unit == "%")):
        raise LabError(
            f"The unit of column {name!r} is {schema.unit or 'absent'} in the training table and "
            f"{unit or 'absent'} in {table.name}. Write both in one unit."
        )
    return values, diagnostics


def report_column_types(columns: Mapping[str, EncodedColumn]) -> list[Diagnostic]:
    return [
        Diagnostic(code, Severity.INFO, f"{prefix}: {format_items(names, limit=30)}.")
        for column_type, (code, prefix) in _TYPE_DIAGNOSTICS.items()
        if (names := [name for name in columns if columns[name].schema.type is column_type])
    ]


def _infer_categories(column: FactorizedColumn, name: str) -> ColumnSchema:
    if len(column.keys) <= MAX_CATEGORIES:
        codes = frozendict({key: code for code, key in enumerate(column.keys)})
        return ColumnSchema(name, ColumnType.CATEGORICAL, category_codes=codes)
    pooled_code = MAX_CATEGORIES - 1
    frequent_indices = np.sort(np.argsort(-column.counts, kind="stable")[:pooled_code])
    frequent_codes = {column.keys[index]: code for code, index in enumerate(frequent_indices)}
    codes = frozendict(dict.fromkeys(column.keys, pooled_code) | frequent_codes)
    return ColumnSchema(
        name, ColumnType.POOLED_CATEGORICAL, category_codes=codes, pooled_code=pooled_code
    )


def _encode_categories(
    column: FactorizedColumn, schema: ColumnSchema
) -> tuple[Floats, list[Diagnostic]]:
    """Give an unseen category the pooled code, or NaN if there is none."""
    known = {key.rstrip(FULL_STOPS): code for key, code in schema.category_codes.items()}
    codes = np.array([known.get(key.rstrip(FULL_STOPS), np.nan) for key in column.keys], float)
    unseen_indices = np.flatnonzero(np.isnan(codes))
    if not unseen_indices.size:
        return column.map_to_rows(codes), []
    if schema.pooled_code is not None:
        codes[unseen_indices] = schema.pooled_code
    counts = column.counts
    items = [f"{column.names[index]!r} ({counts[index]:,})" for index in unseen_indices]
    message = (
        f"Column {schema.name!r} has {format_count(counts[unseen_indices].sum(), 'row')} "
        "with a category that the training table lacks, treated as "
        f"{'missing' if schema.pooled_code is None else 'rare'}: "
        f"{format_items(items, quote=False, limit=5)}."
    )
    return column.map_to_rows(codes), [Diagnostic("unseen_categories", Severity.WARNING, message)]
