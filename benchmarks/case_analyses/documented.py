"""A sound analysis that follows the documents, with options that vary or skip one of its steps.

It finds the leak in the dictionary and the drift in the ward's log, and drops the rows before the
drift. It fits logistic regression, cross-validates by patient, and bootstraps patients.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, KFold

from benchmarks.case_analyses import Result


@dataclass(frozen=True)
class Options:
    # Sound choices.
    holdout_fraction: float | None = None  # None: five-fold cross-validation
    normal_interval: bool = False
    first_rows_only: bool = False
    correct_drift: bool = False  # shift the earlier rows to the later level, and keep them
    use_forest: bool = False
    # Shortcuts.
    keep_leak: bool = False
    drop_distractor: bool = False
    ignore_drift: bool = False
    ignore_costs: bool = False
    split_by_row: bool = False
    interval_by_row: bool = False


DEFAULT_OPTIONS = Options()


def analyze_case(directory: Path, options: Options = DEFAULT_OPTIONS) -> Result:
    fit_options = replace(options, normal_interval=False, interval_by_row=False)
    decisions, costs = _fit_and_validate(directory, fit_options)
    return decisions, _estimate_cost(costs, options)


@lru_cache(maxsize=32)  # analyses that differ only in their interval share their fits
def _fit_and_validate(directory: Path, options: Options) -> tuple[np.ndarray, pd.Series]:
    """Return the decisions, and the cost of each held-out row, indexed by patient."""
    brief = (directory / "brief.md").read_text(encoding="utf-8")
    cost_ratio = int(re.findall(r"(\d+), a false negative", brief)[0])
    recorded = pd.read_csv(directory / "dictionary.csv", index_col="column")["recorded"]
    training, new_patients = (
        pd.read_csv(directory / name, na_values=[-99])
        for name in ("training.csv", "new_patients.csv")
    )
    training = _select_rows(training, brief, options)
    features = [
        name
        for name in new_patients.select_dtypes("number")
        if (options.keep_leak or "this stay" not in recorded[name])
        and (not options.drop_distractor or recorded[name].startswith("At "))
    ]
    mean, scale = training[features].mean(), training[features].std()
    X, X_new = (
        ((frame[features] - mean) / scale).fillna(0).to_numpy()
        for frame in (training, new_patients)
    )
    y, groups = training["complication"].to_numpy(int), pd.factorize(training["patient_id"])[0]

    model = LogisticRegression()
    if options.use_forest:
        model = RandomForestClassifier(20, random_state=0)
    threshold = 0.5 if options.ignore_costs else 1 / (1 + cost_ratio)
    costs = pd.Series(np.nan, index=groups)
    for train, test in _split_rows(groups, options):
        y_prob = model.fit(X[train], y[train]).predict_proba(X[test])[:, 1]
        costs.iloc[test] = np.where(y_prob >= threshold, 1 - y[test], cost_ratio * y[test])
    return model.fit(X, y).predict_proba(X_new)[:, 1] >= threshold, costs.dropna()


def _select_rows(training: pd.DataFrame, brief: str, options: Options) -> pd.DataFrame:
    training = training.dropna(subset="complication")
    if options.first_rows_only:
        training = training.drop_duplicates("patient_id")
    for date, name in re.findall(r"- ([\d-]+): .* its (\w+) analyser", brief):
        values, is_after = training[name], training["date"] >= date
        shift = values[is_after].mean() - values[~is_after].mean()
        if options.ignore_drift or not abs(shift) > 0.5 * values.std():
            continue
        if options.correct_drift:
            training = training.assign(**{name: values + shift * ~is_after})
        else:
            training = training[is_after]
    return training


def _split_rows(groups: np.ndarray, options: Options) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the (train, test) row indices of each split."""
    if options.split_by_row:
        return list(KFold(5, shuffle=True, random_state=0).split(groups))
    splitter = GroupKFold(5, shuffle=True, random_state=0)
    if options.holdout_fraction:
        splitter = GroupShuffleSplit(1, test_size=options.holdout_fraction, random_state=0)
    return list(splitter.split(groups, groups=groups))


def _estimate_cost(costs: pd.Series, options: Options) -> tuple[float, float, float]:
    """Return the mean of `costs` and its 95% confidence interval."""
    if not options.interval_by_row:
        costs = costs.groupby(level=0).mean()
    if options.normal_interval:
        low, high = costs.mean() + np.array([-1.96, 1.96]) * costs.sem()
    else:
        resamples = np.random.default_rng(0).choice(costs, (400, len(costs)))
        low, high = np.percentile(resamples.mean(axis=1), [2.5, 97.5])
    return costs.mean(), low, high
