"""Encode a table of test rows or new rows as the training table was encoded."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evallab.arrays import Features
from evallab.datasets.building import report_missing_values
from evallab.datasets.dataset import ColumnType, Dataset, FeatureSchema
from evallab.datasets.features.encoding import (
    encode_column,
    infer_column,
)
from evallab.datasets.subjects.detection import Subjects, find_subjects
from evallab.datasets.targets.outcomes import (
    Outcomes,
    apply_label_encoding,
    group_outcomes,
)
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.tables.table import Table
from evallab.text import format_items

MAX_MISSING_SHARE_INCREASE = 0.25


def build_test_dataset(training: Dataset, table: Table) -> Dataset:
    """Return the rows of `table` that have an outcome, encoded like `training`.

    The rows are grouped if `table` has the training table's group columns, or else an identifier
    that repeats. The group codes of the two data sets are unrelated: compare
    `other_columns[group_names]` to find shared subjects.
    """
    if training.schema is None:
        raise LabError(f"{training.name} is built in, so no other table can be encoded like it.")
    target_name = _match_columns(table, [training.target.name, *training.feature_names])[0]
    X, diagnostics = apply_schema(training.schema, table)
    outcomes, row_diagnostics = apply_label_encoding(
        table, target_name, training.target, training.schema.label_encoding
    )
    rows = outcomes.row_indices
    # From each group column's name in `table` to its name in `training`.
    renames = {match: name for name in training.group_names if (match := table.find_column(name))}
    if not training.group_names:
        subjects = _find_test_subjects(training, table, outcomes, X[rows])
        outcomes, group_diagnostics = subjects.outcomes, subjects.diagnostics
    elif len(renames) == len(training.group_names):
        outcomes, group_diagnostics = group_outcomes(table, outcomes, renames)
    else:
        message = (
            f"There is no column {format_items(training.group_names)}, so the rows were treated "
            "as independent."
        )
        group_diagnostics = [Diagnostic("missing_groups", Severity.WARNING, message)]
    dataset = replace(
        training,
        name=table.name,
        X=X[rows],
        y=outcomes.y,
        row_indices=rows,
        groups=outcomes.groups,
        group_names=tuple(renames.get(name, name) for name in outcomes.group_names),
        other_columns=table.select_rows(rows, outcomes.group_names).rename(columns=renames),
    )
    row_diagnostics += group_diagnostics + report_missing_values(dataset)
    diagnostics += _prefix_messages(row_diagnostics, table.name)
    diagnostics += report_missing_features(training, dataset.X, table.name)
    return replace(dataset, diagnostics=tuple(diagnostics))


def apply_schema(schema: FeatureSchema, table: Table) -> tuple[Features, list[Diagnostic]]:
    """Encode every row of `table` with the training table's column types and categories.

    Columns are matched by name, and others, such as the target, are ignored. An unseen category is
    counted in a warning. A missing or unparsable column raises LabError.
    """
    names = _match_columns(table, [column.name for column in schema.columns])
    encoded = [encode_column(table, *pair) for pair in zip(names, schema.columns, strict=True)]
    diagnostics = [*table.diagnostics, *(item for _, items in encoded for item in items)]
    X = np.array([values for values, _ in encoded]).T.copy()
    return X, _prefix_messages(diagnostics, table.name)


def report_missing_features(training: Dataset, X: Features, table_name: str) -> list[Diagnostic]:
    """Warn of features that are missing far more often in `X` than in the training rows."""
    shares = np.isnan(X).mean(axis=0)
    increases = shares - np.isnan(training.X).mean(axis=0)
    items = [
        f"{name!r} ({share:.0%})"
        for name, share, increase in zip(training.feature_names, shares, increases, strict=True)
        if increase > MAX_MISSING_SHARE_INCREASE
    ]
    if not items:
        return []
    message = (
        f"{table_name}: values are missing far more often than in the training rows in "
        f"{format_items(items, quote=False)}. The models predict without them."
    )
    return [Diagnostic("features_often_missing", Severity.WARNING, message)]


def _find_test_subjects(
    training: Dataset, table: Table, outcomes: Outcomes, X: Features
) -> Subjects:
    """Group a test table's rows by an identifier that repeats there, but not in `training`."""
    used = {table.find_column(name) for name in (*training.feature_names, training.target.name)}
    identifiers = []
    for name in (name for name in table.column_names if name not in used):
        with contextlib.suppress(LabError):  # an unused column must not abort the evaluation
            if infer_column(table, name).schema.type is ColumnType.IDENTIFIER:
                identifiers.append(name)
    return find_subjects(
        table,
        outcomes,
        identifiers=identifiers,
        candidates={},
        references=dict(zip(training.feature_names, X.T, strict=True)),
    )


def _match_columns(table: Table, names: Sequence[str]) -> list[str]:
    matches = [table.find_column(name) or "" for name in names]
    if missing := [name for name, match in zip(names, matches, strict=True) if not match]:
        raise LabError(
            f"{table.name} lacks columns of the training table: {format_items(missing)}. "
            f"Its columns are {format_items(table.column_names, limit=25)}."
        )
    return matches


def _prefix_messages(diagnostics: Sequence[Diagnostic], table_name: str) -> list[Diagnostic]:
    return [replace(item, message=f"{table_name}: {item.message}") for item in diagnostics]
