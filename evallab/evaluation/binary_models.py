"""Evaluate one model of a binary target: its metrics, and the rates at each threshold."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from evallab.datasets.prediction_set import ModelOutput, OutputKind, ThresholdRole
from evallab.diagnostics import Diagnostic, Severity
from evallab.evaluation.metrics import estimate_metrics, get_metrics
from evallab.evaluation.models import ModelEvaluation, NoModelComparison, compare_with_value
from evallab.evaluation.samples import ModelSample, Study
from evallab.parameters import TargetType
from evallab.stats.calibration import CLIP_EPSILON, count_clipped
from evallab.stats.cells import CellTable, estimate_cell_ratio
from evallab.stats.counts import (
    ALL_CELLS,
    FN,
    FP,
    TN,
    TP,
    ConfusionCounts,
    estimate_predictive_values,
)
from evallab.stats.intervals import Estimate
from evallab.stats.net_benefit import estimate_net_benefit
from evallab.stats.ranking import Ranking
from evallab.stats.reliability import (
    ReliabilityBin,
    ReliabilityCurve,
    compute_reliability_curve,
    estimate_reliability_bins,
)
from evallab.text import format_count


@dataclass(frozen=True)
class OperatingPoint:
    """The rates at one threshold, restated for the `prevalence` parameter if it was given."""

    threshold: float
    recall: Estimate
    specificity: Estimate
    precision: Estimate
    npv: Estimate
    missed_per_1000: Estimate
    false_alarms_per_1000: Estimate
    net_benefit: Estimate  # of these decisions, at Measurements.net_benefit_threshold


@dataclass(frozen=True, eq=False)
class BinaryModelEvaluation(ModelEvaluation):
    counts: ConfusionCounts  # at thresholds.chosen
    chosen: OperatingPoint
    screening: OperatingPoint
    confirmatory: OperatingPoint
    ranking: Ranking
    reliability_curve: ReliabilityCurve | None
    reliability_bins: tuple[ReliabilityBin, ...]  # empty unless the output is probabilities


def evaluate_binary_model(name: str, sample: ModelSample) -> BinaryModelEvaluation:
    study, output, thresholds = sample.study, sample.output, sample.output.thresholds
    estimates = estimate_metrics(sample)
    chosen = _evaluate_threshold(sample, ThresholdRole.CHOSEN)
    screening, confirmatory = (
        chosen
        if output.row_thresholds is None and getattr(thresholds, role) == thresholds.chosen
        else _evaluate_threshold(sample, role)
        for role in (ThresholdRole.SCREENING, ThresholdRole.CONFIRMATORY)
    )
    curve = None
    if output.kind is OutputKind.PROBABILITIES:
        curve = compute_reliability_curve(study.y_true, output.values)
    bins = estimate_reliability_bins(study.y_true, output.values, study.design) if curve else ()
    return BinaryModelEvaluation(
        name=name,
        kind=output.kind,
        thresholds=thresholds,
        metrics=estimates,
        diagnostics=(*thresholds.diagnostics, *_diagnose_output(output)),
        no_model_comparisons=tuple(_compare_with_no_model(sample, estimates)),
        counts=sample.counts,
        chosen=chosen,
        screening=screening,
        confirmatory=confirmatory,
        ranking=sample.ranking,
        reliability_curve=curve,
        reliability_bins=bins,
    )


def _compare_with_no_model(
    sample: ModelSample, estimates: Mapping[str, Estimate]
) -> Iterator[NoModelComparison]:
    """Compare with chance and, if costs were given, with flagging everyone or no one."""
    key = "balanced_accuracy" if sample.output.kind is OutputKind.LABELS else "roc_auc"
    chance_value = get_metrics(TargetType.BINARY)[key].chance_value
    yield compare_with_value(key, estimates[key], chance_value, "chance")
    if sample.study.cost_threshold is None:
        return
    scale, model = sample.study.net_benefit_scale, sample.net_benefit_linearization
    policy, flags_all = scale.best_constant_policy
    yield NoModelComparison(
        "net_benefit",
        "flagging everyone" if flags_all else "flagging no one",
        model.estimate.value,
        policy.estimate.value,
        scale.compare_with_constant(model).estimate,
    )


def _diagnose_output(output: ModelOutput) -> Iterator[Diagnostic]:
    if output.kind is OutputKind.LABELS:
        message = "It gives hard labels, so metrics of ranking and of risk are undefined."
        yield Diagnostic("hard_labels", Severity.INFO, message)
    elif output.kind is OutputKind.SCORES:
        message = "Its scores go outside 0 to 1, so metrics of risk are undefined."
        yield Diagnostic("not_probabilities", Severity.INFO, message)
    elif clipped_count := count_clipped(output.values):
        message = (
            f"Log loss and the calibration slope and intercept clip "
            f"{format_count(clipped_count, 'risk')} to [{CLIP_EPSILON:g}, 1 - {CLIP_EPSILON:g}]."
        )
        yield Diagnostic("probabilities_clipped", Severity.INFO, message)


def _evaluate_threshold(sample: ModelSample, role: ThresholdRole) -> OperatingPoint:
    rates = sample.estimate_decisions(role, partial(_estimate_rates, sample.study))
    return OperatingPoint(getattr(sample.output.thresholds, role), **rates)


def _estimate_rates(study: Study, table: CellTable) -> dict[str, Estimate]:
    prevalence, seed = study.settings.prevalence, study.settings.seed
    estimate_rate = partial(estimate_cell_ratio, table)
    if prevalence is None:
        rates = {"precision": estimate_rate(TP, TP + FP), "npv": estimate_rate(TN, TN + FN)}
        missed = _scale_estimate(estimate_rate(FN, ALL_CELLS), 1000)
        false_alarms = _scale_estimate(estimate_rate(FP, ALL_CELLS), 1000)
    else:
        rates = estimate_predictive_values(table, prevalence, seed)
        missed = _scale_estimate(estimate_rate(FN, TP + FN), 1000 * prevalence)
        false_alarms = _scale_estimate(estimate_rate(FP, TN + FP), 1000 * (1 - prevalence))
    return rates | {
        "recall": estimate_rate(TP, TP + FN),
        "specificity": estimate_rate(TN, TN + FP),
        "missed_per_1000": missed,
        "false_alarms_per_1000": false_alarms,
        "net_benefit": estimate_net_benefit(
            table, study.net_benefit_threshold, seed, prevalence=prevalence
        ),
    }


def _scale_estimate(estimate: Estimate, factor: float) -> Estimate:
    fields = ("value", "low", "high", "standard_error")
    return replace(estimate, **{field: getattr(estimate, field) * factor for field in fields})
