"""Score rows that have no outcome yet, with the models that were evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evallab.arrays import Features, TargetValues
from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import ModelOutput, PredictionSet, tabulate_output
from evallab.datasets.second_table import apply_schema, report_missing_features
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.modeling.models import FittedModel
from evallab.parameters import format_parameter
from evallab.tables.table import Table
from evallab.text import format_count, format_items

RANGE_MARGIN = 0.25  # as a share of the training range
MAX_OUTSIDE_SHARE = 0.02  # a skewed feature puts a few new rows outside by chance


@dataclass(frozen=True, eq=False)
class NewRows:
    X: Features
    other_columns: dict[str, pd.Series]  # as text: identifiers, and any other non-feature
    diagnostics: tuple[Diagnostic, ...]


def encode_new_rows(training: Dataset, table: Table) -> NewRows:
    """Encode every row of `table` like `training`. The target column may be absent."""
    if training.schema is None:
        raise LabError(f"{training.name} is built in, so no other table can be encoded like it.")
    validate_column_positions(training, table)
    X, diagnostics = apply_schema(training.schema, table)
    diagnostics += report_missing_features(training, X, table.name)
    diagnostics += _report_extrapolation(training, X, table.name)
    used = {table.find_column(name) for name in (*training.feature_names, training.target.name)}
    used -= {table.find_column(name) for name in training.schema.identifier_names}
    other_columns = {name: table.read_text(name) for name in table.column_names if name not in used}
    message = f"Scored {format_count(len(X), 'row')} of {table.name} into new_predictions.csv."
    diagnostics.append(Diagnostic("new_rows_scored", Severity.INFO, message))
    return NewRows(X, other_columns, tuple(diagnostics))


def _report_extrapolation(training: Dataset, X: Features, table_name: str) -> list[Diagnostic]:
    """Warn of numeric features whose new values lie far outside the training range."""
    low, high = np.fmin.reduce(training.X), np.fmax.reduce(training.X)
    margin = RANGE_MARGIN * (high - low)
    counts = np.sum((low - margin > X) | (high + margin < X), axis=0)
    counts[list(training.categorical_indices)] = 0
    items = [
        f"{name!r} ({format_count(int(count), 'row')})"
        for name, count in zip(training.feature_names, counts, strict=True)
        if count > MAX_OUTSIDE_SHARE * len(X)
    ]
    if not items:
        return []
    message = (
        f"{table_name}: values lie far outside the training range in "
        f"{format_items(items, quote=False)}. No evaluated row supports those predictions. Check "
        f"the units, and leave out a date with {format_parameter('drop')}."
    )
    return [Diagnostic("new_rows_out_of_range", Severity.WARNING, message)]


def validate_column_positions(training: Dataset, table: Table) -> None:
    """Refuse a table without a header whose columns could be shifted against `training`'s."""
    names = list(training.other_columns.columns)
    without_last_target = names[:-1] if names[-1] == training.target.name else names
    if not table.has_header and table.column_names not in (names, without_last_target):
        raise LabError(
            f"{table.name} has no header and {format_count(len(table.column_names), 'column')}, "
            f"so they cannot be matched with the {len(names):,} of {training.name}. Give both "
            "files a header, or the same columns."
        )


def predict_new_rows(
    rows: NewRows, models: Mapping[str, FittedModel], predictions: PredictionSet
) -> pd.DataFrame:
    """Return each row's index and other columns, then each model's output and decision.

    `predictions` supplies the thresholds, so it must be that of the finished evaluation.
    """
    results, target = dict[str, TargetValues](), predictions.target
    for name, model in models.items():
        thresholds = predictions.outputs[name].thresholds
        output = ModelOutput(model.predict_values(rows.X), model.output_kind, thresholds)
        results |= tabulate_output(name, output, target)
        if target.classes:
            results[f"{name}_decision"] = target.decode(output.predict_labels())
    other_columns = {
        f"{name} (input)" if name in ("row", *results) else name: column.astype("str")
        for name, column in rows.other_columns.items()
    }
    return pd.DataFrame({"row": np.arange(len(rows.X)), **other_columns, **results})
