"""Check by simulation the half-widths that `sample-size` promises, and the power of `rows_needed`.

Run: python -m benchmarks.sample_size [STUDIES_PER_SETTING]
"""

import sys
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from benchmarks.harness import MISSED_TARGETS, report_result
from benchmarks.simulation import build_predictions, build_samples, simulate_settings
from evallab.evaluation.comparisons import Comparison, compare_models
from evallab.evaluation.power import attach_power
from evallab.evaluation.settings import EvaluationSettings
from evallab.stats.intervals import estimate_proportion
from evallab.stats.ranking import rank, roc_auc
from evallab.stats.sample_size import plan_sample_size

STUDY_COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
PILOT_ROW_COUNT = 400
PREVALENCE = 0.3
EXPECTED_VALUES = {
    "recall": (0.6, 0.9, 0.99),
    "specificity": (0.6, 0.9, 0.99),
    "roc_auc": (0.7, 0.85, 0.97),
}


class Plan(NamedTuple):
    key: str
    expected: float
    prevalence: float
    half_width: float


class PowerSetting(NamedTuple):
    label: str
    settings: EvaluationSettings
    group_size: int = 1


POWER_SETTINGS = (
    PowerSetting("ROC AUC", EvaluationSettings()),
    PowerSetting("ROC AUC, groups of 4", EvaluationSettings(), 4),
    PowerSetting("F1", EvaluationSettings(threshold={"a": 0.3, "b": 0.3})),
    PowerSetting("average precision", EvaluationSettings("confirmatory", {"a": 0.3, "b": 0.3})),
    PowerSetting("net benefit", EvaluationSettings(cost_ratio=4)),
)


def measure_width_ratio(plan: Plan, rng: np.random.Generator) -> float:
    """Return the median half-width of the reported interval, over the planned half-width."""
    key, expected, prevalence, half_width = plan
    row_count, widths = plan_sample_size(prevalence, half_width, **{key: expected})[key], []
    for _ in range(STUDY_COUNT):
        y_true = rng.random(row_count) < prevalence
        if key == "roc_auc":
            scores = rng.normal(size=row_count) + 2**0.5 * ndtri(expected) * y_true
            estimate = roc_auc(rank(y_true, scores))
        else:
            class_size = int(np.sum(y_true == (key == "recall")))
            estimate = estimate_proportion(rng.binomial(class_size, expected), class_size)
        widths.append(np.nan_to_num(estimate.high - estimate.low, nan=1))
    return float(np.median(widths)) / 2 / half_width


def simulate_comparison(
    setting: PowerSetting, row_count: int, rng: np.random.Generator
) -> Comparison:
    """Compare the true risks from two correlated markers, of which `a` is the stronger."""
    groups = np.arange(row_count) // setting.group_size
    y_true = (rng.random(row_count)[groups] < PREVALENCE).astype(np.int64)
    draws = rng.normal(size=(2, 3, row_count))
    shared, *own = (draws[0][:, groups] + draws[1]) / 2**0.5
    scores = {}
    for name, separation, noise in zip("ab", (1.5, 1.3), own, strict=True):
        marker = separation * (y_true - 0.5) + 0.7**0.5 * shared + 0.3**0.5 * noise
        scores[name] = expit(logit(PREVALENCE) + separation * marker)
    predictions = build_predictions(y_true, scores, setting.settings, groups)
    a, b = build_samples(predictions, setting.settings)
    comparisons = compare_models(predictions, setting.settings, {"a": a, "b": b})
    return attach_power(comparisons, a.study, None)[0]


def measure_power(setting: PowerSetting, rng: np.random.Generator) -> float:
    """Plan each study from its own pilot, with the true difference as the useful one."""
    true_difference = simulate_comparison(setting, 1_000_000, rng).difference.value
    pilot_setting = setting._replace(
        settings=replace(setting.settings, useful_difference=true_difference)
    )
    success_count = 0
    for _ in range(STUDY_COUNT):
        row_count = simulate_comparison(pilot_setting, PILOT_ROW_COUNT, rng).rows_needed
        assert row_count is not None
        success_count += simulate_comparison(setting, row_count, rng).winner == "a"
    return 100 * success_count / STUDY_COUNT


def main() -> None:
    for key, values in EXPECTED_VALUES.items():
        plans = [Plan(key, *each) for each in product(values, (0.05, 0.3), (0.05, 0.1))]
        ratios = simulate_settings(measure_width_ratio, plans)
        report_result(f"{key}: half-width over planned, smallest", min(ratios), "x")
        report_result(f"{key}: half-width over planned, largest", max(ratios), "x", at_most=1.1)
    for setting, power in zip(
        POWER_SETTINGS, simulate_settings(measure_power, POWER_SETTINGS), strict=True
    ):
        report_result(f"power at rows_needed: {setting.label}", power, "%", at_least=75)


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
