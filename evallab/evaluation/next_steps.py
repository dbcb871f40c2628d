"""After "cannot tell": sentences on the rows that a recommendation would need."""

import math
from collections.abc import Iterator

from evallab.datasets.prediction_set import PredictionSet
from evallab.datasets.validation import ValidationScheme
from evallab.evaluation.comparisons import Comparison
from evallab.evaluation.descriptions import count_digits
from evallab.evaluation.measurements import Measurements
from evallab.parameters import format_parameter
from evallab.stats.sample_size import POWER
from evallab.text import format_number


def list_class_size_steps(measurements: Measurements, min_class_count: int) -> Iterator[str]:
    """Yield the next steps when there are too few rows to recommend any model."""
    y_true, target = measurements.predictions.y_true, measurements.predictions.target
    if target.is_binary and (minority_count := target.count_classes(y_true).min()):
        needed = _round_up(len(y_true) * min_class_count / minority_count)
        yield f"That takes about {needed:,} scored rows, against {len(y_true):,} here."
    yield from _suggest_cross_validation(measurements.predictions)


def list_power_steps(measurements: Measurements, name: str) -> Iterator[str]:
    """Yield the next steps for the least precise undecided comparison of the model `name`."""
    undecided = [
        comparison
        for comparison in measurements.candidate_comparisons
        if name in comparison.pair[:2] and comparison.rows_needed and not comparison.winner
    ]
    if undecided:
        least_precise = max(undecided, key=lambda comparison: comparison.rows_needed or 0)
        yield _describe_power(measurements, least_precise)
        if (least_precise.rows_needed or 0) > len(measurements.predictions.y_true):
            yield from _suggest_cross_validation(measurements.predictions)


def _suggest_cross_validation(predictions: PredictionSet) -> Iterator[str]:
    if predictions.validation and predictions.validation.scheme is ValidationScheme.HOLDOUT:
        yield (
            f"Cross-validation ({format_parameter('cv', '5')}) would score all "
            f"{predictions.source.row_count:,} rows."
        )


def _describe_power(measurements: Measurements, comparison: Comparison) -> str:
    row_count, needed = len(measurements.predictions.y_true), comparison.rows_needed or 0
    label = measurements.metrics[comparison.metric].inline_label
    detectable = format_number(
        comparison.detectable_difference, count_digits(measurements, comparison.metric)
    )
    pair = ""
    if len(measurements.candidate_comparisons) > 1:
        pair = f" between {comparison.pair.a} and {comparison.pair.b}"
    consequence = (
        "they are enough, so choose on other grounds, such as simplicity"
        if needed <= row_count
        else f"you need about {_round_up(needed):,} scored rows"
    )
    return (
        f"These {row_count:,} rows could detect a difference in {label} of {detectable}{pair}, "
        f"with {POWER:.0%} power. If the smallest that matters is {comparison.useful_difference:g} "
        f"({format_parameter('useful_difference')}), {consequence}."
    )


def _round_up(row_count: float) -> int:
    """Round up to two significant digits, because the count rests on an estimated variance."""
    step = 10 ** max(0, math.floor(math.log10(row_count)) - 1)
    return int(math.ceil(row_count / step) * step)
