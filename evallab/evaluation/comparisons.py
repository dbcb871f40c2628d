"""Compare each pair of models: McNemar's test, and the paired test of the deciding metric."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evallab.arrays import Labels
from evallab.datasets.prediction_set import OutputKind, PredictionSet, get_given_threshold
from evallab.evaluation.metrics import get_metrics
from evallab.evaluation.metrics.definition import Metric
from evallab.evaluation.samples import ModelSample
from evallab.evaluation.settings import EvaluationSettings
from evallab.parallel import map_array_jobs
from evallab.parameters import TargetType, UseCase
from evallab.stats.folds import MCNEMAR_FOLD_EFFECT_MULTIPLE
from evallab.stats.intervals import SIGNIFICANCE_LEVEL, Estimate
from evallab.stats.mcnemar import (
    compare_accuracy,
    count_agreement,
    estimate_accuracy_difference,
    mark_correct,
)
from evallab.stats.multiple_testing import adjust_holm
from evallab.stats.paired import Difference

DECIDING_METRICS: frozendict[str, str] = frozendict(
    {
        UseCase.SCREENING: "roc_auc",
        UseCase.CONFIRMATORY: "average_precision",
        UseCase.BALANCED: "f1",
    }
)
MIN_DIFFERENCE = 0.0005  # a smaller one is printed as 0.000


class ModelPair(NamedTuple):
    """Two models, and the thresholds at which McNemar's test compares their decisions."""

    a: str
    b: str
    threshold_a: float
    threshold_b: float


@dataclass(frozen=True)
class McNemarTest:
    only_a_right: int
    only_b_right: int
    accuracy_difference: Estimate
    p: float
    p_adjusted: float


@dataclass(frozen=True)
class Comparison:
    """The paired tests of two models. Every difference is a minus b."""

    pair: ModelPair
    metric: str  # the key of the deciding metric
    greater_is_better: bool
    difference: Estimate
    p: float
    p_adjusted: float
    mcnemar: McNemarTest | None  # None for regression
    brier: Difference | None = None  # beside a test of ranking, for the user's own probabilities
    min_difference: float = MIN_DIFFERENCE  # a smaller difference is negligible
    useful_difference: float = math.nan  # the smallest difference that matters to the user
    detectable_difference: float = math.nan  # by these rows, with 80% power
    rows_needed: int | None = None  # scored rows, to detect `useful_difference` with 80% power

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted < SIGNIFICANCE_LEVEL

    @property
    def winner(self) -> str | None:
        """Return the better model, if the difference is significant and not negligible."""
        if not self.is_significant or abs(self.difference.value) < self.min_difference:
            return None
        return self.pair.a if (self.difference.value > 0) == self.greater_is_better else self.pair.b

    def get_other(self, name: str) -> str:
        return self.pair.b if self.pair.a == name else self.pair.a


def list_pairs(predictions: PredictionSet, settings: EvaluationSettings) -> list[ModelPair]:
    """Return any calibration pair, then every pair of candidates."""
    pairs = []
    if (names := predictions.calibration_pair) and not predictions.target.is_binary:
        pairs.append(ModelPair(*names, math.nan, math.nan))
    elif names:
        # The two rank rows alike, so at their own thresholds they would make the same decisions.
        given = [get_given_threshold(settings.threshold, name) for name in names]
        threshold_a, threshold_b = (0.5 if value is None else value for value in given)
        pairs.append(ModelPair(*names, threshold_a, threshold_b))
    chosen = {name: output.thresholds.chosen for name, output in predictions.outputs.items()}
    candidate_pairs = combinations(predictions.candidates, 2)
    return pairs + [ModelPair(a, b, chosen[a], chosen[b]) for a, b in candidate_pairs]


def predict_pair_labels(predictions: PredictionSet, pair: ModelPair) -> tuple[Labels, Labels]:
    """Return the decisions that McNemar's test compares."""
    a, b = predictions.outputs[pair.a], predictions.outputs[pair.b]
    if pair.a == predictions.baseline:
        return a.predict_labels(pair.threshold_a), b.predict_labels(pair.threshold_b)
    return a.predict_labels(), b.predict_labels()


def compare_models(
    predictions: PredictionSet, settings: EvaluationSettings, samples: Mapping[str, ModelSample]
) -> tuple[Comparison, ...]:
    comparisons = map_array_jobs(
        lambda pair: _compare_pair(predictions, pair, samples[pair.a], samples[pair.b]),
        list_pairs(predictions, settings),
        len(predictions.y_true),
        "Comparing",
    )
    return adjust_p_values(comparisons, predictions.baseline)


def adjust_p_values(
    comparisons: Sequence[Comparison], baseline: str | None
) -> tuple[Comparison, ...]:
    """Apply Holm's method to the pairs of candidates. The calibration pair is not in the family."""
    family = [comparison for comparison in comparisons if comparison.pair.a != baseline]
    metric_p = adjust_holm([comparison.p for comparison in family])
    mcnemar_p = adjust_holm([each.mcnemar.p if each.mcnemar else math.nan for each in family])
    adjusted = [
        replace(
            each, p_adjusted=p, mcnemar=each.mcnemar and replace(each.mcnemar, p_adjusted=other_p)
        )
        for each, p, other_p in zip(family, metric_p, mcnemar_p, strict=True)
    ]
    return (*(comparison for comparison in comparisons if comparison.pair.a == baseline), *adjusted)


def build_mcnemar_test(agreement_table: ArrayLike, p: float) -> McNemarTest:
    table = np.asarray(agreement_table, dtype=int)
    difference = estimate_accuracy_difference(table)
    return McNemarTest(int(table[0, 1]), int(table[1, 0]), difference, float(p), float(p))


def select_nonbinary_metric(target_type: TargetType, kinds: Collection[OutputKind]) -> str:
    """Return the metric that decides between multiclass or regression outputs of these `kinds`."""
    if target_type is TargetType.REGRESSION:
        return "mse"
    return "macro_f1" if OutputKind.LABELS in kinds else "log_loss"


def _select_deciding_metric(
    predictions: PredictionSet, pair: ModelPair, a: ModelSample, b: ModelSample
) -> str:
    settings = a.study.settings
    if pair.a == predictions.baseline:
        return "brier"
    if not predictions.target.is_binary:
        return select_nonbinary_metric(predictions.target.type, (a.output.kind, b.output.kind))
    if a.study.cost_threshold is not None:
        return "net_benefit"
    if OutputKind.LABELS in (a.output.kind, b.output.kind):
        return "f1"
    if not predictions.trained and settings.threshold is None:
        return "roc_auc"  # F1 at the default 0.5 would reward a model's offset, not its ranking
    return DECIDING_METRICS[settings.use_case]


def _compare_pair(
    predictions: PredictionSet, pair: ModelPair, a: ModelSample, b: ModelSample
) -> Comparison:
    metrics, kinds = get_metrics(predictions.target.type), {a.output.kind, b.output.kind}
    key = _select_deciding_metric(predictions, pair, a, b)
    difference = _run_paired_test(metrics[key], a, b)
    tests_brier = key != "f1" and not predictions.trained and kinds == {OutputKind.PROBABILITIES}
    min_difference = MIN_DIFFERENCE
    if key == "net_benefit":  # its maximum is the prevalence, not 1
        min_difference *= a.study.settings.get_prevalence(predictions.y_true)
    elif metrics[key].unit_power:  # the target's units are arbitrary
        min_difference *= max(metrics[key].estimate(each).value for each in (a, b))
    return Comparison(
        pair,
        key,
        bool(metrics[key].greater_is_better),
        difference.estimate,
        difference.p,
        difference.p,
        _run_mcnemar_test(predictions, pair, a, b) if predictions.target.classes else None,
        _run_paired_test(metrics["brier"], a, b) if tests_brier else None,
        min_difference,
    )


def _run_mcnemar_test(
    predictions: PredictionSet, pair: ModelPair, a: ModelSample, b: ModelSample
) -> McNemarTest:
    design, first, second = a.study.design, a.correctness, b.correctness
    if pair.a == predictions.baseline:
        first, second = (
            mark_correct(predictions.y_true, y_pred, design)
            for y_pred in predict_pair_labels(predictions, pair)
        )
    if predictions.fold_indices is not None:
        labels_a, labels_b = predict_pair_labels(predictions, pair)
        design = a.study.build_decision_design(labels_a, labels_b, MCNEMAR_FOLD_EFFECT_MULTIPLE)
    (_, only_a), (only_b, _) = count_agreement(first, second).tolist()
    result = compare_accuracy(first, second, design)
    return McNemarTest(only_a, only_b, result.estimate, result.p, result.p)


def _run_paired_test(metric: Metric, a: ModelSample, b: ModelSample) -> Difference:
    if metric.compare is None:
        raise TypeError(f"The metric {metric.key!r} has no paired test.")
    return metric.compare(a, b)
