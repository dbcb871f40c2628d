"""`lab.py evaluate`, from its options to its output files."""

import json
import re
import shlex
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from labs import ROOT

from evallab.cli.evaluate import run_evaluate
from evallab.cli.evaluate_options import format_command, parse_options
from evallab.errors import LabError

MARKUP_NAMES = ["<b>x</b>", "$a^$", "[red]", "=1+1", "_\x1b[2J"]


def run_command(directory, *options):
    run_evaluate(ROOT, [*map(str, options), "--output", str(directory)])
    return json.loads((directory / "results.json").read_text())


@pytest.fixture
def predictions(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("y,m\n" + "0,0.2\n1,0.7\n0,0.6\n1,0.4\n" * 5)
    return path


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.slow
def test_default_run_gives_lesson_values_and_is_reproducible(tmp_path, capsys):
    results = run_command(tmp_path / "a")
    stdout = capsys.readouterr().out
    briers = [model["metrics"]["brier"]["value"] for model in results["models"].values()]
    assert briers[:2] == pytest.approx([0.168, 0.150], abs=0.001)
    calibration_pair = results["comparisons"][0]
    assert (
        calibration_pair["only_a_right"],
        calibration_pair["only_b_right"],
        calibration_pair["threshold_b"],
    ) == (16, 15, 0.5)
    assert results["recommendation"]["model"] == "boosting_calibrated"
    assert results["tasks"] == dict.fromkeys("12345678", "reference")
    assert sorted(results["files"]) == sorted(read_files(tmp_path / "a"))
    assert len(stdout.splitlines()) <= 26
    assert len(re.findall(r"threshold, [\d.]+, costs \d+ missed cases and \d+ false", stdout)) == 2
    run_command(tmp_path / "b")
    assert read_files(tmp_path / "a") == read_files(tmp_path / "b")


def test_predictions_csv_holds_test_rows_and_survives_as_input(tmp_path):
    from sklearn.datasets import load_breast_cancer

    first = run_command(
        tmp_path, "--data", "breast_cancer", "--models", "logistic", "--threshold", 0.25
    )
    assert (first["data"]["positives"], first["models"]["logistic"]["threshold"]) == (212, 0.25)
    table = pd.read_csv(tmp_path / "predictions.csv")
    np.testing.assert_array_equal(table["y_true"], load_breast_cancer().target[table["row"]] == 0)
    again = run_command(
        tmp_path,
        "--predictions",
        tmp_path / "predictions.csv",
        "--target",
        "y_true",
        "--threshold",
        0.25,
    )
    assert again["models"]["logistic"]["counts"] == first["models"]["logistic"]["counts"]
    assert (tmp_path / "predictions.csv").exists()


@pytest.mark.parametrize("as_input", [True, False])
def test_user_file_is_not_overwritten(tmp_path, as_input):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60), "y": [0, 1] * 30})
    table.to_csv(tmp_path / "predictions.csv", index=False)
    before = read_files(tmp_path)
    data = ["--data", tmp_path / "predictions.csv", "--target", "y"] if as_input else []
    with pytest.raises(LabError, match="overwrite your file"):
        run_command(tmp_path, "--models", "naive_bayes", *data)
    assert read_files(tmp_path) == before


@pytest.fixture
def markup_report(tmp_path, capsys):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=60)
    table = pd.DataFrame({name: 0.3 * y + 0.7 * rng.random(60) for name in MARKUP_NAMES})
    table["y"] = np.where(y, "<i>$ill^$</i>", "[blue]")
    table.to_csv(tmp_path / "a.csv", index=False)
    options = ["--predictions", tmp_path / "a.csv", "--target", "y", "--negative", "[blue]"]
    return run_command(tmp_path, *options), capsys.readouterr().out, tmp_path / "report.html"


def test_user_text_is_escaped(markup_report):
    results, stdout, page = markup_report
    assert list(results["models"])[:4] == MARKUP_NAMES[:4]
    assert all(name in stdout for name in MARKUP_NAMES[:4])
    assert "\x1b" not in stdout
    texts, parser = [], HTMLParser()
    parser.handle_data = texts.append
    parser.feed(page.read_text(encoding="utf-8"))
    assert set(MARKUP_NAMES[:4]) <= set(texts)
    assert any("<i>$ill^$</i>" in text for text in texts)
    assert "<i>$ill" not in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--use-case triage", "Choose from: screening, confirmatory, balanced"),
        ("--calibration platt", "Choose from: sigmoid"),
        ("--models logistic tree", "cannot be 'tree'"),
        ("--test-size 30", "between 0 and 1"),
        ("--test-size half", "invalid float value"),
        ("--goal 90", "at most 1"),
        ("--seed -1", "from 0 to"),
        ("--threshold 20", "from 0 to 1"),
        ("--threshold 0.2 0.3", "one number"),
        ("--threshold boosting=0.2", "boosting_calibrated"),
        ("--data heart", "no such file.*breast_cancer"),
        ("--target y", "goes with --data FILE"),
        ("--predictions p.csv --models forest", "trains nothing"),
        ("--colour red", "Unrecognized"),
    ],
)
def test_invalid_option_gives_two_line_error(tmp_path, line, message):
    with pytest.raises(LabError, match=message) as caught:
        run_command(tmp_path, *line.split())
    assert str(caught.value).count("\n") <= 1
    assert not read_files(tmp_path)


def test_reproduce_command_round_trips():
    line = "--predictions 'my file.csv' --target '$(x)' --threshold a=b=0.25 c=3 --no-header"
    options = parse_options(shlex.split(f"{line} --positive=-x --positive 1"))
    assert parse_options(shlex.split(format_command(options))[2:]) == options
