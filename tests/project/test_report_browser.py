"""report.html in headless Chromium: the explorer against Python, and the layout."""

import shutil

import numpy as np
import pytest
from browser import launch_browser
from scipy.special import expit
from sklearn.metrics import confusion_matrix

import evallab
from evallab.cli.evaluate import run_evaluate
from evallab.reporting.html_report import render_report

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH"),
]
MARKUP_NAME = "</script><b>x</b>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with launch_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


def simulate_scores(row_count):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1.5, 2, row_count)
    y_true = (rng.random(row_count) < expit(log_odds)).astype(int)
    noisy = log_odds + rng.normal(0, 2, row_count)
    return y_true, {"risk": expit(log_odds), MARKUP_NAME: expit(noisy).round(1)}


Y_TRUE, SCORES = simulate_scores(600)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    evaluation = evallab.evaluate(Y_TRUE, SCORES, threshold=0.2)
    return evaluation.save(tmp_path_factory.mktemp("report")) / "report.html"


def read_number(browser, element_id):
    return float(browser.read_text(element_id).replace(",", ""))


def read_counts(browser):
    return [read_number(browser, f"{cell}-count") for cell in ("tn", "fp", "fn", "tp")]


def count_expected(y_true, scores, threshold):
    return confusion_matrix(y_true, scores >= threshold).ravel().tolist()


@pytest.mark.parametrize(("threshold", "prevalence"), [(0.2, None), (0.1, 0.02), (0.637, 0.6)])
def test_explorer_matches_library(browser, page, threshold, prevalence):
    browser.open_page(page)
    if prevalence:
        browser.type_value("threshold", threshold)
        browser.type_value("cost-ratio", (1 - threshold) / threshold)
        browser.type_value("prevalence", 100 * prevalence)
    evaluation = evallab.evaluate(Y_TRUE, SCORES, threshold=threshold, prevalence=prevalence)
    point = evaluation.models["risk"].chosen
    assert read_counts(browser) == count_expected(Y_TRUE, SCORES["risk"], threshold)
    for key in ("recall", "specificity", "precision", "npv"):
        assert read_number(browser, key) == pytest.approx(getattr(point, key).value, abs=5.1e-4)
    for element_id, expected, tolerance in (
        ("fn", point.missed_per_1000.value, 0.51),
        ("fp", point.false_alarms_per_1000.value, 0.51),
        ("net-benefit", 1000 * point.net_benefit.value, 0.051),
    ):
        assert read_number(browser, element_id) == pytest.approx(expected, abs=tolerance)
    share = prevalence or Y_TRUE.mean()
    flag_everyone = 1000 * (share - (1 - share) * threshold / (1 - threshold))
    assert read_number(browser, "net-benefit-all") == pytest.approx(flag_everyone, abs=0.051)


def test_explorer_works_by_keyboard(browser, page):
    browser.open_page(page)
    for key in ("Tab", "ArrowDown"):
        browser.press_key(key)
    assert read_counts(browser) == count_expected(Y_TRUE, SCORES[MARKUP_NAME], 0.2)  # with ties
    for key in ("Tab", "Tab", "ArrowRight"):
        browser.press_key(key)
    assert read_counts(browser) == count_expected(Y_TRUE, SCORES[MARKUP_NAME], 0.21)
    for key in ("Tab", "Tab", "End", "Tab", "Tab", "Tab", "Enter"):
        browser.press_key(key)
    assert read_counts(browser) == count_expected(Y_TRUE, SCORES[MARKUP_NAME], 1 / 1001)
    for key in ("Tab", "Enter", "Tab", "Enter"):
        browser.press_key(key)
    assert read_counts(browser) == count_expected(Y_TRUE, SCORES["risk"], 0.2)
    assert browser.evaluate("document.querySelector('details').open")


@pytest.mark.parametrize(("field", "value"), [("prevalence", 100), ("cost-ratio", -1)])
def test_explorer_names_invalid_input_and_keeps_results(browser, page, field, value):
    browser.open_page(page)
    net_benefit = read_number(browser, "net-benefit")
    browser.type_value(field, value)
    assert f"{field.replace('-', ' ')} must be" in browser.read_text("verdict")
    assert read_number(browser, "net-benefit") == net_benefit


def test_explorer_is_exact_at_stored_thresholds_of_large_sample(browser, tmp_path):
    y_true, scores = simulate_scores(20_000)
    path = tmp_path / "report.html"
    path.write_bytes(render_report(evallab.evaluate(y_true, scores), []))
    browser.open_page(path)
    browser.type_value("threshold", 0.123)
    assert read_counts(browser) == count_expected(y_true, scores["risk"], 0.123)
    browser.type_value("threshold", 0.1230001)
    assert "nearest stored threshold, 0.123." in browser.read_text("verdict")


def test_cost_threshold_of_trained_model_matches_library(browser, tmp_path):
    options = f"--models logistic --cost-ratio 20 --prevalence 0.02 --output {tmp_path}"
    run_evaluate(None, options.split())
    browser.open_page(tmp_path / "report.html")
    counts = read_counts(browser)
    browser.type_value("threshold", 0.9)
    assert read_counts(browser) != counts
    browser.evaluate("document.getElementById('match').click()")
    assert read_counts(browser) == counts


def test_page_fits_phone_and_requests_nothing(browser, page):
    browser.open_page(page, width=375)
    browser.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    root = "document.documentElement"
    assert browser.evaluate(f"{root}.scrollWidth - {root}.clientWidth") == 0
    assert browser.evaluate("[...document.images].map(image => image.naturalWidth)") == [480] * 11
    urls = [event["request"]["url"] for event in browser.list_events("Network.requestWillBeSent")]
    assert [url for url in urls if not url.startswith("data:")] == [page.as_uri()]
    assert browser.list_events("Runtime.exceptionThrown") == []
    assert browser.list_events("Log.entryAdded") == []  # such as a policy violation


def test_first_screen_reads_without_javascript_and_print_unfolds(browser, page):
    browser.open_page(page, javascript=False)
    assert "Prefer risk" in browser.read_text("recommendation")
    assert "flag everyone" in browser.read_text("strategies")
    assert browser.evaluate("document.getElementById('explorer').offsetTop") < 800
    is_visible = "document.querySelector('{}').checkVisibility()".format
    assert not browser.evaluate(is_visible("#explorer-form"))
    assert not browser.evaluate(is_visible("#metrics table"))
    browser.send("Emulation.setEmulatedMedia", media="print")
    assert browser.evaluate(is_visible("#metrics table"))


def test_performance_table_needs_no_scrolling_on_a_laptop(browser, tmp_path):
    y_true = 1e7 * SCORES["risk"]
    evaluation = evallab.evaluate(
        y_true, {"m": 1e7 * SCORES[MARKUP_NAME]}, target_type="regression"
    )
    (tmp_path / "report.html").write_bytes(render_report(evaluation, []))
    browser.open_page(tmp_path / "report.html")
    table = "document.querySelector('#performance .scroll')"
    assert browser.evaluate(f"{table}.scrollWidth - {table}.clientWidth") == 0
