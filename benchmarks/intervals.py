"""Time the intervals and the paired tests against rapidstats, on 100,000 rows.

Run `python -m benchmarks.intervals`. Both sides start from arrays in memory; imports are not timed.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.coverage import estimate_all_metrics
from benchmarks.harness import MISSED_TARGETS, ensure_peer_python, report_result
from benchmarks.population import THRESHOLD, Setting, draw_sample
from evallab.stats.counts import linearize_f1
from evallab.stats.design import INDEPENDENT
from evallab.stats.paired import Difference, compare_estimates
from evallab.stats.ranking import linearize_average_precision, rank

N_RESAMPLES = 1000

PEER_SCRIPT = """
import json, sys, time
import numpy as np, polars as pl, rapidstats

rows = pl.DataFrame(dict(np.load(sys.argv[1])))
resamples, threshold = int(sys.argv[2]), float(sys.argv[3])
predictions = rows.select(pl.col("y") == 1, pl.col("a", "b") >= threshold)
# "standard" is the estimate plus or minus 1.96 bootstrap standard errors.
bootstrap = rapidstats.Bootstrap(iterations=resamples, method="standard", seed=0)

def compute_intervals():
    bootstrap.confusion_matrix(predictions["y"], predictions["a"])
    bootstrap.roc_auc(predictions["y"], rows["a"])
    return bootstrap.brier_loss(predictions["y"], rows["a"])

def compute_f1_difference(frame):
    y = frame["y"]
    a, b = (2 * (y & frame[name]).sum() / (y.sum() + frame[name].sum()) for name in "ab")
    return a - b

def compute_precision_difference(frame):
    a, b = (rapidstats.metrics.average_precision(frame["y"], frame[name]) for name in "ab")
    return a - b

results = {}
for name, function in {
    "intervals": compute_intervals,
    "f1": lambda: bootstrap.run(predictions, compute_f1_difference),
    "precision": lambda: bootstrap.run(rows, compute_precision_difference),
}.items():
    start = time.perf_counter()
    low, _, high = function()
    results[name] = {"seconds": time.perf_counter() - start, "width": high - low}
print(json.dumps(results))
"""


def time_function(function: Callable[[], object], repeats: int = 7) -> float:
    with threadpool_limits(limits=1, user_api="blas"):  # as in evallab.parallel at this size
        return statistics.median(timeit.repeat(function, number=1, repeat=repeats))


def main() -> None:
    setting = Setting(row_count=100_000, prevalence=0.2, auc=0.8, calibrated=True)
    y_true, *features = draw_sample(setting, np.random.default_rng(0))
    a, b = map(setting.predict_probability, features)
    requirements = ("rapidstats==0.4.2", "pyarrow", "numpy")  # 0.4.2 has no build for Python 3.15
    python = ensure_peer_python("rapidstats", *requirements, python_version="3.14")
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory) / "rows.npz"
        np.savez(data_path, y=y_true, a=a, b=b)
        command = [str(python), "-c", PEER_SCRIPT, str(data_path), str(N_RESAMPLES), str(THRESHOLD)]
        peer = json.loads(subprocess.check_output(command))

    def report_comparison(
        label: str, name: str, duration: float, at_least: float | None = None
    ) -> None:
        print(label)
        report_result("  rapidstats", 1000 * peer[name]["seconds"], "ms")
        report_result("  evallab", 1000 * duration, "ms")
        report_result("  speed-up", peer[name]["seconds"] / duration, "x", at_least=at_least)

    def compare_f1() -> Difference:
        first, second = (
            linearize_f1(y_true, (each >= THRESHOLD).astype(np.int64), INDEPENDENT)
            for each in (a, b)
        )
        return compare_estimates(first, second, INDEPENDENT, "jackknife")

    def compare_average_precision() -> Difference:
        first, second = (
            linearize_average_precision(rank(y_true, each), INDEPENDENT) for each in (a, b)
        )
        return compare_estimates(first, second, INDEPENDENT, "jackknife")

    report_comparison(
        "One model's intervals (methods differ: rapidstats bootstraps counts, AUC and Brier)",
        "intervals",
        time_function(lambda: estimate_all_metrics(y_true, a, 0)),
        at_least=100,
    )
    report_comparison(
        "Paired test of F1 (methods differ: jackknife against bootstrap)",
        "f1",
        time_function(compare_f1),
        at_least=20,
    )
    report_comparison(
        "Paired test of average precision (methods differ: jackknife against bootstrap)",
        "precision",
        time_function(compare_average_precision),
        at_least=20,
    )
    for name, estimate in (
        ("f1", compare_f1().estimate),
        ("precision", compare_average_precision().estimate),
    ):
        ratio = (estimate.high - estimate.low) / peer[name]["width"]
        report_result(f"Width of the {name} difference's interval, over rapidstats'", ratio, "x")


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
