"""The contents of the report's page, figures and tables."""

import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import FontProperties, findfont
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import evallab
from evallab.cli.evaluate import run_evaluate
from evallab.evaluation.descriptions import format_difference
from evallab.evaluation.metrics import get_metrics
from evallab.parameters import TargetType
from evallab.reporting import fonts, panels, rendering
from evallab.reporting.csv_files import encode_metrics_csv
from evallab.reporting.explorer import build_explorer_data
from evallab.reporting.figure_specs import build_figure_specs, render_figures
from evallab.reporting.html_report import render_report
from evallab.reporting.methods import PAIRED_TESTS, describe_methods
from evallab.reporting.strategies import build_strategy_table
from evallab.reporting.summary import print_summary
from evallab.stats.intervals import Estimate

RNG = np.random.default_rng(0)
LOG_ODDS = RNG.normal(-1, 2, 400)
Y_TRUE, Y_PROB = (RNG.random(400) < expit(LOG_ODDS)).astype(int), expit(LOG_ODDS)


def parse_page(evaluation):
    return BeautifulSoup(render_report(evaluation, []), "html.parser")


def test_user_table_report_names_outcome_and_columns(tmp_path, capsys):
    table = pd.DataFrame({"noise": Y_PROB[::-1], "marker": LOG_ODDS, "stroke": Y_TRUE})
    table.to_csv(tmp_path / "a.csv", index=False)
    options = ["--data", tmp_path / "a.csv", "--target", "stroke", "--models", "logistic"]
    run_evaluate(None, [*map(str, options), "--output", str(tmp_path / "out")])
    texts = {path.name: path.read_bytes().lower() for path in (tmp_path / "out").iterdir()}
    results = json.loads(texts.pop("results.json"))
    page, stdout = BeautifulSoup(texts["report.html"], "html.parser"), capsys.readouterr().out
    assert sorted(results["files"]) == sorted([*texts, "results.json"])
    assert "stroke = 1" in page.h1.text
    assert "stroke = 1" in stdout
    assert not any(b"clinician" in text for text in (*texts.values(), stdout.lower().encode()))
    assert [cell.text for cell in page.select(".skill th")] == ["marker"]
    assert f"120 observations with {results['data']['test_positives']} events" in page.text
    for name in (name for name in texts if name.endswith(".png")):
        assert ElementTree.fromstring(texts[name.replace(".png", ".svg")]).findall("{*}text")


def test_cases_found_are_rounded_once_as_in_the_explorer():
    y_prob = np.repeat([0.9, 0.1, 0.1], [41, 9, 50])
    evaluation = evallab.evaluate(
        np.repeat([1, 0], 50), {"m": y_prob}, threshold=0.5, prevalence=0.3534
    )
    cells = parse_page(evaluation).select("#strategies tbody tr:first-child")[0]("td")
    assert [int(cell.contents[0]) for cell in cells[:2]] == [290, 64]  # 289.8 and 63.6


def test_first_table_restates_errors_per_1000():
    evaluation = evallab.evaluate(Y_TRUE, {"m": Y_PROB}, threshold=0.3, prevalence=0.1)
    missed = round(100 * np.mean(Y_PROB[Y_TRUE == 1] < 0.3))
    false_alarms = round(900 * np.mean(Y_PROB[Y_TRUE == 0] >= 0.3))
    rows = parse_page(evaluation).select("#strategies tbody tr:first-child")
    assert [[int(cell.contents[0]) for cell in row("td")] for row in rows] == [
        [100 - missed, missed, false_alarms],
        [0, 100, 0],
        [100, 0, 900],
    ]


def test_default_threshold_is_not_quoted():
    table = build_strategy_table(evallab.evaluate(Y_TRUE, {"m": Y_PROB}))
    assert not table.is_threshold_chosen
    recalls = [1 - row.missed.value / table.case_count for row in table.strategies[:3]]
    assert recalls == pytest.approx([0.9, 0.7, 0.5], abs=0.01)


def test_decision_curve_is_restated_for_prevalence():
    evaluation = evallab.evaluate(Y_TRUE, {"m": Y_PROB}, prevalence=0.02)
    line = build_figure_specs(evaluation)["decision_curve.png"].draw().axes[0].lines[0]
    for threshold, net_benefit in line.get_xydata():
        fpr, recall = (np.mean(Y_PROB[code == Y_TRUE] >= threshold) for code in (0, 1))
        expected = 0.02 * recall - 0.98 * fpr * threshold / (1 - threshold)
        assert net_benefit == pytest.approx(expected)


def test_calibration_band_respects_groups():
    def measure_band_width(repeats, groups):
        evaluation = evallab.evaluate(Y_TRUE.repeat(repeats), {"m": Y_PROB.repeat(repeats)})
        evaluation = replace(evaluation, predictions=replace(evaluation.predictions, groups=groups))
        band = build_figure_specs(evaluation)["reliability.png"].draw().axes[0].collections[-1]
        x, y = band.get_paths()[0].vertices.T
        return abs(np.trapezoid(y, x))

    width = measure_band_width(1, None)
    assert measure_band_width(9, np.arange(400).repeat(9)) == pytest.approx(width, rel=0.15)
    assert measure_band_width(9, None) < width / 2


def test_metrics_csv_matches_results_and_escapes_formulas():
    evaluation = evallab.evaluate(Y_TRUE, {"=1+1": Y_PROB, "模型": Y_PROB > 0.5})
    content = encode_metrics_csv(evaluation)
    assert content.startswith(b"\xef\xbb\xbf")
    rows = {
        (row["model"], row["metric"]): row
        for row in csv.DictReader(content.decode("utf-8-sig").splitlines())
    }
    assert {model for model, _ in rows} == {"'=1+1", "模型"}
    expected = evaluation.to_dict()["models"]["=1+1"]["metrics"]["roc_auc"]
    assert {key: float(rows["'=1+1", "roc_auc"][key]) for key in expected} == expected
    assert rows["模型", "brier"]["value"] == ""


def render_pixels(figure, aliases=frozendict()):
    figure.draw(renderer := rendering.PngRenderer(figure, aliases))
    return np.asarray(renderer.buffer_rgba())


def test_png_matches_matplotlib_rendering(monkeypatch):
    spec = build_figure_specs(evallab.evaluate(Y_TRUE, {"m": Y_PROB}))["roc.png"]
    actual = render_pixels(spec.draw())
    monkeypatch.setattr(panels, "finish_axis_labels", lambda ax: None)
    figure = spec.draw()
    assert np.array_equal(render_pixels(figure)[:300, 50:], actual[:300, 50:])  # no axis labels
    (canvas := FigureCanvasAgg(figure)).draw()
    # Text is positioned to the nearest pixel, so compare means over blocks of 10 by 10 pixels.
    expected, actual = (
        np.asarray(pixels)[..., 0].reshape(42, 10, 48, 10).mean(axis=(1, 3))
        for pixels in (canvas.buffer_rgba(), render_pixels(figure))
    )
    assert np.abs(expected - actual).max() < 30


def test_svg_keeps_names_as_text_and_png_has_alias_without_font(monkeypatch):
    monkeypatch.setattr(fonts, "_find_system_font", lambda text: None)
    files = [
        render_figures(evallab.evaluate(Y_TRUE, {name: Y_PROB > 0.5}))[0].files
        for name in ("診断モデル", "model 1")
    ]
    assert files[0]["confusion_matrices.png"] == files[1]["confusion_matrices.png"]
    assert (
        "診断モデル at 0.5" in ElementTree.fromstring(files[0]["confusion_matrices.svg"]).itertext()
    )


def test_installed_font_supplies_missing_glyph(monkeypatch):
    # Matplotlib ships STIX, which has this hiragana; its default font does not.
    paths = [str(findfont(family)) for family in ("DejaVu Serif", "STIXGeneral")]
    monkeypatch.setattr(fonts, "_list_system_fonts", lambda: paths)
    monkeypatch.setattr(fonts, "_find_system_font", fonts._find_system_font.__wrapped__)
    assert fonts.select_font("の", FontProperties()).get_file() == paths[1]
    assert fonts.select_font("模", FontProperties()) is None


def test_explorer_data_size_is_bounded_and_counts_are_exact():
    rng = np.random.default_rng(0)
    scores = 1e6 + rng.normal(size=30_000)
    y_true = rng.random(len(scores)) < expit(scores - 1e6)
    data = build_explorer_data(evallab.evaluate(y_true, {"m": scores}, threshold=1e6))
    (model,) = data["models"]
    assert len(json.dumps(data, allow_nan=False)) < 80_000
    assert len(model["stops"]) > 90
    assert set(model["stops"]) <= set(model["levels"])
    assert model["tp"][::50] == [np.sum(y_true & (scores >= t)) for t in model["levels"][::50]]


@pytest.mark.slow
def test_report_of_million_rows_is_under_2_mb(tmp_path):
    rng = np.random.default_rng(0)
    y_prob = expit(rng.normal(-8, 2, 1_000_000))
    evallab.evaluate(rng.random(len(y_prob)) < y_prob, {"m": y_prob}).save(tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 2e6
    assert "(log scale)" in (tmp_path / "risk_distribution.svg").read_text(encoding="utf-8")


def test_axis_label_keeps_multiplier_of_large_scores():
    evaluation = evallab.evaluate(Y_TRUE, {"m": 1e9 * LOG_ODDS}, threshold=0)
    files = render_figures(evaluation)[0].files
    assert b"Score, in units of 1e9" in files["risk_distribution.svg"]


def test_axis_without_label_names_its_metric_with_the_multiplier():
    by = {"half": np.arange(400) % 2}
    evaluation = evallab.evaluate(1e9 * LOG_ODDS, {"m": 1e9 * Y_PROB}, by=by)
    assert b">MAE, in units of 1e9<" in render_figures(evaluation)[-1].files["subgroups.svg"]


def test_figures_ignore_the_callers_style():
    evaluation = evallab.evaluate(Y_TRUE, {"m": Y_PROB > 0.5})
    expected = render_figures(evaluation)
    with matplotlib.style.context("dark_background"):
        assert render_figures(evaluation) == expected


@pytest.fixture(scope="module")
def trained_evaluation():
    estimators = {"a": LogisticRegression(), "b": GaussianNB()}
    by = {"half": np.arange(400) % 2}
    return evallab.evaluate_estimators(estimators, LOG_ODDS[:, None], Y_TRUE, by=by)


def test_model_has_one_color_in_every_figure(trained_evaluation):
    specs = build_figure_specs(trained_evaluation)
    colors = {
        line.get_color()
        for name in ("roc.png", "decision_curve.png", "subgroups.png")
        for line in specs[name].draw().axes[0].lines
        if line.get_label() == "b_calibrated"
    }
    assert len(colors) == 1


def test_report_names_the_function_that_reproduces_it(trained_evaluation):
    assert parse_page(trained_evaluation).select_one("#methods code").text.endswith("_estimators")


def train_two_models(**arguments):
    estimators = {"linear": LogisticRegression(), "bayes": GaussianNB()}
    return evallab.evaluate_estimators(estimators, LOG_ODDS[:, None], Y_TRUE, **arguments)


@pytest.mark.parametrize(
    ("arguments", "row_count"),
    [({}, 280), ({"time": np.arange(400), "test_size": 0.25}, 300), ({"cv": 5}, 400)],
)
def test_methods_count_only_training_rows_as_development_data(arguments, row_count):
    methods = describe_methods(train_two_models(use_case="screening", **arguments))
    assert f"from 1 predictor, in {row_count} observations." in methods
    assert "ROC AUC (DeLong's test)" in methods
    assert ("by more for decisions" in methods) == ("cv" in arguments)


@pytest.mark.parametrize("target_type", TargetType)
def test_methods_name_every_paired_test(target_type):
    keys = {key for key, metric in get_metrics(target_type).items() if metric.compare}
    assert keys <= PAIRED_TESTS.keys()


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [(None, "ROC AUC"), ({"a": 0.3, "b": 0.4}, "F1"), (0.3, "net benefit")],
)
def test_summary_names_the_deciding_metric(threshold, expected, tmp_path, capsys):
    evaluation = evallab.evaluate(Y_TRUE, {"a": Y_PROB, "b": Y_PROB**2}, threshold=threshold)
    print_summary(evaluation, tmp_path)
    assert evaluation.metrics[evaluation.comparisons[0].metric].inline_label == expected
    assert f"so {expected} matters most" in capsys.readouterr().out


def test_summary_attributes_threshold_to_cost_ratio(tmp_path, capsys):
    print_summary(train_two_models(cost_ratio=4), tmp_path)
    assert "The cost ratio's threshold, 0.2, costs" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((-0.0014, -0.0026, -0.0003), "-0.0014 (-0.0026 to -0.0003)"),
        ((0.02, 0.00004, 0.04), "0.02000 (0.00004 to 0.04000)"),
        ((0.02, -0.0001, 0.04), "0.020 (0.000 to 0.040)"),
        ((0.02, np.nan, np.nan), "0.020"),
    ],
)
def test_interval_that_excludes_zero_is_not_printed_as_reaching_it(values, expected):
    assert format_difference(Estimate(*values), 3) == expected
