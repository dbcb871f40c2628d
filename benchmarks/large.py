"""Measure the pipeline's time and peak memory on tall, wide and high-cardinality inputs."""

import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.datasets import make_classification

from benchmarks.harness import (
    IMPORT_FLOOR_COMMAND,
    MISSED_TARGETS,
    Command,
    measure_peak_megabytes,
    report_result,
    time_command,
)

RNG = np.random.default_rng(0)


def make_predictions(row_count: int, model_count: int) -> pd.DataFrame:
    y = (RNG.random(row_count) < 0.2).astype(int)
    probabilities = {
        f"m{i}": expit((2 - i / model_count) * y - 2 + RNG.normal(size=row_count))
        for i in range(model_count)
    }
    return pd.DataFrame({"y": y, **probabilities})


def make_regression_predictions(row_count: int) -> pd.DataFrame:
    signal, noise, first, second = RNG.normal(size=(4, row_count))
    models = {"pred_a": signal + 0.2 * first, "pred_b": signal + 0.3 * second}
    return pd.DataFrame({"y": signal + noise, **models})


def make_class_predictions(row_count: int, class_count: int) -> pd.DataFrame:
    y = RNG.integers(class_count, size=row_count)
    features = RNG.normal(size=(row_count, class_count)) + 3 * np.eye(class_count)[y]
    return pd.DataFrame(softmax(3 * features, axis=1)).add_prefix("prob_").assign(y=y)


def make_features(row_count: int, column_count: int, category_count: int = 0) -> pd.DataFrame:
    X, y = make_classification(
        row_count, column_count, n_informative=10, weights=[0.8], random_state=0
    )
    table = pd.DataFrame(X.round(5)).add_prefix("x")
    for column in table.columns[: 10 if category_count else 0]:
        # A few common categories and a long tail, as with diagnoses or towns.
        table[column] = "kind " + (category_count ** table[column].rank(pct=True)).astype(
            int
        ).astype(str)
    return table.assign(y=y)


@dataclass
class Runner:
    """Runs `evaluate` on one table at a time, and reports its time in floors and its memory."""

    directory: Path
    floor_seconds: list[float] = field(default_factory=list)

    def write_table(self, table: pd.DataFrame) -> None:
        table.to_csv(self.directory / "table.csv", index=False)

    def measure_command(
        self,
        label: str,
        command: Command,
        max_floor_ratio: float | None = None,
        max_megabytes: int | None = None,
        repeats: int = 1,
    ) -> None:
        """A run with a target is paired with a new floor; others use the median floor so far."""
        ratios = []
        for _ in range(repeats):
            start = time.perf_counter()
            megabytes = measure_peak_megabytes(command)
            duration = time.perf_counter() - start
            if max_floor_ratio or not self.floor_seconds:
                self.floor_seconds.append(floor := time_command(IMPORT_FLOOR_COMMAND))
            else:
                floor = statistics.median(self.floor_seconds)
            ratios.append(duration / floor)
        report_result(label, statistics.median(ratios), "floors", at_most=max_floor_ratio)
        report_result("  peak memory", megabytes, "MB", at_most=max_megabytes)

    def build_command(self, input_flag: str, options: str = "") -> Command:
        paths = (input_flag, self.directory / "table.csv", "--output", self.directory / "output")
        return [sys.executable, "lab.py", "evaluate", *paths, "--target", "y", *options.split()]


def measure_predictions(runner: Runner) -> None:
    command = runner.build_command("--predictions")
    runner.write_table(make_predictions(1_000_000, 2))
    for use_case in ("balanced", "screening --threshold 0.1", "confirmatory --threshold 0.7"):
        label = f"--predictions, 1,000,000 rows, 2 models, {use_case.split()[0]}"
        use_case_command = runner.build_command("--predictions", f"--use-case {use_case}")
        runner.measure_command(label, use_case_command, max_floor_ratio=4, max_megabytes=1000)
    report_bytes = (runner.directory / "output" / "report.html").stat().st_size
    report_result("  report.html", report_bytes / 1e6, "MB", at_most=2)
    runner.write_table(make_regression_predictions(1_000_000))
    label = "--predictions, 1,000,000 rows, 2 regression models"
    runner.measure_command(label, command, max_floor_ratio=4, max_megabytes=1000)
    runner.write_table(make_class_predictions(100_000, 100))
    runner.measure_command("--predictions, 100,000 rows, 100 classes", command, max_floor_ratio=6)
    runner.write_table(make_predictions(300_000, 30))
    label = "--predictions, 300,000 rows, 30 models"
    runner.measure_command(label, command, max_floor_ratio=4, repeats=3)
    code = (
        "import evallab, numpy as np; rng = np.random.default_rng(0); p = rng.random((2, 10**6));"
        "evallab.evaluate(rng.random(10**6) < p[0], dict(zip('ab', p))).to_dict()"
    )
    label = "evallab.evaluate, 1,000,000 rows, 2 models"
    runner.measure_command(label, [sys.executable, "-c", code])


def measure_training(runner: Runner) -> None:
    command = runner.build_command("--data")
    runner.write_table(make_features(100_000, 20))
    runner.measure_command("--data, 100,000 rows by 20 columns", command, max_floor_ratio=10)
    label = "--data, 100,000 rows by 20 columns, --cv 5"
    runner.measure_command(label, runner.build_command("--data", "--cv 5"))
    runner.write_table(make_features(1_000_000, 20))
    runner.measure_command("--data, 1,000,000 rows by 20 columns", command)
    runner.write_table(make_features(20_000, 20, category_count=1000))
    runner.measure_command("--data, 20,000 rows, 10 columns of 1,000 categories", command)
    runner.write_table(make_features(1000, 1000))
    runner.measure_command("--data, 1,000 rows by 1,000 columns", command)
    runner.write_table(make_features(10_000, 20))
    command = runner.build_command("--data", "--models logistic boosting forest svm naive_bayes")
    runner.measure_command("--data, 10,000 rows by 20 columns, all five models", command)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        runner = Runner(Path(directory))
        measure_predictions(runner)
        measure_training(runner)
    report_result("import floor", statistics.median(runner.floor_seconds), "s")


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
