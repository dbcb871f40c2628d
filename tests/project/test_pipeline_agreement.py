"""The reference Task 8 and the library are separate chains that must give the same results."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from labs import ROOT

from evallab.cli.evaluate import run_evaluate
from evallab.cli.parser import format_flag
from evallab.parameters import PARAMETER_FORMATTER


def flatten_json(value, path=""):
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {path: value}
    items = (flatten_json(item, f"{path}/{key}") for key, item in value.items())
    return {key: leaf for item in items for key, leaf in item.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "--use-case balanced --models logistic naive_bayes",
        # Few positives and no signal, so that training returns warnings.
        "--data table.csv --target y --models logistic --threshold 0.3",
        "--predictions table.csv --target y --scores a b",
    ],
)
def test_reference_pipeline_matches_library(arguments, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    table = {"a": rng.random(120), "b": rng.random(120), "y": (np.arange(120) < 30).astype(int)}
    pd.DataFrame(table).to_csv(tmp_path / "table.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    script = ROOT / "solution" / "evaluation_pipeline.py"
    subprocess.run([sys.executable, script, *arguments.split(), "--output", "script"], check=True)
    with PARAMETER_FORMATTER.set(format_flag):
        run_evaluate(None, [*arguments.split(), "--output", "library"])
    actual, expected = (
        flatten_json(json.loads((tmp_path / name / "results.json").read_bytes()))
        for name in ("script", "library")
    )
    assert actual == pytest.approx(expected)
