"""Find the binary models in a table. The outcomes never decide between columns."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from evallab.arrays import Floats
from evallab.datasets.dataset import LabelEncoding
from evallab.datasets.prediction_set import MAX_MODELS, validate_model_count
from evallab.datasets.predictions.binary import (
    COMPLEMENT_TOLERANCE,
    are_complements,
    is_outcome_copy,
)
from evallab.datasets.predictions.class_names import (
    find_named_label,
    has_tool_prefix,
    select_positive_column,
)
from evallab.datasets.subjects.identifiers import ROW_KEY_NAMES
from evallab.datasets.targets.labels import encode_predicted_labels
from evallab.datasets.targets.outcomes import Outcomes
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.columns import parse_numeric_column
from evallab.tables.table import Table
from evallab.text import format_items

# These mark a tool's output, in which other columns from 0 to 1 are features or tuning parameters.
_TOOL_COLUMNS = ROW_KEY_NAMES | {"predict", "inst#"}

# The chosen columns. A value is None if the column is used as it is, or else the derived scores.
type ScoreColumns = dict[str, Floats | None]


def detect_score_columns(
    table: Table, names: Sequence[str], outcomes: Outcomes
) -> tuple[ScoreColumns, list[Diagnostic]]:
    """Return those of `names` that contain probabilities or, if none does, predicted labels."""
    probabilities, diagnostics = _find_probability_columns(table, names, outcomes)
    scores = probabilities or _find_label_columns(table, names, outcomes)
    if not scores:
        raise LabError(
            f"No column of {table.name} contains probabilities, from 0 to 1. Name the predictions "
            f"with {format_parameter('scores')}, from: "
            f"{format_items(names, limit=25) or 'none left'}."
        )
    class_names = _find_class_columns(probabilities, outcomes.encoding)
    selected: ScoreColumns = {}
    if class_names:
        selected, class_diagnostics = _combine_class_columns(
            {name: scores[name] for name in class_names}, outcomes
        )
        diagnostics += class_diagnostics
    if class_names and (has_tool_prefix(class_names[0]) or _TOOL_COLUMNS & set(table.column_names)):
        scores = {}
    elif "prediction_score" in scores and "prediction_label" in table.column_names:
        scores = {"prediction_score": scores["prediction_score"]}
    scores = {name: values for name, values in scores.items() if name not in class_names}
    if len(scores) > 2 * MAX_MODELS:  # over the limit even if half are complements
        validate_model_count(len(scores))
    remaining_names, complement_diagnostics = _drop_complements(scores, outcomes.encoding)
    selected |= dict.fromkeys(remaining_names)
    diagnostics += complement_diagnostics
    # Any binary feature is indistinguishable from predicted labels, so those get a warning.
    code, severity, content = (
        ("probability_columns_detected", Severity.INFO, "probabilities")
        if probabilities
        else ("label_columns_detected", Severity.WARNING, "predicted labels")
    )
    items = format_items(list(selected), limit=MAX_MODELS)
    message = f"Took the columns that hold {content} as models: {items}."
    diagnostics.append(Diagnostic(code, severity, message))
    return selected, diagnostics


def _combine_class_columns(
    columns: Mapping[str, Floats], outcomes: Outcomes
) -> tuple[ScoreColumns, list[Diagnostic]]:
    """Return the positive class's probability, from one model's columns named after the labels."""
    encoding = outcomes.encoding
    codes = {name: encoding[str(find_named_label(name, encoding))] for name in columns}
    positives, negatives = ([name for name in codes if codes[name] == code] for code in (1, 0))
    values: Floats | None = None
    if not positives:
        name, values = f"1 - {negatives[0]}", 1 - columns[negatives[0]]
    else:
        name = " + ".join(positives)
        if len(positives) > 1 or len(positives) + len(negatives) < len(columns):
            values = np.sum([columns[column] for column in positives], axis=0)
            total = values + np.sum([columns[column] for column in negatives], axis=0)
            # The rows of an unassigned label are excluded, so its probability is excluded too.
            values = np.divide(values, total, out=np.full_like(total, 0.5), where=total != 0)
    message = (
        f"By name, {format_items(list(columns))} {'are' if len(columns) > 1 else 'is'} one model's "
        f"probability of a class. The score for {outcomes.target.positive} is {name!r}."
    )
    return {name: values}, [Diagnostic("class_columns_combined", Severity.INFO, message)]


def _find_class_columns(columns: Mapping[str, Floats], encoding: LabelEncoding) -> list[str]:
    """Return one column per label if they sum to 1, or else a tool's only column of two classes."""
    names = {label: name for name in columns if (label := find_named_label(name, encoding))}
    if len(names) == len(encoding):
        total = np.sum([columns[name] for name in names.values()], axis=0)
        is_distribution = not (np.abs(total - 1) > COMPLEMENT_TOLERANCE * len(names)).any()
        return list(names.values()) if is_distribution else []
    return list(filter(has_tool_prefix, names.values())) if len(encoding) == 2 else []


def _find_probability_columns(
    table: Table, names: Sequence[str], outcomes: Outcomes
) -> tuple[dict[str, Floats], list[Diagnostic]]:
    is_tool_output = not ROW_KEY_NAMES.isdisjoint(table.column_names)
    probabilities = {}
    diagnostics = []
    for name in names:
        column = table.frame[name].iloc[outcomes.row_indices]
        try:
            # `parse_scores` reports the diagnostics of the columns that are selected.
            values, _ = parse_numeric_column(column, name, table.decimal_mark)
        except LabError as error:  # an unused column must not abort the evaluation
            diagnostics.append(Diagnostic("unparsable_column", Severity.WARNING, str(error)))
            continue
        if values is None or (is_tool_output and _is_tuning_parameter(values, name, outcomes)):
            continue
        is_fraction = (values > 0) & (values < 1)
        # A tree's class probabilities can all be 0 or 1.
        is_candidate = is_fraction.any() or find_named_label(name, outcomes.encoding)
        if is_candidate and not ((values < 0) | (values > 1)).any():
            probabilities[name] = values
        elif is_fraction.mean() > 0.9:
            message = f"Column {name!r} was not taken: a few values lie outside 0 to 1."
            diagnostics.append(Diagnostic("probabilities_out_of_range", Severity.WARNING, message))
    class_names = _find_class_columns(probabilities, outcomes.encoding)
    return {
        name: values
        for name, values in probabilities.items()
        if name in class_names or ((values > 0) & (values < 1)).any()
    }, diagnostics


def _is_tuning_parameter(values: Floats, name: str, outcomes: Outcomes) -> bool:
    """Return whether a column has a few values, each on equally many rows, as caret's `cp` has."""
    counts = np.unique(values, return_counts=True)[1]
    is_balanced = len(counts) <= MAX_MODELS and counts.min() == counts.max() >= 10
    return bool(is_balanced) and not find_named_label(name, outcomes.encoding)


def _find_label_columns(
    table: Table, names: Sequence[str], outcomes: Outcomes
) -> dict[str, Floats]:
    columns = {}
    for name in names:
        column = table.frame[name].iloc[outcomes.row_indices]
        labels = encode_predicted_labels(column, outcomes.encoding)
        if labels is not None and not is_outcome_copy(labels, outcomes.y):
            columns[name] = labels
    return columns


def _drop_complements(
    scores: Mapping[str, Floats], encoding: LabelEncoding
) -> tuple[list[str], list[Diagnostic]]:
    """Of two columns that sum to 1, keep the one whose name indicates the positive class."""
    selected = list(scores)
    diagnostics = []
    for first, second in combinations(scores, 2):
        if {first, second} - set(selected) or not are_complements(scores[first], scores[second]):
            continue
        if (kept := select_positive_column((first, second), encoding)) is None:
            raise LabError(
                f"Columns {first!r} and {second!r} sum to 1, and their names do not say which is "
                f"the positive class's. Name that one with {format_parameter('scores')}."
            )
        dropped = second if kept == first else first
        selected.remove(dropped)
        message = (
            f"Column {dropped!r} is 1 minus {kept!r}. Kept {kept!r}, whose name indicates the "
            "positive class."
        )
        diagnostics.append(Diagnostic("complement_dropped", Severity.INFO, message))
    return selected, diagnostics
