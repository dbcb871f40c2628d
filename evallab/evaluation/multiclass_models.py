"""Evaluate one model of a multiclass target, class by class and against having no model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evallab.arrays import Integers
from evallab.datasets.prediction_set import OutputKind
from evallab.diagnostics import Diagnostic, Severity
from evallab.evaluation.metrics import estimate_metrics
from evallab.evaluation.models import ModelEvaluation, NoModelComparison, compare_with_value
from evallab.evaluation.samples import ModelSample
from evallab.stats.design import linearize_mean
from evallab.stats.intervals import Estimate
from evallab.stats.mcnemar import compare_accuracy, mark_correct
from evallab.stats.multiclass import ClassRates
from evallab.stats.multiclass_probabilities import MAX_LOG_LOSS
from evallab.stats.paired import compare_losses
from evallab.text import format_count

MAJORITY_POLICY = "always predicting the commonest class"
SHARES_POLICY = "predicting the class frequencies"


@dataclass(frozen=True)
class ClassEvaluation:
    name: str
    row_count: int
    rates: ClassRates
    mean_probability: float  # over all rows; NaN for hard labels


@dataclass(frozen=True, eq=False)
class MulticlassModelEvaluation(ModelEvaluation):
    classes: tuple[ClassEvaluation, ...]
    confusion_matrix: Integers  # one row per true class, one column per predicted class

    def find_commonest_error(self, code: int) -> tuple[str, int] | None:
        """Return the other class that rows of the class `code` most often get, and how often."""
        counts = np.where(np.arange(len(self.classes)) == code, 0, self.confusion_matrix[code])
        return (self.classes[counts.argmax()].name, int(counts.max())) if counts.any() else None


def evaluate_multiclass_model(name: str, sample: ModelSample) -> MulticlassModelEvaluation:
    output, confusion, estimates = sample.output, sample.confusion, estimate_metrics(sample)
    has_probabilities = output.kind is OutputKind.PROBABILITIES
    mean_probabilities = (
        output.values.mean(axis=0) if has_probabilities else np.full(confusion.class_count, np.nan)
    )
    classes = (
        ClassEvaluation(label, int(row_count), rates, float(mean_probability))
        for label, row_count, rates, mean_probability in zip(
            sample.study.target.classes,
            confusion.true_counts,
            confusion.class_rates,
            mean_probabilities,
            strict=True,
        )
    )
    return MulticlassModelEvaluation(
        name=name,
        kind=output.kind,
        thresholds=output.thresholds,
        metrics=estimates,
        diagnostics=tuple(_diagnose_output(sample)),
        no_model_comparisons=tuple(_compare_with_no_model(sample, estimates)),
        classes=tuple(classes),
        confusion_matrix=confusion.counts,
    )


def _compare_with_no_model(
    sample: ModelSample, estimates: frozendict[str, Estimate]
) -> Iterator[NoModelComparison]:
    """Probabilities must rank above chance, and beat no model in log loss or else in accuracy.

    An overconfident model can have a useful accuracy, and on imbalanced classes useful
    probabilities can always favour the commonest class.
    """
    y_true, design, counts = sample.study.y_true, sample.study.design, sample.confusion.true_counts
    if sample.output.kind is OutputKind.LABELS:
        key = "balanced_accuracy"
        yield compare_with_value(key, estimates[key], 1 / np.count_nonzero(counts), MAJORITY_POLICY)
        return
    yield compare_with_value("roc_auc", estimates["roc_auc"], 0.5, "chance")
    null_loss = linearize_mean(-np.log(counts[y_true] / len(y_true)), design)
    loss_gain = compare_losses(
        null_loss, sample.linearize_loss("log_loss"), design, bound=MAX_LOG_LOSS
    ).estimate
    by_loss = NoModelComparison(
        "log_loss", SHARES_POLICY, estimates["log_loss"].value, null_loss.estimate.value, loss_gain
    )
    by_accuracy = NoModelComparison(
        "accuracy",
        MAJORITY_POLICY,
        estimates["accuracy"].value,
        estimates["null_accuracy"].value,
        compare_accuracy(
            sample.correctness, mark_correct(y_true, counts.argmax(), design), design
        ).estimate,
    )
    yield by_accuracy if by_accuracy.is_better and not by_loss.is_better else by_loss


def _diagnose_output(sample: ModelSample) -> Iterator[Diagnostic]:
    if sample.output.kind is OutputKind.LABELS:
        message = "It gives hard labels, so ROC AUC, log loss and the Brier score are undefined."
        yield Diagnostic("hard_labels", Severity.INFO, message)
    elif zero_count := np.sum(sample.compute_losses("log_loss") >= MAX_LOG_LOSS - 1e-9):
        message = (
            f"In {format_count(zero_count, 'row')} it gives the true class a probability of 0. As "
            f"in scikit-learn, each such row has a log loss of {MAX_LOG_LOSS:.0f}."
        )
        yield Diagnostic("probabilities_clipped", Severity.INFO, message)
    confusion = sample.confusion
    if count := np.sum((confusion.true_counts > 0) & (confusion.predicted_counts == 0)):
        message = f"It never predicts {count} of the classes. Each adds 0 to macro precision."
        yield Diagnostic("classes_never_predicted", Severity.INFO, message)
