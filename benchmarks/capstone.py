"""Time the fraud capstone, including tuning, against a baseline that fits three untuned models.

`python -m benchmarks.capstone` takes about two minutes, mostly for the baseline.
"""

import json
import subprocess
import sys
import time

import psutil
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

from benchmarks.harness import MISSED_TARGETS, ROOT, report_result

SCRIPT_PATH = ROOT / "solution" / "electives" / "fraud_detection.py"
RESULTS_PATH = ROOT / "output" / "fraud_detection" / "results.json"


def measure_capstone() -> tuple[float, float]:
    """Return the script's wall time in seconds and its sampled peak memory in megabytes."""
    start, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, SCRIPT_PATH], cwd=ROOT, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        except psutil.NoSuchProcess:
            break
        time.sleep(0.02)
    if process.wait():
        raise RuntimeError(f"{SCRIPT_PATH} failed")
    return time.perf_counter() - start, peak_bytes / 1e6


def measure_baseline() -> tuple[float, float]:
    """Return the seconds to fit three models at their defaults, and the best average precision."""
    X, y = make_classification(
        100_000, 20, n_informative=15, n_redundant=5, weights=[0.99], flip_y=0, random_state=42
    )
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.2, stratify=y, random_state=42
    )
    estimator_classes = (LogisticRegression, RandomForestClassifier, GradientBoostingClassifier)
    start = time.perf_counter()
    models = [
        estimator_class(random_state=42).fit(X_train, y_train)
        for estimator_class in estimator_classes
    ]
    seconds = time.perf_counter() - start
    probabilities = [model.predict_proba(X_test)[:, 1] for model in models]
    return seconds, max(average_precision_score(y_test, y_prob) for y_prob in probabilities)


def main() -> None:
    capstone_seconds, megabytes = measure_capstone()
    results = json.loads(RESULTS_PATH.read_bytes())
    recommended = results["models"][results["recommendation"]["model"]]
    baseline_seconds, baseline_precision = measure_baseline()
    report_result("Textbook baseline: fitting three untuned models", baseline_seconds, "s")
    report_result("  its best held-out average precision", baseline_precision, "")
    report_result("Capstone: the whole script", capstone_seconds, "s")
    report_result(
        "  over the baseline's time", capstone_seconds / baseline_seconds, "x", at_most=0.5
    )
    precision = recommended["metrics"]["average_precision"]["value"]
    report_result(
        "  held-out average precision of the recommended model", precision, "", at_least=0.9
    )
    report_result("  peak memory", megabytes, "MB", at_most=1000)


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
