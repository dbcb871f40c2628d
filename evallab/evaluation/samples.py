"""The rows that metrics are computed from, with caches of the work that metrics share."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

from evallab.arrays import Floats, Integers, Labels, TargetValues
from evallab.datasets.dataset import Target
from evallab.datasets.prediction_set import ModelOutput, OutputKind, PredictionSet, ThresholdRole
from evallab.evaluation.settings import EvaluationSettings
from evallab.parameters import convert_cost_ratio
from evallab.stats.calibration import estimate_probability_metrics
from evallab.stats.cells import CellTable
from evallab.stats.counts import (
    ConfusionCounts,
    estimate_count_metrics,
    linearize_f1,
    tabulate_confusion,
)
from evallab.stats.design import Linearization, SamplingDesign, build_design, linearize_mean
from evallab.stats.folds import FOLD_EFFECT_MULTIPLE, adjust_for_folds, shift_decisions
from evallab.stats.intervals import Estimate, extend_interval
from evallab.stats.mcnemar import Correctness, mark_correct
from evallab.stats.multiclass import Confusion, estimate_label_metrics, linearize_macro_f1
from evallab.stats.multiclass_probabilities import compute_brier_losses, compute_log_losses
from evallab.stats.net_benefit import NetBenefitScale, build_net_benefit_scale
from evallab.stats.ranking import Ranking, linearize_auc, linearize_average_precision, rank
from evallab.stats.regression import (
    compute_absolute_errors,
    compute_squared_errors,
    estimate_regression_metrics,
)

# The metrics that are a mean: (y_true, output) -> one loss per row. A binary Brier score is "mse".
LOSS_FUNCTIONS: frozendict[str, Callable[[TargetValues, Floats], Floats]] = frozendict(
    log_loss=compute_log_losses,
    brier=compute_brier_losses,
    mae=compute_absolute_errors,
    mse=compute_squared_errors,
)


@dataclass(frozen=True, eq=False)
class Study:
    """What every model of one evaluation shares."""

    y_true: TargetValues
    design: SamplingDesign
    settings: EvaluationSettings
    cost_threshold: float | None  # as in Measurements
    net_benefit_threshold: float
    fold_indices: Integers | None
    target: Target

    def build_decision_design(
        self, y_pred: Labels, other: Labels | None = None, multiple: float = FOLD_EFFECT_MULTIPLE
    ) -> SamplingDesign:
        """Return the design for a metric of `y_pred`, or for its difference from `other`."""
        if self.fold_indices is None or not self.target.is_binary:  # no threshold was selected
            return self.design
        decisions = y_pred if other is None else y_pred - other
        return adjust_for_folds(self.design, self.y_true, decisions, self.fold_indices, multiple)

    @cached_property
    def net_benefit_scale(self) -> NetBenefitScale:
        return build_net_benefit_scale(
            self.y_true, self.net_benefit_threshold, self.settings.prevalence, self.design
        )


@dataclass(frozen=True, eq=False)
class ModelSample:
    """One model's output with the outcomes. It caches the work that metrics and pairs share."""

    study: Study
    output: ModelOutput
    _linearized_losses: dict[str, Linearization] = field(default_factory=dict, init=False)

    def estimate_decisions(
        self, threshold: float | ThresholdRole, estimate: Callable[[CellTable], dict[str, Estimate]]
    ) -> dict[str, Estimate]:
        """Apply `estimate` to the confusion table at `threshold`.

        Under cross-validation, tied scores can keep the final model from flagging the same share of
        rows as the folds' models. Each interval then also covers the decisions at its share.
        """
        is_chosen = threshold is ThresholdRole.CHOSEN
        estimates = estimate(self.confusion_table if is_chosen else self._tabulate(threshold))
        share_difference = self.output.get_share_difference(threshold)
        if share_difference and isinstance(threshold, ThresholdRole):
            margins = self.output.values - self.output.get_row_thresholds(threshold)
            if (y_pred := shift_decisions(margins, share_difference)) is not None:
                shifted = estimate(tabulate_confusion(self.study.y_true, y_pred, self.study.design))
                return {key: extend_interval(estimates[key], shifted[key]) for key in estimates}
        return estimates

    def _tabulate(self, threshold: float | ThresholdRole) -> CellTable:
        y_pred, design = self.output.predict_labels(threshold), self.study.design
        if self.output.get_share_difference(threshold) is None:  # not matched to the folds' share
            design = self.study.build_decision_design(y_pred)
        return tabulate_confusion(self.study.y_true, y_pred, design)

    @cached_property
    def confusion_table(self) -> CellTable:
        return self._tabulate(ThresholdRole.CHOSEN)

    @property
    def counts(self) -> ConfusionCounts:
        return ConfusionCounts(*map(int, self.confusion_table.counts))

    @cached_property
    def ranking(self) -> Ranking:
        return rank(self.study.y_true, self.output.values)

    @cached_property
    def count_metrics(self) -> dict[str, Estimate]:
        estimate = partial(estimate_count_metrics, seed=self.study.settings.seed)
        return self.estimate_decisions(ThresholdRole.CHOSEN, estimate)

    @cached_property
    def probability_metrics(self) -> dict[str, Estimate]:
        return estimate_probability_metrics(self.ranking, self.output.values, self.study.design)

    @cached_property
    def correctness(self) -> Correctness:
        return mark_correct(self.study.y_true, self.output.predict_labels(), self.study.design)

    @cached_property
    def auc_linearization(self) -> Linearization:
        return linearize_auc(self.ranking, self.study.design)

    @cached_property
    def average_precision_linearization(self) -> Linearization:
        return linearize_average_precision(self.ranking, self.study.design)

    @cached_property
    def f1_linearization(self) -> Linearization:
        y_pred = self.output.predict_labels()
        return linearize_f1(self.study.y_true, y_pred, self.study.design)

    @cached_property
    def net_benefit_linearization(self) -> Linearization:
        return self.study.net_benefit_scale.linearize(self.output.predict_labels())

    @cached_property
    def confusion(self) -> Confusion:
        study, y_pred = self.study, self.output.predict_labels()
        return Confusion(study.y_true, y_pred, len(study.target.classes), study.design)

    @cached_property
    def label_metrics(self) -> dict[str, Estimate]:
        return estimate_label_metrics(self.confusion)

    @cached_property
    def macro_f1_linearization(self) -> Linearization:
        return linearize_macro_f1(self.confusion, self.label_metrics["macro_f1"])

    @cached_property
    def regression_metrics(self) -> dict[str, Estimate]:
        y_true, design = self.study.y_true, self.study.design
        return estimate_regression_metrics(y_true, self.output.values, design)

    def compute_losses(self, key: str) -> Floats:
        return LOSS_FUNCTIONS[key](self.study.y_true, self.output.values)

    def linearize_loss(self, key: str) -> Linearization:
        if key not in self._linearized_losses:
            losses = self.compute_losses(key)
            self._linearized_losses[key] = linearize_mean(losses, self.study.design)
        return self._linearized_losses[key]


def build_study(predictions: PredictionSet, settings: EvaluationSettings) -> Study:
    y_true, target = predictions.y_true, predictions.target
    cost_threshold, threshold = None, math.nan
    if target.is_binary:
        cost_threshold = _get_cost_threshold(predictions, settings)
        threshold = (
            _get_net_benefit_threshold(predictions, settings)
            if cost_threshold is None
            else cost_threshold
        )
    design = build_prediction_design(predictions)
    return Study(
        y_true, design, settings, cost_threshold, threshold, predictions.fold_indices, target
    )


def build_prediction_design(predictions: PredictionSet) -> SamplingDesign:
    # With several classes, one rare class must not set the degrees of freedom of every metric.
    classes = predictions.y_true if predictions.target.is_binary else None
    return build_design(predictions.groups, classes, predictions.variance_inflation)


def _get_cost_threshold(predictions: PredictionSet, settings: EvaluationSettings) -> float | None:
    """Return the threshold probability that the user stated, directly or as a cost ratio."""
    if settings.cost_ratio is not None:
        return convert_cost_ratio(settings.cost_ratio)
    given, kinds = settings.threshold, {output.kind for output in predictions.outputs.values()}
    if given is None or isinstance(given, Mapping) or not 0 < given < 1:
        return None
    return float(given) if kinds - {OutputKind.LABELS} == {OutputKind.PROBABILITIES} else None


def _get_net_benefit_threshold(predictions: PredictionSet, settings: EvaluationSettings) -> float:
    """Return one threshold for every model's net benefit, because it sets the cost ratio."""
    given = settings.threshold
    if given is not None and not isinstance(given, Mapping) and 0 <= given <= 1:
        return given
    outputs = (predictions.outputs[name] for name in predictions.candidates)
    return next((o.thresholds.chosen for o in outputs if o.kind is OutputKind.PROBABILITIES), 0.5)
