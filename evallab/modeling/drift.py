"""Warn if a random split hides a fall in performance over time."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evallab.arrays import Floats, Integers, TargetValues
from evallab.datasets.dataset import Dataset, Target
from evallab.datasets.prediction_set import PredictionSet
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.modeling.builtin_estimators import build_estimator_factories
from evallab.modeling.cross_fitting import ModelSpec, cross_fit
from evallab.modeling.fit_plans import FitPlan
from evallab.modeling.scoring import (
    compute_predictions,
    compute_scores,
    compute_smoothed_probabilities,
)
from evallab.modeling.splitting import make_folds
from evallab.modeling.temporal import find_latest_rows, list_time_columns, read_times
from evallab.parameters import DEFAULT_SEED, TargetType, format_parameter
from evallab.stats.design import build_design
from evallab.stats.intervals import Estimate
from evallab.stats.multiclass_probabilities import estimate_pairwise_auc
from evallab.stats.ranking import rank, roc_auc
from evallab.stats.regression import estimate_regression_metrics

LATEST_SHARE = 0.3
MIN_SKILL_DROP = 0.05  # in ROC AUC or R²
MIN_Z_SCORE = 2.58  # one-sided p < 0.005, because a table gets several of these tests
MIN_CLASS_COUNT = 10  # in each period
MAX_COLUMN_COUNT = 3
MAX_PROBE_ROW_COUNT = 20_000


def attach_drift_warning(predictions: PredictionSet, dataset: Dataset) -> PredictionSet:
    """Add a warning for the first date or year column of `dataset` over which skill falls."""
    metric = "a ROC AUC" if dataset.target.classes else "an R²"
    for name in list_time_columns(dataset)[:MAX_COLUMN_COUNT]:
        with suppress(LabError):  # unreadable dates, or too few rows for the probe
            for subject, earlier_skill, latest_skill in _find_skill_drops(
                predictions, dataset, name
            ):
                message = (
                    f"Performance drifts with {name!r}: {subject} has {metric} of "
                    f"{earlier_skill:.2f} on the earlier rows and {latest_skill:.2f} on the "
                    "latest. A random split mixes the periods, so these results may not hold for "
                    f"future rows. Test on the latest with {format_parameter('time', name)}."
                )
                warning = Diagnostic("performance_drift", Severity.WARNING, message)
                return replace(predictions, diagnostics=(*predictions.diagnostics, warning))
    return predictions


def _find_skill_drops(
    predictions: PredictionSet, dataset: Dataset, name: str
) -> Iterator[tuple[str, float, float]]:
    times = read_times(dataset, name)
    is_latest, has_time = find_latest_rows(times, LATEST_SHARE), ~np.isnan(times)
    rows = np.searchsorted(dataset.row_indices, predictions.row_indices)
    scored = dataset.select_rows(rows[has_time[rows]])
    for model_name in predictions.candidates:
        scores = predictions.outputs[model_name].values[has_time[rows]]
        if skills := _test_skill_drop(scored, scores, is_latest[rows][has_time[rows]]):
            yield model_name, *skills
    # A model that was fitted on every period can do equally well in each, although the relation
    # changed. A probe that was fitted on the earlier rows alone shows that change.
    rows = np.flatnonzero(has_time)[:: has_time.sum() // MAX_PROBE_ROW_COUNT + 1]
    sample, is_latest = dataset.select_rows(rows), is_latest[rows]
    if _has_enough_rows(sample, is_latest):
        scores = _compute_probe_scores(sample, name, is_latest)
        if skills := _test_skill_drop(sample, scores, is_latest):
            yield f"a {_get_probe_name(sample)} model fitted on the earlier rows", *skills


def _compute_probe_scores(sample: Dataset, name: str, is_latest: NDArray[np.bool_]) -> Floats:
    """Score the earlier rows out of fold, and the latest by a fit on all of the earlier."""
    X = np.where(np.array(sample.feature_names) == name, 0, sample.X)
    encoded = Dataset(  # not a RawDataset, so that the probe receives the encoded X
        sample.name,
        X,
        sample.y,
        sample.feature_names,
        sample.row_indices,
        sample.target,
        categorical_indices=sample.categorical_indices,
        groups=sample.groups,
    )
    earlier = np.flatnonzero(~is_latest)
    folds = [
        (earlier[fit_rows], earlier[held_out_rows])
        for fit_rows, held_out_rows in make_folds(encoded.select_rows(earlier), DEFAULT_SEED)
    ]
    plan = FitPlan(earlier, [*folds, (earlier, np.flatnonzero(is_latest))])
    probe = _get_probe_name(sample)
    factories = build_estimator_factories([probe], DEFAULT_SEED)
    score = {
        TargetType.BINARY: compute_scores,
        TargetType.MULTICLASS: compute_smoothed_probabilities,
        TargetType.REGRESSION: compute_predictions,
    }[sample.target.type]
    specs = {"probe": ModelSpec(probe, score, is_calibrated=False)}
    (fits,), _ = cross_fit(encoded, factories, specs, [plan])
    return fits["probe"].out_of_fold_scores


def _get_probe_name(sample: Dataset) -> str:
    return "logistic" if sample.target.classes else "linear"


def _has_enough_rows(rows: Dataset, is_latest: NDArray[np.bool_]) -> bool:
    periods = (rows.y[mask] for mask in (~is_latest, is_latest))
    return all(
        rows.target.count_classes(y).min(initial=len(y) // 2) >= MIN_CLASS_COUNT for y in periods
    )


def _estimate_skill(
    target: Target, y: TargetValues, scores: Floats, groups: Integers | None
) -> Estimate:
    if target.is_binary:
        return roc_auc(rank(y, scores), groups=groups)
    design = build_design(groups)
    if not target.classes:
        return estimate_regression_metrics(y, scores, design)["r2"]
    # Hard labels count as probabilities of 0 and 1.
    y_prob = scores if scores.ndim == 2 else np.eye(len(target.classes))[scores.astype(np.int64)]
    return estimate_pairwise_auc(y, y_prob, design)


def _test_skill_drop(
    rows: Dataset, scores: Floats, is_latest: NDArray[np.bool_]
) -> tuple[float, float] | None:
    """Return the earlier and the latest skill, if the fall is large and significant."""
    if not _has_enough_rows(rows, is_latest):
        return None
    earlier, latest = (
        _estimate_skill(
            rows.target,
            rows.y[mask],
            scores[mask],
            None if rows.groups is None else rows.groups[mask],
        )
        for mask in (~is_latest, is_latest)
    )
    margin = MIN_Z_SCORE * math.hypot(earlier.standard_error, latest.standard_error)
    is_drop = earlier.value - latest.value >= max(MIN_SKILL_DROP, margin)
    return (earlier.value, latest.value) if is_drop else None
