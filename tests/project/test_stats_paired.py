"""Tests of two models, against published values, scikit-learn and SciPy."""

import math
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats
from sklearn import metrics

from evallab.stats import mcnemar, paired
from evallab.stats.counts import linearize_f1
from evallab.stats.design import INDEPENDENT, linearize_mean
from evallab.stats.multiple_testing import adjust_holm
from evallab.stats.paired import compare_estimates
from evallab.stats.ranking import estimate_average_precision, linearize_average_precision, rank

pytestmark = pytest.mark.filterwarnings("error")

Z = stats.norm.ppf(0.975)
get_value_and_limits = attrgetter("value", "low", "high")
PROBABILITIES = st.floats(0, 1) | st.sampled_from([0.0, 0.25, 0.5, 1.0])
ROWS = st.lists(st.tuples(st.integers(0, 1), PROBABILITIES, PROBABILITIES), min_size=1, max_size=25)


def compare_average_precision(ranking_a, ranking_b, confidence_level=0.95):
    a, b = (
        linearize_average_precision(each, INDEPENDENT, confidence_level)
        for each in (ranking_a, ranking_b)
    )
    return compare_estimates(a, b, INDEPENDENT, "jackknife", confidence_level=confidence_level)


def compare_f1(y_true, y_pred_a, y_pred_b, confidence_level=0.95):
    a, b = (
        linearize_f1(y_true, each, INDEPENDENT, confidence_level) for each in (y_pred_a, y_pred_b)
    )
    return compare_estimates(a, b, INDEPENDENT, "jackknife", confidence_level=confidence_level)


def compare_brier(y_true, y_prob_a, y_prob_b, **options):
    a, b = (linearize_mean((each - y_true) ** 2, INDEPENDENT) for each in (y_prob_a, y_prob_b))
    return paired.compare_losses(a, b, INDEPENDENT, **options)


def count_agreement(y_true, *predictions):
    return mcnemar.count_agreement(
        *(mcnemar.mark_correct(y_true, each, INDEPENDENT) for each in predictions)
    )


def run_paired_tests(y_true, a, b):
    """Return one row per test: value, low, high, p."""
    rankings = rank(y_true, a), rank(y_true, b)
    actual = [
        paired.delong(*rankings),
        compare_average_precision(*rankings),
        compare_f1(y_true, a >= 0.5, b >= 0.5),
        compare_brier(y_true, a, b),
    ]
    return np.array([(*get_value_and_limits(result.estimate), result.p) for result in actual])


def make_sample(row_count, decimals=2):
    rng = np.random.default_rng(0)
    y_true = (rng.random(row_count) < 0.3).astype(int)
    noise = rng.normal(size=(3, row_count))
    a, b = special.expit(np.outer([2.5, 1.5], y_true) - 1 + noise[0] + noise[1:]).round(decimals)
    return y_true, a, b


def test_delong_matches_reference_values():
    y_true = [1] * 5 + [0] * 7
    a = [0.9, 0.8, 0.6, 0.6, 0.3, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1, 0.1]
    b = [0.6, 0.9, 0.2, 0.5, 0.4, 0.8, 0.3, 0.5, 0.6, 0.1, 0.4, 0.2]
    actual = paired.delong(rank(y_true, a), rank(y_true, b))
    assert actual.estimate.value == approx(0.814286 - 0.628571, abs=1e-6)
    assert actual.estimate.value / actual.estimate.standard_error == approx(1.304355, abs=1e-6)
    assert actual.p == approx(0.192113, abs=1e-6)


def test_differences_agree_with_scikit_learn():
    y_true, a, b = make_sample(200)
    first, second = (
        [
            metrics.roc_auc_score(y_true, p),
            metrics.average_precision_score(y_true, p),
            metrics.f1_score(y_true, p >= 0.5),
            metrics.brier_score_loss(y_true, p),
        ]
        for p in (a, b)
    )
    assert run_paired_tests(y_true, a, b)[:, 0] == approx(np.subtract(first, second))


def test_brier_comparison_matches_scipy_paired_t_test():
    y_true, a, b = make_sample(40)
    actual, expected = (
        compare_brier(y_true, a, b),
        stats.ttest_rel((a - y_true) ** 2, (b - y_true) ** 2),
    )
    assert actual.p == approx(expected.pvalue)
    assert get_value_and_limits(actual.estimate)[1:] == approx(
        tuple(expected.confidence_interval())
    )


def test_jackknife_standard_errors_match_naive_bootstrap():
    y_true, a, b = make_sample(150)
    differences = []
    for rows in np.random.default_rng(1).integers(150, size=(1000, 150)):
        labels, models = y_true[rows], (a[rows], b[rows])
        precision = [estimate_average_precision(rank(labels, p)).value for p in models]
        f1 = [2 * labels[p >= 0.5].sum() / (labels.sum() + np.sum(p >= 0.5)) for p in models]
        differences.append([precision[0] - precision[1], f1[0] - f1[1]])
    actual = [
        compare_average_precision(rank(y_true, a), rank(y_true, b)),
        compare_f1(y_true, a >= 0.5, b >= 0.5),
    ]
    assert [result.estimate.standard_error for result in actual] == approx(
        np.std(differences, axis=0), rel=0.1
    )


@pytest.mark.parametrize("decimals", [1, 12])
def test_jackknife_matches_naive_leave_one_out(decimals):
    y_true, a, b = make_sample(60, decimals)
    differences = [
        estimate_average_precision(rank(y_true[mask], a[mask])).value
        - estimate_average_precision(rank(y_true[mask], b[mask])).value
        for mask in ~np.eye(60, dtype=bool)
    ]
    actual = compare_average_precision(rank(y_true, a), rank(y_true, b))
    assert actual.estimate.standard_error == approx(math.sqrt(59 * np.var(differences)))


@pytest.mark.parametrize("row_count", [50, 3000])
def test_identical_models_give_p_of_one(row_count):
    y_true, a, _ = make_sample(row_count)
    assert run_paired_tests(y_true, a, a).tolist() == [[0, 0, 0, 1]] * 4


def test_differences_are_nan_without_positives():
    actual = run_paired_tests(
        np.zeros(3, int), np.array([0.1, 0.2, 0.3]), np.array([0.2, 0.1, 0.4])
    )
    assert np.isnan(actual[:3]).all()


def test_nonzero_difference_with_zero_variance_has_no_interval():
    y_true = np.repeat([0, 1], 30)
    actual = paired.delong(rank(y_true, y_true), rank(y_true, np.zeros(60)))
    assert (*get_value_and_limits(actual.estimate), actual.p) == approx(
        (0.5, math.nan, math.nan, 0), nan_ok=True
    )


def test_one_positive_gives_no_interval():
    y_true, a, b = np.array([1, 0, 0]), np.array([0.3, 0.2, 0.1]), np.array([0.2, 0.3, 0.1])
    np.testing.assert_array_equal(
        run_paired_tests(y_true, a, b)[:2], [[0.5, np.nan, np.nan, np.nan]] * 2
    )
    np.testing.assert_array_equal(run_paired_tests(y_true, a, a)[:2], [[0, np.nan, np.nan, 1]] * 2)


def test_rankings_with_different_labels_raise_value_error():
    with pytest.raises(ValueError, match="same rows"):
        paired.delong(rank([0, 1], [1, 2]), rank([1, 0], [1, 2]))


def assert_symmetries(y_true, a, b, order):
    """Assert the symmetries, and return the results of the tests."""
    actual = run_paired_tests(y_true, a, b)
    np.testing.assert_array_equal(run_paired_tests(y_true[order], a[order], b[order]), actual)
    np.testing.assert_array_equal(
        run_paired_tests(y_true, b, a)[:, [0, 2, 1, 3]] * [-1, -1, -1, 1], actual
    )
    for _, low, high, p in actual[~np.isnan(actual[:, 1])]:
        assert (p < 0.05) == (not low <= 0 <= high)
    return actual


@settings(derandomize=True, deadline=None, max_examples=50)
@given(ROWS, st.data())
def test_differences_are_order_invariant_and_antisymmetric(rows, data):
    y_true, a, b = map(np.array, zip(*rows, strict=True))
    assert_symmetries(y_true, a, b, data.draw(st.permutations(range(len(rows)))))
    # The generated rows may have no interval. With these added, every test must give one.
    y_true, a, b = map(np.concatenate, zip((y_true, a, b), make_sample(20), strict=True))
    order = data.draw(st.permutations(range(len(y_true))))
    assert np.isfinite(assert_symmetries(y_true, a, b, order)).all()


def test_symmetries_hold_on_thousands_of_rows():
    order = np.random.default_rng(0).permutation(3000)
    assert np.isfinite(assert_symmetries(*make_sample(3000), order)).all()


def test_margin_converges_to_critical_value_times_standard_error():
    y_true, a, b = make_sample(3000)
    rankings, options = (rank(y_true, a), rank(y_true, b)), {"confidence_level": 0.8}
    estimates = [
        paired.delong(*rankings, **options).estimate,
        compare_average_precision(*rankings, **options).estimate,
        compare_f1(y_true, a >= 0.5, b >= 0.5, **options).estimate,
        compare_brier(y_true, a, b, **options).estimate,
        mcnemar.estimate_accuracy_difference(
            count_agreement(y_true, a >= 0.5, b >= 0.5), **options
        ),
    ]
    methods = [estimate.method for estimate in estimates]
    assert methods == ["delong", "jackknife", "jackknife", "paired_t", "newcombe_paired"]
    for estimate in estimates:
        expected = 2 * stats.norm.ppf(0.9) * estimate.standard_error
        assert estimate.high - estimate.low == approx(expected, rel=0.03), estimate.method


def test_count_agreement_has_model_a_in_rows():
    table = count_agreement([1, 1, 0, 0], [True, True, False, True], [1, 0, 1, 1])
    assert table.tolist() == [[1, 2], [0, 1]]


@pytest.mark.parametrize(
    ("only_a", "only_b"),
    [(0, 0), (0, 1), (9, 0), (5, 5), (5, 6), (16, 6), (3, 400), (50_000, 50_900)],
)
def test_mcnemar_mid_p_matches_scipy_binomial_distribution(only_a, only_b):
    distribution, smaller = stats.binom(only_a + only_b, 0.5), min(only_a, only_b)
    expected = 2 * distribution.cdf(smaller) - distribution.pmf(smaller)
    assert mcnemar.compute_mcnemar_p([[7, only_a], [only_b, 3]]) == approx(
        expected, rel=1e-10, abs=0
    )


# From the tests and documentation of the R packages contingencytables and ratesci.
@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ([[59, 6], [16, 80]], (-0.0621, -0.1186, -0.0046)),
        ([[1, 0], [0, 1]], (0, -0.5734, 0.5734)),
        ([[1, 1], [7, 12]], (-0.2857, -0.5069, -0.0256)),
        ([[20, 12], [2, 16]], (0.2, 0.0562, 0.3292)),
    ],
)
def test_accuracy_difference_matches_published_values(table, expected):
    value, low, high = get_value_and_limits(mcnemar.estimate_accuracy_difference(table))
    assert (value, low, high) == approx(expected, abs=1e-4)
    assert get_value_and_limits(mcnemar.estimate_accuracy_difference(np.transpose(table))) == (
        -value,
        -high,
        -low,
    )


@pytest.mark.parametrize(
    ("p_values", "expected"),
    [
        ([0.002, 0.004, 0.006, 0.008, 0.01, 0.012], [0.012, 0.02, 0.024, 0.024, 0.024, 0.024]),
        ([0.04, 0.01, 0.6, 0.03, 0.7], [0.12, 0.05, 1, 0.12, 1]),
        ([0.04, math.nan, 0.01], [0.04, math.nan, 0.02]),
        ([], []),
    ],
)
def test_holm_adjustment_matches_worked_examples(p_values, expected):
    assert adjust_holm(p_values) == approx(expected, nan_ok=True)
