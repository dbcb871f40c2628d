"""Build a Dataset from a table of features and outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from evallab.datasets.dataset import ColumnSchema, ColumnType, Dataset, FeatureSchema
from evallab.datasets.features.encoding import (
    EncodedColumn,
    create_identifier_column,
    infer_column,
    report_column_types,
)
from evallab.datasets.features.leakage import screen_features
from evallab.datasets.roles import resolve_roles
from evallab.datasets.subjects.detection import find_subjects
from evallab.datasets.subjects.similarity import MIN_REPEATED_VALUES
from evallab.datasets.targets.outcomes import (
    read_outcomes,
)
from evallab.datasets.targets.types import validate_class_count
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import TargetType
from evallab.tables.table import Table
from evallab.text import format_count, format_items

MIN_OUTLIER_SCREEN_ROWS = 40


def build_dataset(
    table: Table,
    *,
    target: str | None,
    positive: Sequence[object] = (),
    negative: Sequence[object] = (),
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    groups: str | Sequence[str] | None = None,
    target_type: TargetType | None = None,
) -> Dataset:
    """Return the rows that have an outcome, with every usable column encoded as a feature.

    `target`, `drop` and `groups` name columns; `positive` and `negative` list labels of the target.
    `keep` names columns that are features even if they look like identifiers or leaks.
    The result's diagnostics start with the table's. Invalid input raises LabError.
    """
    roles = resolve_roles(table, target, drop, groups, keep)
    outcomes, diagnostics = read_outcomes(table, roles, positive, negative, target_type)
    if outcomes.target.type is TargetType.MULTICLASS:
        validate_class_count(len(outcomes.target.classes), roles.target)
    rows = outcomes.row_indices
    columns = {name: infer_column(table, name, name in roles.kept) for name in roles.remaining}
    values = {name: column.values[rows] for name, column in columns.items() if column.is_feature}
    subjects = find_subjects(
        table,
        outcomes,
        identifiers=_list_identifiers(columns),
        candidates={
            name: None if columns[name].schema.is_categorical else values[name]
            for name in values
            if name not in roles.kept and _can_identify_subjects(columns[name].schema)
        },
        references=values,
        allow_measurements=True,
    )
    columns |= {name: create_identifier_column(name) for name in subjects.identifier_names}
    type_diagnostics = report_column_types(columns)
    schemas = tuple(column.schema for column in columns.values() if column.is_feature)
    if not schemas:
        reasons = [diagnostic.message for diagnostic in type_diagnostics]
        raise LabError(
            " ".join([f"{table.name} has no column left to use as a feature.", *reasons])
        )
    group_names = subjects.outcomes.group_names
    identifier_names = tuple(dict.fromkeys([*group_names, *_list_identifiers(columns)]))
    dataset = Dataset(
        name=table.name,
        X=np.array([values[schema.name] for schema in schemas]).T.copy(),
        y=outcomes.y,
        feature_names=tuple(schema.name for schema in schemas),
        row_indices=rows,
        target=outcomes.target,
        categorical_indices=tuple(i for i, schema in enumerate(schemas) if schema.is_categorical),
        groups=subjects.outcomes.groups,
        group_names=group_names,
        schema=FeatureSchema(schemas, identifier_names, frozendict(outcomes.encoding)),
        other_columns=table.select_rows(rows, text_names=group_names),
    )
    diagnostics += [item for column in columns.values() for item in column.diagnostics]
    diagnostics += type_diagnostics + subjects.diagnostics + report_missing_values(dataset)
    diagnostics += _report_dominant_outcome(dataset)
    dataset = replace(dataset, diagnostics=(*table.diagnostics, *diagnostics))
    return screen_features(dataset, roles.kept)


def report_missing_values(dataset: Dataset) -> list[Diagnostic]:
    missing_counts = zip(dataset.feature_names, np.isnan(dataset.X).sum(axis=0), strict=True)
    items = [f"{name!r} ({count:,})" for name, count in missing_counts if count]
    if not items:
        return []
    message = f"Values are missing in {format_items(items, quote=False)}."
    return [Diagnostic("missing_feature_values", Severity.INFO, message)]


def _list_identifiers(columns: Mapping[str, EncodedColumn]) -> list[str]:
    return [name for name, column in columns.items() if column.schema.type is ColumnType.IDENTIFIER]


def _can_identify_subjects(schema: ColumnSchema) -> bool:
    return schema.type is ColumnType.NUMERIC or len(schema.category_codes) >= MIN_REPEATED_VALUES


def _report_dominant_outcome(dataset: Dataset) -> list[Diagnostic]:
    """Warn if one extreme value, such as a code 9999, gives most of a quantity's variance."""
    if dataset.target.classes or len(dataset.y) < MIN_OUTLIER_SCREEN_ROWS:
        return []
    squares = (dataset.y - dataset.y.mean()) ** 2
    is_extreme = dataset.y == dataset.y[squares.argmax()]
    if is_extreme.mean() > 0.05 or squares[is_extreme].sum() <= 0.8 * squares.sum():
        return []
    message = (
        f"The value {dataset.y[is_extreme][0]:g} of {dataset.target.name!r}, in "
        f"{format_count(int(is_extreme.sum()), 'row')}, gives over 80% of its variance, and so "
        "dominates every fit and squared error. If it is a code for missing, empty those cells."
    )
    return [Diagnostic("dominant_outcome", Severity.WARNING, message)]
