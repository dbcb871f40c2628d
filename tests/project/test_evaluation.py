"""`evallab.evaluate` and results.json: values, comparisons and the recommendation."""

import json
import pickle
import sys
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

import evallab
from evallab.errors import LabError

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=400)
GOOD, FAIR, NOISE = (expit(shift * (2 * Y - 1) + RNG.normal(size=400)) for shift in (1.2, 0.4, 0))


def evaluate(*arguments, **options):
    return evallab.evaluate(*arguments, **options).to_dict()


def get_codes(results):
    return [diagnostic["code"] for diagnostic in results["diagnostics"]]


def get_values(results, name):
    return {key: each["value"] for key, each in results["models"][name]["metrics"].items()}


def test_metrics_match_sklearn_and_lie_within_intervals():
    results, flagged = evaluate(Y, {"m": FAIR}, threshold=0.4), FAIR >= 0.4
    tn, fp, fn, tp = metrics.confusion_matrix(Y, flagged).ravel()
    expected = {
        "accuracy": metrics.accuracy_score(Y, flagged),
        "null_accuracy": max(Y.mean(), 1 - Y.mean()),
        "balanced_accuracy": metrics.balanced_accuracy_score(Y, flagged),
        "precision": metrics.precision_score(Y, flagged),
        "recall": metrics.recall_score(Y, flagged),
        "specificity": metrics.recall_score(Y, flagged, pos_label=0),
        "npv": metrics.precision_score(Y, flagged, pos_label=0),
        "f1": metrics.f1_score(Y, flagged),
        "mcc": metrics.matthews_corrcoef(Y, flagged),
        "roc_auc": metrics.roc_auc_score(Y, FAIR),
        "average_precision": metrics.average_precision_score(Y, FAIR),
        "brier": metrics.brier_score_loss(Y, FAIR),
        "log_loss": metrics.log_loss(Y, FAIR),
        "observed_expected_ratio": Y.sum() / FAIR.sum(),
        "net_benefit": (tp - fp * 0.4 / 0.6) / 400,
    }
    model = results["models"]["m"]
    assert model["counts"] == {"tn": tn, "fp": fp, "fn": fn, "tp": tp}
    for key, value in expected.items():
        actual = model["metrics"][key]
        assert actual["low"] < actual["value"] == pytest.approx(value), key
        assert actual["value"] < actual["high"]
    rest = {"calibration_slope", "calibration_intercept", "miscalibration", "discrimination"}
    assert model["metrics"].keys() == expected.keys() | rest
    json.dumps(results, allow_nan=False)


def test_input_container_and_label_type_do_not_change_results():
    expected = evaluate(Y, {"m": GOOD})["models"]
    assert evaluate(list(Y), {"m": list(GOOD)})["models"] == expected
    labels = pd.Series(np.where(Y, " Ill", "well"))
    assert evaluate(labels, {"m": pd.Series(GOOD)}, positive="ILL")["models"] == expected


def test_evaluate_and_save_change_no_global_state(tmp_path):
    """No script is loaded, and the caller's global state and arguments are as they were."""
    evallab.evaluate(Y, {"m": GOOD}).save(tmp_path)  # the first call imports modules
    scores = GOOD.copy()
    with matplotlib.rc_context({"axes.titlesize": 30, "axes.spines.top": True}):
        before = dict(matplotlib.rcParams), warnings.filters[:], sys.path[:], dict(sys.modules)
        evallab.evaluate(Y, {"m": scores}, threshold=0.3).save(tmp_path)
        assert (dict(matplotlib.rcParams), warnings.filters, sys.path, sys.modules) == before
    np.testing.assert_array_equal(scores, GOOD)


def test_result_round_trips_through_pickle():
    result = evallab.evaluate(Y, {"a": GOOD, "b": FAIR})
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.parametrize(
    ("options", "metric"),
    [
        ({}, "roc_auc"),
        ({"threshold": 0.5}, "net_benefit"),
        ({"cost_ratio": 2, "use_case": "screening"}, "net_benefit"),
        ({"threshold": {"good": 0.5, "fair": 0.5}}, "f1"),
        ({"threshold": {"good": 0.3, "fair": 0.3}, "use_case": "screening"}, "roc_auc"),
        (
            {"threshold": {"good": 0.7, "fair": 0.7}, "use_case": "confirmatory"},
            "average_precision",
        ),
    ],
)
def test_row_and_model_order_change_only_the_sign(options, metric):
    order = np.random.default_rng(1).permutation(400)
    first = evaluate(Y, {"good": GOOD, "fair": FAIR}, **options)
    second = evaluate(Y[order], {"fair": FAIR[order], "good": GOOD[order]}, **options)
    (a,), (b,) = first["comparisons"], second["comparisons"]
    assert a["metric"] == metric
    assert (a["p"], a["mcnemar_p"], a["only_a_right"]) == (
        b["p"],
        b["mcnemar_p"],
        b["only_b_right"],
    )
    assert a["difference"]["low"] == pytest.approx(-b["difference"]["high"])
    assert get_values(first, "fair") == pytest.approx(get_values(second, "fair"))
    assert first["recommendation"]["model"] == second["recommendation"]["model"] == "good"


def test_identical_models_have_p_1_and_no_recommendation():
    results = evaluate(Y, {"a": GOOD, "b": GOOD})
    assert (results["comparisons"][0]["mcnemar_p"], results["comparisons"][0]["p"]) == (1, 1)
    assert results["recommendation"]["model"] is None
    assert "cannot tell" in results["recommendation"]["text"]


def test_recommendation_requires_beating_every_candidate_after_holm():
    results = evaluate(Y, {"a": GOOD, "b": GOOD**1.1, "noise": NOISE})
    assert results["recommendation"]["model"] is None
    assert "Beaten by at least one other: noise." in results["recommendation"]["text"]
    smallest = min(results["comparisons"], key=lambda row: row["mcnemar_p"])
    assert smallest["mcnemar_p_adjusted"] == pytest.approx(3 * smallest["mcnemar_p"], abs=0)


def test_no_recommendation_with_few_rows_or_chance_performance():
    assert (
        "needs 20" in evaluate(Y[:30], {"a": GOOD[:30], "b": NOISE[:30]})["recommendation"]["text"]
    )
    results = evaluate(Y, {"noise": NOISE, "inverted": 1 - GOOD})
    assert results["recommendation"]["model"] is None
    assert "worse_than_chance" in get_codes(results)


def test_better_ranking_with_worse_brier_score_warns():
    results = evaluate(Y, {"underestimate": GOOD / 20, "fair": FAIR})
    assert results["recommendation"]["model"] == "underestimate"
    assert "needs_calibration" in get_codes(results)


def test_low_recall_at_given_threshold_is_reported():
    scores = {"underestimate": GOOD / 20, "fair": FAIR}
    results = evaluate(Y, scores, "screening", threshold=dict.fromkeys(scores, 0.2))
    assert "the recall of underestimate is 0.000" in results["recommendation"]["text"]
    assert "low_recall" in get_codes(results)
    assert "needs_calibration" in get_codes(results)


def test_higher_f1_over_default_threshold_does_not_decide():
    scores = {"underestimate": GOOD / 20, "rule": FAIR > 0.5}
    recommendation = evaluate(Y, scores)["recommendation"]
    assert recommendation["model"] is None and "give it a threshold" in recommendation["text"]
    results = evaluate(Y, scores, threshold={"underestimate": 0.025})
    assert results["recommendation"]["model"] == "underestimate"


def test_higher_f1_does_not_override_primary_metric():
    y = np.repeat([1, 0], [200, 1800])
    tests = {"sensitive": np.arange(2000) < 800, "specific": np.arange(2000) < 120}
    assert evaluate(y, tests)["recommendation"]["model"] == "specific"
    recommendation = evaluate(y, tests, "screening")["recommendation"]
    assert (
        recommendation["model"] is None and "recall of specific is 0.600" in recommendation["text"]
    )


def test_given_threshold_is_applied_and_printed_exactly():
    results = evaluate(Y, {1: 2000 * GOOD}, threshold={1: 1255})
    assert "threshold of 1255," in results["recommendation"]["text"]
    tenths = GOOD.round(1)
    models = evaluate(Y, {"a": tenths, "b": tenths.astype("float32")}, threshold=0.7)["models"]
    assert models["a"]["counts"] == models["b"]["counts"]


def test_ordinal_column_with_threshold_is_a_score():
    results = evaluate([0, 0, 1, 2], {"m": [0, 1, 1, 2]}, threshold=2, positive=[1, 2])
    assert results["models"]["m"]["counts"] == {"tn": 2, "fp": 0, "fn": 1, "tp": 1}


def test_precision_is_undefined_without_predicted_positives():
    actual = get_values(evaluate(Y, {"m": GOOD / 3}), "m")
    assert (actual["precision"], actual["recall"], actual["f1"]) == (None, 0, 0)


def test_constant_scores_with_one_positive():
    actual = get_values(evaluate(np.arange(10_000) == 0, {"m": np.full(10_000, 0.3)}), "m")
    assert (actual["average_precision"], actual["roc_auc"]) == pytest.approx((0.0001, 0.5))


def test_float32_extremes_and_perfect_separation():
    results = evaluate([0, 0, 1, 1], {"m": np.array([1, 0.5, 0.5, 0], dtype=np.float32)})
    assert get_values(results, "m")["log_loss"] == pytest.approx(np.log(2e6) / 2)
    auc = evaluate(Y, {"m": 0.1 + 0.8 * Y})["models"]["m"]["metrics"]["roc_auc"]
    assert auc["low"] < auc["value"] == auc["high"] == 1


def test_labels_and_scores_have_no_probability_metrics():
    results = evaluate(Y, {"hard": GOOD > 0.5, "raw": 10 * FAIR}, threshold={"raw": 5})
    assert [get_values(results, name)["brier"] for name in ("hard", "raw")] == [None, None]
    assert get_values(results, "raw")["roc_auc"] == pytest.approx(metrics.roc_auc_score(Y, FAIR))
    assert "hard labels" in results["models"]["hard"]["notes"][0]
    assert results["comparisons"][0]["metric"] == "f1"


def test_prevalence_restates_rates_by_bayes_rule():
    y, flagged = (
        np.repeat([1, 1, 0, 0], [90, 10, 20, 80]),
        np.repeat([1, 0, 1, 0], [90, 10, 20, 80]),
    )
    view = evaluate(y, {"m": flagged}, prevalence=0.01)["models"]["m"]["views"]["chosen"]
    keys = ("precision", "npv", "missed_per_1000", "false_alarms_per_1000")
    assert [view[key]["value"] for key in keys] == pytest.approx([9 / 207, 792 / 793, 1, 198])


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (10 * GOOD, {}, "not a probability"),
        (GOOD, {"use_case": "screening"}, "needs threshold"),
        (GOOD, {"use_case": "triage"}, "Choose from: screening"),
        (GOOD, {"threshold": 5}, "from 0 to 1"),
        (GOOD, {"prevalence": "1%"}, "between 0 and 1"),
        (GOOD, {"threshold": "high"}, "finite number"),
        (GOOD, {"threshold": {"other": 0.5}}, "The models are 'm'"),
    ],
)
def test_invalid_argument_raises_with_cause(scores, options, message):
    with pytest.raises(LabError, match=message):
        evaluate(Y, {"m": scores}, **options)


def test_detectable_difference_is_at_least_the_half_width_of_the_interval():
    y_true, a = np.arange(160) >= 100, np.arange(160) / 160
    b = a.copy()
    b[[99, 100]] = a[[100, 99]]  # one discordant pair, so the standard error is near 0
    (comparison,) = evaluate(y_true, {"a": a, "b": b})["comparisons"]
    half_width = (comparison["difference"]["high"] - comparison["difference"]["low"]) / 2
    assert comparison["detectable_difference"] >= half_width > 0.01


def test_auc_that_rounds_to_chance_is_not_called_worse():
    y_true = np.arange(2000) % 2 == 0  # each positive scores just below one negative: AUC 0.4995
    results = evaluate(y_true, {"m": np.arange(2000) / 2000})
    assert get_values(results, "m")["roc_auc"] == pytest.approx(0.4995)
    assert "worse_than_chance" not in get_codes(results)
