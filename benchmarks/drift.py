"""The false positive rate of the drift warning, on tables with three date columns and no drift."""

import argparse
import itertools
import math
import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.cross_validation import draw_dataset
from benchmarks.harness import MISSED_TARGETS, report_result
from evallab.modeling.builtin_estimators import build_estimator_factories
from evallab.modeling.drift import MAX_COLUMN_COUNT
from evallab.modeling.settings import TrainingSettings
from evallab.modeling.validation import run_validation

SEED_COUNT = 20
# Row count, the AUC of the true risk, and the number of folds.
SETTINGS = list(itertools.product((150, 400, 1500), (0.65, 0.85), (None, 5)))


def simulate_warning(setting_index: int, seed: int) -> bool:
    """Return whether a table whose years are independent of everything else gets the warning."""
    row_count, auc, fold_count = SETTINGS[setting_index]
    rng = np.random.default_rng([setting_index, seed])
    years = pd.DataFrame(rng.integers(2015, 2025, (row_count, MAX_COLUMN_COUNT)))
    dataset = replace(draw_dataset(row_count, auc, rng), other_columns=years.add_prefix("year_"))
    factories = build_estimator_factories(["logistic", "naive_bayes"], seed)
    result = run_validation(dataset, factories, TrainingSettings(seed=seed, cv=fold_count))
    return any(each.code == "performance_drift" for each in result.predictions.diagnostics)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed-count", type=int, default=SEED_COUNT)
    seeds = range(parser.parse_args().seed_count)
    has_warning = np.array(
        [[simulate_warning(index, seed) for seed in seeds] for index in range(len(SETTINGS))]
    )
    for (row_count, auc, fold_count), row in zip(SETTINGS, has_warning, strict=True):
        print(f"{row_count:>5} rows, AUC {auc}, cv={fold_count}: {row.sum()} of {len(row)}")
    rate = float(has_warning.mean())
    print(f"Monte Carlo standard error: {math.sqrt(rate * (1 - rate) / has_warning.size):.1%}")
    report_result("Tables without drift that get the warning", 100 * rate, "%", at_most=6)


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
