"""The adapter that passes the numbers from Task 8's second gap to the report."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from evallab.cli.evaluate import evaluate_with_options
from evallab.cli.evaluate_options import Options
from evallab.evaluation.binary_models import BinaryModelEvaluation
from evallab.evaluation.comparisons import ModelPair, adjust_p_values, build_mcnemar_test
from evallab.evaluation.results import Evaluation
from evallab.learner.predictions import Predictions
from evallab.learner.task_statuses import attach_task_statuses
from evallab.reporting.panels import ReliabilityDrawer
from evallab.reporting.summary import print_summary
from evallab.stats.counts import ConfusionCounts
from evallab.stats.reliability import ReliabilityCurve
lazy from evallab.reporting.report import write_report

PIPELINE_TASKS = range(1, 9)


@dataclass(repr=False)
class Results:
    """The values that the task functions returned, by model name or by pair."""

    predictions: Predictions
    options: Options
    metric: str
    counts: dict[str, tuple[int, int, int, int]] = field(default_factory=dict)
    metrics: dict[str, Mapping[str, float]] = field(default_factory=dict)
    brier: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    tables: dict[ModelPair, Any] = field(default_factory=dict)
    mcnemar: dict[ModelPair, float] = field(default_factory=dict)


def report_results(results: Results, draw_reliability: ReliabilityDrawer, directory: Path) -> None:
    """Write the report for `results` into `directory`, and print its summary."""
    evaluation = attach_task_statuses(convert_results(results), PIPELINE_TASKS)
    print_summary(evaluation, directory, write_report(evaluation, directory, draw_reliability))


def convert_results(results: Results) -> Evaluation:
    """Return the library's Evaluation, with the values of `results` in place of its own."""
    evaluation = evaluate_with_options(results.predictions.prediction_set, results.options)
    models = {
        name: _convert_model(results, model) for name, model in evaluation.binary_models.items()
    }
    is_grouped = evaluation.design.groups is not None  # Task 7's test assumes independent rows
    comparisons = [
        each
        if is_grouped
        else replace(
            each, mcnemar=build_mcnemar_test(results.tables[each.pair], results.mcnemar[each.pair])
        )
        for each in evaluation.comparisons
    ]
    return replace(
        evaluation,
        primary_metric=results.metric,
        models=frozendict(models),
        comparisons=adjust_p_values(comparisons, evaluation.predictions.baseline),
    )


def _convert_model(results: Results, model: BinaryModelEvaluation) -> BinaryModelEvaluation:
    name, metrics, curve = model.name, dict(model.metrics), None
    values = {key: results.metrics[name][key] for key in ("accuracy", "precision", "recall", "f1")}
    if model.reliability_curve is not None:
        values["brier"] = results.brier[name]
        curve = ReliabilityCurve(*map(np.asarray, results.curves[name]))
    for key, value in values.items():
        estimate = metrics[key]
        if not math.isnan(estimate.value):  # a check accepts 0 for 0/0, but a report must not
            low, high = min(estimate.low, value), max(estimate.high, value)
            metrics[key] = replace(estimate, value=float(value), low=low, high=high)
    counts = ConfusionCounts(*map(int, results.counts[name]))
    return replace(model, counts=counts, metrics=frozendict(metrics), reliability_curve=curve)
