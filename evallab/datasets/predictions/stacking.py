"""Find models whose predictions are stacked in one column, and align their rows."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from evallab.arrays import Floats, Integers, Labels
from evallab.datasets.prediction_set import MAX_MODELS, validate_model_count
from evallab.datasets.subjects.identifiers import ROW_KEY_NAMES, has_identifier_name, is_fold_label
from evallab.datasets.targets.labels import encode_predicted_labels
from evallab.datasets.targets.outcomes import Outcomes
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.table import Table
from evallab.text import format_count, format_items

_MODEL_NAME = re.compile(
    r"(?i)\.config|wflow_id|(model|algorithm|classifier|learner|estimator)([\W_]?(name|id|type))?"
)


def unstack_models(
    table: Table, names: Sequence[str], outcomes: Outcomes, scores: dict[str, Floats]
) -> tuple[Outcomes, dict[str, Floats], list[Diagnostic]]:
    """Return the scores of each stacked model, if any, with the outcomes of the first one's rows.

    `names` are the columns that are not scores. Raise LabError if the rows cannot be paired.
    """
    frame = table.select_rows(outcomes.row_indices)
    fold_names = [name for name in names if is_fold_label(name, frame[name])]
    model_columns = [
        name for name in names if _MODEL_NAME.fullmatch(name) and frame[name].nunique() > 1
    ]
    other_names = [name for name in names if name not in (*fold_names, *model_columns)]
    row_keys = [name for name in (*outcomes.group_names, *names) if name in ROW_KEY_NAMES]
    subject_names = row_keys or [*outcomes.group_names, *filter(has_identifier_name, other_names)]
    if row_keys and not {".config", "wflow_id"} & set(model_columns):
        model_columns += _find_tuning_columns(frame, other_names, row_keys + fold_names, outcomes)
    if not model_columns:
        if not subject_names:
            _reject_repeated_blocks(frame, other_names, outcomes.y)
        return outcomes, scores, []
    # Models may use different folds, in which case the subject alone pairs the rows.
    models = _pair_rows(
        frame, model_columns, [subject_names + fold_names, subject_names], outcomes.y
    )
    validate_model_count(len(models) * len(scores))
    unstacked = {
        model if len(scores) == 1 else f"{model} {name}": values[rows]
        for model, rows in models.items()
        for name, values in scores.items()
    }
    outcomes = outcomes.select_rows(next(iter(models.values())))
    message = (
        f"By {format_items(model_columns)}, the file stacks {len(models)} models with "
        f"{format_count(len(outcomes.y), 'row')} each: {format_items(list(models))}."
    )
    return outcomes, unstacked, [Diagnostic("models_unstacked", Severity.INFO, message)]


def _pair_rows(
    frame: pd.DataFrame, model_columns: list[str], key_candidates: list[list[str]], y: Labels
) -> dict[str, Integers]:
    """Return each model's row indices, aligned by the first candidate key that all models share."""
    models = frame.groupby(model_columns, sort=False, dropna=False).indices
    if len(models) > MAX_MODELS:
        raise LabError(
            f"{format_items(model_columns)} name {len(models):,} models; the limit is "
            f"{MAX_MODELS}. Export only the models to compare. If these columns do not name "
            f"models, leave them out with {format_parameter('drop')}."
        )
    for key_names in key_candidates:
        keys = _encode_keys(frame, key_names)
        rows = [indices[np.argsort(keys[indices], kind="stable")] for indices in models.values()]
        if all(
            np.array_equal(values[indices], values[rows[0]])
            for indices in rows
            for values in (keys, y)
        ):
            order = np.argsort(rows[0])
            return {
                _format_model_name(model_columns, values): indices[order]
                for values, indices in zip(models, rows, strict=True)
            }
    raise LabError(
        f"{format_items(model_columns)} seems to name {len(models)} stacked models, but they do "
        "not have the same rows and outcomes, so they cannot be compared. Export the same rows "
        f"for each, and name the row identifier with {format_parameter('groups')}. To evaluate "
        f"all rows as one model, add {format_parameter('drop', ' '.join(model_columns))}."
    )


def _encode_keys(frame: pd.DataFrame, names: Sequence[str]) -> Integers:
    if not names:
        return np.zeros(len(frame), dtype=np.int64)
    return np.asarray(frame.groupby(list(names), sort=False, dropna=False).ngroup())


def _find_tuning_columns(
    frame: pd.DataFrame, names: Sequence[str], key_names: Sequence[str], outcomes: Outcomes
) -> list[str]:
    """Return the columns that vary between the predictions for one row in one resample."""
    keys = _encode_keys(frame, key_names)
    if keys.max() + 1 == len(keys):
        return []
    return [
        name
        for name in names
        if 1 < frame[name].nunique() <= np.bincount(keys).max()
        and frame[name].groupby(keys).nunique().min() > 1
        and not (
            name in ("pred", ".pred_class", "response")
            and encode_predicted_labels(frame[name], outcomes.encoding) is not None
        )
    ]


def _reject_repeated_blocks(frame: pd.DataFrame, names: Sequence[str], y: Labels) -> None:
    """Raise LabError if each value of a column has the same irregular sequence of outcomes."""
    for name in names:
        if frame[name].iloc[:1_000].nunique() > MAX_MODELS:
            continue
        blocks = [y[rows] for rows in frame.groupby(name, sort=False).indices.values()]
        if len(blocks) < 2 or not all(np.array_equal(block, blocks[0]) for block in blocks):
            continue
        # A sorted or periodic sequence can repeat by design.
        run_lengths = np.diff(np.flatnonzero(np.diff(blocks[0])))
        is_irregular = len(set(run_lengths)) >= 3 or (y % 1).any()
        if len(run_lengths) >= 10 and is_irregular:
            raise LabError(
                f"Each value of {name!r} has the same outcomes in the same order, so the rows "
                "repeat. If it names models, rename it to 'model'. If it numbers repeats, add a "
                f"row identifier and name that with {format_parameter('groups')}. If the rows are "
                f"independent, add {format_parameter('drop', name)}."
            )


def _format_model_name(column_names: Sequence[str], values: object) -> str:
    """Return "forest" for a column that names models, and "cp=0.01" for a tuning parameter."""
    pairs = zip(column_names, values if isinstance(values, tuple) else (values,), strict=True)
    return " ".join(
        value if isinstance(value, str) and _MODEL_NAME.fullmatch(name) else f"{name}={value}"
        for name, value in pairs
    )
