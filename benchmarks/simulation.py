"""Run the product's evaluation on simulated rows, and print tables of error rates."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.harness import report_result
from evallab.arrays import Floats, Integers, Labels
from evallab.datasets.dataset import Target
from evallab.datasets.prediction_set import DataSource, PredictionSet
from evallab.datasets.predictions.thresholds import build_model_outputs
from evallab.evaluation.metrics import get_metrics
from evallab.evaluation.samples import ModelSample, build_study
from evallab.evaluation.settings import EvaluationSettings
from evallab.stats.intervals import Estimate
from evallab.stats.mcnemar import compare_accuracy
from evallab.stats.paired import Difference

type RatesBySetting = Mapping[str, Mapping[str, float]]  # setting -> statistic -> rate


def simulate_settings[S, R](
    simulate: Callable[[S, np.random.Generator], R], settings: Sequence[S]
) -> list[R]:
    """Simulate on every core. Each setting has its own seed, so the results are reproducible."""
    with ProcessPoolExecutor() as executor:
        generators = np.random.default_rng(0).spawn(len(settings))
        return list(executor.map(simulate, settings, generators))


def build_predictions(
    y_true: Labels,
    scores: Mapping[str, Floats],
    settings: EvaluationSettings,
    groups: Integers | None = None,
) -> PredictionSet:
    outputs, _ = build_model_outputs(
        scores, settings.threshold, settings.use_case, settings.cost_ratio
    )
    source = DataSource("simulation", len(y_true), int(y_true.sum()))
    return PredictionSet(source, Target(), y_true, outputs, np.arange(len(y_true)), groups)


def build_samples(predictions: PredictionSet, settings: EvaluationSettings) -> list[ModelSample]:
    study = build_study(predictions, settings)
    return [ModelSample(study, output) for output in predictions.outputs.values()]


def run_paired_tests(a: ModelSample, b: ModelSample) -> dict[str, Difference]:
    """Return every paired test that a report can contain, by metric key."""
    metrics = get_metrics(a.study.target.type).values()
    tests = {metric.key: metric.compare(a, b) for metric in metrics if metric.compare}
    if a.study.target.classes:
        tests["accuracy"] = compare_accuracy(a.correctness, b.correctness, a.study.design)
    return tests


def check_coverage(estimate: Estimate, true_value: float) -> float:
    """Return whether the interval contains `true_value`, or NaN if there is no interval."""
    return math.nan if math.isnan(estimate.low) else estimate.low <= true_value <= estimate.high


def average_outcomes(outcomes: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Return the mean outcome of each statistic, ignoring NaN."""
    by_name = defaultdict(list)
    for name, outcome in outcomes:
        if not math.isnan(outcome):
            by_name[name].append(outcome)
    return {name: float(np.mean(values)) for name, values in by_name.items()}


def select_rates(results: RatesBySetting, name: str) -> tuple[list[str], Floats]:
    settings = [setting for setting, rates in results.items() if name in rates]
    return settings, np.array([results[setting][name] for setting in settings])


def print_coverage_table(results: RatesBySetting, names: Iterable[str]) -> None:
    print("\n| Interval | Mean | Settings at 90% | Worst | Worst setting |\n" + "|---" * 5 + "|")
    selected = {name: select_rates(results, name) for name in names}
    for name, (settings, rates) in selected.items():
        print(
            f"| {name} | {rates.mean():.1%} | {np.sum(rates >= 0.9)} of {len(rates)} "
            f"| {rates.min():.1%} | {settings[rates.argmin()]} |"
        )
    print()
    for name, (_, rates) in selected.items():
        report_result(f"{name}: mean coverage", 100 * rates.mean(), "%", at_least=94)
        report_result(f"{name}: settings at 90%", 100 * np.mean(rates >= 0.9), "%", at_least=95)


def print_false_positive_table(results: RatesBySetting, names: Iterable[str]) -> None:
    print("\n| False positives | Mean | Worst | Worst setting |\n" + "|---" * 4 + "|")
    selected = {name: select_rates(results, name) for name in names}
    for name, (settings, rates) in selected.items():
        print(f"| {name} | {rates.mean():.1%} | {rates.max():.1%} | {settings[rates.argmax()]} |")
    print()
    for name, (_, rates) in selected.items():
        report_result(f"{name}: mean false positives", 100 * rates.mean(), "%", at_most=6)


def print_error_rates(results: RatesBySetting) -> None:
    """Print the coverage of every interval, and the false positive rate of every decision."""
    names = dict.fromkeys(name for rates in results.values() for name in rates)
    decisions = [name for name in names if name.startswith(("test of ", "recommendation by "))]
    print_coverage_table(results, [name for name in names if name not in decisions])
    print_false_positive_table(results, decisions)
