"""Pair the user's scores with thresholds. None is tuned: that would bias the test metrics."""

from collections.abc import Mapping

import numpy as np

from evallab.arrays import Floats
from evallab.datasets.prediction_set import (
    ModelOutput,
    OutputKind,
    ThresholdArgument,
    Thresholds,
    ThresholdSource,
    get_given_threshold,
    infer_output_kind,
)
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import UseCase, convert_cost_ratio, format_parameter
from evallab.text import join_with_and

DEFAULT_THRESHOLD = 0.5


def build_model_outputs(
    scores: Mapping[str, Floats],
    threshold: ThresholdArgument,
    use_case: str,
    cost_ratio: float | None = None,
) -> tuple[frozendict[str, ModelOutput], list[Diagnostic]]:
    parameter = format_parameter("threshold")
    named_models = threshold if isinstance(threshold, Mapping) else {}
    if unknown := [name for name in named_models if name not in scores]:
        raise LabError(
            f"{parameter} names {unknown[0]!r}. The models are {join_with_and(map(repr, scores))}."
        )
    outputs = {
        name: _build_model_output(
            name, values, get_given_threshold(threshold, name), use_case, cost_ratio
        )
        for name, values in scores.items()
    }
    sources = [output.thresholds.source for output in outputs.values()]
    diagnostics = []
    if threshold is None and sources.count(ThresholdSource.DEFAULT) > 1:
        message = (
            f"With no {parameter}, probabilities are flagged at {DEFAULT_THRESHOLD}. Nobody chose "
            "that, so they are compared by ROC AUC and not by F1."
        )
        diagnostics.append(Diagnostic("default_threshold", Severity.INFO, message))
    return frozendict(outputs), diagnostics


def _build_model_output(
    name: str, values: Floats, threshold: float | None, use_case: str, cost_ratio: float | None
) -> ModelOutput:
    kind, source = infer_output_kind(values), ThresholdSource.GIVEN
    parameter = format_parameter("threshold")
    if kind is OutputKind.PROBABILITIES and threshold is None and cost_ratio is not None:
        threshold, source = convert_cost_ratio(cost_ratio), ThresholdSource.COST_RATIO
    if kind is OutputKind.LABELS:
        threshold = DEFAULT_THRESHOLD
    elif kind is OutputKind.SCORES:
        if threshold is None:
            raise LabError(
                f"{name!r} ranges from {values.min():g} to {values.max():g}, so it is not a "
                f"probability. Give {format_parameter('threshold', 'T')}, the lowest score that "
                "counts as positive, or one threshold per model (NAME=T)."
            )
    elif threshold is None:
        if use_case != UseCase.BALANCED:
            raise LabError(
                f"The {use_case} use case needs {parameter} for {name!r}: a threshold tuned on "
                "the evaluated rows would bias the metrics. Give the one that you will deploy, "
                f"or {format_parameter('cost_ratio')}."
            )
        threshold, source = DEFAULT_THRESHOLD, ThresholdSource.DEFAULT
    elif not 0 <= threshold <= 1:
        raise LabError(
            f"{name!r} contains probabilities, so {parameter} must be from 0 to 1, not "
            f"{threshold:g}. For models on different scales, give one threshold per model (NAME=T)."
        )
    else:
        # float32(0.7) < 0.7, so a float32 score equal to the threshold would be classed negative.
        values = np.where(values == float(np.float32(threshold)), threshold, values)
    return ModelOutput(values, kind, Thresholds(threshold, threshold, threshold, source))
