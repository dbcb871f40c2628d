"""Build a PredictionSet from lists, arrays or Series."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evallab.arrays import Floats
from evallab.datasets.arguments import (
    convert_named_arguments,
    convert_to_array,
    convert_to_series,
    list_labels,
    validate_row_alignment,
)
from evallab.datasets.groups import encode_groups
from evallab.datasets.prediction_set import PredictionSet, ThresholdArgument, validate_model_count
from evallab.datasets.predictions.assembly import assemble_prediction_set
from evallab.datasets.predictions.binary import parse_scores
from evallab.datasets.predictions.multiclass import (
    MAX_SUM_TOLERANCE,
    ClassOutput,
    align_class_outputs,
    read_predicted_labels,
)
from evallab.datasets.predictions.multiclass_detection import read_class_models
from evallab.datasets.targets.outcomes import Outcomes, encode_outcomes
from evallab.diagnostics import Diagnostic
from evallab.errors import LabError
from evallab.parameters import TargetType, format_parameter
from evallab.tables.columns import parse_quantity
from evallab.tables.frames import convert_frame, convert_to_pandas
from evallab.text import format_items


def convert_predictions(
    y_true: ArrayLike,
    scores: Mapping[str, ArrayLike],
    *,
    positive: object = None,
    threshold: ThresholdArgument = None,
    use_case: str = "balanced",
    cost_ratio: float | None = None,
    groups: ArrayLike | None = None,
    by: Mapping[str, ArrayLike] | None = None,
    target_type: TargetType | None = None,
) -> PredictionSet:
    """Match `y_true`, each model's scores, `groups` and `by` by position.

    `scores` and `by` may also be pandas or Polars DataFrames. `positive` is one label or a
    collection of labels. The columns of `by` become `other_columns`. Invalid input raises LabError.
    """
    models = convert_named_arguments(scores, "scores", '{"my model": y_prob}')
    validate_model_count(len(models))
    subgroups = {} if by is None else convert_named_arguments(by, "by", '{"sex": sex}')
    model_arguments = {f"scores[{name!r}]": values for name, values in models.items()}
    arguments = {
        "y_true": y_true,
        **model_arguments,
        **({} if groups is None else {"groups": groups}),
        **{f"by[{name!r}]": values for name, values in subgroups.items()},
    }
    widths = {name: _count_columns(values, name) for name, values in model_arguments.items()}
    columns = {
        name: convert_to_series(values, name)
        for name, values in arguments.items()
        if widths.get(name, 1) == 1
    }

    def find_missing_columns(keys: list[str]) -> list[str] | None:
        if len(keys) > 2:
            return [] if max(widths.values()) >= len(keys) else None
        matrices = (model_arguments[name] for name, width in widths.items() if width > 2)
        return [] if any(map(_is_distribution, matrices)) else None

    alignment_diagnostics = validate_row_alignment(arguments)
    usage_hint = f"{format_parameter('positive', 'LABEL')}, or a list of labels"
    outcomes, diagnostics = encode_outcomes(
        columns["y_true"],
        "y_true",
        list_labels(positive),
        (),
        usage_hint,
        target_type=target_type,
        find_missing_columns=find_missing_columns,
    )
    diagnostics += alignment_diagnostics
    if groups is not None:
        codes, group_diagnostics = encode_groups(
            {"groups": columns["groups"].iloc[outcomes.row_indices]}
        )
        outcomes = replace(outcomes, groups=codes)
        diagnostics += group_diagnostics
    if isinstance(threshold, Mapping):
        threshold = {str(name): value for name, value in threshold.items()}
    outcomes, parsed, score_diagnostics = _parse_models(
        {name: columns.get(f"scores[{name!r}]", values) for name, values in models.items()},
        outcomes,
        threshold,
    )
    diagnostics += score_diagnostics
    predictions = assemble_prediction_set(
        "predictions", outcomes, parsed, threshold, use_case, cost_ratio
    )
    other_columns = {
        name: columns[f"by[{name!r}]"].iloc[predictions.row_indices].reset_index(drop=True)
        for name in subgroups
    }
    return replace(
        predictions,
        other_columns=pd.DataFrame(other_columns),
        diagnostics=(*diagnostics, *predictions.diagnostics),
    )


def _parse_models(
    models: Mapping[str, object], outcomes: Outcomes, threshold: ThresholdArgument
) -> tuple[Outcomes, dict[str, Floats], list[Diagnostic]]:
    parsed, class_outputs, diagnostics = {}, {}, []
    for name, values in models.items():
        parameter = f"scores[{name!r}]"
        if outcomes.target.type is TargetType.MULTICLASS:
            class_outputs[name], model_diagnostics = _convert_class_output(
                values, parameter, outcomes
            )
        else:
            column = convert_to_series(values, parameter).iloc[outcomes.row_indices]
            parsed[name], model_diagnostics = (
                parse_scores(column, name, outcomes.encoding, ".", threshold)
                if outcomes.target.is_binary
                else parse_quantity(column, name, ".")
            )
        diagnostics += model_diagnostics
    if class_outputs:
        outcomes, parsed = align_class_outputs(class_outputs, outcomes)
    return outcomes, parsed, diagnostics


def _count_columns(values: object, name: str) -> int:
    """Return the width of a 2-D argument, and 1 for any other."""
    if not hasattr(values, "shape"):
        values = convert_to_array(values, name)
    shape = np.shape(values)
    return int(shape[1]) if len(shape) == 2 else 1


def _is_distribution(matrix: object) -> bool:
    """Return whether most rows of a 2-D argument sum to 1."""
    try:
        totals = np.asarray(convert_to_pandas(matrix), dtype=np.float64).sum(axis=1)
    except TypeError, ValueError:
        return False
    return bool(2 * np.sum(np.abs(totals - 1) <= MAX_SUM_TOLERANCE) > len(totals))


def _convert_class_output(
    values: object, name: str, outcomes: Outcomes
) -> tuple[ClassOutput, list[Diagnostic]]:
    """Match a DataFrame's columns to the classes by name, and an array's by sorted label."""
    values = convert_to_pandas(values)
    if _count_columns(values, name) == 1:
        column = convert_to_series(values, name).iloc[outcomes.row_indices]
        return read_predicted_labels(column, name, outcomes), []
    # The default column labels, 0, 1, 2, ..., are positions and not class names.
    if isinstance(values, pd.DataFrame) and list(values) != list(range(values.shape[1])):
        table = convert_frame(values, name)
        models = read_class_models(
            table, table.column_names, outcomes, is_selection=False, allow_zeros=True
        )
        if len(models.outputs) > 1:
            raise LabError(f"{name} holds the columns of several models. Give each its own entry.")
        diagnostics = [item for item in models.diagnostics if item.code != "class_columns_matched"]
        return next(iter(models.outputs.values())), diagnostics
    try:
        matrix = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise LabError(f"{name} must contain probabilities: {error}") from error
    classes, positions = outcomes.target.classes, tuple(map(str, range(matrix.shape[1])))
    if len(classes) < len(positions) and classes[0] == "0" and set(classes) < set(positions):
        classes = positions  # the labels are column indices, and some have no rows
    if len(classes) != len(positions):
        raise LabError(
            f"{name} has {len(positions)} columns, but y_true has {len(classes)} classes: "
            f"{format_items(classes)}. To match columns by name, pass "
            "pd.DataFrame(probabilities, columns=model.classes_)."
        )
    return dict(zip(classes, matrix[outcomes.row_indices].T, strict=True)), []
