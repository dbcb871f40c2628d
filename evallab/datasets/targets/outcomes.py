"""Encode the target column, and select the rows that have an outcome."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from evallab.arrays import Floats, Integers, TargetValues
from evallab.datasets.dataset import LabelEncoding, Target
from evallab.datasets.groups import encode_groups
from evallab.datasets.roles import ColumnRoles
from evallab.datasets.targets.labels import build_label_encoding, find_label_key, format_class_name
from evallab.datasets.targets.types import (
    MAX_CLASSES,
    MissingColumnFinder,
    infer_class_type,
    is_continuous,
    sort_classes,
    validate_class_count,
)
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import TargetType, format_parameter, validate_applicable
from evallab.tables.cells import FactorizedColumn, factorize_column
from evallab.tables.columns import parse_quantity
from evallab.tables.table import Table
from evallab.text import format_count, format_items


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The rows that have an outcome: a label that is in a class, or a number."""

    target: Target
    encoding: LabelEncoding
    y: TargetValues
    row_indices: Integers
    groups: Integers | None = None
    group_names: tuple[str, ...] = ()

    def select_rows(self, indices: Integers) -> Self:
        groups = None if self.groups is None else self.groups[indices]
        return replace(
            self, y=self.y[indices], row_indices=self.row_indices[indices], groups=groups
        )


def read_outcomes(
    table: Table,
    roles: ColumnRoles,
    positive: Sequence[object],
    negative: Sequence[object],
    target_type: TargetType | None,
    find_missing_columns: MissingColumnFinder | None = None,
) -> tuple[Outcomes, list[Diagnostic]]:
    """Return the outcomes in a table's target column, grouped by its group columns."""
    usage_hint = (
        f"{format_parameter('positive', 'LABEL')}, {format_parameter('negative', 'LABEL')}, "
        "or both to exclude the other rows"
    )
    outcomes, diagnostics = encode_outcomes(
        table.frame[roles.target],
        roles.target,
        positive,
        negative,
        usage_hint,
        target_type=target_type,
        decimal_mark=table.decimal_mark,
        find_missing_columns=find_missing_columns,
    )
    if roles.dropped:
        message = f"Not used as a feature or a model: {format_items(roles.dropped, limit=30)}."
        diagnostics.append(Diagnostic("columns_dropped", Severity.INFO, message))
    if roles.groups:
        outcomes, group_diagnostics = group_outcomes(table, outcomes, roles.groups)
        diagnostics += group_diagnostics
    return outcomes, diagnostics


def group_outcomes(
    table: Table, outcomes: Outcomes, names: Collection[str]
) -> tuple[Outcomes, list[Diagnostic]]:
    """Group the rows by the text of the columns `names`."""
    columns = {name: table.read_text(name).iloc[outcomes.row_indices] for name in names}
    groups, diagnostics = encode_groups(columns)
    return replace(outcomes, groups=groups, group_names=tuple(names)), diagnostics


def encode_outcomes(
    column: pd.Series,
    name: str,
    positive: Sequence[object],
    negative: Sequence[object],
    usage_hint: str,
    *,
    target_type: TargetType | None = None,
    decimal_mark: str | None = ".",
    find_missing_columns: MissingColumnFinder | None = None,
) -> tuple[Outcomes, list[Diagnostic]]:
    """Encode a target of `target_type`. Without one, `positive` or `negative` makes it binary."""
    if positive or negative:
        target_type = target_type or TargetType.BINARY
        validate_applicable(target_type, ["positive" if positive else "negative"])
    if target_type is TargetType.REGRESSION or (
        target_type is None and is_continuous(column, name, decimal_mark)
    ):
        return _read_quantities(column, Target(name, TargetType.REGRESSION, ()), decimal_mark)
    if target_type is TargetType.MULTICLASS and (count := column.nunique()) > 10 * MAX_CLASSES:
        validate_class_count(count, name)  # before the slow normalisation of every value
    labels = factorize_column(column)
    target_type = target_type or infer_class_type(labels, name, usage_hint, find_missing_columns)
    if target_type is TargetType.MULTICLASS:
        validate_class_count(len(labels.keys), name, min_count=2)  # models may know more classes
        order = sort_classes(labels, column)
        encoding = {labels.keys[index]: float(code) for code, index in enumerate(order)}
        classes = tuple(labels.names[index] for index in order)
    else:
        encoding = build_label_encoding(labels, name, positive, negative, usage_hint)
        classes = tuple(format_class_name(labels, encoding, code) for code in (0, 1))
    y = labels.map_to_rows([encoding[key] for key in labels.keys])
    return _select_outcomes(y, labels, Target(name, target_type, classes), encoding)


def apply_label_encoding(
    table: Table, name: str, target: Target, encoding: LabelEncoding
) -> tuple[Outcomes, list[Diagnostic]]:
    """Encode the column `name` of another table like the training table's target."""
    column = table.frame[name]
    if target.type is TargetType.REGRESSION:
        return _read_quantities(column, target, table.decimal_mark)
    labels = factorize_column(column)
    keys = [find_label_key(list(encoding), key) for key in labels.keys]
    prefix = f"Column {target.name!r} of {table.name}"
    if None in keys:
        raise LabError(
            f"{prefix} has the label {labels.names[keys.index(None)]!r}, which the training table "
            f"lacks. The training table's labels are {format_items(list(encoding))}."
        )
    codes = [encoding[str(key)] for key in keys]
    if len({code for code in codes if not np.isnan(code)}) < 2:
        expected = f"both {target.positive} and {target.negative}"
        raise LabError(
            f"{prefix} has {labels.format_counts() or 'no value'}. Evaluation needs rows of "
            f"{expected if target.is_binary else 'two or more classes'}."
        )
    return _select_outcomes(labels.map_to_rows(codes), labels, target, encoding)


def report_dropped_rows(code: str, count: int, row_count: int, reason: str) -> list[Diagnostic]:
    """Report `count` dropped rows, with a warning if they exceed 10% of `row_count`."""
    diagnostics = []
    if count:
        message = f"Left out {format_count(count, 'row')} {reason}."
        diagnostics.append(Diagnostic(code, Severity.INFO, message))
    if count > row_count / 10:
        fraction = f"{count:,} of {row_count:,} rows ({count / row_count:.0%})"
        message = f"{fraction} were left out: those {reason}."
        diagnostics.append(Diagnostic("many_rows_dropped", Severity.WARNING, message))
    return diagnostics


def _read_quantities(
    column: pd.Series, target: Target, decimal_mark: str | None
) -> tuple[Outcomes, list[Diagnostic]]:
    values, diagnostics = parse_quantity(column, target.name, decimal_mark)
    row_indices = np.flatnonzero(~np.isnan(values))
    y = values[row_indices]
    if not np.ptp(y):
        raise LabError(f"Column {target.name!r} is {y[0]:g} in every row, so nothing varies.")
    message = (
        f"Read {format_count(len(values), 'row')}. Column {target.name!r} is a regression target, "
        f"from {y.min():g} to {y.max():g} with a mean of {y.mean():.4g}."
    )
    return Outcomes(target, {}, y, row_indices), [
        Diagnostic("target_encoded", Severity.INFO, message),
        *diagnostics,
        *report_dropped_rows(
            "missing_outcomes", len(values) - len(y), len(values), "with no outcome"
        ),
    ]


def _select_outcomes(
    y: Floats, labels: FactorizedColumn, target: Target, encoding: LabelEncoding
) -> tuple[Outcomes, list[Diagnostic]]:
    row_indices = np.flatnonzero(~np.isnan(y))
    classes = (
        f"the positive class is {target.positive} ({format_count(np.sum(y == 1), 'row')}) and the "
        f"negative class is {target.negative} ({format_count(np.sum(y == 0), 'row')})"
        if target.is_binary
        else f"there are {len(labels.keys)} classes: {labels.format_counts()}"
    )
    message = f"Read {format_count(len(y), 'row')}. In column {target.name!r}, {classes}."
    missing_count = int(np.sum(labels.codes < 0))
    unassigned_count = len(y) - len(row_indices) - missing_count
    diagnostics = [
        Diagnostic("target_encoded", Severity.INFO, message),
        *report_dropped_rows("missing_outcomes", missing_count, len(y), "with no outcome"),
        *report_dropped_rows(
            "unassigned_labels", unassigned_count, len(y), "whose label is in neither class"
        ),
    ]
    return Outcomes(target, encoding, y[row_indices].astype(np.int64), row_indices), diagnostics
