"""Intervals and tests on grouped rows, against published values and direct computation."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import evallab
from evallab.datasets.predictions.from_arrays import convert_predictions
from evallab.evaluation.results import evaluate_predictions
from evallab.evaluation.settings import EvaluationSettings
from evallab.stats import paired
from evallab.stats.cells import estimate_cell_ratio, tabulate_cells
from evallab.stats.design import INDEPENDENT, build_design
from evallab.stats.intervals import estimate_proportion
from evallab.stats.mcnemar import compare_accuracy, mark_correct
from evallab.stats.net_benefit import build_net_benefit_scale
from evallab.stats.ranking import rank, roc_auc

# The thyroid data of the R package clust.bin.pair.
GROUP_SIZES = [3, 3, 3, 1, 3, 4, 3, 2, 2, 1, 3, 2, 3, 2, 2, 3, 3, 3, 2, 1, 2]
GROUPS = np.repeat(np.arange(21), GROUP_SIZES)


def mark_first_rows(counts):
    return np.concatenate([np.arange(n) < k for n, k in zip(GROUP_SIZES, counts, strict=True)])


def make_sample(row_count):
    rng = np.random.default_rng(0)
    y_true = np.arange(row_count) % 2
    a, b = special.expit(np.outer([1.6, 1.2], y_true - 0.5) + rng.normal(size=(2, row_count)))
    return y_true, a, b


def collect_intervals(evaluation):
    """Return every interval of the first model and of the first comparison, by name."""
    model, comparison = evaluation.models["a"], evaluation.comparisons[0]
    estimates = {
        **model.metrics,
        **{f"view {key}": value for key, value in vars(model.chosen).items() if key != "threshold"},
        **{f"bin {index}": model.reliability_bins[index].observed_rate for index in (3, 4, 5)},
        "difference": comparison.difference,
        "accuracy difference": comparison.mcnemar.accuracy_difference,
        "gain": model.no_model_comparisons[-1].gain,
    }
    return {key: each for key, each in estimates.items() if not math.isnan(each.low)}


def test_grouped_mcnemar_matches_published_statistic():
    only_b = mark_first_rows([2, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 1, 0, 0, 0])
    only_a, design = mark_first_rows(np.arange(21) == 8), build_design(GROUPS)
    a, b = (mark_correct(np.ones(51), each, design) for each in (only_a, only_b))
    assert compare_accuracy(a, b, design).p == approx(stats.chi2.sf(3.131660, 1), abs=1e-6)


def test_grouped_proportion_matches_worked_example():
    successes = mark_first_rows([0, 2, 3, 1, 2, 4, 3, 2, 2, 1, 2, 2, 3, 2, 0, 2, 2, 2, 2, 1, 2])
    table = tabulate_cells(successes.astype(int), 2, build_design(GROUPS))
    estimate = estimate_cell_ratio(table, np.array([0, 1]), np.array([1, 1]))
    assert (estimate.value, estimate.standard_error) == approx((40 / 51, 0.069603), abs=1e-6)


def test_proportion_without_variance_counts_each_group_once():
    table = tabulate_cells(np.ones(100, int), 2, build_design(np.arange(100) // 5))
    estimate = estimate_cell_ratio(table, np.array([0, 1]), np.array([1, 1]))
    assert estimate.low == approx(estimate_proportion(20, 20).low)


def test_difference_has_its_own_design_effect():
    rng, groups = np.random.default_rng(0), np.arange(1200) // 20
    y_true = (rng.random(60) < 0.5).astype(int)[groups]
    shared = y_true + rng.normal(size=1200)
    a, b = shared + 0.1 * rng.normal(size=(2, 60))[:, groups]

    def compute_difference(mask):
        first, second = (roc_auc(rank(y_true[mask], each[mask])).value for each in (a, b))
        return first - second

    leave_one_group_out = [compute_difference(groups != group) for group in range(60)]
    rankings = rank(y_true, a), rank(y_true, b)
    actual = paired.delong(*rankings, groups=groups).estimate.standard_error
    assert actual == approx(math.sqrt(59 * np.var(leave_one_group_out)), rel=0.05)
    assert actual > 3 * paired.delong(*rankings).estimate.standard_error


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cost_ratio": 1, "prevalence": 0.4},
        {"threshold": {"a": 0.5, "b": 0.5}},
        {"threshold": {"a": 0.5, "b": 0.5}, "use_case": "confirmatory"},
    ],
)
def test_grouped_copies_of_rows_do_not_narrow_any_interval(options):
    y_true, a, b = make_sample(300)
    rows = np.repeat(np.arange(300), 9)
    original = evallab.evaluate(y_true, {"a": a, "b": b}, **options)
    copied = evallab.evaluate(y_true[rows], {"a": a[rows], "b": b[rows]}, groups=rows, **options)
    actual = collect_intervals(copied)
    for key, expected in collect_intervals(original).items():
        width = actual[key].high - actual[key].low
        assert width == approx(expected.high - expected.low, rel=0.1), key
    before, after = original.comparisons[0], copied.comparisons[0]
    assert (after.p, after.mcnemar.p) == approx((before.p, before.mcnemar.p), abs=0.03)
    assert (original.group_count, copied.to_dict()["data"]["group_count"]) == (None, 300)


@pytest.mark.parametrize("groups", [None, np.arange(4000) // 4])
def test_variance_inflation_widens_every_interval_by_its_square_root(groups):
    y_true, a, b = make_sample(4000)
    predictions = convert_predictions(y_true, {"a": a, "b": b}, cost_ratio=1, groups=groups)
    plain, inflated = (
        evaluate_predictions(
            replace(predictions, variance_inflation=factor), EvaluationSettings(cost_ratio=1)
        )
        for factor in (1, 4)
    )
    actual = collect_intervals(inflated)
    for key, expected in collect_intervals(plain).items():
        width = actual[key].high - actual[key].low
        assert width == approx(2 * (expected.high - expected.low), rel=0.08), key
    assert inflated.comparisons[0].mcnemar.p > plain.comparisons[0].mcnemar.p


def test_groups_of_one_row_change_nothing():
    y_true, a, _ = make_sample(50)
    assert roc_auc(rank(y_true, a), groups=np.arange(50)) == roc_auc(rank(y_true, a))


def test_groups_of_wrong_length_raise_value_error():
    with pytest.raises(ValueError, match="groups must have one label per row"):
        roc_auc(rank([0, 1], [0.1, 0.2]), groups=[1])


@pytest.mark.parametrize("groups", [["a", None], [1, math.nan]])
def test_missing_group_label_raises_value_error(groups):
    with pytest.raises(ValueError, match="groups must have a label in every row"):
        roc_auc(rank([0, 1], [0.1, 0.2]), groups=groups)


def test_difference_between_perfect_rankings_has_positive_width():
    y_true = np.repeat([0, 1], 20)
    result = paired.delong(rank(y_true, y_true), rank(y_true, np.arange(40)))
    assert result.estimate.low < -0.05 and result.estimate.high > 0.05 and result.p == 1


def test_clearing_few_negatives_does_not_beat_flagging_everyone():
    """At 50:1, one missed case would cancel the gain, and 30 cleared rows cannot exclude one."""
    y_true = np.repeat([0, 1], [800, 200])
    scale = build_net_benefit_scale(y_true, 1 / 51, None, INDEPENDENT)
    few, many = (
        scale.compare_with_constant(scale.linearize((np.arange(1000) >= count).astype(int)))
        for count in (30, 400)
    )
    assert few.estimate.value == approx(30 / 50 / 1000)
    assert few.estimate.low < 0 < many.estimate.low and many.p < 0.05 < few.p
