"""Simulate each test's type I error rate on pairs of models with equal performance.

Run `python -m benchmarks.type_i_error`. It prints a table of docs/intervals.md.
"""

import importlib
import math
import sys
from collections import defaultdict

import numpy as np
from scipy.special import logit

from benchmarks.harness import MISSED_TARGETS, ROOT, report_result
from benchmarks.population import SETTINGS, THRESHOLD, Setting, draw_sample
from benchmarks.simulation import build_predictions, build_samples, run_paired_tests
from evallab.arrays import Floats, Labels
from evallab.coach.scripts import use_reference_modules
from evallab.evaluation.settings import EvaluationSettings

PAIRS_PER_SETTING = 100

with use_reference_modules(ROOT):
    corrected_t_p_value = importlib.import_module("paired_t_test").corrected_t_p_value


def run_fold_tests(
    y_true: Labels, features: Floats, repeat_count: int, fold_count: int, rng: np.random.Generator
) -> dict[str, float]:
    """Cross-validate a linear discriminant on each feature, and test the accuracy difference."""
    by_class = [features[:, y_true == label] for label in (0, 1)]
    if min(rows.shape[1] for rows in by_class) < fold_count:
        return {}

    def split_folds(rows: Floats) -> Floats:
        """Return shape (feature, repeat, fold, row), dropping the remainder rows."""
        row_count = rows.shape[1]
        indices = [
            rng.permutation(row_count)[row_count % fold_count :] for _ in range(repeat_count)
        ]
        return np.asarray(rows.take(np.reshape(indices, (repeat_count, fold_count, -1)), axis=1))

    negatives, positives = map(split_folds, by_class)
    negative_mean, positive_mean = (
        (means.sum(axis=2, keepdims=True) - means) / (fold_count - 1)
        for means in (negatives.mean(axis=3, keepdims=True), positives.mean(axis=3, keepdims=True))
    )
    p_values = {}
    for name, prior in (("unweighted", logit(y_true.mean())), ("class-weighted", 0)):
        predictions = [
            (positive_mean - negative_mean) * (rows - (positive_mean + negative_mean) / 2) >= -prior
            for rows in (negatives, positives)
        ]
        correct_counts = (~predictions[0]).sum(axis=3) + predictions[1].sum(axis=3)
        a, b = correct_counts.reshape(2, -1) * 1.0  # counts give the same t as proportions
        with np.errstate(divide="ignore"):  # a constant difference has zero variance
            p = corrected_t_p_value(a, b, fold_count - 1, 1) if (a != b).any() else 1.0
        p_values[f"Corrected t, {repeat_count} x {fold_count}, {name}"] = p
    return p_values


def simulate_type_i_error(setting: Setting, rng: np.random.Generator) -> dict[str, float]:
    """Return each test's rejection rate under the null hypothesis."""
    rejections = defaultdict(list)
    settings = EvaluationSettings(threshold=THRESHOLD)
    for _ in range(PAIRS_PER_SETTING):
        y_true, feature_a, feature_b = draw_sample(setting, rng)
        a, b = setting.predict_probability(feature_a), setting.predict_probability(feature_b)
        predictions = build_predictions(y_true, {"a": a, "b": b}, settings)
        tests = run_paired_tests(*build_samples(predictions, settings))
        features = np.stack([feature_a, feature_b])
        for name, p in {
            **{key: difference.p for key, difference in tests.items()},
            **run_fold_tests(y_true, features, 10, 5, rng),
            **run_fold_tests(y_true, features, 5, 2, rng),
        }.items():
            if not math.isnan(p):
                rejections[name].append(p < 0.05)
        difference = tests["accuracy"].estimate
        rejections["Accuracy interval excludes 0"].append(
            not difference.low <= 0 <= difference.high
        )
    return {name: float(np.mean(rejected)) for name, rejected in rejections.items()}


def print_type_i_error(results: dict[Setting, dict[str, float]]) -> None:
    print("\n| Test | Mean | Mean, up to 20 positives | Worst | Worst setting |")
    print("|---" * 5 + "|")
    has_few_positives = np.array(
        [setting.row_count * setting.prevalence <= 20 for setting in results]
    )
    means = {}
    for name in results[SETTINGS[0]]:
        rates = np.array([result[name] for result in results.values()])
        means[name] = 100 * rates.mean()
        print(
            f"| {name} | {rates.mean():.1%} | {rates[has_few_positives].mean():.1%} "
            f"| {rates.max():.0%} | {SETTINGS[rates.argmax()]} |"
        )
    print()
    for name, mean in means.items():
        # The lab uses 5 x 2 folds. The conventional 10 x 5 are reported for comparison.
        report_result(f"{name}: type I error", mean, "%", at_most=None if "10 x 5" in name else 6)


if __name__ == "__main__":
    rng = np.random.default_rng(0).spawn(2)[1]
    print_type_i_error({setting: simulate_type_i_error(setting, rng) for setting in SETTINGS})
    sys.exit(bool(MISSED_TARGETS))
