"""The metrics of a multiclass target, in the order of the report."""

from typing import Any

from evallab.evaluation.metrics.definition import PROBABILISTIC, Metric, SubgroupRule
from evallab.evaluation.samples import ModelSample
from evallab.stats.intervals import Estimate
from evallab.stats.losses import BRIER_PSEUDO_LOSS, LOG_PSEUDO_LOSS, estimate_mean_loss
from evallab.stats.multiclass_probabilities import MAX_LOG_LOSS, estimate_pairwise_auc
from evallab.stats.paired import Difference, compare_estimates, compare_losses

MAX_BRIER = 2


def _define_label_metric(key: str, label: str, description: str, **fields: Any) -> Metric:
    return Metric(key, label, description, lambda sample: sample.label_metrics[key], **fields)


def _define_loss(
    key: str, label: str, description: str, pseudo_loss: float, max_loss: float, **fields: Any
) -> Metric:
    def estimate_loss(sample: ModelSample) -> Estimate:
        losses, design = sample.compute_losses(key), sample.study.design
        return estimate_mean_loss(losses, design, pseudo_loss=pseudo_loss, upper_bound=max_loss)

    def compare_loss(a: ModelSample, b: ModelSample) -> Difference:
        first, second = a.linearize_loss(key), b.linearize_loss(key)
        return compare_losses(first, second, a.study.design, bound=max_loss)

    return Metric(
        key,
        label,
        description,
        estimate_loss,
        PROBABILISTIC,
        greater_is_better=False,
        bounds=(0, max_loss),
        compare=compare_loss,
        advantage="gives more accurate probabilities",
        **fields,
    )


def _estimate_auc(sample: ModelSample) -> Estimate:
    return estimate_pairwise_auc(sample.study.y_true, sample.output.values, sample.study.design)


def _compare_macro_f1(a: ModelSample, b: ModelSample) -> Difference:
    first, second = a.macro_f1_linearization, b.macro_f1_linearization
    return compare_estimates(first, second, a.study.design, "jackknife")


MULTICLASS_METRICS = (
    _define_label_metric(
        "accuracy",
        "Accuracy",
        "the share of rows given their true class",
        subgroup_rule=SubgroupRule(0.1, min_count=20),
    ),
    _define_label_metric(
        "null_accuracy",
        "Null accuracy",
        "accuracy of always saying the commonest class",
        greater_is_better=None,
    ),
    _define_label_metric(
        "balanced_accuracy", "Balanced accuracy", "accuracy if every class were equally common"
    ),
    _define_label_metric("macro_precision", "Macro precision", "mean of the classes' precision"),
    _define_label_metric("macro_recall", "Macro recall", "mean of the classes' recall"),
    _define_label_metric(
        "macro_f1",
        "Macro F1",
        "mean of the classes' F1",
        compare=_compare_macro_f1,
        advantage="labels the classes more accurately",
    ),
    _define_label_metric("weighted_f1", "Weighted F1", "the same, weighted by each class's rows"),
    _define_label_metric(
        "mcc",
        "MCC",
        "correlation of predicted with true classes",
        bounds=(-1, 1),
        chance_value=0,
        is_proper_noun=True,
    ),
    Metric(
        "roc_auc",
        "ROC AUC",
        "mean over pairs of classes (Hand and Till)",
        _estimate_auc,
        PROBABILISTIC,
        chance_value=0.5,
        subgroup_rule=SubgroupRule(0.05, min_count=40),
        is_proper_noun=True,
    ),
    _define_loss(
        "log_loss",
        "Log loss",
        "penalises confident errors; lower is better",
        LOG_PSEUDO_LOSS,
        MAX_LOG_LOSS,
    ),
    _define_loss(
        "brier",
        "Brier score",
        "squared error, summed over the classes; lower is better",
        BRIER_PSEUDO_LOSS,
        MAX_BRIER,
        is_proper_noun=True,
    ),
)
