"""The reference answers, against worked values, published values and scikit-learn."""

import doctest
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labs import ROOT
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from evallab.coach.scripts import use_reference_modules
from evallab.coach.tasks import list_tasks

with use_reference_modules(ROOT):
    from calibration_evaluator import brier_score, reliability_curve
    from metric_selector import choose_threshold
    from metrics_calculator import compute_metrics, confusion_counts
    from paired_t_test import corrected_t_p_value
    from statistical_comparison import mcnemar_test

quick_settings = settings(max_examples=40, derandomize=True, deadline=None, database=None)
labeled_scores = st.lists(
    st.tuples(st.integers(0, 1), st.sampled_from([0, 0.13, 0.27, 0.55, 0.61, 0.99, 1])),
    max_size=20,
).map(lambda rows: [np.array(column) for column in zip((0, 0.33), (1, 0.44), *rows, strict=True)])


def test_worked_metrics():
    y_true, y_pred = np.array([1, 0, 1, 1, 0]), np.array([1, 0, 1, 0, 0])
    assert confusion_counts(y_true, y_pred) == (2, 0, 1, 2)
    expected = {"accuracy": 0.8, "precision": 1, "recall": 2 / 3, "f1": 0.8}
    assert compute_metrics(y_true, y_pred) == pytest.approx(expected)
    all_positive = compute_metrics(np.arange(100) > 0, np.ones(100))
    assert (all_positive["accuracy"], all_positive["f1"]) == pytest.approx((0.99, 0.994975))


@pytest.mark.parametrize(
    ("table", "p"),
    [
        ([[59, 6], [16, 80]], 0.034690),  # Cavo et al. 2012, in Fagerland, Lydersen and Laake
        ([[1, 1], [7, 12]], 0.039063),  # Bentur et al. 2009, in the same book
        ([[0, 5], [5, 0]], 1),
        ([[5, 0], [0, 5]], 1),
    ],
)
def test_published_mid_p(table, p):
    assert mcnemar_test(np.array(table)) == pytest.approx(p, abs=1e-6)


@quick_settings
@given(labeled_scores)
def test_metrics_match_scikit_learn(rows):
    y, p = rows
    y_pred = (p >= 0.5).astype(int)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y, y_pred, average="binary", zero_division=np.nan
    )
    expected = [metrics.accuracy_score(y, y_pred), precision, recall, f1]
    assert list(compute_metrics(y, y_pred).values()) == pytest.approx(expected, nan_ok=True)
    assert brier_score(y, p) == pytest.approx(metrics.brier_score_loss(y, p))
    predicted, observed, counts = reliability_curve(y, p)
    np.testing.assert_allclose(
        [observed, predicted], calibration_curve(y, p, n_bins=10, strategy="uniform")
    )
    assert counts.sum() == len(y)


@quick_settings
@given(labeled_scores, st.sampled_from([0.3, 0.5, 0.9, 1.0]))
def test_thresholds_match_exhaustive_search(rows, goal):
    y, p = rows
    metrics_at = {t: compute_metrics(y, (p >= t).astype(int)) for t in sorted(set(p))}
    screening, confirmatory, balanced = (
        choose_threshold(y, p, use_case, goal)
        for use_case in ("screening", "confirmatory", "balanced")
    )
    assert screening == max(t for t in metrics_at if metrics_at[t]["recall"] >= goal)
    precise = [t for t in metrics_at if metrics_at[t]["precision"] >= goal]
    assert confirmatory == (
        precise[0] if precise else max(metrics_at, key=lambda t: metrics_at[t]["precision"])
    )
    assert metrics_at[balanced]["f1"] == pytest.approx(
        max(row["f1"] for row in metrics_at.values())
    )


def test_doctests_pass():
    with use_reference_modules(ROOT):
        modules = {import_module(task.solution.stem) for task in list_tasks(ROOT)}
        outcomes = [doctest.testmod(module) for module in modules]
    assert sum(outcome.attempted for outcome in outcomes) >= 5
    assert not any(outcome.failed for outcome in outcomes)


def test_corrected_t_test_matches_published_values():
    differences = np.array([0.02, 0.01, 0.03, -0.01, 0.04, 0.02, 0, 0.03, 0.01, 0.05])
    assert corrected_t_p_value(differences, 0 * differences, 120, 30) == pytest.approx(
        0.097097, abs=1e-6
    )
    assert corrected_t_p_value(differences, 0 * differences, 120, 0) == pytest.approx(
        stats.ttest_1samp(differences, 0).pvalue
    )
    # scikit-learn's example "Statistical comparison of models using grid search".
    differences = np.repeat([-0.12, -0.08, -0.04, 0, 0.04, 0.08, 0.2], [1, 2, 10, 53, 29, 4, 1])
    assert corrected_t_p_value(differences, 0 * differences, 90, 10) == pytest.approx(
        0.454846, abs=5e-4
    )
