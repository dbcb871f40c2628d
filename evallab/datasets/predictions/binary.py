"""Parse a binary model's scores, and recognise those that repeat the outcome or another model."""

import sys
from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from evallab.arrays import Floats, Labels
from evallab.datasets.dataset import LabelEncoding
from evallab.datasets.prediction_set import (
    OutputKind,
    ThresholdArgument,
    get_given_threshold,
    infer_output_kind,
)
from evallab.datasets.targets.labels import encode_predicted_labels
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.cells import factorize_column
from evallab.tables.columns import parse_numeric_column, report_invalid_values
from evallab.text import format_count, format_items

COMPLEMENT_TOLERANCE = 0.0011  # two probabilities, each rounded to three decimals


def parse_scores(
    column: pd.Series,
    name: str,
    encoding: LabelEncoding,
    decimal_mark: str | None,
    threshold: ThresholdArgument,
) -> tuple[Floats, list[Diagnostic]]:
    """Return one model's scores, or its predicted labels as 0 and 1, with NaN where missing."""
    given_threshold = get_given_threshold(threshold, name)
    labels = encode_predicted_labels(column, encoding)
    # A grade from 0 to 3 may have the same values as the target. With a threshold, it is a score.
    if labels is not None and not (
        given_threshold is not None and column.dtype.kind in "iuf" and column.nunique() > 2
    ):
        message = f"Column {name!r} holds predicted labels, which were coded like the outcome."
        return labels, [Diagnostic("predicted_labels_encoded", Severity.INFO, message)]
    values, diagnostics = parse_numeric_column(column, name, decimal_mark, max_magnitude=np.inf)
    if values is None and (factorized := factorize_column(column)).keys:
        raise LabError(
            f"Column {name!r} of {format_parameter('scores')} contains neither numbers nor the "
            f"target's labels ({format_items(list(encoding))}). "
            f"Its values are {factorized.format_counts()}."
        )
    if values is None or np.isnan(values).all():
        raise LabError(f"Column {name!r} is empty. Remove it from {format_parameter('scores')}.")
    is_infinite = np.isinf(values)
    if not is_infinite.any():
        return values, diagnostics
    finite = values[np.isfinite(values)]
    if infer_output_kind(finite) is OutputKind.PROBABILITIES:
        diagnostics.append(report_invalid_values(name, int(is_infinite.sum()), ["inf"]))
        values = np.where(is_infinite, np.nan, values)
    else:
        # Finite substitutes keep every rank and decision, and can be plotted and written as JSON.
        largest = np.abs(finite).max(initial=abs(given_threshold or 0))
        bound = min(2 * float(largest) + 2, sys.float_info.max)
        values = np.clip(values, -bound, bound)
        message = (
            f"Column {name!r} has {format_count(is_infinite.sum(), 'infinite value')}, ranked "
            f"beyond all others as {bound:g} or {-bound:g}."
        )
        diagnostics.append(Diagnostic("infinite_scores", Severity.INFO, message))
    return values, diagnostics


def report_complements(scores: Mapping[str, Floats]) -> list[Diagnostic]:
    return [
        Diagnostic(
            "complementary_scores",
            Severity.WARNING,
            f"{second!r} is 1 minus {first!r}: they may be one model's two classes.",
        )
        for first, second in combinations(scores, 2)
        if are_complements(scores[first], scores[second])
    ]


def is_outcome_copy(values: Floats, y_true: Labels) -> bool:
    """Return whether `values` has one value for all positives and another for all negatives."""
    positives, negatives = (values[(y_true == code) & ~np.isnan(values)] for code in (1, 0))
    return bool(
        positives.size
        and negatives.size
        and positives[0] != negatives[0]
        and (positives == positives[0]).all()
        and (negatives == negatives[0]).all()
        # With one row per class, any two scores would qualify.
        and (min(positives.size, negatives.size) > 1 or {positives[0], negatives[0]} == {0, 1})
    )


def are_complements(first: Floats, second: Floats) -> bool:
    # The prefix rejects most pairs without a full pass. A comparison with NaN is False.
    for rows in (slice(200), slice(None)):
        if (np.abs(first[rows] + second[rows] - 1) > COMPLEMENT_TOLERANCE).any():
            return False
    return bool((np.abs(first - second) > COMPLEMENT_TOLERANCE).any())
