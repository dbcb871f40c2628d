"""Find the miscalibration that a recommendation must state beside a model's name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

import numpy as np

from evallab.datasets.prediction_set import OutputKind, ThresholdSource
from evallab.evaluation.descriptions import count_digits, format_risk
from evallab.evaluation.measurements import Measurements
from evallab.parameters import TargetType
from evallab.stats.calibration import compute_log_odds_shift
from evallab.stats.design import estimate_share
from evallab.stats.intervals import SIGNIFICANCE_LEVEL
from evallab.stats.regression import estimate_mean
from evallab.text import format_number, join_with_and

# A concern needs the whole confidence interval outside these limits, so that it is both
# significant and large enough to matter.
MAX_ABSOLUTE_INTERCEPT = 0.1
SLOPE_LIMITS = (0.9, 1.1)
MAX_BIAS_SHARE = 0.1  # of the RMSE
MAX_CLASS_RATIO = 1.1  # between a class's mean probability and its observed share
MAX_CONFIDENCE_ERROR = 0.02  # between the most probable class's mean probability and the accuracy

MAX_DETAILED_MODELS = 4  # with more, models that have one defect share a message


class ConcernCode(StrEnum):
    RISKS_TOO_HIGH = "risks_too_high"
    RISKS_TOO_LOW = "risks_too_low"
    RISKS_TOO_EXTREME = "risks_too_extreme"
    RISKS_TOO_MODERATE = "risks_too_moderate"
    OVERCONFIDENT = "overconfident"
    UNDERCONFIDENT = "underconfident"
    CLASS_OVERESTIMATED = "class_overestimated"
    CLASS_UNDERESTIMATED = "class_underestimated"
    ACCURACY_BELOW_MAJORITY = "accuracy_below_majority"
    PREDICTIONS_TOO_HIGH = "predictions_too_high"
    PREDICTIONS_TOO_LOW = "predictions_too_low"
    PREDICTIONS_TOO_EXTREME = "predictions_too_extreme"
    PREDICTIONS_TOO_MODERATE = "predictions_too_moderate"
    PRIMARY_METRIC_LOWER = "primary_metric_lower"


@dataclass(frozen=True)
class Concern:
    """A defect of a model that the recommendation names."""

    code: ConcernCode
    model: str
    message: str


# Each takes the names of the models.
DEFECTS: frozendict[ConcernCode, str] = frozendict(
    {
        ConcernCode.RISKS_TOO_HIGH: "The risks from {} are too high",
        ConcernCode.RISKS_TOO_LOW: "The risks from {} are too low",
        ConcernCode.RISKS_TOO_EXTREME: "The risks from {} are too extreme",
        ConcernCode.RISKS_TOO_MODERATE: "The risks from {} are too close to the average",
        ConcernCode.OVERCONFIDENT: "The probabilities of {} are overconfident",
        ConcernCode.UNDERCONFIDENT: "The probabilities of {} are underconfident",
        ConcernCode.CLASS_OVERESTIMATED: "A class is overestimated by {}",
        ConcernCode.CLASS_UNDERESTIMATED: "A class is underestimated by {}",
        ConcernCode.ACCURACY_BELOW_MAJORITY: (
            "Always predicting the commonest class is more accurate than {}"
        ),
        ConcernCode.PREDICTIONS_TOO_HIGH: "The predictions of {} are too high",
        ConcernCode.PREDICTIONS_TOO_LOW: "The predictions of {} are too low",
        ConcernCode.PREDICTIONS_TOO_EXTREME: "The predictions of {} are too extreme",
        ConcernCode.PREDICTIONS_TOO_MODERATE: "The predictions of {} are too close to the average",
    }
)


def find_miscalibration(measurements: Measurements, names: Sequence[str]) -> tuple[Concern, ...]:
    """Return the concerns about the models `names`."""
    check_model = {
        TargetType.BINARY: _check_binary_model,
        TargetType.MULTICLASS: _check_multiclass_model,
        TargetType.REGRESSION: _check_regression_model,
    }[measurements.predictions.target.type]
    concerns = [concern for name in names for concern in check_model(measurements, name)]
    if len({concern.model for concern in concerns}) <= MAX_DETAILED_MODELS:
        return tuple(concerns)

    def describe_models(code: ConcernCode) -> str:
        models = join_with_and(concern.model for concern in concerns if concern.code is code)
        return f"{DEFECTS[code].format(models)}."

    return tuple(replace(concern, message=describe_models(concern.code)) for concern in concerns)


def _create_concern(code: ConcernCode, name: str, evidence: str) -> Concern:
    return Concern(code, name, f"{DEFECTS[code].format(name)}{evidence}.")


def _check_binary_model(measurements: Measurements, name: str) -> Iterator[Concern]:
    if measurements.models[name].kind is OutputKind.PROBABILITIES:
        yield from _check_intercept(measurements, name)
        codes = ConcernCode.RISKS_TOO_EXTREME, ConcernCode.RISKS_TOO_MODERATE
        yield from _check_slope(measurements, name, codes, format_risk)


def _check_intercept(measurements: Measurements, name: str) -> Iterator[Concern]:
    predictions, model = measurements.predictions, measurements.models[name]
    y_true, y_prob = predictions.y_true, predictions.outputs[name].values
    intercept, prevalence = model.metrics["calibration_intercept"], measurements.settings.prevalence
    if predictions.trained and model.thresholds.source is ThresholdSource.COST_RATIO:
        prevalence = None  # its threshold already corrects for the prevalence
    shift = compute_log_odds_shift(float(y_true.mean()), prevalence)
    if intercept.high + shift < -MAX_ABSOLUTE_INTERCEPT:
        code = ConcernCode.RISKS_TOO_HIGH
    elif intercept.low + shift > MAX_ABSOLUTE_INTERCEPT:
        code = ConcernCode.RISKS_TOO_LOW
    else:
        return
    observed = prevalence or float(y_true.mean())
    predicted = observed * y_prob[y_true == 1].mean() + (1 - observed) * y_prob[y_true == 0].mean()
    reference = "at the stated prevalence of" if prevalence else "against an observed"
    evidence = f"{format_risk(predicted)} on average, {reference} {format_risk(observed)}"
    yield _create_concern(code, name, f": it predicts {evidence}")


def _check_slope(
    measurements: Measurements,
    name: str,
    codes: tuple[ConcernCode, ConcernCode],
    format_value: Callable[[float], str],
) -> Iterator[Concern]:
    """`codes` are for a slope under 1 and over 1. The message quotes the outer fifths."""
    slope = measurements.models[name].metrics["calibration_slope"]
    if not (slope.high < SLOPE_LIMITS[0] or slope.low > SLOPE_LIMITS[1]):
        return
    y_true, y_pred = measurements.predictions.y_true, measurements.predictions.outputs[name].values
    low_cutoff, high_cutoff = np.quantile(y_pred, [0.2, 0.8])
    fifths = (("highest", y_pred >= high_cutoff, 1), ("lowest", y_pred <= low_cutoff, -1))
    examples: list[str] = []
    for label, mask, direction in fifths:
        means = float(y_pred[mask].mean()), float(y_true[mask].mean())
        predicted, observed = map(format_value, means)
        if direction * (means[0] - means[1]) * (1 - slope.value) > 0 and predicted != observed:
            noun = "" if examples else " fifth"
            examples.append(f"{predicted} against an observed {observed} for its {label}{noun}")
    evidence = f": it predicts {', and '.join(examples)}" if examples else ""
    code = codes[slope.value > 1]
    yield _create_concern(code, name, f" (calibration slope {slope.value:.2f}){evidence}")


def _check_regression_model(measurements: Measurements, name: str) -> Iterator[Concern]:
    y_true, y_pred = measurements.predictions.y_true, measurements.predictions.outputs[name].values
    metrics, digits = measurements.models[name].metrics, count_digits(measurements, "mae")
    format_value = partial(format_number, digits=digits)
    bias, limit = metrics["bias"], MAX_BIAS_SHARE * metrics["rmse"].value
    if bias.low > limit or bias.high < -limit:
        yield _create_concern(
            ConcernCode.PREDICTIONS_TOO_HIGH if bias.value > 0 else ConcernCode.PREDICTIONS_TOO_LOW,
            name,
            f": on average, {format_value(y_pred.mean())} against an observed "
            f"{format_value(y_true.mean())}",
        )
    codes = ConcernCode.PREDICTIONS_TOO_EXTREME, ConcernCode.PREDICTIONS_TOO_MODERATE
    yield from _check_slope(measurements, name, codes, format_value)


def _check_multiclass_model(measurements: Measurements, name: str) -> Iterator[Concern]:
    metrics = measurements.models[name].metrics
    accuracy, null_accuracy = metrics["accuracy"], metrics["null_accuracy"]
    if accuracy.high < null_accuracy.low:
        evidence = f": {format_risk(accuracy.value)} against {format_risk(null_accuracy.value)}"
        yield _create_concern(ConcernCode.ACCURACY_BELOW_MAJORITY, name, evidence)
    if measurements.models[name].kind is OutputKind.PROBABILITIES:
        yield from _check_confidence(measurements, name)
        yield from _check_class_shares(measurements, name)


def _check_confidence(measurements: Measurements, name: str) -> Iterator[Concern]:
    output, y_true = measurements.predictions.outputs[name], measurements.predictions.y_true
    confidence, is_correct = output.values.max(axis=1), output.predict_labels() == y_true
    # The t interval is too narrow if almost every row is correct, so Wilson's must agree with it.
    excess = estimate_mean(confidence - is_correct, measurements.design)
    accuracy = measurements.models[name].metrics["accuracy"]
    if excess.low > MAX_CONFIDENCE_ERROR and confidence.mean() > accuracy.high:
        code = ConcernCode.OVERCONFIDENT
    elif excess.high < -MAX_CONFIDENCE_ERROR and confidence.mean() < accuracy.low:
        code = ConcernCode.UNDERCONFIDENT
    else:
        return
    evidence = (
        f": it gives its predicted class {format_risk(confidence.mean())} on average, and is right "
        f"{format_risk(accuracy.value)} of the time"
    )
    yield _create_concern(code, name, evidence)


def _check_class_shares(measurements: Measurements, name: str) -> Iterator[Concern]:
    """Report the class whose mean probability is furthest outside its Bonferroni interval."""
    predictions, excesses = measurements.predictions, {}
    predicted = predictions.outputs[name].values.mean(axis=0)
    level = 1 - SIGNIFICANCE_LEVEL / len(predicted)
    for code, mean in enumerate(predicted):
        share = estimate_share(predictions.y_true == code, measurements.design, level)
        excesses[code] = max(
            mean - MAX_CLASS_RATIO * share.high, share.low / MAX_CLASS_RATIO - mean
        )
    worst = max(excesses, key=excesses.__getitem__)
    if excesses[worst] > 0:
        observed = float(np.mean(predictions.y_true == worst))
        is_high = predicted[worst] > observed
        message = (
            f"{name} {'over' if is_high else 'under'}estimates the class "
            f"{predictions.target.classes[worst]!r}: it predicts {format_risk(predicted[worst])} "
            f"on average, against an observed {format_risk(observed)}."
        )
        yield Concern(
            ConcernCode.CLASS_OVERESTIMATED if is_high else ConcernCode.CLASS_UNDERESTIMATED,
            name,
            message,
        )
