"""Assemble a PredictionSet from outcomes and parsed scores, for both files and arrays."""

from collections.abc import Collection

import numpy as np

from evallab.arrays import Floats, TargetValues
from evallab.datasets.prediction_set import (
    DataSource,
    ModelOutput,
    OutputKind,
    PredictionSet,
    ThresholdArgument,
)
from evallab.datasets.predictions.binary import is_outcome_copy, report_complements
from evallab.datasets.predictions.thresholds import build_model_outputs
from evallab.datasets.targets.outcomes import Outcomes, report_dropped_rows
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.text import format_items


def assemble_prediction_set(
    source_name: str,
    outcomes: Outcomes,
    scores: dict[str, Floats],
    threshold: ThresholdArgument,
    use_case: str,
    cost_ratio: float | None,
    keep: Collection[str] = (),
) -> PredictionSet:
    """Keep the complete rows, attach thresholds, and mark the outcome's copies not in `keep`."""
    outcomes, scores, diagnostics = _drop_incomplete_rows(outcomes, scores)
    target = outcomes.target
    if target.is_binary:
        outputs, output_diagnostics = build_model_outputs(scores, threshold, use_case, cost_ratio)
        output_diagnostics = [*report_complements(scores), *output_diagnostics]
    else:
        outputs = frozendict({name: _create_output(scores[name], outcomes) for name in scores})
        output_diagnostics = []
    is_copy = is_outcome_copy if target.is_binary else _is_exact_copy
    copies = tuple(
        name for name in scores if name not in keep and is_copy(scores[name], outcomes.y)
    )
    for name in copies:
        message = (
            f"Possible leak: {name!r} is a copy or mirror of the outcome, so it is never "
            "recommended."
        )
        diagnostics.append(Diagnostic("scores_duplicate_target", Severity.WARNING, message))
    # A PredictionSet needs a candidate. If only copies remain, they block the recommendation.
    leaks, excluded = (copies, ()) if len(copies) == len(scores) else ((), copies)
    return PredictionSet(
        source=DataSource(
            source_name, len(outcomes.y), target.count_positives(outcomes.y), suspected_leaks=leaks
        ),
        target=target,
        y_true=outcomes.y,
        outputs=outputs,
        row_indices=outcomes.row_indices,
        groups=outcomes.groups,
        diagnostics=(*diagnostics, *output_diagnostics),
        outcome_copies=excluded,
    )


def _create_output(values: Floats, outcomes: Outcomes) -> ModelOutput:
    if not outcomes.target.classes:
        return ModelOutput(values, OutputKind.VALUES)
    return ModelOutput(values, OutputKind.PROBABILITIES if values.ndim == 2 else OutputKind.LABELS)


def _is_exact_copy(values: Floats, y_true: TargetValues) -> bool:
    if values.ndim == 2:
        return bool((values[np.arange(len(values)), y_true] == 1).all())
    return bool(np.abs(values - y_true).max() <= 1e-6 * np.ptp(y_true))


def _drop_incomplete_rows(
    outcomes: Outcomes, scores: dict[str, Floats]
) -> tuple[Outcomes, dict[str, Floats], list[Diagnostic]]:
    """Drop the rows that lack any model's score, because paired comparisons need equal rows."""
    missing_masks = {
        name: np.isnan(values.sum(axis=1) if values.ndim == 2 else values)
        for name, values in scores.items()
    }
    is_complete = ~np.any(list(missing_masks.values()), axis=0)
    if is_complete.all():
        return outcomes, scores, []
    names = format_items([name for name, mask in missing_masks.items() if mask.any()])
    y = outcomes.y[is_complete]
    if not len(y) or not np.ptp(y):
        content = f"{len(y):,}, with no variation in the outcome"
        if outcomes.target.is_binary:
            content = f"{y.sum():,} positive and {len(y) - y.sum():,} negative"
        raise LabError(
            f"The rows that every model has scored are {content}. Supply the missing values in "
            f"{names}, or omit such columns from {format_parameter('scores')}."
        )
    row_count = len(outcomes.y)
    diagnostics = report_dropped_rows(
        "missing_scores",
        row_count - len(y),
        row_count,
        f"with no score in {names}, for every model",
    )
    outcomes = outcomes.select_rows(np.flatnonzero(is_complete))
    return outcomes, {name: values[is_complete] for name, values in scores.items()}, diagnostics
