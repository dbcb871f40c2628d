"""Metrics by subgroup, their tests, and how they are reported."""

import csv
import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import evallab
from evallab.cli.main import dispatch_command
from evallab.errors import LabError
from evallab.evaluation.subgroup_findings import list_subgroup_notes
from evallab.evaluation.subgroups import SubgroupStatus
from evallab.stats.intervals import estimate_proportion
from evallab.stats.unpaired import compute_independent_p


def simulate_table(row_count=1200, *, signal_in_f=1.0, log_odds_in_f=0.0, seed=0):
    """Return true risks, except that `signal_in_f` scales their effect on the outcome for F."""
    rng = np.random.default_rng(seed)
    sex, x = rng.choice(["F", "M"], row_count), rng.normal(size=row_count)
    offset = np.where(sex == "F", log_odds_in_f, 0) - 0.5
    y = rng.random(row_count) < expit(offset + 2 * x * np.where(sex == "F", signal_in_f, 1))
    return pd.DataFrame({"sex": sex, "x": x, "risk": expit(offset + 2 * x), "y": y.astype(int)})


def evaluate_table(table, by=("sex",), **keywords):
    return evallab.evaluate(table.y, {"m": table.risk}, by=table[list(by)], **keywords)


def list_codes(result):
    return [diagnostic.code for diagnostic in result.diagnostics]


def list_note_codes(result):
    return [note.code for note in list_subgroup_notes(result, result.subgroups)]


def test_subgroup_metrics_match_scikit_learn():
    table = simulate_table()
    table.loc[::7, "y"] = np.nan  # dropped rows must not misalign the labels
    document = evaluate_table(table, threshold=0.3).to_dict()["subgroups"]["sex"]
    assert list(document) == ["F", "M"]
    for value, rows in table.dropna().groupby("sex"):
        model, y_pred = document[value]["models"]["m"], rows.risk >= 0.3
        assert document[value]["rows"] == len(rows)
        assert [*model["counts"].values()] == [*metrics.confusion_matrix(rows.y, y_pred).ravel()]
        for key, expected in {
            "roc_auc": metrics.roc_auc_score(rows.y, rows.risk),
            "recall": metrics.recall_score(rows.y, y_pred),
            "brier": metrics.brier_score_loss(rows.y, rows.risk),
        }.items():
            assert model["metrics"][key]["value"] == pytest.approx(expected)


def test_independent_p_matches_newcombe_interval():
    # Newcombe 1998, method 10: 56/70 minus 48/80 is 0.2, with a lower limit of 0.0524.
    a, b = estimate_proportion(56, 70), estimate_proportion(48, 80)
    expected = math.erfc(1.959964 * 0.2 / (0.2 - 0.0524) / math.sqrt(2))
    assert compute_independent_p(a, b) == pytest.approx(expected, rel=0.01)


def test_failure_is_in_headline_and_diagnostics():
    result = pickle.loads(pickle.dumps(evaluate_table(simulate_table(signal_in_f=0))))
    assert "m fails the subgroup sex = F" in result.recommendation.headline
    assert list_codes(result) == ["subgroup_failure"]
    female, male = result.subgroups
    assert female.get_status("m", "roc_auc") is SubgroupStatus.FAILED
    assert not male.select_tests(SubgroupStatus.FAILED)
    # Two subgroups and five metrics are five hypotheses.
    strongest = min(female.tests, key=lambda test: test.p)
    assert strongest.p_adjusted / strongest.p == pytest.approx(5)


def test_equal_subgroups_raise_no_warning():
    result = evaluate_table(simulate_table())
    assert not result.diagnostics and not result.recommendation.has_subgroup_failure


def test_significant_but_small_difference_is_no_failure():
    result = evaluate_table(simulate_table(60_000, signal_in_f=0.88))
    assert min(test.p_adjusted for test in result.subgroups[0].tests) < 0.001
    assert not result.diagnostics


def test_true_risks_with_unequal_prevalence_get_a_note_only():
    result = evaluate_table(simulate_table(4000, log_odds_in_f=-2))
    status = result.subgroups[0].get_status("m", "recall")
    assert status is SubgroupStatus.EXPLAINED_BY_PREVALENCE
    assert not result.diagnostics and "subgroup_prevalence" in list_note_codes(result)


def test_underestimated_risks_fail_recall_and_calibration():
    table = simulate_table(3000)
    table["risk"] = expit(2 * table.x - 0.5 - 1.5 * (table.sex == "F"))
    female = evaluate_table(table).subgroups[0]
    failed = {test.metric for test in female.select_tests(SubgroupStatus.FAILED)}
    assert failed == {"recall", "calibration_intercept"}


def test_repeated_rows_of_a_group_do_not_narrow_intervals():
    table = simulate_table(300)
    repeated = table.loc[table.index.repeat(8)].reset_index()
    results = evaluate_table(table), evaluate_table(repeated, groups=repeated["index"])
    for key in ("recall", "roc_auc"):
        single, grouped = (result.subgroups[0].models["m"].metrics[key] for result in results)
        assert grouped.high - grouped.low == pytest.approx(single.high - single.low, rel=0.05)


def test_missing_and_tiny_subgroups_are_reported(tmp_path):
    table = simulate_table(400)
    table.loc[:59, "sex"], table.loc[60, "sex"] = None, "X"
    result = evaluate_table(table)
    assert {each.value: each.row_count for each in result.subgroups[2:]} == {
        "X": 1,
        "(missing)": 60,
    }
    assert {test.status for test in result.subgroups[2].tests} == {SubgroupStatus.TOO_SMALL}
    assert list_note_codes(result) == ["subgroup_missing_values", "subgroup_too_small"]
    assert "too small" in (result.save(tmp_path) / "report.html").read_text()


def test_column_without_any_test_warns():
    table = simulate_table(400).assign(site="A", ward=np.arange(400) % 4)
    assert list_codes(evaluate_table(table, ["site"])) == ["subgroups_not_tested"]
    assert "subgroups_not_tested" in list_codes(evaluate_table(table, ["ward"], groups=table.ward))


def test_subgroup_without_a_reference_gets_a_note():
    table = simulate_table(400).assign(site=["B"] * 3 + ["A"] * 397)
    assert list_note_codes(evaluate_table(table, ["site"])) == [
        "subgroup_untestable",
        "subgroup_too_small",
    ]


def test_numeric_values_sort_as_numbers():
    table = simulate_table(90).assign(stage=[10, 2, 1.0] * 30)
    assert [each.value for each in evaluate_table(table, ["stage"]).subgroups] == ["1", "2", "10"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.linspace(0, 1, 100), "100 distinct values.*continuous.*0.25, 0.5, 0.75"),
        ([f"site {index}" for index in range(100)], "too many subgroups; the limit is 30"),
        ([None] * 100, "empty in every row"),
        (["a"] * 99, "has 99 values"),
    ],
)
def test_unusable_labels_name_the_cause(labels, message):
    table = simulate_table(100)
    with pytest.raises(LabError, match=message):
        evallab.evaluate(table.y, {"m": table.risk}, by={"z": labels})
    with pytest.raises(LabError, match=message):
        evallab.evaluate_estimators(
            {"m": LogisticRegression()}, table[["x"]], table.y, by={"z": labels}
        )


@pytest.mark.parametrize("scheme", ["holdout", "cv", "external"])
def test_estimators_use_the_labels_of_the_scored_rows(scheme):
    train, test = simulate_table(600), simulate_table(500, seed=1)
    train.loc[::9, "y"] = test.loc[::9, "y"] = np.nan
    scored = test if scheme == "external" else train
    keywords = {"cv": {"cv": 3}, "external": {"X_test": test[["x"]], "y_test": test.y}}.get(
        scheme, {}
    )
    result = evallab.evaluate_estimators(
        {"m": LogisticRegression()}, train[["x"]], train.y, by={"high": scored.x > 0}, **keywords
    )
    low, high = (each.models["m_calibrated"].counts for each in result.subgroups)
    assert tuple(np.add(low, high)) == result.models["m_calibrated"].counts
    assert high.tp + high.fn > 2 * (low.tp + low.fn)


def test_estimators_accept_a_column_name():
    table = simulate_table(300)
    result = evallab.evaluate_estimators(
        {"m": LogisticRegression()}, table[["x", "sex"]], table.y, by="sex", drop="sex"
    )
    assert [each.label for each in result.subgroups] == ["sex = F", "sex = M"]


def test_command_writes_every_output_with_escaped_labels(tmp_path, capsys):
    table = simulate_table(signal_in_f=0).replace({"sex": {"F": "=<b>$F$"}})
    table[["sex", "risk", "y"]].to_csv(path := tmp_path / "scores.csv", index=False)
    argv = ["evaluate", "--predictions", str(path), "--target", "y", "--by", "SEX"]
    assert dispatch_command(tmp_path, argv) == 0
    assert "risk by sex" in capsys.readouterr().out
    output = tmp_path / "output"
    results, page = (
        json.loads((output / "results.json").read_text()),
        (output / "report.html").read_text(),
    )
    assert {"subgroups.png", "subgroups.svg"} <= set(results["files"])
    assert 'id="subgroups"' in page and "=&lt;b&gt;$F$" in page and "<b>$F$" not in page
    rows = csv.DictReader((output / "metrics.csv").read_text().splitlines())
    aucs = {row["subgroup"]: float(row["value"]) for row in rows if row["metric"] == "roc_auc"}
    assert list(aucs) == ["", "'=<b>$F$", "M"]
    assert (
        aucs["M"]
        == results["subgroups"]["sex"]["M"]["models"]["risk"]["metrics"]["roc_auc"]["value"]
    )


def test_binary_subgroup_column_is_not_detected_as_a_model(tmp_path):
    table = simulate_table(200)
    frame = pd.DataFrame({"male": table.sex == "M", "flag": table.risk > 0.5, "y": table.y})
    frame.astype(int).to_csv(path := tmp_path / "labels.csv", index=False)
    dispatch_command(
        tmp_path, ["evaluate", "--predictions", str(path), "--target", "y", "--by", "male"]
    )
    assert list(json.loads((tmp_path / "output/results.json").read_text())["models"]) == ["flag"]


@pytest.mark.parametrize(
    ("column", "message"),
    [("y", "is the target"), ("sexx", "Did you mean 'sex'"), ("x", "continuous")],
)
def test_command_rejects_a_column_before_training(tmp_path, monkeypatch, column, message):
    monkeypatch.setattr("evallab.cli.evaluate.run_validation", None)
    simulate_table(100).to_csv(path := tmp_path / "data.csv", index=False)
    with pytest.raises(LabError, match=message):
        dispatch_command(
            tmp_path, ["evaluate", "--data", str(path), "--target", "y", "--by", column]
        )
