"""One model's metrics and intervals, against published values, scikit-learn and SciPy."""

import doctest
import math
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from evallab.stats import paired
from evallab.stats import ranking as ranking_module
from evallab.stats.calibration import CLIP_EPSILON, count_clipped, estimate_probability_metrics
from evallab.stats.cells import build_cell_table
from evallab.stats.counts import (
    ConfusionCounts,
    count_confusion,
    estimate_count_metrics,
    estimate_predictive_values,
)
from evallab.stats.intervals import estimate_proportion, get_critical_value
from evallab.stats.net_benefit import compute_net_benefit, estimate_net_benefit
from evallab.stats.ranking import count_flagged, estimate_average_precision, rank, roc_auc

pytestmark = pytest.mark.filterwarnings("error")

Z = stats.norm.ppf(0.975)
get_value_and_limits = attrgetter("value", "low", "high")
PROBABILITIES = st.floats(0, 1) | st.sampled_from([0.0, 0.25, 0.5, 1.0])
ROWS = st.lists(st.tuples(st.integers(0, 1), PROBABILITIES), min_size=1, max_size=30)
METRICS_WITHOUT_INTERVAL = {"miscalibration", "discrimination"}
BOUNDS = {
    "mcc": (-1, 1),
    "log_loss": (0, -math.log(CLIP_EPSILON)),
    "net_benefit": (-math.inf, 1),
    "observed_expected_ratio": (0, math.inf),
    "calibration_slope": (-math.inf, math.inf),
    "calibration_intercept": (-math.inf, math.inf),
}


def tabulate_counts(y_true, y_pred):
    return build_cell_table(count_confusion(y_true, y_pred))


def estimate_all_metrics(y_true, y_prob, **options):
    ranking, counts = rank(y_true, y_prob), tabulate_counts(y_true, np.asarray(y_prob) >= 0.5)
    return {
        **estimate_count_metrics(counts, 0, **options),
        **estimate_probability_metrics(ranking, y_prob, **options),
        "net_benefit": estimate_net_benefit(counts, 0.5, 0, **options),
        "roc_auc": roc_auc(ranking, **options),
        "average_precision": estimate_average_precision(ranking, **options),
    }


def make_sample(seed, decimals=12):
    rng = np.random.default_rng(seed)
    y_true = (rng.random(300) < 0.3).astype(int)
    return y_true, special.expit(2 * y_true - 1 + 1.5 * rng.normal(size=300)).round(decimals)


# Newcombe 1998, as quoted in the tests of the R packages propint and ratesci.
@pytest.mark.parametrize(
    ("successes", "n", "low", "high"),
    [
        (81, 263, 0.2553, 0.3662),
        (15, 148, 0.0624, 0.1605),
        (0, 20, 0, 0.1611),
        (1, 29, 0.0061, 0.1718),
        (29, 29, 0.8830, 1),
    ],
)
def test_wilson_interval_matches_published_values(successes, n, low, high):
    estimate = estimate_proportion(successes, n)
    assert get_value_and_limits(estimate) == approx((successes / n, low, high), abs=1e-4)
    expected = stats.binomtest(successes, n).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == approx(tuple(expected))


@pytest.mark.parametrize(("seed", "decimals"), [(0, 12), (1, 2), (2, 1)])
def test_values_agree_with_scikit_learn(seed, decimals):
    y_true, y_prob = make_sample(seed, decimals)
    y_pred, clipped = y_prob >= 0.5, np.clip(y_prob, CLIP_EPSILON, 1 - CLIP_EPSILON)
    logits = special.logit(clipped)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    model.fit(logits[:, None], y_true, sample_weight=1e12)  # makes the L2 penalty negligible
    isotonic_brier = metrics.brier_score_loss(
        y_true, IsotonicRegression().fit_transform(y_prob, y_true)
    )
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred),
        "null_accuracy": 1 - y_true.mean(),
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred),
        "precision": metrics.precision_score(y_true, y_pred),
        "recall": metrics.recall_score(y_true, y_pred),
        "specificity": metrics.recall_score(y_true, y_pred, pos_label=0),
        "npv": metrics.precision_score(y_true, y_pred, pos_label=0),
        "f1": metrics.f1_score(y_true, y_pred),
        "mcc": metrics.matthews_corrcoef(y_true, y_pred),
        "net_benefit": np.mean(y_pred * (2 * y_true - 1)),
        "roc_auc": metrics.roc_auc_score(y_true, y_prob),
        "average_precision": metrics.average_precision_score(y_true, y_prob),
        "brier": metrics.brier_score_loss(y_true, y_prob),
        "log_loss": metrics.log_loss(y_true, clipped),
        "calibration_slope": model.coef_[0, 0],
        "calibration_intercept": optimize.brentq(
            lambda a: sum(y_true - special.expit(logits + a)), -9, 9
        ),
        "observed_expected_ratio": y_true.sum() / y_prob.sum(),
        "miscalibration": metrics.brier_score_loss(y_true, y_prob) - isotonic_brier,
        "discrimination": y_true.var() - isotonic_brier,
    }
    assert {
        name: estimate.value for name, estimate in estimate_all_metrics(y_true, y_prob).items()
    } == approx(expected)
    assert count_confusion(y_true, y_pred) == tuple(
        metrics.confusion_matrix(y_true, y_pred).ravel()
    )


def test_count_flagged_includes_scores_equal_to_threshold():
    y_true, y_prob = make_sample(0, decimals=1)
    thresholds = [0.5, -np.inf, 0.3, 0.35, 1, 2]
    tp, fp = count_flagged(rank(y_true, y_prob), thresholds)
    assert tp.tolist() == [sum(y_prob[y_true == 1] >= t) for t in thresholds]
    assert fp.tolist() == [sum(y_prob[y_true == 0] >= t) for t in thresholds]


@pytest.mark.parametrize(
    ("y_true", "score", "precision", "auc"),
    [
        ([1] + [0] * 9999, [0.3] * 10_000, 0.0001, 0.5),
        ([1] * 25 + [0] * 75, [0.3] * 100, 0.25, 0.5),
        ([1, 0, 1, 1, 0, 0], [0.9, 0.9, 0.6, 0.6, 0.6, 0.1], 17 / 30, 11 / 18),
        ([1, 1, 0], [np.inf, np.inf, -np.inf], 1, 1),
    ],
)
def test_rank_metrics_handle_tied_scores(y_true, score, precision, auc):
    ranking = rank(y_true, score)
    assert (estimate_average_precision(ranking).value, roc_auc(ranking).value) == approx(
        (precision, auc)
    )


def test_auc_limits_solve_the_score_equation():
    y_true, y_prob = make_sample(0)
    auc, m, n = roc_auc(rank(y_true, y_prob)), y_true.sum(), (1 - y_true).sum()
    for a in (auc.low, auc.high):
        variance = a * (1 - a) * (1 + 149 * ((1 - a) / (2 - a) + a / (1 + a))) / (m * n)
        assert abs(auc.value - a) == approx(Z * math.sqrt(variance))
    assert auc.low < auc.value < auc.high


def test_net_benefit_matches_published_values():
    # Treating all, from the documentation of the R package dcurves.
    assert compute_net_benefit(105, 645, 750, [0.01, 0.05, 0.09]) == approx(
        [0.131, 0.0947, 0.0549], rel=3e-3
    )
    y_true = [1, 1, 0, 1, 0, 0, 1, 0, 0, 0]
    y_prob = np.array([0.9, 0.8, 0.7, 0.4, 0.3, 0.2, 0.1, 0.1, 0.05, 0.05])
    assert estimate_net_benefit(tabulate_counts(y_true, y_prob >= 0.2), 0.2, 0).value == approx(
        0.225
    )
    assert estimate_net_benefit(tabulate_counts(y_true, y_prob >= 0), 0.2, 0).value == approx(0.25)


@pytest.mark.parametrize("threshold", [-0.1, 1, 7, math.inf, math.nan])
def test_net_benefit_is_nan_for_threshold_outside_unit_interval(threshold):
    assert np.isnan(
        get_value_and_limits(estimate_net_benefit(build_cell_table([5, 5, 5, 5]), threshold, 0))
    ).all()


def test_predictive_values_follow_bayes_rule():
    restated = estimate_predictive_values(
        build_cell_table(ConfusionCounts(tn=80, fp=20, fn=10, tp=90)), 0.01, 0
    )
    assert restated["precision"].value == approx(9 / (9 + 198))
    assert restated["npv"].value == approx(792 / (792 + 1))
    assert all(estimate.low < estimate.value < estimate.high for estimate in restated.values())


def test_dirichlet_interval_matches_beta_marginal():
    # At threshold 0 net benefit is the fraction of true positives, whose marginal is a beta.
    estimate = estimate_net_benefit(
        build_cell_table(ConfusionCounts(tn=50, fp=10, fn=10, tp=30)), 0, 0
    )
    assert (estimate.low, estimate.high) == approx(stats.beta.interval(0.95, 30.5, 71.5), abs=0.005)


def test_corp_decomposition_matches_worked_example():
    y_prob = [0.9, 0.8, 0.6, 0.6, 0.3, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1, 0.1]
    actual = estimate_all_metrics([1] * 5 + [0] * 7, y_prob)
    values = [actual[name].value for name in ("brier", "miscalibration", "discrimination")]
    assert values == approx([0.168333, 0.029444, 0.104167], abs=1e-6)


def test_slope_of_two_levels_is_log_odds_ratio_with_woolf_interval():
    y_true = [1] * 30 + [0] * 10 + [1] * 15 + [0] * 45
    slope = estimate_all_metrics(y_true, special.expit([1.0] * 40 + [0.0] * 60))[
        "calibration_slope"
    ]
    margin = Z * math.sqrt(1 / 30 + 1 / 10 + 1 / 15 + 1 / 45)
    assert get_value_and_limits(slope) == approx(
        math.log(9) + np.array([0, -margin, margin]), abs=1e-4
    )


@pytest.mark.parametrize("probability", [0, 1e-5, 0.4, 1])
@pytest.mark.parametrize("positives", [1, 30, 99])
def test_intercept_converges_under_extreme_miscalibration(probability, positives):
    actual = estimate_all_metrics(np.arange(100) < positives, [probability] * 100)
    expected = special.logit(positives / 100) - special.logit(
        np.clip(probability, CLIP_EPSILON, 1 - CLIP_EPSILON)
    )
    assert actual["calibration_intercept"].value == approx(expected)
    assert math.isnan(actual["calibration_slope"].value)


@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (0.1, 3), (-2, -8), (2000, 0)])
def test_warm_start_does_not_change_the_calibration_line(slope, shift, monkeypatch):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 20_000)
    y_true = rng.random(len(logits)) < special.expit(slope * logits + shift)
    actual = estimate_all_metrics(y_true, special.expit(logits))
    monkeypatch.setattr("evallab.stats.logistic.MIN_WARM_START_LENGTH", math.inf)
    expected = estimate_all_metrics(y_true, special.expit(logits))
    for key in ("calibration_slope", "calibration_intercept"):
        assert actual[key].value == approx(expected[key].value, abs=1e-7, rel=1e-7)
        assert actual[key].standard_error == approx(expected[key].standard_error, rel=1e-4)
    assert actual["calibration_slope"].low < slope < actual["calibration_slope"].high


def test_float32_zeros_and_ones_give_a_finite_log_loss():
    y_prob = np.array([0, 1, 1, 0, 0.5], dtype=np.float32)
    expected = (-2 * math.log(CLIP_EPSILON) + math.log(2)) / 5
    assert estimate_all_metrics([1, 0, 1, 0, 1], y_prob)["log_loss"].value == approx(expected)
    assert count_clipped(y_prob) == 4


@pytest.mark.parametrize("probabilities", [(0.0, 1.0), (0.1, 0.9), (1.0, 0.0)])
def test_perfect_separation_gives_intervals_of_positive_width(probabilities):
    actual = estimate_all_metrics([0] * 20 + [1] * 20, np.repeat(probabilities, 20))
    assert math.isnan(actual.pop("calibration_slope").value)
    del actual["miscalibration"], actual["discrimination"]
    assert [name for name, estimate in actual.items() if not estimate.low < estimate.high] == []


def test_precision_is_nan_without_predicted_positives():
    counts = build_cell_table(ConfusionCounts(tn=90, fp=0, fn=10, tp=0))
    actual = estimate_count_metrics(counts, 0)
    for undefined in (
        actual["precision"],
        actual["mcc"],
        estimate_predictive_values(counts, 0.1, 0)["precision"],
    ):
        assert np.isnan(get_value_and_limits(undefined)).all()
    assert actual["recall"].value == actual["f1"].value == 0


def test_two_class_metrics_are_nan_for_single_class():
    actual = estimate_all_metrics([0, 0, 0], [0.1, 0.2, 0.7])
    assert {name for name, estimate in actual.items() if math.isnan(estimate.value)} == {
        *("recall", "balanced_accuracy", "mcc", "roc_auc", "average_precision"),
        *("calibration_slope", "calibration_intercept", "observed_expected_ratio"),
    }


def test_large_counts_do_not_overflow():
    counts = build_cell_table([10**9 * cell for cell in (3, 1, 1, 3)])
    assert get_value_and_limits(estimate_count_metrics(counts, 0)["mcc"]) == approx(
        (0.5, 0.5, 0.5), abs=1e-4
    )


@pytest.mark.parametrize(
    ("score", "message"),
    [([0.1], "equal shapes"), ([0, np.nan], "NaN at index 1"), ([0, 2], r"in \[0, 1\]")],
)
def test_invalid_scores_raise_value_error(score, message):
    with pytest.raises(ValueError, match=message):
        estimate_probability_metrics(rank([0, 1], score), score)


@pytest.mark.parametrize("label", [2, -1, 0.5, np.nan])
def test_rank_rejects_non_binary_labels(label):
    with pytest.raises(ValueError, match="only 0 and 1"):
        rank([0, label], [0.1, 0.2])


@pytest.mark.parametrize("confidence_level", [0, 1, 95, -0.5, math.nan])
def test_invalid_confidence_level_raises_value_error(confidence_level):
    with pytest.raises(ValueError, match="confidence_level must be"):
        get_critical_value(confidence_level)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_match_scipy_at_other_confidence_levels(level):
    wilson = estimate_proportion(15, 148, confidence_level=level)
    expected = stats.binomtest(15, 148).proportion_ci(level, method="wilson")
    assert (wilson.low, wilson.high) == approx(tuple(expected))
    benefit = estimate_net_benefit(build_cell_table([50, 10, 10, 30]), 0, 0, confidence_level=level)
    assert (benefit.low, benefit.high) == approx(stats.beta.interval(level, 30.5, 71.5), abs=0.01)


def test_interval_width_follows_standard_error_and_confidence_level():
    y_true, y_prob = make_sample(0)
    counts = tabulate_counts(y_true, y_prob >= 0.5)
    for level in (0.8, 0.95):
        estimates = estimate_all_metrics(y_true, y_prob, confidence_level=level)
        restated = estimate_predictive_values(counts, 0.1, 0, confidence_level=level)
        estimates |= {f"restated {name}": estimate for name, estimate in restated.items()}
        for name in estimates.keys() - METRICS_WITHOUT_INTERVAL:
            estimate = estimates[name]
            expected = 2 * stats.norm.ppf((1 + level) / 2) * estimate.standard_error
            assert estimate.high - estimate.low == approx(expected, rel=0.05), name
            assert estimate.method, name


@pytest.mark.parametrize("module", [ranking_module, paired])
def test_docstring_examples_match_output(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


def estimate_and_assert_defined(rows):
    """Return all estimates, after asserting that each one that the rows determine is finite."""
    y_true, y_prob = map(np.array, zip(*rows, strict=True))
    tn, fp, fn, tp = np.bincount(2 * y_true + (y_prob >= 0.5), minlength=4)
    has_both_classes = (tp + fn) * (tn + fp)
    estimates = estimate_all_metrics(y_true, y_prob)
    denominators = {
        "precision": tp + fp,
        "recall": tp + fn,
        "specificity": tn + fp,
        "npv": tn + fn,
        "f1": tp + fp + fn,
        "mcc": has_both_classes * (tp + fp) * (tn + fn),
        "average_precision": tp + fn,
        "balanced_accuracy": has_both_classes,
        "roc_auc": has_both_classes,
        "calibration_intercept": has_both_classes,
        "observed_expected_ratio": (tp + fn) * (y_prob.sum() >= CLIP_EPSILON),
        # The slope also depends on class overlap, which other tests cover.
        "calibration_slope": not math.isnan(estimates["calibration_slope"].value),
    }
    for name in estimates.keys() - METRICS_WITHOUT_INTERVAL:
        is_defined = bool(denominators.get(name, 1))
        assert np.isfinite(get_value_and_limits(estimates[name])).tolist() == [is_defined] * 3, name
    return estimates


@settings(derandomize=True, deadline=None, max_examples=80)
@given(ROWS)
def test_interval_contains_value_within_metric_bounds(rows):
    for name, estimate in estimate_and_assert_defined(rows).items():
        assert {type(number) for number in get_value_and_limits(estimate)} == {float}
        lower_bound, upper_bound = BOUNDS.get(name, (0, 1))
        if not math.isnan(estimate.low):
            assert lower_bound <= estimate.low <= estimate.value <= estimate.high <= upper_bound, (
                name
            )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(ROWS, st.data())
def test_estimates_are_invariant_to_row_order(rows, data):
    shuffled = data.draw(st.permutations(rows))
    before, after = map(estimate_and_assert_defined, (rows, shuffled))
    for name in before:
        np.testing.assert_equal(vars(after[name]), vars(before[name]), err_msg=name)
