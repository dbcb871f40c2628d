"""`sample-size`, and the detectable difference and rows needed after "cannot tell"."""

import json

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import evallab
from evallab.cli.main import dispatch_command
from evallab.errors import LabError
from evallab.stats.intervals import estimate_proportion
from evallab.stats.sample_size import plan_sample_size


def simulate_equal_models(row_count, model_count=2):
    rng = np.random.default_rng(3)
    y_true = (rng.random(row_count) < 0.3).astype(int)
    scores = expit(1.5 * y_true + rng.normal(size=(model_count, row_count)) - 1.6)
    return y_true, dict(zip("abc", scores, strict=False))


def test_plans_match_published_examples():
    # Buderer 1996, as tested in the R package presize; Riley et al. 2021, as in pmvalsampsize.
    assert plan_sample_size(0.2, 0.1, recall=0.9, specificity=0.85) == {
        "recall": 173,
        "specificity": 62,
    }
    assert plan_sample_size(0.018, 0.05, roc_auc=0.8) == {"roc_auc": 4252}


def test_plan_near_one_keeps_the_reported_interval_narrow():
    positive_count = plan_sample_size(0.5, 0.05, recall=0.99)["recall"] / 2  # Buderer: 16
    interval = estimate_proportion(0.99 * positive_count, positive_count)
    assert (interval.high - interval.low) / 2 == pytest.approx(0.0525, abs=0.001)


def test_command_prints_the_largest_count(capsys):
    argv = [
        "sample-size",
        "--prevalence",
        "0.2",
        "--half-width",
        "0.1",
        "--recall",
        "0.9",
        "--specificity",
        "0.85",
    ]
    assert dispatch_command(None, [*argv, "--json"]) == 0
    expected = {"rows": 173, "by_metric": {"recall": 173, "specificity": 62}}
    assert json.loads(capsys.readouterr().out) == expected
    dispatch_command(None, argv)
    assert capsys.readouterr().out.startswith("You need 173 rows, with about 35 positives")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prevalence": 20}, "prevalence must lie"),
        ({"half_width": 0}, "half_width must lie"),
        ({"half_width": float("nan")}, "half_width must lie"),
        ({"half_width": 1e-9}, "needs over"),
        ({"prevalence": 1e-300, "recall": None, "roc_auc": 0.8}, "needs over"),
        ({"recall": 1}, "recall must lie"),
        ({"recall": None}, "at least one of recall, specificity, roc_auc"),
    ],
)
def test_invalid_plan_names_the_parameter(arguments, message):
    with pytest.raises(LabError, match=message):
        plan_sample_size(**{"prevalence": 0.2, "half_width": 0.1, "recall": 0.9} | arguments)


@pytest.mark.parametrize(("model_count", "pair_count"), [(2, 1), (3, 3)])
def test_rows_needed_follow_from_the_standard_error(model_count, pair_count):
    result = evallab.evaluate(*simulate_equal_models(300, model_count), useful_difference=0.03)
    multiplier = norm.isf(0.025 / pair_count) + norm.ppf(0.8)  # 2.80 for one pair
    detectable = multiplier * result.comparisons[0].difference.standard_error
    entry = result.to_dict()["comparisons"][0]
    assert entry["detectable_difference"] == pytest.approx(detectable)
    assert entry["rows_needed"] == pytest.approx(300 * (detectable / 0.03) ** 2, abs=1)
    assert result.recommendation.status == "tie"
    assert "matters is 0.03 (useful_difference), you need about" in result.recommendation.text
    assert "cv=" not in result.recommendation.text


def test_tie_on_enough_rows_asks_for_no_more():
    result = evallab.evaluate(*simulate_equal_models(300), useful_difference=0.5)
    assert "they are enough" in result.recommendation.next_steps[0]


def test_identical_models_have_no_detectable_difference():
    y_true, scores = simulate_equal_models(300)
    entry = evallab.evaluate(y_true, {"a": scores["a"], "b": scores["a"]}).to_dict()["comparisons"][
        0
    ]
    assert entry["detectable_difference"] is None and entry["rows_needed"] is None


@pytest.mark.parametrize(("row_count", "cv"), [(100, None), (400, None), (400, 3)])
def test_cv_is_suggested_only_after_a_holdout(row_count, cv):
    y_true, scores = simulate_equal_models(row_count)
    estimators = {"a": LogisticRegression(), "b": LogisticRegression(fit_intercept=False)}
    X = np.column_stack(list(scores.values()))
    result = evallab.evaluate_estimators(
        estimators, X - X.mean(axis=0), y_true, cv=cv, useful_difference=1e-4
    )
    assert result.recommendation.status in ("tie", "too_few_rows")
    assert (f"(cv=5) would score all {row_count} rows." in result.recommendation.text) == (
        cv is None
    )


@pytest.mark.parametrize("value", [0, -1, float("nan"), "0.1"])
def test_invalid_useful_difference_is_rejected(value):
    with pytest.raises(LabError, match="useful_difference must"):
        evallab.evaluate(*simulate_equal_models(50), useful_difference=value)
