"""Every estimate and test of an evaluation: the input of the recommendation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evallab.datasets.prediction_set import PredictionSet
from evallab.evaluation.binary_models import BinaryModelEvaluation, evaluate_binary_model
from evallab.evaluation.comparisons import Comparison, compare_models, select_nonbinary_metric
from evallab.evaluation.metrics import get_metrics
from evallab.evaluation.metrics.definition import Metric
from evallab.evaluation.models import ModelEvaluation, evaluate_regression_model
from evallab.evaluation.multiclass_models import (
    MulticlassModelEvaluation,
    evaluate_multiclass_model,
)
from evallab.evaluation.power import attach_power
from evallab.evaluation.samples import ModelSample, build_study
from evallab.evaluation.settings import EvaluationSettings
from evallab.evaluation.subgroups import Subgroup, evaluate_subgroups
from evallab.modeling.given_thresholds import apply_cost_ratio
from evallab.parallel import map_array_jobs
from evallab.parameters import TargetType, UseCase
from evallab.stats.design import SamplingDesign, linearize_mean

MIN_GROUP_COUNT = 10  # per class; with fewer, the variance between groups is barely estimable
PRIMARY_METRICS: frozendict[str, str] = frozendict(
    {UseCase.SCREENING: "recall", UseCase.CONFIRMATORY: "precision", UseCase.BALANCED: "f1"}
)


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    predictions: PredictionSet
    settings: EvaluationSettings
    primary_metric: str  # the key of the metric that matters most in the use case
    net_benefit_threshold: float
    # The threshold probability that states the user's costs, from `cost_ratio` or one `threshold`.
    cost_threshold: float | None
    design: SamplingDesign
    design_effect: float  # the largest over the models, for ROC AUC, accuracy or MSE
    models: frozendict[str, ModelEvaluation]
    comparisons: tuple[Comparison, ...]  # any calibration pair first
    subgroups: tuple[Subgroup, ...]

    @property
    def subgroups_by_column(self) -> dict[str, list[Subgroup]]:
        columns: dict[str, list[Subgroup]] = {}
        for subgroup in self.subgroups:
            columns.setdefault(subgroup.column, []).append(subgroup)
        return columns

    @property
    def metrics(self) -> dict[str, Metric]:
        return get_metrics(self.predictions.target.type)

    @property
    def binary_models(self) -> dict[str, BinaryModelEvaluation]:
        """Return `models` with their full type, or nothing for another target type."""
        return {n: m for n, m in self.models.items() if isinstance(m, BinaryModelEvaluation)}

    @property
    def multiclass_models(self) -> dict[str, MulticlassModelEvaluation]:
        return {n: m for n, m in self.models.items() if isinstance(m, MulticlassModelEvaluation)}

    @property
    def group_count(self) -> int | None:
        """Return the number of groups in the whole table, or None if its rows have no groups."""
        if self.predictions.trained:
            return self.predictions.source.group_count
        return self.design.group_count

    @property
    def assesses_usefulness(self) -> bool:
        """Return whether beating no model shows usefulness. A binary target needs costs."""
        return self.cost_threshold is not None or not self.predictions.target.is_binary

    @property
    def has_too_few_groups(self) -> bool:
        count = self.design.min_class_group_count
        if count is None or count >= MIN_GROUP_COUNT:
            return False
        # With fewer rows than that, the cause is the row count and not the grouping.
        y_true, is_binary = self.predictions.y_true, self.predictions.target.is_binary
        return bool((np.bincount(y_true).min() if is_binary else len(y_true)) >= MIN_GROUP_COUNT)

    @property
    def candidate_comparisons(self) -> list[Comparison]:
        baseline = self.predictions.baseline
        return [comparison for comparison in self.comparisons if comparison.pair.a != baseline]


def measure_predictions(predictions: PredictionSet, settings: EvaluationSettings) -> Measurements:
    predictions = apply_cost_ratio(predictions, settings.cost_ratio, settings.prevalence)
    study = build_study(predictions, settings)
    samples = {name: ModelSample(study, output) for name, output in predictions.outputs.items()}
    evaluate_model: Callable[[str, ModelSample], ModelEvaluation] = {
        TargetType.BINARY: evaluate_binary_model,
        TargetType.MULTICLASS: evaluate_multiclass_model,
        TargetType.REGRESSION: evaluate_regression_model,
    }[predictions.target.type]
    models = map_array_jobs(
        lambda name: evaluate_model(name, samples[name]),
        list(samples),
        len(predictions.y_true),
        "Evaluating",
    )
    return Measurements(
        predictions,
        settings,
        _select_primary_metric(predictions, settings),
        study.net_benefit_threshold,
        study.cost_threshold,
        study.design,
        max(map(_compute_design_effect, samples.values())),
        frozendict(zip(samples, models, strict=True)),
        attach_power(compare_models(predictions, settings, samples), study, predictions.baseline),
        evaluate_subgroups(predictions, study),
    )


def _select_primary_metric(predictions: PredictionSet, settings: EvaluationSettings) -> str:
    if predictions.target.is_binary:
        return PRIMARY_METRICS[settings.use_case]
    kinds = [predictions.outputs[name].kind for name in predictions.candidates]
    return select_nonbinary_metric(predictions.target.type, kinds)


def _compute_design_effect(sample: ModelSample) -> float:
    design, target = sample.study.design, sample.study.target
    if design.groups is None:
        return design.max_design_effect
    if target.is_binary:
        influences = sample.auc_linearization.influences
    elif target.classes:
        influences = linearize_mean(sample.correctness.is_correct * 1.0, design).influences
    else:
        influences = sample.linearize_loss("mse").influences
    if influences is None:
        return design.max_design_effect
    return design.compute_adjustment(influences).variance_ratio / design.variance_inflation
