"""Validate multiclass models' probabilities or labels, and align them with the classes."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from evallab.arrays import Floats
from evallab.datasets.targets.outcomes import Outcomes
from evallab.datasets.targets.types import validate_class_count
from evallab.errors import LabError
from evallab.tables.cells import FactorizedColumn, factorize_column, normalize_key
from evallab.text import format_count, format_items

MIN_SUM_TOLERANCE = 1e-3
MAX_SUM_TOLERANCE = 0.05
MIN_NAMED_LABEL_SHARE = 0.5  # of a column's values, which must be labels of the target

# One model's output: its probabilities by class name, or its predicted labels.
type ClassOutput = Mapping[str, Floats] | FactorizedColumn


def align_class_outputs(
    outputs: Mapping[str, ClassOutput], outcomes: Outcomes
) -> tuple[Outcomes, dict[str, Floats]]:
    """Return each model's matrix of probabilities or vector of class codes, with NaN if missing.

    A class that only the models know is appended to the target's classes.
    """
    codes, classes = dict(outcomes.encoding), list(outcomes.target.classes)
    for output in outputs.values():
        for name in output.names if isinstance(output, FactorizedColumn) else output:
            if codes.setdefault(normalize_key(name), len(classes)) == len(classes):
                classes.append(name)
    validate_class_count(len(classes), outcomes.target.name)
    values = {}
    for model, output in outputs.items():
        if isinstance(output, FactorizedColumn):
            values[model] = output.map_to_rows([codes[normalize_key(n)] for n in output.names])
            continue
        matrix = np.zeros((len(outcomes.y), len(classes)), order="F")
        for name, column in output.items():
            matrix[:, int(codes[normalize_key(name)])] = column
        values[model] = _normalize_rows(matrix, model, outcomes)
    target = replace(outcomes.target, classes=tuple(classes))
    return replace(outcomes, target=target, encoding=codes), values


def read_predicted_labels(column: pd.Series, name: str, outcomes: Outcomes) -> FactorizedColumn:
    """Return the labels in a column that the user named, or raise LabError."""
    if (labels := match_labels(column, outcomes, MIN_NAMED_LABEL_SHARE)) is None:
        raise LabError(
            f"{name!r} holds neither predicted labels ({format_items(outcomes.target.classes)}) "
            "nor one of a model's class probabilities, from 0 to 1. A multiclass model needs a "
            "probability for every class."
        )
    return labels


def match_labels(
    column: pd.Series, outcomes: Outcomes, min_share: float
) -> FactorizedColumn | None:
    """Return the labels in `column`, if at least `min_share` of its values are the target's."""
    if not any(normalize_key(value) in outcomes.encoding for value in column.dropna().iloc[:200]):
        return None  # the prefix rejects most columns without a full pass
    labels = factorize_column(column)
    is_known = [key in outcomes.encoding for key in labels.keys]
    return labels if labels.counts[is_known].sum() >= min_share * labels.counts.sum() else None


def get_sum_tolerance(columns: Collection[Floats]) -> float:
    """Return the largest error in a row's sum that the rounding of its values explains."""
    sample = np.concatenate([column[:200] for column in columns])
    values = sample[~np.isnan(sample)]
    decimal_count = next((d for d in (2, 3, 4) if np.allclose(values.round(d), values, 0, 1e-7)), 9)
    rounding_error = 0.501 * 10.0**-decimal_count * len(columns)
    return min(max(rounding_error, MIN_SUM_TOLERANCE), MAX_SUM_TOLERANCE)


def _normalize_rows(matrix: Floats, model: str, outcomes: Outcomes) -> Floats:
    """Remove rounding error from the rows' sums. Raise LabError for any larger error."""
    if np.fmin.reduce(matrix, axis=None) < 0 or np.fmax.reduce(matrix, axis=None) > 1 + 1e-6:
        raise LabError(
            f"The probabilities of {model!r} must be from 0 to 1, but range from "
            f"{np.nanmin(matrix):g} to {np.nanmax(matrix):g}. Convert logits with a softmax, and "
            "divide percentages by 100."
        )
    totals = matrix.sum(axis=1)
    invalid = np.flatnonzero(np.abs(totals - 1) > get_sum_tolerance(matrix.T))
    if invalid.size:
        rows = [f"row {outcomes.row_indices[i] + 1:,} ({totals[i]:.4g})" for i in invalid[:5]]
        raise LabError(
            f"The probabilities of {model!r} do not sum to 1 in "
            f"{format_count(invalid.size, 'row')}, such as {', '.join(rows)}, counting data rows "
            "from 1. Supply every class's column, or divide each row by its sum."
        )
    matrix /= np.where(np.abs(totals - 1) < 1e-12, 1, totals)[:, None]  # keeps ties exact
    return matrix
