"""The metrics of a binary target, in the order of the report."""

import math
from typing import Any

from evallab.datasets.prediction_set import OutputKind, ThresholdRole
from evallab.evaluation.metrics.definition import PROBABILISTIC, UNBOUNDED, Metric, SubgroupRule
from evallab.evaluation.samples import ModelSample
from evallab.stats.intervals import UNDEFINED, Estimate
from evallab.stats.net_benefit import estimate_net_benefit
from evallab.stats.paired import Difference, compare_estimates, compare_losses
from evallab.stats.ranking import estimate_average_precision

RANKED = frozenset({OutputKind.PROBABILITIES, OutputKind.SCORES})


def _define_count_metric(key: str, label: str, description: str, **fields: Any) -> Metric:
    return Metric(key, label, description, lambda sample: sample.count_metrics[key], **fields)


def _define_probability_metric(key: str, label: str, description: str, **fields: Any) -> Metric:
    return Metric(
        key,
        label,
        description,
        lambda sample: sample.probability_metrics[key],
        PROBABILISTIC,
        **fields,
    )


def _estimate_net_benefit(sample: ModelSample) -> Estimate:
    study, kind = sample.study, sample.output.kind
    has_decisions = study.cost_threshold is not None or kind is OutputKind.LABELS
    if not has_decisions and kind is not OutputKind.PROBABILITIES:
        return UNDEFINED  # a threshold on a score implies no costs
    threshold, seed = study.net_benefit_threshold, study.settings.seed
    return sample.estimate_decisions(
        ThresholdRole.CHOSEN if has_decisions else threshold,
        lambda table: {"net_benefit": estimate_net_benefit(table, threshold, seed)},
    )["net_benefit"]


def _compare_net_benefit(a: ModelSample, b: ModelSample) -> Difference:
    scale = a.study.net_benefit_scale
    return scale.compare_models(a.net_benefit_linearization, b.net_benefit_linearization)


def _compare_f1(a: ModelSample, b: ModelSample) -> Difference:
    design = a.study.build_decision_design(a.output.predict_labels(), b.output.predict_labels())
    return compare_estimates(a.f1_linearization, b.f1_linearization, design, "jackknife")


def _compare_auc(a: ModelSample, b: ModelSample) -> Difference:
    return compare_estimates(a.auc_linearization, b.auc_linearization, a.study.design, "delong")


def _compare_average_precision(a: ModelSample, b: ModelSample) -> Difference:
    first, second = a.average_precision_linearization, b.average_precision_linearization
    return compare_estimates(first, second, a.study.design, "jackknife")


def _compare_brier(a: ModelSample, b: ModelSample) -> Difference:
    return compare_losses(a.linearize_loss("mse"), b.linearize_loss("mse"), a.study.design)


BINARY_METRICS = (
    _define_count_metric(
        "recall",
        "Recall",
        "of the positives, the share flagged (sensitivity)",
        subgroup_rule=SubgroupRule(0.1, min_count=5, class_index=1, depends_on_prevalence=True),
    ),
    _define_count_metric(
        "specificity",
        "Specificity",
        "of the negatives, the share cleared",
        subgroup_rule=SubgroupRule(0.1, min_count=5, class_index=0, depends_on_prevalence=True),
    ),
    _define_count_metric("precision", "Precision", "of those flagged, the share positive (PPV)"),
    _define_count_metric("npv", "NPV", "of those cleared, the share negative", is_proper_noun=True),
    _define_count_metric(
        "f1",
        "F1",
        "harmonic mean of precision and recall",
        compare=_compare_f1,
        advantage="strikes a better balance of missed cases and false alarms",
        is_proper_noun=True,
    ),
    _define_count_metric("accuracy", "Accuracy", "the share of decisions that are right"),
    _define_count_metric(
        "null_accuracy",
        "Null accuracy",
        "accuracy of always saying the commoner class",
        greater_is_better=None,
    ),
    _define_count_metric(
        "balanced_accuracy", "Balanced accuracy", "mean of recall and specificity", chance_value=0.5
    ),
    _define_count_metric(
        "mcc",
        "MCC",
        "correlation of decisions with outcomes",
        bounds=(-1, 1),
        chance_value=0,
        is_proper_noun=True,
    ),
    Metric(
        "net_benefit",
        "Net benefit",
        "true positives less weighted false positives, per row",
        _estimate_net_benefit,
        bounds=(-math.inf, 1),
        compare=_compare_net_benefit,
        advantage="leads to better decisions",
    ),
    Metric(
        "roc_auc",
        "ROC AUC",
        "chance that a positive outranks a negative",
        lambda sample: sample.auc_linearization.estimate,
        RANKED,
        chance_value=0.5,
        compare=_compare_auc,
        subgroup_rule=SubgroupRule(0.05),
        advantage="is better at telling the two classes apart",
        is_proper_noun=True,
    ),
    Metric(
        "average_precision",
        "Average precision",
        "area under the precision-recall curve",
        lambda sample: estimate_average_precision(sample.ranking, sample.study.design),
        RANKED,
        compare=_compare_average_precision,
        advantage="is more often right about the cases that it is surest of",
    ),
    _define_probability_metric(
        "brier",
        "Brier score",
        "mean squared error of the probabilities; lower is better",
        greater_is_better=False,
        compare=_compare_brier,
        is_proper_noun=True,
    ),
    _define_probability_metric(
        "log_loss",
        "Log loss",
        "penalises confident errors; lower is better",
        greater_is_better=False,
        bounds=(0, math.inf),
    ),
    _define_probability_metric(
        "calibration_slope",
        "Calibration slope",
        "1 is ideal; under 1, probabilities are too extreme",
        subgroup_rule=SubgroupRule(0.3, ideal_value=1),
        greater_is_better=None,
        bounds=UNBOUNDED,
    ),
    _define_probability_metric(
        "calibration_intercept",
        "Calibration intercept",
        "0 is ideal; under 0, probabilities are too high",
        subgroup_rule=SubgroupRule(0.4, ideal_value=0),
        greater_is_better=None,
        bounds=UNBOUNDED,
    ),
    _define_probability_metric(
        "observed_expected_ratio",
        "Observed/expected ratio",
        "1 is ideal; under 1, fewer cases occurred than were predicted",
        greater_is_better=None,
        bounds=(0, math.inf),
    ),
    _define_probability_metric(
        "miscalibration",
        "Miscalibration",
        "the part of the Brier score that calibration could remove",
        greater_is_better=False,
    ),
    _define_probability_metric(
        "discrimination", "Discrimination", "what the ranking takes off the Brier score"
    ),
)
