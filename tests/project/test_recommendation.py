"""The conditions of the recommendation, each on generated data with a known answer."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import evallab
from evallab.datasets.predictions.from_arrays import convert_predictions
from evallab.evaluation.concerns import ConcernCode
from evallab.evaluation.decision_curve import compute_decision_curves
from evallab.evaluation.descriptions import describe_calibration
from evallab.evaluation.recommendation import RecommendationStatus as Status
from evallab.evaluation.results import evaluate_predictions
from evallab.evaluation.settings import EvaluationSettings

RNG = np.random.default_rng(0)
LOG_ODDS = -1.5 + 1.5 * RNG.normal(size=4000)
RISK = expit(LOG_ODDS)
Y = (RNG.random(4000) < RISK).astype(int)


def get_recommendation(scores, **options):
    return evallab.evaluate(Y, scores, **options).recommendation


def get_concerns(recommendation):
    return {(concern.model, concern.code) for concern in recommendation.concerns}


def test_suspected_leak_blocks_recommendation():
    predictions = convert_predictions(Y, {"m": RISK})
    source = replace(predictions.source, suspected_leaks=("discharge_code",))
    actual = evaluate_predictions(
        replace(predictions, source=source), EvaluationSettings()
    ).recommendation
    assert (actual.status, actual.model) == (Status.SUSPECTED_LEAK, None)
    assert "discharge_code" in actual.headline and "drop" in actual.text and "keep" in actual.text


@pytest.mark.parametrize("options", [{"cost_ratio": 9}, {"threshold": 0.1}])
def test_cost_threshold_decides_by_net_benefit(options):
    result = evallab.evaluate(Y, {"low": expit(LOG_ODDS - 1.5), "true": RISK}, **options)
    low, true = (result.models[name].metrics for name in ("low", "true"))
    assert low["f1"].value > true["f1"].value
    assert true["net_benefit"].value == approx(np.mean((RISK >= 0.1) * np.where(Y, 1, -1 / 9)))
    assert result.comparisons[0].difference.value == approx(
        low["net_benefit"].value - true["net_benefit"].value
    )
    assert result.recommendation.model == "true" and not result.recommendation.concerns


def test_net_benefit_of_scores_and_labels_uses_their_own_thresholds():
    scores = {"score": LOG_ODDS, "rule": RISK > 0.6}
    result = evallab.evaluate(Y, scores, threshold={"score": logit(0.2)}, cost_ratio=4)
    expected = np.mean((RISK >= 0.2) * np.where(Y, 1, -1 / 4))
    assert result.models["score"].metrics["net_benefit"].value == approx(expected)
    assert result.recommendation.model == "score"
    with pytest.raises(ValueError, match="not a probability"):
        evallab.evaluate(Y, scores, cost_ratio=4)


@pytest.mark.parametrize("cost_ratio", [0, -1, np.inf, np.nan, "20", True])
def test_invalid_cost_ratio_raises_value_error(cost_ratio):
    with pytest.raises(ValueError, match="cost_ratio must be"):
        get_recommendation({"m": RISK}, cost_ratio=cost_ratio)


def test_model_worse_than_flagging_everyone_is_not_recommended():
    actual = get_recommendation({"m": expit(LOG_ODDS - 3)}, threshold=0.1)
    assert actual.status is Status.WORSE_THAN_NO_MODEL
    assert get_concerns(actual) == {("m", ConcernCode.RISKS_TOO_LOW)}
    assert f"against an observed {Y.mean():.0%}" in actual.text


def test_model_that_flags_everyone_is_not_shown_useful():
    assert (
        get_recommendation({"m": 0.3 + RISK / 2}, threshold=0.1).status is Status.NOT_SHOWN_USEFUL
    )


def test_prevalence_restates_net_benefit_and_decision_curve():
    result = evallab.evaluate(Y, {"m": RISK}, threshold=0.2, prevalence=0.02)
    flagged = RISK >= 0.2
    expected = 0.02 * flagged[Y == 1].mean() - 0.98 * flagged[Y == 0].mean() / 4
    curves = compute_decision_curves(result, np.array([0.2]))
    assert result.models["m"].chosen.net_benefit.value == approx(expected)
    assert (curves.models["m"][0], curves.flag_everyone[0]) == approx((expected, 0.02 - 0.98 / 4))
    assert result.models["m"].metrics["net_benefit"].value > 0 > expected
    assert result.recommendation.status is Status.WORSE_THAN_NO_MODEL


def test_risks_calibrated_for_stated_prevalence_raise_no_concern():
    scores = {"m": expit(LOG_ODDS + logit(0.02) - logit(Y.mean()))}
    assert not get_recommendation(scores, prevalence=0.02).concerns
    assert get_concerns(get_recommendation(scores)) == {("m", ConcernCode.RISKS_TOO_LOW)}


def test_cost_ratio_shifts_trained_model_to_stated_prevalence():
    result = evallab.evaluate_estimators(
        {"m": LogisticRegression()},
        LOG_ODDS[:, None],
        Y,
        calibration=None,
        cost_ratio=20,
        prevalence=0.03,
    )
    model, expected = result.models["m"], expit(logit(1 / 21) - logit(0.03) + logit(Y.mean()))
    assert model.thresholds.chosen == approx(expected, rel=0.01)
    assert result.recommendation.model == "m"
    curves = compute_decision_curves(result, np.array([1 / 21]))
    assert curves.models["m"][0] == approx(model.chosen.net_benefit.value, rel=0.01)


@pytest.mark.parametrize(
    ("offset", "scale", "code"),
    [
        (1, 1, ConcernCode.RISKS_TOO_HIGH),
        (-1, 1, ConcernCode.RISKS_TOO_LOW),
        (0, 2, ConcernCode.RISKS_TOO_EXTREME),
        (0, 0.5, ConcernCode.RISKS_TOO_MODERATE),
    ],
)
def test_miscalibration_of_recommended_model_is_stated(offset, scale, code):
    actual = get_recommendation({"m": expit(offset + scale * LOG_ODDS)})
    assert actual.model == "m" and ("m", code) in get_concerns(actual)
    assert all(concern.message in actual.text for concern in actual.concerns)


def test_default_threshold_is_not_quoted():
    assert "per 1,000" in get_recommendation({"m": RISK}, threshold=0.5).text
    text = get_recommendation({"m": RISK}).text
    assert "per 1,000" not in text and "cost_ratio" in text


def test_tie_names_each_useful_model_and_its_miscalibration():
    actual = get_recommendation(
        {"a": RISK, "b": expit(LOG_ODDS + 1), "constant": np.full(4000, 0.3)}
    )
    assert (actual.status, actual.model, actual.useful_models) == (Status.TIE, None, ("a", "b"))
    assert get_concerns(actual) == {("b", ConcernCode.RISKS_TOO_HIGH)}


def test_many_miscalibrated_models_share_one_sentence():
    actual = get_recommendation({f"m{index}": expit(LOG_ODDS + 1) for index in range(6)})
    assert len(actual.concerns) == 6 and actual.text.count("too high") == 1


@pytest.mark.parametrize("group_count", [1, 2, 9])
def test_too_few_groups_blocks_recommendation(group_count):
    scores, groups = {"a": RISK, "b": RISK[::-1]}, np.arange(4000) % group_count
    result = evallab.evaluate(Y, scores, groups=groups, cost_ratio=4)
    assert result.recommendation.status is Status.TOO_FEW_GROUPS
    assert "too_few_groups" in [diagnostic.code for diagnostic in result.diagnostics]


def test_no_observed_error_is_quoted_with_its_upper_limit():
    y_true, y_prob = np.repeat([1, 0, 0], 50), np.repeat([0.7, 0.6, 0.1], 50)
    result = evallab.evaluate(y_true, {"m": y_prob}, threshold=0.3)
    upper_limit = result.models["m"].chosen.missed_per_1000.high
    assert upper_limit > 10
    assert f"expect 0 to {upper_limit:.0f} missed cases and 333 false" in result.recommendation.text


def test_slope_concern_quotes_only_a_fifth_that_shows_it():
    # The risks are too extreme, but so high that the lowest fifth is overestimated too.
    concerns = get_recommendation({"m": expit(1.5 * LOG_ODDS + 4)}).concerns
    [message] = [each.message for each in concerns if each.code is ConcernCode.RISKS_TOO_EXTREME]
    assert "highest fifth" in message and "lowest" not in message


def test_negligible_calibration_change_has_no_p_value():
    predictions = convert_predictions(
        Y, {"m": expit(LOG_ODDS + 0.5), "m_calibrated": expit(LOG_ODDS + 0.49999)}
    )
    predictions = replace(predictions, calibration_pair=("m", "m_calibrated"))
    evaluation = evaluate_predictions(predictions, EvaluationSettings())
    assert evaluation.comparisons[0].p < 0.001
    brier = np.mean((expit(LOG_ODDS + 0.5) - Y) ** 2)
    expected = f"Calibration left the Brier score of m at {brier:.3f}."
    assert describe_calibration(evaluation) == expected


def test_only_given_costs_show_that_a_model_is_worth_using():
    scores = {"a": RISK, "b": RISK * 0.999}
    assert "worth using" not in get_recommendation(scores).headline
    assert "worth using" in get_recommendation(scores, cost_ratio=4).headline
