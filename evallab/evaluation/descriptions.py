"""Sentences that describe an estimate or a test, for the recommendation and for the reports."""

import math
from collections.abc import Iterator

from evallab.evaluation.binary_models import OperatingPoint
from evallab.evaluation.comparisons import Comparison
from evallab.evaluation.measurements import MIN_GROUP_COUNT, Measurements
from evallab.stats.intervals import SIGNIFICANCE_LEVEL, Estimate
from evallab.text import (
    format_count,
    format_number,
    format_p_value,
    format_per_1000,
    format_threshold,
    join_with_and,
)

MAX_EXTRA_DIGITS = 3


def format_estimate(estimate: Estimate, digits: int = 3) -> str:
    """Return '0.912 (0.850 to 0.950)'."""
    value, low, high = (
        format_number(number, digits) for number in (estimate.value, estimate.low, estimate.high)
    )
    return value if math.isnan(estimate.low) else f"{value} ({low} to {high})"


def format_difference(difference: Estimate, digits: int) -> str:
    """Format an estimate, with further digits if an interval that excludes 0 would end at 0."""
    distance = max(difference.low, -difference.high)  # from the interval to 0
    if distance > 0 and not round(distance, digits):
        digits = min(digits + MAX_EXTRA_DIGITS, -math.floor(math.log10(distance)))
    return format_estimate(difference, digits)


def format_risk(probability: float) -> str:
    """Return '31%', '4.2%' or '99.7%'."""
    percentage = 100 * probability
    if 0 < percentage < 10:
        return f"{percentage:.2g}%" if percentage >= 0.001 else "under 0.001%"
    return f"{percentage:.1f}%" if 99 < percentage < 100 else f"{percentage:.0f}%"


def count_digits(measurements: Measurements, metric_key: str, default: int = 3) -> int:
    """Return the decimals that a metric needs. Net benefit is no greater than the prevalence."""
    if power := measurements.metrics[metric_key].unit_power:
        # Three digits of the smallest error, or on many rows enough to show its interval.
        errors = (model.metrics["rmse"].value for model in measurements.models.values())
        spread = float(measurements.predictions.y_true.std())
        scale = min((error for error in errors if error > 1e-6 * spread), default=spread or 1)
        resolution = min(0.01, 1 / math.sqrt(len(measurements.predictions.y_true)))
        return max(0, -math.floor(math.log10(scale**power * resolution)))
    if metric_key != "net_benefit":
        return default
    prevalence = measurements.settings.get_prevalence(measurements.predictions.y_true)
    return max(3, 2 - math.floor(math.log10(prevalence))) if prevalence else 3


def describe_costs(measurements: Measurements) -> Iterator[str]:
    """Yield a sentence on the costs and the prevalence that net benefit assumes, if it decides."""
    if (cost_threshold := measurements.cost_threshold) is None:
        return
    ratio, prevalence = (1 - cost_threshold) / cost_threshold, measurements.settings.prevalence
    costlier, cheaper = "missed case", "false alarm"
    if ratio < 1:
        ratio, costlier, cheaper = 1 / ratio, cheaper, costlier
    count = f"{float(f'{ratio:.3g}'):,.10g}"
    errors = f"one {cheaper}" if count == "1" else f"{count} {cheaper}s"
    population = f", at a prevalence of {100 * prevalence:g}%" if prevalence else ""
    yield f"Net benefit counts one {costlier} as {errors}{population}."


def describe_no_model(measurements: Measurements, name: str) -> str:
    """Describe a model's comparison with having no model: one that it fails, or else the last."""
    model = measurements.models[name]
    comparisons = model.no_model_comparisons[::-1]
    comparison = next((each for each in comparisons if not each.is_better), comparisons[0])
    label = measurements.metrics[comparison.metric].inline_label
    digits = count_digits(measurements, comparison.metric)
    noun = (
        "difference" if measurements.metrics[comparison.metric].greater_is_better else "reduction"
    )
    return (
        f"The {label} of {name} is {format_number(comparison.value, digits)}, against "
        f"{format_number(comparison.policy_value, digits)} for {comparison.policy}: a {noun} "
        f"of {format_difference(comparison.gain, digits)}."
    )


def describe_too_few_groups(measurements: Measurements) -> str:
    """Return a clause that gives the number of groups and the number needed."""
    design = measurements.design
    total, min_group_count = design.group_count or 0, design.min_class_group_count
    spread = f", with one class in only {min_group_count}" if min_group_count != total else ""
    groups = format_count(total, "group")
    needed = "each class in " if measurements.predictions.target.is_binary else ""
    return (
        f"the test rows come from {groups if spread else f'only {groups}'}{spread}, "
        f"and a recommendation needs {needed}{MIN_GROUP_COUNT}"
    )


def describe_difference(measurements: Measurements, comparison: Comparison) -> str:
    metric, pair = measurements.metrics[comparison.metric].inline_label, comparison.pair
    digits = count_digits(measurements, comparison.metric)
    evidence = (
        f"{pair.a} minus {pair.b} is {format_difference(comparison.difference, digits)}, "
        f"{format_p_value(comparison.p_adjusted)}"
    )
    if not comparison.is_significant:
        return f"There is no evidence of a difference in {metric}: {evidence}."
    if comparison.winner is None:
        return f"The difference in {metric} is negligible: {evidence}."
    return f"{comparison.winner} has the better {metric}: {evidence}."


def describe_mcnemar(comparison: Comparison) -> str:
    pair, test = comparison.pair, comparison.mcnemar
    if test is None:
        raise TypeError("A comparison of regression models has no McNemar test.")
    thresholds = dict.fromkeys(map(format_threshold, (pair.threshold_a, pair.threshold_b)))
    condition = "" if math.isnan(pair.threshold_a) else f", flagging at {join_with_and(thresholds)}"
    evidence = (
        f"McNemar{condition}: disagreements {test.only_a_right:,} to "
        f"{test.only_b_right:,}, {format_p_value(test.p_adjusted)}"
    )
    if test.p_adjusted < SIGNIFICANCE_LEVEL:
        return f"{pair.a} and {pair.b} differ in accuracy ({evidence})."
    return f"No evidence that {pair.a} and {pair.b} differ in accuracy ({evidence})."


def describe_calibration(measurements: Measurements) -> str | None:
    """Describe what calibration did to the baseline's Brier score, if there is a baseline."""
    if (names := measurements.predictions.calibration_pair) is None:
        return None
    comparison = measurements.comparisons[0]
    before, after = (measurements.models[name].metrics["brier"].value for name in names)
    if format_number(before) == format_number(after):
        return f"Calibration left the Brier score of {names[0]} at {format_number(before)}."
    qualifier = "" if comparison.is_significant else ", which could be chance"
    return (
        f"Calibration took the Brier score of {names[0]} from {format_number(before)} to "
        f"{format_number(after)}{qualifier} ({format_p_value(comparison.p)})."
    )


def describe_errors(point: OperatingPoint) -> str:
    return (
        f"{format_per_1000(point.missed_per_1000.value)} missed cases and "
        f"{format_per_1000(point.false_alarms_per_1000.value)} false alarms per 1,000"
    )


def describe_expected_errors(point: OperatingPoint) -> str:
    """Describe the errors on new rows. A count of 0 gets its upper confidence limit."""
    missed, false_alarms = (
        format_per_1000(each.value) if each.value else f"0 to {format_per_1000(each.high)}"
        for each in (point.missed_per_1000, point.false_alarms_per_1000)
    )
    return f"{missed} missed cases and {false_alarms} false alarms per 1,000"


def describe_performance(measurements: Measurements, name: str) -> str:
    """Describe a multiclass model's accuracy, or a regression model's error, beside no model's."""
    metrics, predictions = measurements.models[name].metrics, measurements.predictions
    if predictions.target.classes:
        accuracy = metrics["accuracy"]
        return (
            f"It predicts the true class in {format_risk(accuracy.value)} of rows "
            f"({format_risk(accuracy.low)} to {format_risk(accuracy.high)}); the commonest class "
            f"has {format_risk(metrics['null_accuracy'].value)}."
        )
    digits, y_true = count_digits(measurements, "mae"), predictions.y_true
    return (
        f"Its mean absolute error is {format_estimate(metrics['mae'], digits)} in the units of "
        f"{predictions.target.name!r}, against "
        f"{format_number(abs(y_true - y_true.mean()).mean(), digits)} for predicting the mean."
    )
