"""Replace trained models' selected thresholds by those of `threshold` or `cost_ratio`."""

from dataclasses import replace

from scipy.special import expit, logit

from evallab.datasets.prediction_set import (
    OutputKind,
    PredictionSet,
    ThresholdArgument,
    Thresholds,
    ThresholdSource,
    get_given_threshold,
)
from evallab.diagnostics import Diagnostic, Severity
from evallab.modeling.thresholds import shorten_threshold
from evallab.parameters import convert_cost_ratio
from evallab.stats.calibration import compute_log_odds_shift
from evallab.text import format_threshold


def override_thresholds(predictions: PredictionSet, threshold: ThresholdArgument) -> PredictionSet:
    """Replace the chosen threshold of each model for which `threshold` gives one."""
    outputs = dict(predictions.outputs)
    for name, output in predictions.outputs.items():
        if (given := get_given_threshold(threshold, name)) is not None:
            thresholds = replace(output.thresholds, chosen=given, source=ThresholdSource.GIVEN)
            outputs[name] = replace(output, thresholds=thresholds)
    return replace(predictions, outputs=frozendict(outputs))


def get_training_prevalence(predictions: PredictionSet) -> float:
    if predictions.validation and predictions.validation.population_shifts:
        return predictions.validation.population_shifts[0].training_mean
    # A stratified split keeps the prevalence of the whole table.
    return (predictions.source.positive_count or 0) / predictions.source.row_count


def apply_cost_ratio(
    predictions: PredictionSet, cost_ratio: float | None, prevalence: float | None
) -> PredictionSet:
    """Replace each threshold that was selected on the training rows by that of `cost_ratio`.

    Shifting a model's log odds to `prevalence` is equivalent to shifting its threshold the opposite
    way. The threshold moves, so the probabilities stay calibrated for the rows that are scored.
    """
    if cost_ratio is None or not predictions.trained:
        return predictions
    cost_threshold = convert_cost_ratio(cost_ratio)
    shift = compute_log_odds_shift(get_training_prevalence(predictions), prevalence)
    outputs = dict(predictions.outputs)
    for name, output in predictions.outputs.items():
        selected = output.thresholds
        if (
            output.kind is not OutputKind.PROBABILITIES
            or selected.source is not ThresholdSource.TRAINING
        ):
            continue
        chosen, diagnostics = cost_threshold, selected.diagnostics
        if shift:
            chosen = shorten_threshold(float(expit(logit(cost_threshold) - shift)), output.values)
            message = (
                f"Its risks are calibrated at the training prevalence, so its threshold of "
                f"{format_threshold(chosen)} stands for a risk of "
                f"{format_threshold(cost_threshold)} at a prevalence of {prevalence:g}."
            )
            diagnostics += (Diagnostic("threshold_shifted", Severity.INFO, message),)
        thresholds = Thresholds(
            chosen,
            selected.screening,
            selected.confirmatory,
            ThresholdSource.COST_RATIO,
            diagnostics,
        )
        outputs[name] = replace(output, thresholds=thresholds)
    return replace(predictions, outputs=frozendict(outputs))
