"""Simulate the coverage probability of the 95% confidence intervals.

Run `python -m benchmarks.coverage`. It prints a coverage table of docs/intervals.md.

The true values come from scikit-learn, on a fine weighted grid of the population.
"""

import sys
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import MISSED_TARGETS, report_result
from benchmarks.population import SETTINGS, THRESHOLD, Setting, draw_sample
from evallab.arrays import Floats, Labels
from evallab.stats.calibration import CLIP_EPSILON, estimate_probability_metrics
from evallab.stats.cells import build_cell_table
from evallab.stats.counts import (
    count_confusion,
    estimate_count_metrics,
    estimate_predictive_values,
)
from evallab.stats.intervals import Estimate
from evallab.stats.net_benefit import estimate_net_benefit
from evallab.stats.ranking import estimate_average_precision, rank, roc_auc

SAMPLES_PER_SETTING = 400
BASELINE_AUC = {0.75: 0.6, 0.9: 0.8, 0.99: 0.95}  # model A's AUC: model B's AUC
TARGET_PREVALENCE = 0.05  # the prevalence at which precision and NPV are restated


def build_population_grid(setting: Setting) -> tuple[Labels, Floats, Floats]:
    """Return labels, probabilities and weights that represent the whole population."""
    edges = np.linspace(-9, 9, 36_001)
    noise = (edges[1:] + edges[:-1]) / 2
    y_true = np.repeat([0, 1], len(noise))
    y_prob = setting.predict_probability(np.tile(noise, 2) + (y_true - 0.5) * setting.separation)
    weights = np.outer(
        [1 - setting.prevalence, setting.prevalence], np.exp(-(noise**2) / 2)
    ).ravel()
    return y_true, y_prob, weights / weights.sum()


@cache
def compute_true_values(setting: Setting) -> dict[str, float]:
    y_true, y_prob, weights = build_population_grid(setting)
    tn, fp, fn, tp = np.bincount(2 * y_true + (y_prob >= THRESHOLD), weights, minlength=4)
    recall, specificity = tp / (tp + fn), tn / (tn + fp)
    tp_probability, tn_probability = (
        TARGET_PREVALENCE * recall,
        (1 - TARGET_PREVALENCE) * specificity,
    )
    clipped = np.clip(y_prob, CLIP_EPSILON, 1 - CLIP_EPSILON)
    logits = logit(clipped)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    with np.errstate(invalid="ignore"):  # a weak model may predict no positives
        return {
            "accuracy": tp + tn,
            "null_accuracy": max(setting.prevalence, 1 - setting.prevalence),
            "balanced_accuracy": (recall + specificity) / 2,
            "precision": tp / (tp + fp),
            "recall": recall,
            "specificity": specificity,
            "npv": tn / (tn + fn),
            "f1": 2 * tp / (2 * tp + fp + fn),
            "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
            "net_benefit": tp - fp * THRESHOLD / (1 - THRESHOLD),
            "restated precision": tp_probability
            / (tp_probability + (1 - TARGET_PREVALENCE) * fp / (tn + fp)),
            "restated npv": tn_probability / (tn_probability + TARGET_PREVALENCE * (1 - recall)),
            "restated net_benefit": tp_probability
            - (1 - TARGET_PREVALENCE - tn_probability) * THRESHOLD / (1 - THRESHOLD),
            "roc_auc": setting.auc,
            "average_precision": metrics.average_precision_score(
                y_true, y_prob, sample_weight=weights
            ),
            "brier": metrics.brier_score_loss(y_true, y_prob, sample_weight=weights),
            "log_loss": metrics.log_loss(y_true, clipped, sample_weight=weights),
            # Large weights make the L2 penalty negligible.
            "calibration_slope": model.fit(logits[:, None], y_true, 1e12 * weights).coef_[0, 0],
            "calibration_intercept": brentq(
                lambda a: weights @ (y_true - expit(logits + a)), -20, 20
            ),
            "observed_expected_ratio": setting.prevalence / (weights @ y_prob),
        }


def estimate_all_metrics(y_true: Labels, y_prob: Floats, seed: int) -> dict[str, Estimate]:
    """Return all of one model's intervals."""
    table = build_cell_table(count_confusion(y_true, y_prob >= THRESHOLD))
    ranking = rank(y_true, y_prob)
    restated = estimate_predictive_values(table, TARGET_PREVALENCE, seed)
    return {
        **estimate_count_metrics(table, seed),
        "net_benefit": estimate_net_benefit(table, THRESHOLD, seed),
        **{f"restated {name}": estimate for name, estimate in restated.items()},
        "restated net_benefit": estimate_net_benefit(
            table, THRESHOLD, seed, prevalence=TARGET_PREVALENCE
        ),
        "roc_auc": roc_auc(ranking),
        "average_precision": estimate_average_precision(ranking),
        **estimate_probability_metrics(ranking, y_prob),
    }


def simulate_coverage(
    setting: Setting, rng: np.random.Generator
) -> dict[str, tuple[float, float, float]]:
    """Return each metric's coverage, median width, and fraction of samples with an interval."""
    estimates = []
    for seed in range(SAMPLES_PER_SETTING):
        y_true, feature, _ = draw_sample(setting, rng)
        estimates.append(estimate_all_metrics(y_true, setting.predict_probability(feature), seed))
    results = {}
    for name, true_value in compute_true_values(setting).items():
        limits = np.array([(result[name].low, result[name].high) for result in estimates])
        low, high = limits[~np.isnan(limits[:, 0])].T
        # Too few defined intervals give an unreliable coverage estimate.
        if len(low) >= SAMPLES_PER_SETTING / 5:
            covered = np.mean((low <= true_value) & (true_value <= high))
            results[name] = (
                float(covered),
                float(np.median(high - low)),
                len(low) / SAMPLES_PER_SETTING,
            )
    return results


def print_coverage(results: dict[Setting, dict[str, tuple[float, float, float]]]) -> None:
    print("| Metric | Mean | Settings at 90% | Width | Defined | Worst | Worst setting |")
    print("|---" * 7 + "|")
    summaries = {}
    for name in max(results.values(), key=len):
        settings = [setting for setting in results if name in results[setting]]
        covered, width, defined = np.array([results[setting][name] for setting in settings]).T
        summaries[name] = 100 * covered.mean(), 100 * np.mean(covered >= 0.9)
        print(
            f"| {name} | {covered.mean():.1%} | {np.sum(covered >= 0.9)} of {len(covered)} "
            f"| {np.median(width):.3f} | {defined.mean():.0%} "
            f"| {covered.min():.1%} | {settings[covered.argmin()]} |"
        )
    print()
    for name, (mean, percentage) in summaries.items():
        report_result(f"{name}: mean coverage", mean, "%", at_least=94)
        report_result(f"{name}: settings with 90% coverage", percentage, "%", at_least=95)


def main() -> None:
    (interval_rng,) = np.random.default_rng(0).spawn(1)
    print_coverage({setting: simulate_coverage(setting, interval_rng) for setting in SETTINGS})


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
