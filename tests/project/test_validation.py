"""Cross-validation, temporal and external validation, drift, and predictions for new rows."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier

import evallab
from evallab.cli.evaluate import load_dataset, run_evaluate, train_and_evaluate
from evallab.cli.evaluate_options import parse_options, parse_pipeline_options
from evallab.cli.parser import format_flag
from evallab.datasets.building import build_dataset
from evallab.datasets.prediction_set import ThresholdRole
from evallab.datasets.predictions.from_table import build_prediction_set
from evallab.errors import LabError
from evallab.evaluation.results import evaluate_predictions
from evallab.evaluation.samples import ModelSample, build_study
from evallab.evaluation.settings import EvaluationSettings
from evallab.modeling import cross_validation, fit_plans, threshold_matching
from evallab.modeling.builtin_estimators import build_estimator_factories, make_model
from evallab.modeling.overlap import find_copied_rows
from evallab.modeling.settings import TrainingSettings
from evallab.modeling.threshold_matching import find_threshold_for_share
from evallab.modeling.validation import predict_out_of_sample, run_validation
from evallab.parameters import PARAMETER_FORMATTER
from evallab.reporting.csv_files import encode_predictions_csv
from evallab.stats.design import SamplingDesign
from evallab.stats.folds import adjust_for_folds, shift_decisions
from evallab.stats.intervals import Adjustment, estimate_proportion
from evallab.tables.files import read_table
from evallab.tables.frames import convert_frame

FACTORIES = build_estimator_factories(["logistic"], 42)


def simulate_table(row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(row_count) < 0.4).astype(int)
    a, b = rng.normal(size=(2, row_count)) + y
    return pd.DataFrame({"a": a, "b": b, "y": y})


def convert_to_dataset(frame, **options):
    return build_dataset(convert_frame(frame, "table"), target="y", **options)


def get_codes(evaluation):
    return [each.code for each in (*evaluation.diagnostics, *evaluation.provenance.steps)]


@pytest.fixture
def evaluate_files(tmp_path, monkeypatch):
    """Write each keyword's DataFrame as NAME.csv, and evaluate data.csv."""
    monkeypatch.chdir(tmp_path)

    def evaluate(arguments="", **tables):
        for name, frame in tables.items():
            frame.to_csv(f"{name}.csv", index=False)
        words = f"--data data.csv --target y --models logistic {arguments}".split()
        with PARAMETER_FORMATTER.set(format_flag):
            options = parse_options(words)
            return train_and_evaluate(load_dataset(options), options)

    return evaluate


@pytest.mark.parametrize("fold_count", [3, 5])  # with separate inner folds, and with shared fits
def test_labels_of_a_fold_affect_none_of_its_predictions(fold_count, monkeypatch):
    dataset, settings = convert_to_dataset(simulate_table()), TrainingSettings(cv=fold_count)
    planned = fit_plans.plan_cross_validation(dataset, fold_count, TrainingSettings())
    monkeypatch.setattr(cross_validation, "plan_cross_validation", lambda *_: planned)
    in_fold = planned[0] == 0
    flipped = replace(dataset, y=np.where(in_fold, 1 - dataset.y, dataset.y))
    before, after = (
        predict_out_of_sample(each, FACTORIES, settings).outputs["logistic_calibrated"]
        for each in (dataset, flipped)
    )
    np.testing.assert_array_equal(before.values[in_fold], after.values[in_fold])
    assert not np.allclose(before.values[~in_fold], after.values[~in_fold])
    for role in ThresholdRole:
        np.testing.assert_array_equal(*(o.predict_labels(role)[in_fold] for o in (before, after)))
    assert before.thresholds.chosen != after.thresholds.chosen


def test_cross_validation_matches_nested_sklearn_in_16_fits():
    dataset, created = convert_to_dataset(simulate_table()), []

    def create_estimator(train):
        created.append(make_model("logistic", 42, train))
        return created[-1]

    settings = TrainingSettings(cv=5)
    predictions = predict_out_of_sample(dataset, {"m": create_estimator}, settings)
    assert sum(hasattr(each[-1], "coef_") for each in created) == 16
    np.testing.assert_array_equal(predictions.row_indices, np.arange(300))
    for index in range(5):
        in_fold = predictions.fold_indices == index
        inner = predictions.fold_indices[~in_fold]
        folds = [(np.flatnonzero(inner != j), np.flatnonzero(inner == j)) for j in set(inner)]
        expected = CalibratedClassifierCV(created[0], cv=folds, ensemble=False)
        expected.fit(dataset.X[~in_fold], dataset.y[~in_fold])
        np.testing.assert_allclose(
            predictions.outputs["m_calibrated"].values[in_fold],
            expected.predict_proba(dataset.X[in_fold])[:, 1],
            atol=1e-4,
        )


def test_counts_use_each_folds_threshold_unless_one_is_given(evaluate_files):
    table = simulate_table().assign(patient=np.arange(300) // 3)
    evaluation = evaluate_files("--cv 5 --group patient", data=table)
    predictions, model = evaluation.predictions, evaluation.models["logistic_calibrated"]
    output = predictions.outputs[model.name]
    folds = pd.DataFrame({"fold": predictions.fold_indices, "at": output.get_row_thresholds()})
    assert folds.groupby(table.patient).fold.nunique().max() == 1
    assert len(folds.drop_duplicates()) == 5
    assert folds["at"].nunique() > 1
    is_flagged = output.values >= folds["at"]
    assert list(model.counts) == confusion_matrix(table.y, is_flagged).ravel().tolist()
    assert model.screening.recall.value == pytest.approx(is_flagged[table.y == 1].mean())
    subset = predictions.select_rows(table.a.to_numpy() > 0).outputs[model.name]
    np.testing.assert_array_equal(subset.predict_labels(), is_flagged[table.a > 0])
    assert evaluation.design.variance_inflation == cross_validation.CV_VARIANCE_INFLATION > 1
    given = evaluate_files("--cv 5 --threshold 0.3").predictions.outputs[model.name]
    np.testing.assert_array_equal(given.predict_labels(), given.values >= 0.3)


def test_decisions_that_differ_between_folds_inflate_the_variance():
    y_true, fold_indices = np.tile([0, 0, 1, 1], 25), np.repeat(np.arange(5), 20)
    design = SamplingDesign(variance_inflation=1.5)
    stable, unstable = np.tile([0, 1], 50), (fold_indices == 0).astype(int)
    assert adjust_for_folds(design, y_true, stable, fold_indices).variance_inflation == 1.5
    # Fold totals of the residuals are 16 and four times -4; their row squares sum to 16.
    actual = adjust_for_folds(design, y_true, unstable, fold_indices).variance_inflation
    assert actual == pytest.approx(2.5 * (5 / 4 * 320) / 16)


@pytest.mark.parametrize(
    ("share", "expected"), [(1, 0.1), (0.8, 0.15), (0.55, 0.15), (0.45, 0.4), (0, 0.4)]
)
def test_threshold_flags_the_nearest_share_that_ties_allow(share, expected):
    values = np.array([0.2, 0.6, 0.1, 0.2, 0.2])  # can flag 20%, 80% or 100%
    assert find_threshold_for_share(values, share) == pytest.approx(expected)


@pytest.mark.parametrize("case", ["shared_fits", "inner_folds", "calibration_set", "interpolating"])
def test_final_model_flags_the_share_of_new_rows_that_was_reported(case, monkeypatch):
    factories, settings = FACTORIES, TrainingSettings("balanced", cv=5)
    if case == "inner_folds":
        settings = replace(settings, cv=3)
    elif case == "calibration_set":
        monkeypatch.setattr(fit_plans, "CALIBRATION_ROW_COUNT", 150)
        monkeypatch.setattr(fit_plans, "CALIBRATION_MINORITY_COUNT", 50)
        monkeypatch.setattr(threshold_matching, "MAX_IN_SAMPLE_ROW_COUNT", 800)
    elif case == "interpolating":  # its in-sample scores equal the labels
        factories = {"knn": lambda _: KNeighborsClassifier(25, weights="distance")}
    dataset, new_rows = (convert_to_dataset(simulate_table(n, n)) for n in (1000, 5000))
    result = run_validation(dataset, factories, settings)
    for name, output in result.predictions.outputs.items():
        values = result.models[name].predict_values(new_rows.X)
        assert np.isnan(result.models[name].out_of_fold).any() == (case == "calibration_set")
        for role in ThresholdRole:
            actual = np.mean(values >= getattr(output.thresholds, role))
            expected = output.predict_labels(role).mean()  # its standard error is 0.016 at most
            assert actual == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    ("share_difference", "expected"),
    [(0.04, None), (-0.04, None), (0.07, 60), (-0.07, 40), (0.17, 70), (0.6, 100), (-0.6, 0)],
)
def test_decisions_shift_by_whole_ties_beyond_one_standard_error(share_difference, expected):
    margins = np.tile(np.arange(-5.0, 5), 10)  # half are flagged, with a standard error of 0.05
    y_pred = shift_decisions(margins, share_difference)
    assert (None if y_pred is None else y_pred.sum()) == expected


@pytest.mark.parametrize("share_difference", [0, 0.1])
def test_only_a_share_difference_widens_the_interval_at_a_selected_threshold(share_difference):
    dataset, settings = convert_to_dataset(simulate_table()), TrainingSettings(cv=5)
    predictions = predict_out_of_sample(dataset, FACTORIES, settings)
    output = predictions.outputs["logistic"]
    assert (
        abs(output.share_differences[ThresholdRole.CHOSEN]) < 1 / 600
    )  # it is matched on 600 values
    output = replace(output, share_differences=frozendict.fromkeys(ThresholdRole, share_difference))
    sample = ModelSample(build_study(predictions, EvaluationSettings()), output)
    y_pred, actual = output.predict_labels(), sample.count_metrics["recall"]
    margins, added_count = output.values - output.get_row_thresholds(), int(300 * share_difference)
    recall, shifted = (
        estimate_proportion(each @ dataset.y, dataset.y.sum(), Adjustment(2))
        for each in (y_pred, margins >= np.sort(margins)[-y_pred.sum() - added_count])
    )
    assert (actual.value, actual.low) == (recall.value, recall.low)
    assert actual.high == pytest.approx(shifted.high)
    assert (shifted.high > recall.high) == bool(share_difference)


def test_intervals_cover_a_final_model_whose_ties_make_it_flag_every_row():
    table = simulate_table(seed=1)
    table[["a", "b"]] -= 0.3 * table[["y"]].to_numpy()  # weak features
    forest = {"forest": lambda _: RandomForestClassifier(8, random_state=0)}
    result = run_validation(convert_to_dataset(table), forest, TrainingSettings(cv=5))
    model = evaluate_predictions(result.predictions, EvaluationSettings()).models["forest"]
    new_values = result.models["forest"].predict_values(simulate_table(seed=99)[["a", "b"]].values)
    assert (new_values >= model.thresholds.screening).all()
    for rates in (vars(model.screening), model.metrics):
        assert rates["recall"].value < 1 == rates["recall"].high
        assert rates["specificity"].value > 0 == rates["specificity"].low


def test_time_tests_on_the_latest_rows_of_new_subjects(evaluate_files):
    dates = pd.Series(pd.date_range("2019-12-13", periods=100).repeat(3))
    table = simulate_table().assign(seen=dates.dt.strftime("%d/%m/%Y"), patient=np.arange(300))
    table.loc[299, "patient"], table.loc[:2, "seen"] = 5, None
    shuffled = table.sample(frac=1, random_state=0)
    evaluation = evaluate_files("--time SEEN --group patient", data=shuffled)
    assert sorted(shuffled.index[evaluation.predictions.row_indices]) == list(range(210, 299))
    assert evaluation.predictions.validation.training_row_count == 207
    assert evaluation.predictions.source.feature_names == ("a", "b")
    assert {"missing_times", "overlap_removed"} <= set(get_codes(evaluation))


@pytest.mark.parametrize("kind", ["none", "decay", "rotation"])
def test_drift_warns_unless_testing_by_time(kind, evaluate_files):
    rng = np.random.default_rng(1)
    year, (a, b) = rng.integers(2015, 2025, 1500), rng.normal(size=(2, 1500))
    angle = (year - 2015) / 9 * np.pi / 2  # a model of all years does equally well at both ends
    signal = {
        "none": a,
        "decay": a * (year < 2022),
        "rotation": a * np.cos(angle) + b * np.sin(angle),
    }
    y = 2.5 * signal[kind] + rng.logistic(size=1500) > 0
    table = pd.DataFrame({"a": a, "b": b, "year": year, "y": y})
    assert ("performance_drift" in get_codes(evaluate_files(data=table))) == (kind != "none")
    assert "performance_drift" not in get_codes(evaluate_files("--time year"))


def test_external_table_is_encoded_like_the_training_table_and_compared(evaluate_files):
    train = simulate_table().assign(ward=["east", "west", "west"] * 100)
    test = simulate_table(200, seed=1).assign(ward=["west"] * 190 + ["annex"] * 10)
    test["b"] += 2
    evaluation = evaluate_files("--test-data test.csv", data=train, test=test.iloc[:, ::-1])
    np.testing.assert_array_equal(evaluation.predictions.y_true, test.y)
    assert "unseen_categories" in get_codes(evaluation)
    outcome, b, ward, _ = evaluation.predictions.validation.population_shifts
    assert (outcome.training_mean, outcome.test_mean) == (train.y.mean(), test.y.mean())
    deviation = np.sqrt((train.b.var(ddof=0) + test.b.var(ddof=0)) / 2)
    assert b.standardized_difference == pytest.approx((test.b.mean() - train.b.mean()) / deviation)
    assert (ward.column, ward.test_missing) == ("ward", 0.05)


def test_few_overlapping_rows_are_left_out(evaluate_files):
    train = simulate_table()
    test = pd.concat([train[:4], simulate_table(100, seed=1)])
    evaluation = evaluate_files("--test-data test.csv", data=train, test=test)
    np.testing.assert_array_equal(evaluation.predictions.row_indices, np.arange(4, 104))
    assert "overlap_removed" in [each.code for each in evaluation.diagnostics]


@pytest.mark.parametrize("digits", [0, 1])
def test_rows_that_match_by_chance_are_no_overlap(digits):
    train, test = (convert_to_dataset(simulate_table(seed=s).round(digits)) for s in (0, 1))
    assert len(pd.merge(train.other_columns, test.other_columns)) > 5
    assert not find_copied_rows(train, test).any()


def test_predict_writes_the_evaluated_models_decisions(evaluate_files, tmp_path):
    table = simulate_table().assign(patient_id=[f"{index:04d}" for index in range(300)])
    new = table.drop(columns="y")
    new.loc[0, "patient_id"] = "=1+1"
    table.to_csv("data.csv", index=False), new.to_csv("new.csv", index=False)
    arguments = "--data data.csv --target y --models logistic --cost-ratio 3 --predict new.csv"
    run_evaluate(None, arguments.split())
    output = tmp_path / "output"
    actual = pd.read_csv(output / "new_predictions.csv", dtype={"patient_id": str})
    tested = pd.read_csv(output / "predictions.csv")
    assert actual.patient_id.tolist() == ["'=1+1", *table.patient_id[1:]]
    np.testing.assert_allclose(actual.logistic_calibrated[tested.row], tested.logistic_calibrated)
    assert actual.logistic_calibrated_decision.eq(actual.logistic_calibrated >= 0.25).all()
    results = json.loads((output / "results.json").read_bytes())
    assert "new_predictions.csv" in results["files"]
    assert results["validation"]["training_row_count"] == 210


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--cv 5 --time a", "--cv and --time each decide"),
        ("--test-data other.csv --test-size 0.2", "--test-data and --test-size each decide"),
        ("--cv 21", "--cv must be a number of folds from 2 to 20"),
        ("--cv 5 --group site", "Too few groups: 'site' puts the 300 rows .* in 2 groups.*--by"),
        ("--group site", "Too few groups: 'site' puts the 300 rows .* in 2 groups.*--by"),
        ("--time site", "--time site needs dates or numbers"),
        ("--time y", "is the target, so --time"),
        ("--time visit --group patient", "--time visit leaves no row to test on"),
        ("--test-data data.csv", "same file"),
        ("--test-data copy.csv", "copy.csv overlaps the training rows.* 60 with the same values"),
        ("--test-data other.csv --group patient", "300 with a 'patient' that the training rows"),
        ("--test-data narrow.csv", "narrow.csv lacks columns of the training table: 'b'"),
        ("--predict narrow.csv", "narrow.csv lacks columns of the training table: 'b'"),
        ("--predict absent.csv", "Cannot read absent.csv"),
    ],
)
def test_invalid_study_names_the_cause(arguments, message, evaluate_files):
    rows = np.arange(300)
    columns = {"site": ["x", "z"] * 150, "visit": rows % 3, "patient": rows // 3}
    data, other = (simulate_table(seed=seed).assign(**columns) for seed in (0, 1))
    with pytest.raises(LabError, match=message):
        evaluate_files(
            arguments, data=data, other=other, copy=data[:60], narrow=other.drop(columns="b")
        )


@pytest.mark.parametrize("option", ["--cv 5", "--time t", "--test-data f", "--predict f"])
def test_study_options_need_the_evaluate_command_and_training(option):
    with pytest.raises(LabError, match=r"lab\.py evaluate"):
        parse_pipeline_options(f"--data table.csv {option}".split())
    with pytest.raises(LabError, match="--predictions trains nothing"):
        parse_options(f"--predictions table.csv {option}".split())


def test_new_rows_outside_the_training_range_are_reported(evaluate_files):
    data, new = simulate_table(), simulate_table(seed=1)
    assert "new_rows_out_of_range" not in get_codes(
        evaluate_files("--predict new.csv", data=data, new=new)
    )
    result = evaluate_files("--predict new.csv", new=new.assign(b=new.b + 100))
    [message] = [
        each.message for each in result.diagnostics if each.code == "new_rows_out_of_range"
    ]
    assert "'b' (300 rows)" in message and "'a'" not in message


@pytest.mark.parametrize("target_type", ["binary", "multiclass", "regression"])
def test_saved_predictions_keep_their_groups(target_type, tmp_path, monkeypatch):
    table = simulate_table()
    y = {"binary": table.y, "multiclass": np.digitize(table.b, [0, 1]), "regression": table.b}
    table = table.assign(y=y[target_type], patient=np.arange(300) // 3).drop(columns="b")
    model = "linear" if target_type == "regression" else "logistic"
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv", index=False)
    options = parse_options(
        f"--data data.csv --target y --group patient --target-type {target_type} "
        f"--models {model}".split()
    )
    trained = train_and_evaluate(load_dataset(options), options).predictions
    path = tmp_path / "predictions.csv"
    path.write_bytes(encode_predictions_csv(trained))
    saved = build_prediction_set(read_table(path, target="y_true"), target="y_true")
    assert list(saved.outputs) == list(trained.outputs)
    np.testing.assert_array_equal(pd.factorize(saved.groups)[0], pd.factorize(trained.groups)[0])


@pytest.mark.parametrize("option", ["--predict", "--test-data"])
def test_feature_that_is_empty_in_another_table_is_reported(option, evaluate_files):
    data, other = simulate_table(), simulate_table(seed=1)
    for b, is_expected in ((other.b, False), (np.nan, True)):
        result = evaluate_files(f"{option} other.csv", data=data, other=other.assign(b=b))
        assert ("features_often_missing" in get_codes(result)) == is_expected


def test_identifier_that_repeats_in_the_test_table_alone_groups_it(evaluate_files):
    other = simulate_table(seed=1).assign(patient_id=np.arange(300) // 3)
    result = evaluate_files("--test-data other.csv", data=simulate_table(), other=other)
    assert result.design.group_count == 100


@pytest.mark.parametrize(
    ("start", "offset", "is_expected"), [(500, 290, True), (500, 300, False), (1, 0, False)]
)
def test_subjects_in_both_tables_are_reported(start, offset, is_expected, evaluate_files):
    data = simulate_table().assign(patient_id=start + np.arange(300))
    other = simulate_table(seed=1).assign(patient_id=data.patient_id + offset)
    result = evaluate_files("--test-data other.csv", data=data, other=other)
    assert ("shared_identifiers" in get_codes(result)) == is_expected


def test_miscalibration_in_another_population_is_not_blamed_on_the_method(evaluate_files):
    other = simulate_table(seed=1).eval("a = a + 3")
    result = evaluate_files("--test-data other.csv", data=simulate_table(), other=other)
    [message] = [each.message for each in result.diagnostics if each.code == "still_miscalibrated"]
    assert "another population" in message and "--calibration" not in message


def test_threshold_for_the_raw_baseline_alone_is_reported(evaluate_files):
    result = evaluate_files("--threshold logistic=0.2", data=simulate_table())
    assert "baseline_threshold_only" in get_codes(result)
    result = evaluate_files("--threshold logistic=0.2 logistic_calibrated=0.2")
    assert "baseline_threshold_only" not in get_codes(result)


@pytest.mark.parametrize("code_count", [0, 1, 6])
def test_missing_code_in_a_continuous_target_is_reported(code_count):
    table = simulate_table()
    y = np.exp(table.b).mask(table.index < code_count, 9999)
    codes = [each.code for each in convert_to_dataset(table.assign(y=y)).diagnostics]
    assert ("dominant_outcome" in codes) == bool(code_count)


@pytest.mark.parametrize("cv", [None, 5])
def test_prevalence_raises_confirmatory_threshold_in_each_scheme(cv):
    table = simulate_table(600)
    default, restated = (
        evallab.evaluate_estimators(
            {"m": LogisticRegression()}, table[["a", "b"]], table["y"], cv=cv, goal=0.7, **arguments
        ).models["m_calibrated"]
        for arguments in ({}, {"prevalence": 0.1})
    )
    assert restated.thresholds.confirmatory > default.thresholds.confirmatory + 0.2


@pytest.mark.parametrize("drop", [(), ("cv_fold",)])
def test_saved_cross_validated_predictions_keep_their_intervals(drop, tmp_path):
    dataset = build_dataset(convert_frame(simulate_table(), "table"), target="y")
    trained = predict_out_of_sample(dataset, FACTORIES, TrainingSettings(threshold=0.3, cv=5))
    path = tmp_path / "predictions.csv"
    path.write_bytes(encode_predictions_csv(trained))
    saved = build_prediction_set(read_table(path), target="y_true", threshold=0.3, drop=drop)
    assert list(saved.outputs) == list(trained.outputs)
    expected, actual = (
        evaluate_predictions(each, EvaluationSettings(threshold=0.3)).models["logistic"].metrics
        for each in (trained, saved)
    )
    for key in ("roc_auc", "brier", "recall"):
        assert (actual[key].low == pytest.approx(expected[key].low)) == (not drop)


def test_temporal_overlap_warning_states_its_denominator(evaluate_files):
    patients = np.concatenate([np.arange(240), np.arange(60)])  # the last 60 rows are revisits
    data = simulate_table().assign(day=np.arange(300), patient=patients)
    evaluation = evaluate_files("--time day --group patient", data=data)
    [warning] = [each for each in evaluation.diagnostics if each.code == "many_rows_dropped"]
    assert warning.message.startswith("60 of 90 rows (67%)")
