"""The contents of metrics.csv, predictions.csv and new_predictions.csv."""

import itertools
import math
from collections.abc import Mapping
from functools import cache

import pandas as pd

from evallab.datasets.prediction_set import (
    SAVED_FOLD_COLUMN,
    SAVED_GROUP_COLUMN,
    PredictionSet,
    tabulate_output,
)
from evallab.evaluation.models import ModelEvaluation
from evallab.evaluation.results import Evaluation
from evallab.evaluation.subgroups import SubgroupModel
from evallab.reporting.encoding import encode_csv, escape_cell

PREDICTIONS_HEADER = ("row", "y_true")
METRICS_HEADER = ("model", "metric", "value", "low", "high", "threshold")
SUBGROUP_HEADER = ("by", "subgroup")


def tabulate_metrics(evaluation: Evaluation) -> pd.DataFrame:
    """Return one row per model and metric, then the same per subgroup. NaN is undefined."""
    thresholds = {name: model.thresholds.chosen for name, model in evaluation.models.items()}
    parts: list[tuple[Mapping[str, ModelEvaluation | SubgroupModel], str | None, str | None]] = [
        (evaluation.models, None, None),
        *((each.models, each.column, each.value) for each in evaluation.subgroups),
    ]
    rows = [
        (name, key, estimate.value, estimate.low, estimate.high, thresholds[name], column, value)
        for models, column, value in parts
        for name, model in models.items()
        for key, estimate in model.metrics.items()
    ]
    frame = pd.DataFrame(rows, columns=[*METRICS_HEADER, *SUBGROUP_HEADER])
    return frame if evaluation.subgroups else frame[list(METRICS_HEADER)]


def encode_metrics_csv(evaluation: Evaluation) -> bytes:
    """Encode `tabulate_metrics`, with an empty cell for an undefined value."""

    def format_cell(cell: str | float) -> str | float:
        if isinstance(cell, str):
            return escape_cell(cell)
        return float(cell) if math.isfinite(cell) else ""

    frame = tabulate_metrics(evaluation)
    return encode_csv([frame.columns, *(map(format_cell, row) for row in frame.to_numpy())])


def encode_predictions_csv(predictions: PredictionSet) -> bytes:
    y_true = predictions.target.decode(predictions.y_true)
    columns = [*zip(PREDICTIONS_HEADER, (predictions.row_indices, y_true), strict=True)]
    for name, output in predictions.outputs.items():
        columns += tabulate_output(name, output, predictions.target).items()
    if predictions.groups is not None and predictions.source.group_count:
        columns.append((SAVED_GROUP_COLUMN, predictions.groups))
    if predictions.fold_indices is not None:
        columns.append((SAVED_FOLD_COLUMN, predictions.fold_indices))
    names, values = zip(*columns, strict=True)
    return encode_frame_csv(pd.DataFrame(dict(enumerate(values))).set_axis(names, axis="columns"))


def encode_frame_csv(frame: pd.DataFrame) -> bytes:
    escape_text = cache(_escape_text)  # most text columns hold a few class labels
    columns = [
        (column if column.dtype.kind in "if" else column.fillna("").map(escape_text)).tolist()
        for _, column in frame.items()
    ]
    return encode_csv(itertools.chain([map(escape_cell, frame)], zip(*columns, strict=True)))


def _escape_text(text: str) -> str:
    """A negative integer is no formula, and as a class label it must be read back unchanged."""
    return text if text.removeprefix("-").isdecimal() else escape_cell(text)
