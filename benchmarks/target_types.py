"""Simulate the coverage and false positives of the multiclass and regression intervals and tests.

Run `python -m benchmarks.target_types`. It prints the tables of docs/target-types.md. The methods
were selected on other seeds than these.
"""

import itertools
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.harness import MISSED_TARGETS, report_result
from benchmarks.simulation import (
    RatesBySetting,
    average_outcomes,
    build_samples,
    check_coverage,
    print_error_rates,
    run_paired_tests,
    select_rates,
    simulate_settings,
)
from benchmarks.target_populations import (
    ERROR_DISTRIBUTIONS,
    SHARPNESS,
    ClassPopulation,
    RegressionPopulation,
)
from evallab.arrays import Floats, TargetValues
from evallab.datasets.dataset import Target
from evallab.datasets.prediction_set import DataSource, ModelOutput, OutputKind, PredictionSet
from evallab.evaluation.metrics import get_metrics
from evallab.evaluation.samples import build_study
from evallab.evaluation.settings import EvaluationSettings
from evallab.evaluation.subgroups import SubgroupStatus, evaluate_subgroups
from evallab.parameters import TargetType
from evallab.stats.intervals import SIGNIFICANCE_LEVEL

ROW_COUNTS = (50, 200, 1000, 5000)
SAMPLE_COUNTS = frozendict({ClassPopulation: 400, RegressionPopulation: 1000})  # per setting
SUBGROUP_SIZES = (25, 50, 100, 200)
SUBGROUP_SAMPLE_COUNT = 400

type Population = ClassPopulation | RegressionPopulation


def build_predictions(y_true: TargetValues, values: Mapping[str, Floats]) -> PredictionSet:
    target, kind = Target("y", TargetType.REGRESSION, ()), OutputKind.VALUES
    if values["a"].ndim == 2:
        classes = tuple(map(str, range(values["a"].shape[1])))
        target, kind = Target("y", TargetType.MULTICLASS, classes), OutputKind.PROBABILITIES
    outputs = frozendict({name: ModelOutput(each, kind) for name, each in values.items()})
    source = DataSource("simulation", len(y_true), None)
    return PredictionSet(source, target, y_true, outputs, np.arange(len(y_true)))


def simulate_sample(
    population: Population, row_count: int, rng: np.random.Generator
) -> Iterator[tuple[str, float]]:
    y_true, values = population.draw_sample(row_count, rng)
    a, b, c = build_samples(build_predictions(y_true, values), EvaluationSettings())
    true_a, true_c = (population.compute_true_values(model, y_true) for model in "ac")
    for key, metric in get_metrics(a.study.target.type).items():
        yield key, check_coverage(metric.estimate(a), true_a[key])
    for key, difference in run_paired_tests(a, c).items():
        yield f"difference in {key}", check_coverage(difference.estimate, true_a[key] - true_c[key])
    for key, difference in run_paired_tests(a, b).items():
        yield f"test of {key}", difference.p < SIGNIFICANCE_LEVEL


def simulate_setting(setting: tuple[Population, int], rng: np.random.Generator) -> dict[str, float]:
    samples = (simulate_sample(*setting, rng) for _ in range(SAMPLE_COUNTS[type(setting[0])]))
    return average_outcomes(itertools.chain.from_iterable(samples))


def simulate_populations(populations: list[Population]) -> RatesBySetting:
    settings = list(itertools.product(populations, ROW_COUNTS))
    labels = (f"{row_count:,} rows, {population}" for population, row_count in settings)
    return dict(zip(labels, simulate_settings(simulate_setting, settings), strict=True))


def print_heavy_tails(results: RatesBySetting) -> None:
    print("\nRegression with lognormal(1) errors, which has no target\n")
    print("| Rate | " + " | ".join(f"{count:,} rows" for count in ROW_COUNTS) + " |")
    print("|---" * (len(ROW_COUNTS) + 1) + "|")
    for name in next(iter(results.values())):
        means = select_rates(results, name)[1].reshape(-1, len(ROW_COUNTS)).mean(axis=0)
        print(f"| {name} | " + " | ".join(f"{mean:.1%}" for mean in means) + " |")


def simulate_subgroup_warnings(population: Population, rng: np.random.Generator) -> float:
    """Return the share of reports in which a model fails one of four equivalent subgroups."""
    settings, failure_count = EvaluationSettings(by=("site",)), 0
    columns = pd.DataFrame({"site": np.repeat(list("abcd"), SUBGROUP_SIZES)})
    for _ in range(SUBGROUP_SAMPLE_COUNT):
        y_true, values = population.draw_sample(len(columns), rng)
        predictions = replace(build_predictions(y_true, {"a": values["a"]}), other_columns=columns)
        subgroups = evaluate_subgroups(predictions, build_study(predictions, settings))
        failure_count += any(each.select_tests(SubgroupStatus.FAILED) for each in subgroups)
    return failure_count / SUBGROUP_SAMPLE_COUNT


def print_subgroup_warnings() -> None:
    populations: list[Population] = [
        ClassPopulation(3, "rare", "weak"),
        ClassPopulation(8, "equal", "strong"),
        RegressionPopulation("normal", 2),
        RegressionPopulation("lognormal(0.5)", 2),
    ]
    rates = simulate_settings(simulate_subgroup_warnings, populations)
    for population, rate in zip(populations, rates, strict=True):
        report_result(f"false subgroup warnings: {population}", 100 * rate, "%", at_most=6)


def main() -> None:
    *moderate, heavy = (
        [RegressionPopulation(distribution, signal) for signal in (0.5, 2)]
        for distribution in ERROR_DISTRIBUTIONS
    )
    print("\nRegression")
    print_error_rates(simulate_populations(list(itertools.chain(*moderate))))
    print_heavy_tails(simulate_populations(heavy))
    grid = itertools.product((3, 8, 20), ("equal", "rare"), SHARPNESS)
    print("\nMulticlass")
    print_error_rates(simulate_populations([ClassPopulation(*each) for each in grid]))
    print_subgroup_warnings()


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
