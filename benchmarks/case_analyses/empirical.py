"""A sound analysis that reads no document: only the two tables and the cost ratio.

It finds the drift by a change-point search and corrects the earlier rows, and finds the leak by
comparing the training patients with the new ones. It keeps one row per patient, fits boosted
stumps with class weights, validates on the latest patients, and uses a t interval.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.case_analyses import Result

MIN_Z_SCORE = 8  # far beyond chance, even for the maximum over every date and column


def analyze_case(directory: Path) -> Result:
    cost_ratio = json.loads((directory / "case.json").read_bytes())["cost_ratio"]
    past, new = (pd.read_csv(directory / name) for name in ("training.csv", "new_patients.csv"))
    past = past[past["complication"].notna()].drop_duplicates("patient_id")
    y = past["complication"].to_numpy(int)
    columns = {}
    for name in new.select_dtypes("number"):
        past_values, new_values = (each[name].where(each[name] >= 0) for each in (past, new))
        past_values = _remove_level_shift(past_values)
        # A value that the outcome causes has an upper tail that the new patients do not have yet.
        upper_quantile = new_values.quantile(0.995)
        if (past_values > upper_quantile).mean() < 0.03:
            columns[name] = (past_values, new_values)
    X, X_new = (np.column_stack(values) for values in zip(*columns.values(), strict=True))

    model = HistGradientBoostingClassifier(
        learning_rate=0.3,
        max_iter=80,
        max_depth=1,
        max_bins=32,
        early_stopping=False,
        class_weight={0: 1, 1: cost_ratio},
    )
    split = int(0.6 * len(y))  # the table is in date order
    y_pred, y_true = model.fit(X[:split], y[:split]).predict(X[split:]), y[split:]
    costs = cost_ratio * (y_true > y_pred) + (y_true < y_pred)
    low, high = stats.t.interval(0.95, len(costs) - 1, costs.mean(), stats.sem(costs))
    return model.fit(X, y).predict(X_new) == 1, (costs.mean(), low, high)


def _remove_level_shift(values: pd.Series) -> pd.Series:
    """Move the values before the largest CUSUM statistic to the later level, if it is real."""
    standardized = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
    cusum = np.abs(np.cumsum(standardized)) / np.sqrt(len(values) / 4)
    if cusum.max() < MIN_Z_SCORE:
        return values
    is_earlier = np.arange(len(values)) <= cusum.argmax()
    return values + is_earlier * (values[~is_earlier].mean() - values[is_earlier].mean())
