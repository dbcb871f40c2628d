"""Simulate the coverage of the intervals for a difference between two models, on small samples.

Run `python -m benchmarks.differences`. It prints a table of docs/intervals.md.
"""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.coverage import BASELINE_AUC, compute_true_values
from benchmarks.harness import MISSED_TARGETS
from benchmarks.population import THRESHOLD, Setting, draw_sample
from benchmarks.simulation import (
    average_outcomes,
    build_predictions,
    build_samples,
    check_coverage,
    print_coverage_table,
    run_paired_tests,
)
from evallab.evaluation.settings import EvaluationSettings

SAMPLES_PER_SETTING = 400
AUC_PAIRS = (*BASELINE_AUC.items(), (0.9, 0.9), (0.99, 0.8))
SETTINGS = [
    (Setting(row_count, prevalence, auc, calibrated=False), other_auc)
    for row_count, prevalence, (auc, other_auc) in itertools.product(
        (50, 100, 200), (0.05, 0.2, 0.5), AUC_PAIRS
    )
    if row_count * prevalence >= 10
]


def simulate_setting(
    setting: Setting, other_auc: float, rng: np.random.Generator
) -> Iterator[tuple[str, float]]:
    other, settings = replace(setting, auc=other_auc), EvaluationSettings(threshold=THRESHOLD)
    true_a, true_b = compute_true_values(setting), compute_true_values(other)
    for _ in range(SAMPLES_PER_SETTING):
        y_true, feature_a, feature_b = draw_sample(setting, rng)
        feature_b = feature_b + (y_true - 0.5) * (other.separation - setting.separation)
        scores = {
            "a": setting.predict_probability(feature_a),
            "b": other.predict_probability(feature_b),
        }
        samples = build_samples(build_predictions(y_true, scores, settings), settings)
        for key, difference in run_paired_tests(*samples).items():
            true_value = true_a[key] - true_b[key]
            yield f"difference in {key}", check_coverage(difference.estimate, true_value)


def main() -> None:
    rng = np.random.default_rng(0)
    results = {
        f"{setting.row_count}, {setting.prevalence:.0%}, {setting.auc} against {other_auc}": (
            average_outcomes(simulate_setting(setting, other_auc, rng))
        )
        for setting, other_auc in SETTINGS
    }
    print_coverage_table(results, next(iter(results.values())))


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
