"""Build a PredictionSet from a table of outcomes and models' outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from evallab.arrays import Floats
from evallab.datasets.prediction_set import (
    SAVED_FOLD_COLUMN,
    SAVED_GROUP_COLUMN,
    PredictionSet,
    ThresholdArgument,
    validate_model_count,
)
from evallab.datasets.predictions.assembly import assemble_prediction_set
from evallab.datasets.predictions.binary import parse_scores
from evallab.datasets.predictions.binary_detection import ScoreColumns, detect_score_columns
from evallab.datasets.predictions.class_names import (
    find_named_label,
    has_tool_prefix,
)
from evallab.datasets.predictions.confidence import convert_confidence
from evallab.datasets.predictions.multiclass import align_class_outputs
from evallab.datasets.predictions.multiclass_detection import (
    expand_model_names,
    find_missing_columns,
    read_class_models,
)
from evallab.datasets.predictions.regression_detection import detect_value_columns
from evallab.datasets.predictions.stacking import unstack_models
from evallab.datasets.predictions.weka import (
    convert_weka_output,
    is_weka_output,
    remove_class_indices,
)
from evallab.datasets.roles import resolve_roles
from evallab.datasets.subjects.detection import Subjects, find_subjects
from evallab.datasets.subjects.identifiers import has_long_digit_strings, is_named_identifier
from evallab.datasets.subjects.similarity import MIN_REPEATED_VALUES
from evallab.datasets.targets.outcomes import Outcomes, read_outcomes
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import TargetType, format_parameter
from evallab.stats.folds import CV_VARIANCE_INFLATION
from evallab.tables.cells import normalize_key
from evallab.tables.columns import parse_quantity
from evallab.tables.dates import is_date
from evallab.tables.table import Table
from evallab.text import format_items, join_with_and


def build_prediction_set(
    table: Table,
    *,
    target: str | None,
    scores: Sequence[str] = (),
    positive: Sequence[object] = (),
    negative: Sequence[object] = (),
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    by: Sequence[str] = (),
    groups: str | Sequence[str] | None = None,
    threshold: ThresholdArgument = None,
    use_case: str = "balanced",
    cost_ratio: float | None = None,
    target_type: TargetType | None = None,
) -> PredictionSet:
    """Return the rows that have an outcome and an output from every model.

    `scores` names the models' columns; if it is empty, they are detected. `keep` names columns that
    are neither identifiers nor copies of the outcome, and `by` columns that are never detected as
    models. The result's diagnostics start with the table's. Invalid input raises LabError.
    """
    if is_weka_output(table):
        table = convert_weka_output(table)
        positive, negative = remove_class_indices(positive), remove_class_indices(negative)
    is_saved = _is_saved_output(table)
    saved_groups = {SAVED_GROUP_COLUMN} - set(map(table.find_column, (*drop, *keep)))
    if is_saved and not groups:
        groups = [name for name in table.column_names if name in saved_groups]
    roles = resolve_roles(table, target, drop, groups, keep)
    has_folds = is_saved and SAVED_FOLD_COLUMN in roles.remaining
    names = selectable = [
        name for name in roles.remaining if not (has_folds and name == SAVED_FOLD_COLUMN)
    ]
    if not scores:
        excluded = [*map(table.find_column, by), *(("row", SAVED_GROUP_COLUMN) if is_saved else ())]
        selectable = [name for name in names if name not in excluded]

    def find_missing(keys: list[str]) -> list[str] | None:
        # With two labels, a column that `scores` names is a binary model, whatever is beside it.
        named = [name for name in map(table.find_column, scores) if name and len(keys) == 2]
        return find_missing_columns(table, named or selectable, keys, allow_zeros=is_saved)

    outcomes, diagnostics = read_outcomes(
        table, roles, positive, negative, target_type, find_missing
    )
    if outcomes.target.type is TargetType.MULTICLASS:
        named = _resolve_scores(table, expand_model_names(table, scores, names, outcomes), names)
        models = read_class_models(
            table,
            named or selectable,
            outcomes,
            is_selection=bool(named),
            allow_zeros=is_saved or bool(named),
        )
        validate_model_count(len(models.outputs))
        outcomes, columns = align_class_outputs(models.outputs, outcomes)
        selected, score_diagnostics = models.column_names, models.diagnostics
    else:
        columns, score_diagnostics = _read_models(table, scores, selectable, outcomes, threshold)
        selected = list(columns)
    diagnostics += score_diagnostics
    other_names = [
        name
        for name in names
        if name not in (*selected, *roles.kept) and not find_named_label(name, outcomes.encoding)
    ]
    outcomes, columns, stack_diagnostics = unstack_models(table, other_names, outcomes, columns)
    subjects = _find_subjects(table, outcomes, columns, other_names)
    diagnostics += stack_diagnostics + subjects.diagnostics
    if not scores and (ignored := [name for name in selectable if name not in selected]):
        message = (
            f"Not taken as models: {format_items(ignored)}. "
            f"Use {format_parameter('scores')} to choose."
        )
        diagnostics.append(Diagnostic("columns_ignored", Severity.INFO, message))
    predictions = assemble_prediction_set(
        table.name, subjects.outcomes, columns, threshold, use_case, cost_ratio, keep=roles.kept
    )
    if has_folds:
        predictions = _restore_folds(predictions, table)
    return replace(
        predictions,
        other_columns=table.select_rows(predictions.row_indices),
        diagnostics=(*table.diagnostics, *diagnostics, *predictions.diagnostics),
    )


def _restore_folds(predictions: PredictionSet, table: Table) -> PredictionSet:
    """Give saved cross-validated predictions the variances of the run that wrote them."""
    column = table.frame[SAVED_FOLD_COLUMN].iloc[predictions.row_indices]
    message = (
        f"Column {SAVED_FOLD_COLUMN!r} marks cross-validated predictions, so variances are "
        f"multiplied by at least {CV_VARIANCE_INFLATION:g}."
    )
    diagnostic = Diagnostic("saved_folds_detected", Severity.INFO, message)
    return replace(
        predictions,
        fold_indices=column.factorize(sort=True, use_na_sentinel=False)[0],
        variance_inflation=CV_VARIANCE_INFLATION,
        diagnostics=(*predictions.diagnostics, diagnostic),
    )


def _is_saved_output(table: Table) -> bool:
    """Return whether `table` is evallab's own predictions.csv."""
    return table.column_names[:2] == ["row", "y_true"]


def _read_models(
    table: Table,
    scores: Sequence[str],
    names: list[str],
    outcomes: Outcomes,
    threshold: ThresholdArgument,
) -> tuple[dict[str, Floats], list[Diagnostic]]:
    """Return the models that have one column each: those of a binary or continuous target."""
    validate_model_count(len(scores))
    selected, diagnostics = _select_score_columns(table, scores, names, outcomes)
    validate_model_count(len(selected))
    columns = {}
    for name, values in selected.items():
        if values is None:
            values, score_diagnostics = _read_scores(table, name, names, outcomes, threshold)
            diagnostics += score_diagnostics
        columns[name] = values
    return columns, diagnostics


def _select_score_columns(
    table: Table, scores: Sequence[str], names: list[str], outcomes: Outcomes
) -> tuple[ScoreColumns, list[Diagnostic]]:
    if scores:
        return dict.fromkeys(_resolve_scores(table, scores, names)), []
    # Detection would miss a saved model that outputs only 0 and 1, as a calibrated one can.
    if _is_saved_output(table) and names:
        message = f"Took as models: {format_items(names)}."
        diagnostic = Diagnostic("saved_predictions_detected", Severity.INFO, message)
        return dict.fromkeys(names), [diagnostic]
    if outcomes.target.is_binary:
        return detect_score_columns(table, names, outcomes)
    value_names, diagnostics = detect_value_columns(table, names)
    return dict.fromkeys(value_names), diagnostics


def _resolve_scores(table: Table, scores: Sequence[str], available_names: list[str]) -> list[str]:
    names = [table.resolve_column(name, "scores") for name in scores]
    for name in names:
        if name not in available_names or names.count(name) > 1:
            parameters = join_with_and(
                map(format_parameter, ("scores", "target", "drop", "groups"))
            )
            raise LabError(f"Column {name!r} is named twice among {parameters}. Name it once.")
    return names


def _read_scores(
    table: Table, name: str, names: Sequence[str], outcomes: Outcomes, threshold: ThresholdArgument
) -> tuple[Floats, list[Diagnostic]]:
    column = table.frame[name].iloc[outcomes.row_indices]
    if not outcomes.target.is_binary:
        return parse_quantity(column, name, table.decimal_mark)
    values, diagnostics = parse_scores(
        column, name, outcomes.encoding, table.decimal_mark, threshold
    )
    label = find_named_label(name, outcomes.encoding) if has_tool_prefix(name) else None
    if label is not None and outcomes.encoding[label] == 0:
        message = (
            f"By name, {name!r} is the probability of {label!r}, which is not the positive class."
        )
        diagnostics.append(Diagnostic("negative_class_scores", Severity.WARNING, message))
    values, confidence_diagnostics = convert_confidence(table, name, values, names, outcomes)
    return values, diagnostics + confidence_diagnostics


def _find_subjects(
    table: Table, outcomes: Outcomes, scores: Mapping[str, Floats], names: Sequence[str]
) -> Subjects:
    """Search the columns `names` for a subject identifier, unless the rows are grouped already."""
    identifiers = []
    candidates: dict[str, Floats | None] = {}
    for name in names if outcomes.groups is None else ():
        column = table.frame[name].iloc[outcomes.row_indices]
        is_numeric = column.dtype.kind in "iuf"
        values = column.to_numpy(dtype=float, na_value=np.nan) if is_numeric else None
        is_long = values is not None and has_long_digit_strings(table, name, values)
        distinct_count = column.nunique()
        if is_long or is_named_identifier(name, distinct_count, len(column)):
            identifiers.append(name)
        elif MIN_REPEATED_VALUES <= distinct_count < column.count() and (
            is_numeric or not is_date(normalize_key(column.dropna().iloc[0]))
        ):
            candidates[name] = values
    return find_subjects(
        table,
        outcomes,
        identifiers=identifiers,
        candidates=candidates,
        # A matrix of class probabilities is represented by its first column.
        references={name: each.reshape(len(each), -1)[:, 0] for name, each in scores.items()},
    )
