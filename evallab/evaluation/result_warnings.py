"""Warnings that follow from the estimates and tests."""

from collections.abc import Iterator, Mapping

from evallab.datasets.prediction_set import OutputKind, PredictionSet, ThresholdSource
from evallab.diagnostics import Diagnostic, Severity
from evallab.evaluation.descriptions import describe_too_few_groups, format_estimate
from evallab.evaluation.measurements import Measurements
from evallab.evaluation.models import ModelEvaluation
from evallab.parameters import format_parameter
from evallab.stats.intervals import SIGNIFICANCE_LEVEL
from evallab.text import format_items, format_threshold

MIN_CLASS_ROW_COUNT = 10


def diagnose_measurements(measurements: Measurements) -> Iterator[Diagnostic]:
    if measurements.has_too_few_groups:
        message = (
            f"Too few groups: {describe_too_few_groups(measurements)}. Every interval and p-value "
            "treats a group as the unit that was sampled, so they say little."
        )
        yield Diagnostic("too_few_groups", Severity.WARNING, message)
    yield from _diagnose_baseline_threshold(measurements)
    if measurements.multiclass_models:
        yield from _diagnose_classes(measurements.predictions)
    for model in measurements.binary_models.values():
        yield from _diagnose_model(measurements, model)
    for comparison in measurements.comparisons:
        pair, brier = comparison.pair, comparison.brier
        if brier and brier.p < SIGNIFICANCE_LEVEL:
            worse = pair.a if brier.estimate.value > 0 else pair.b
            if comparison.winner == worse and comparison.metric not in ("net_benefit", "log_loss"):
                message = (
                    f"Of {pair.a} and {pair.b}, {worse} ranks better but has the worse Brier "
                    "score: it needs calibrating before its risks are used."
                )
                yield Diagnostic("needs_calibration", Severity.WARNING, message)


def _diagnose_baseline_threshold(measurements: Measurements) -> Iterator[Diagnostic]:
    threshold, pair = measurements.settings.threshold, measurements.predictions.calibration_pair
    if (
        isinstance(threshold, Mapping)
        and pair
        and pair[0] in threshold
        and pair[1] not in threshold
    ):
        message = (
            f"{format_parameter('threshold')} names {pair[0]}, the raw baseline, which is never "
            f"recommended. It does not apply to {pair[1]}: name that too."
        )
        yield Diagnostic("baseline_threshold_only", Severity.WARNING, message)


def _diagnose_classes(predictions: PredictionSet) -> Iterator[Diagnostic]:
    target = predictions.target
    counts = dict(zip(target.classes, target.count_classes(predictions.y_true), strict=True))
    if empty := [name for name, count in counts.items() if not count]:
        message = (
            f"No scored row has the class {format_items(empty)}. The averages over classes and the "
            "ROC AUC cover the other classes only."
        )
        yield Diagnostic("classes_without_rows", Severity.WARNING, message)
    if rare := [f"{name!r} ({n})" for name, n in counts.items() if 0 < n < MIN_CLASS_ROW_COUNT]:
        message = (
            f"Under {MIN_CLASS_ROW_COUNT} scored rows have the class "
            f"{format_items(rare, quote=False)}. The results say little about such a class, yet it "
            "counts as much as any other in the macro averages."
        )
        yield Diagnostic("rare_classes", Severity.WARNING, message)


def _diagnose_model(measurements: Measurements, model: ModelEvaluation) -> Iterator[Diagnostic]:
    predictions, skill = measurements.predictions, model.metrics[model.skill_metric].value
    chance = measurements.metrics[model.skill_metric].chance_value
    if not predictions.trained and round(skill, 2) < chance:
        message = (
            f"{model.name} does worse than chance ({skill:.3f}, where chance is {chance:g}). "
            "Does that column predict the other class?"
        )
        yield Diagnostic("worse_than_chance", Severity.WARNING, message)
    recall, intercept = model.metrics["recall"].value, model.metrics["calibration_intercept"]
    is_selected = model.thresholds.source in (ThresholdSource.TRAINING, ThresholdSource.COST_RATIO)
    if model.kind is not OutputKind.LABELS and not is_selected and recall < 0.1:
        message = (
            f"At its threshold of {format_threshold(model.thresholds.chosen)}, {model.name} finds "
            f"{recall:.0%} of the cases. A lower {format_parameter('threshold')} would find more."
        )
        yield Diagnostic("low_recall", Severity.WARNING, message)
    is_calibrated = predictions.trained and model.name != predictions.baseline
    if is_calibrated and (intercept.high < -0.5 or intercept.low > 0.5):
        advice = f"Try another {format_parameter('calibration')}."
        if predictions.validation and predictions.validation.population_shifts:
            advice = "They were calibrated on another population: see how the test rows differ."
        message = (
            f"The risks from {model.name} are still far too "
            f"{'high' if intercept.value < 0 else 'low'} (calibration intercept "
            f"{format_estimate(intercept, 1)}). {advice}"
        )
        yield Diagnostic("still_miscalibrated", Severity.WARNING, message)
