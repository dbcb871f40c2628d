"""Simulate the coverage and the type I error on grouped rows.

Run `python -m benchmarks.groups [SAMPLES]`. It prints two tables of docs/intervals.md.

Group sizes are independent of the values, and correlation leaves each row's distribution unchanged,
so the true values are those of the independent population.
"""

import itertools
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.special import ndtri

from benchmarks.coverage import (
    BASELINE_AUC,
    TARGET_PREVALENCE,
    build_population_grid,
    compute_true_values,
)
from benchmarks.harness import MISSED_TARGETS
from benchmarks.population import THRESHOLD, Setting
from benchmarks.simulation import (
    average_outcomes,
    build_predictions,
    build_samples,
    check_coverage,
    print_error_rates,
    run_paired_tests,
    simulate_settings,
)
from evallab.arrays import Floats, Integers, Labels
from evallab.evaluation.binary_models import evaluate_binary_model
from evallab.evaluation.measurements import measure_predictions
from evallab.evaluation.recommendation import recommend_model
from evallab.evaluation.settings import EvaluationSettings
from evallab.stats.counts import estimate_predictive_values
from evallab.stats.net_benefit import estimate_net_benefit
from evallab.stats.reliability import RELIABILITY_BIN_COUNT

SAMPLES_PER_SETTING = 200
MEAN_GROUP_SIZE = 6
# The intraclass correlations of the outcome's latent variable, of the noise that the models share,
# and of each model's own noise.
CORRELATIONS = {
    "none": (0, 0, 0),
    "moderate": (0.3, 0.3, 0.3),
    "strong": (0.9, 0.8, 0.8),
    "model noise": (0.3, 0, 1),
}
WITH_COSTS = EvaluationSettings(threshold=THRESHOLD)
WITHOUT_COSTS = EvaluationSettings()  # ROC AUC decides, and the default threshold is THRESHOLD


@dataclass(frozen=True)
class GroupedSetting:
    group_count: int
    sizes: str
    correlation: str
    population: Setting

    def __str__(self) -> str:
        prevalence = f"{self.population.prevalence:.0%}"
        return f"{self.group_count}, {self.sizes}, {self.correlation}, {prevalence}"


SETTINGS = list(
    itertools.starmap(
        GroupedSetting,
        itertools.product(
            (30, 100, 300),
            ("even", "uneven"),
            CORRELATIONS,
            (Setting(0, 0.25, 0.9, calibrated=True), Setting(0, 0.5, 0.75, calibrated=False)),
        ),
    )
)


def draw_grouped_sample(
    setting: GroupedSetting, rng: np.random.Generator
) -> tuple[Labels, Integers, list[Floats]]:
    """Draw labels, groups, and the standard normal noise of two models' features."""
    sizes = np.full(setting.group_count, MEAN_GROUP_SIZE)
    if setting.sizes == "uneven":
        sizes = rng.geometric(1 / MEAN_GROUP_SIZE, setting.group_count)
    groups = np.repeat(np.arange(setting.group_count), sizes)

    def draw_normal(correlation: float) -> Floats:
        by_group, by_row = rng.standard_normal(len(sizes)), rng.standard_normal(len(groups))
        return math.sqrt(correlation) * by_group[groups] + math.sqrt(1 - correlation) * by_row

    outcome, shared, own = CORRELATIONS[setting.correlation]
    y_true = (draw_normal(outcome) < ndtri(setting.population.prevalence)).astype(np.int64)
    shared_noise = draw_normal(shared)
    return y_true, groups, [(shared_noise + draw_normal(own)) / math.sqrt(2) for _ in range(2)]


@cache
def compute_true_bin_rates(population: Setting) -> Floats:
    y_true, y_prob, weights = build_population_grid(population)
    bins = np.minimum((y_prob * RELIABILITY_BIN_COUNT).astype(int), RELIABILITY_BIN_COUNT - 1)
    return np.asarray(np.bincount(bins, weights * y_true) / np.bincount(bins, weights))


def simulate_samples(
    setting: GroupedSetting, sample_count: int, rng: np.random.Generator
) -> Iterator[tuple[str, float]]:
    population = setting.population
    weaker = replace(population, auc=BASELINE_AUC[population.auc])
    true_values, true_weaker = compute_true_values(population), compute_true_values(weaker)
    true_bin_rates = compute_true_bin_rates(population)
    for index in range(sample_count):
        y_true, groups, noise = draw_grouped_sample(setting, rng)
        a, b, c = (
            model.predict_probability((y_true - 0.5) * model.separation + each)
            for model, each in zip(
                (population, population, weaker), (*noise, noise[1]), strict=True
            )
        )
        if index % 4 == 0:  # a whole evaluation costs as much as everything else
            metric, settings = (
                ("net benefit", WITH_COSTS) if index % 8 else ("ROC AUC", WITHOUT_COSTS)
            )
            predictions = build_predictions(y_true, {"a": a, "b": b}, settings, groups)
            recommendation = recommend_model(measure_predictions(predictions, settings))
            yield f"recommendation by {metric}", recommendation.model is not None

        predictions = build_predictions(y_true, {"a": a, "b": b, "c": c}, WITH_COSTS, groups)
        first, equal, worse = build_samples(predictions, WITH_COSTS)
        table, model = first.confusion_table, evaluate_binary_model("a", first)
        restated = estimate_predictive_values(table, TARGET_PREVALENCE, index) | {
            "net_benefit": estimate_net_benefit(
                table, THRESHOLD, index, prevalence=TARGET_PREVALENCE
            )
        }
        estimates = {**model.metrics, **{f"restated {key}": restated[key] for key in restated}}
        for key, true_value in true_values.items():
            yield key, check_coverage(estimates[key], true_value)
        for predicted, rate in model.reliability_bins:
            bin_index = min(int(predicted * RELIABILITY_BIN_COUNT), RELIABILITY_BIN_COUNT - 1)
            yield "reliability bins", check_coverage(rate, true_bin_rates[bin_index])
        for key, difference in run_paired_tests(first, worse).items():
            true_value = true_values[key] - true_weaker[key]
            yield f"difference in {key}", check_coverage(difference.estimate, true_value)
        for key, difference in run_paired_tests(first, equal).items():
            yield f"test of {key}", difference.p < 0.05


def simulate_setting(
    setting: GroupedSetting, rng: np.random.Generator, sample_count: int
) -> dict[str, float]:
    return average_outcomes(simulate_samples(setting, sample_count, rng))


def main() -> None:
    sample_count = int(sys.argv[1]) if len(sys.argv) > 1 else SAMPLES_PER_SETTING
    simulate = partial(simulate_setting, sample_count=sample_count)
    results = dict(zip(map(str, SETTINGS), simulate_settings(simulate, SETTINGS), strict=True))
    print_error_rates(results)


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
