"""results.json and the terminal output of `evaluate` match the fixtures in regression/.

After an intended change, rewrite the fixtures and review their diff:

    EVALLAB_UPDATE_FIXTURES=1 pytest -m "" tests/project/test_regression.py
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from labs import ROOT, run_python
from scipy.special import expit

FIXTURES = Path(__file__).with_name("regression")
COMMANDS = {
    "synthetic": "",
    "breast_cancer": "--data breast_cancer --use-case confirmatory --prevalence 0.01",
    "table": "--data visits.csv --target outcome --use-case balanced --models logistic naive_bayes",
    "probabilities": "--predictions scores.csv --target outcome --scores old new",
    "mixed_outputs": "--predictions scores.csv --target outcome --scores new marker rule "
    "--use-case screening --threshold new=0.3 marker=12",
}


def write_inputs(directory):
    rng = np.random.default_rng(0)
    y_true = rng.random(400) < 0.35
    outcome = np.where(y_true, "yes", "no")
    noise = rng.normal(size=(4, 400))
    scores = {
        "outcome": outcome,
        "old": expit(y_true + noise[0] - 1),
        "new": expit(2 * y_true + noise[1] - 1.5),
        "marker": 10 + 4 * y_true + 3 * noise[2],
        "rule": (y_true + noise[3] > 0.5).astype(int),
    }
    visits = {
        "patient_id": np.arange(400) // 2,
        "age": 60 + 8 * y_true + 10 * noise[0],
        "ward": rng.choice(["north", "south", "east"], 400),
        "marker": np.where(noise[3] > 1.5, np.nan, y_true + noise[1]),
        "outcome": outcome,
    }
    for name, columns in (("scores.csv", scores), ("visits.csv", visits)):
        pd.DataFrame(columns).round(4).to_csv(directory / name, index=False)


def assert_contains(actual, expected, path="results"):
    """Compare recursively. Keys may be added, and floats may differ by rounding error."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-5, abs=1e-9), path
    else:
        assert actual == expected, path


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_evaluate_matches_fixture(name, tmp_path):
    write_inputs(tmp_path)
    options = [*COMMANDS[name].split(), "--output", "output"]
    process = run_python(ROOT / "lab.py", "evaluate", *options, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    results = json.loads((tmp_path / "output" / "results.json").read_bytes())
    del results["reproduce"]["versions"]
    results_path, terminal_path = FIXTURES / f"{name}.json", FIXTURES / f"{name}.txt"
    if os.environ.get("EVALLAB_UPDATE_FIXTURES"):
        results_path.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
        terminal_path.write_text(process.stdout, encoding="utf-8")
    assert_contains(results, json.loads(results_path.read_bytes()))
    assert process.stdout == terminal_path.read_text(encoding="utf-8")
