"""Coverage, false positives and interval width under 5-fold cross-validation.

Each replicate fits one kind of model twice, on two exchangeable sets of features, so that the two
procedures are equally good and any significant difference is a false positive. The true value of a
metric is that of the final model on 10,000 new rows. Replicates are cached, so that any variance
factor can be evaluated without refitting: even seeds choose the factor, and odd seeds confirm it.
"""

import argparse
import itertools
import math
import pickle
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn import config_context, metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.harness import MISSED_TARGETS, report_result
from evallab.arrays import Floats, Labels
from evallab.datasets.dataset import Dataset, Target
from evallab.datasets.prediction_set import (
    DataSource,
    ModelOutput,
    OutputKind,
    PredictionSet,
    ThresholdRole,
    Thresholds,
    ThresholdSource,
)
from evallab.evaluation.comparisons import Comparison
from evallab.evaluation.metrics import get_metrics
from evallab.evaluation.results import evaluate_predictions
from evallab.evaluation.samples import ModelSample, build_study
from evallab.evaluation.settings import EvaluationSettings
from evallab.modeling.builtin_estimators import Classifier, make_model
from evallab.modeling.settings import TrainingSettings
from evallab.modeling.validation import run_validation
from evallab.parameters import TargetType
from evallab.stats.folds import CV_VARIANCE_INFLATION
from evallab.stats.intervals import SIGNIFICANCE_LEVEL

FEATURE_COUNT = 5  # per model
FOLD_COUNT = 5
SCREENING = EvaluationSettings("screening", goal=0.9)
PREVALENCE = 0.3
POPULATION_ROW_COUNT = 10_000
SEEDS = (21, 25)  # odd seeds; the method was selected on even ones
METRIC_KEYS = ("roc_auc", "average_precision", "brier", "recall", "specificity", "precision")
MODEL_NAMES = ("a_calibrated", "b_calibrated")
# Each kind of model, with the parameters that differ from the product's.
KINDS: Mapping[str, tuple[str, Mapping[str, int]]] = {
    "logistic": ("logistic", {}),
    "boosting": ("boosting", {}),
    "forest": ("forest", {}),
    "tied": ("forest", {"n_estimators": 15}),  # only 16 distinct scores; reported separately
}
# Row count, the AUC of the true risk, and the kind of model.
SETTINGS = list(itertools.product((100, 300, 1000, 2000), (0.65, 0.85), KINDS))
# The thresholds that are measured. Models are trained for the balanced use case.
THRESHOLDS: Mapping[str, ThresholdRole | float] = {
    "screening": ThresholdRole.SCREENING,
    "confirmatory": ThresholdRole.CONFIRMATORY,
    "balanced": ThresholdRole.CHOSEN,
    "given": PREVALENCE,
}


def draw_dataset(row_count: int, auc: float, rng: np.random.Generator) -> Dataset:
    """Draw two independent sets of normal features. Three of each set's five are informative."""
    y = (rng.random(row_count) < PREVALENCE).astype(np.int64)
    direction = np.array([3, 2, 1, 0, 0]) / math.sqrt(14)
    shift = np.tile(direction, 2) * math.sqrt(2) * ndtri(auc)
    X = rng.standard_normal((row_count, 2 * FEATURE_COUNT)) + y[:, None] * shift
    return Dataset("simulated", X, y, tuple(map(str, range(X.shape[1]))), np.arange(row_count))


def create_estimator(kind: str, first_column: int, seed: int, train: Dataset) -> Classifier:
    columns = {"indices": first_column + np.arange(FEATURE_COUNT), "axis": 1}
    name, parameters = KINDS[kind]
    model = make_model(name, seed, train).set_params(**parameters)
    return make_pipeline(FunctionTransformer(np.take, kw_args=columns), model)


def compute_true_values(y: Labels, y_prob: Floats, thresholds: Thresholds) -> dict[str, Any]:
    """Return each metric's value at each of THRESHOLDS."""
    values = {
        "roc_auc": metrics.roc_auc_score(y, y_prob),
        "average_precision": metrics.average_precision_score(y, y_prob),
        "brier": float(np.mean((y - y_prob) ** 2)),
    }
    return {
        key: {
            **values,
            "recall": is_flagged[y == 1].mean(),
            "specificity": 1 - is_flagged[y == 0].mean(),
            "precision": y[is_flagged].sum() / max(is_flagged.sum(), 1),
        }
        for key, at in THRESHOLDS.items()
        for is_flagged in [y_prob >= (getattr(thresholds, at) if isinstance(at, str) else at)]
    }


def simulate_replicate(setting_index: int, seed: int) -> dict[str, Any]:
    """Return plain arrays and numbers, so that the cache does not depend on evallab's types."""
    row_count, auc, kind = SETTINGS[setting_index]
    rng = np.random.default_rng([setting_index, seed])
    dataset, population = (draw_dataset(n, auc, rng) for n in (row_count, POPULATION_ROW_COUNT))
    factories = {
        name: partial(create_estimator, kind, first_column, seed)
        for name, first_column in (("a", 0), ("b", FEATURE_COUNT))
    }
    settings = TrainingSettings("balanced", seed=seed)
    result = run_validation(dataset, factories, replace(settings, cv=FOLD_COUNT))
    true_values = {
        name: compute_true_values(
            population.y,
            result.models[name].predict_values(population.X),
            result.predictions.outputs[name].thresholds,
        )
        for name in MODEL_NAMES
    }
    record = {"true_values": true_values, "cv": extract_arrays(result.predictions)}
    if seed % 8 < 2:  # widths vary little, so some of the seeds suffice
        holdout = run_validation(dataset, factories, settings)
        record["holdout"] = extract_arrays(holdout.predictions)
    return record


def extract_arrays(predictions: PredictionSet) -> dict[str, Any]:
    outputs = {name: predictions.outputs[name] for name in MODEL_NAMES}
    arrays = {
        name: (
            output.values,
            {role.value: output.get_row_thresholds(role) for role in ThresholdRole},
            {role.value: gap for role, gap in output.share_differences.items()},
        )
        for name, output in outputs.items()
    }
    return {"y_true": predictions.y_true, "fold_indices": predictions.fold_indices, **arrays}


def fill_cache(directory: Path, seeds: Sequence[int]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for seed, index in itertools.product(seeds, range(len(SETTINGS))):
        if not (path := directory / f"{seed}-{index}.pickle").exists():
            with config_context(assume_finite=True, skip_parameter_validation=True):
                path.write_bytes(pickle.dumps(simulate_replicate(index, seed)))


def build_output(arrays: tuple[Any, ...], threshold: ThresholdRole | float) -> ModelOutput:
    """Return a model's cached output, with `threshold` in every role."""
    values, row_thresholds, share_differences = arrays
    if not isinstance(threshold, ThresholdRole):
        given = Thresholds(threshold, threshold, threshold, ThresholdSource.GIVEN)
        return ModelOutput(values, OutputKind.PROBABILITIES, given)
    by_row = np.broadcast_to(row_thresholds[threshold], values.shape)
    median = float(np.median(by_row))
    return ModelOutput(
        values,
        OutputKind.PROBABILITIES,
        Thresholds(median, median, median),
        frozendict.fromkeys(ThresholdRole, by_row),
        frozendict.fromkeys(share_differences, share_differences.get(threshold, 0.0)),
    )


def build_predictions(
    arrays: Mapping[str, Any], threshold: ThresholdRole | float, factor: float = 1.0
) -> PredictionSet:
    y_true = arrays["y_true"]
    outputs = {name: build_output(arrays[name], threshold) for name in MODEL_NAMES}
    return PredictionSet(
        DataSource("simulated", len(y_true), int(y_true.sum())),
        Target(),
        y_true,
        frozendict(outputs),
        np.arange(len(y_true)),
        trained=True,
        variance_inflation=factor,
        fold_indices=arrays["fold_indices"],
    )


def build_samples(predictions: PredictionSet) -> dict[str, ModelSample]:
    study = build_study(predictions, SCREENING)
    return {name: ModelSample(study, output) for name, output in predictions.outputs.items()}


def measure_intervals(record: Mapping[str, Any], factor: float) -> Iterator[tuple[str, float]]:
    """Yield each metric's coverage and width ratio, averaged over the two models."""
    for use, threshold in THRESHOLDS.items():
        samples = build_samples(build_predictions(record["cv"], threshold, factor))
        peers = {}
        if "holdout" in record:
            peers = build_samples(build_predictions(record["holdout"], threshold))
        prefix, keys = ("", METRIC_KEYS) if use == "screening" else (f"{use} ", METRIC_KEYS[3:])
        for key in keys:
            estimate = get_metrics(TargetType.BINARY)[key].estimate
            estimates = {name: estimate(sample) for name, sample in samples.items()}
            coverage = fmean(
                each.low <= record["true_values"][name][use][key] <= each.high
                for name, each in estimates.items()
            )
            yield f"{prefix}coverage: {key}", coverage
            if peers:
                width = sum(each.high - each.low for each in estimates.values())
                peer_width = sum(each.high - each.low for each in map(estimate, peers.values()))
                yield f"{prefix}width ratio: {key}", width / peer_width


def compute_p_values(record: Mapping[str, Any], factor: float) -> dict[str, float]:
    def compare_models(use: str, settings: EvaluationSettings) -> Comparison:
        predictions = build_predictions(record["cv"], THRESHOLDS[use], factor)
        return evaluate_predictions(predictions, settings).comparisons[0]

    screening = compare_models("screening", SCREENING)
    # A false negative that costs 7/3 false positives puts the threshold at the prevalence.
    with_costs = replace(SCREENING, cost_ratio=(1 - PREVALENCE) / PREVALENCE)
    return {
        "roc_auc": screening.p,
        "average_precision": compare_models(
            "confirmatory", replace(SCREENING, use_case="confirmatory")
        ).p,
        "mcnemar": screening.mcnemar.p,
        "net_benefit": compare_models("given", with_costs).p,
        "f1": compare_models("balanced", replace(SCREENING, use_case="balanced")).p,
    }


def summarize_replicate(record: Mapping[str, Any], factor: float) -> dict[str, float]:
    row = dict(measure_intervals(record, factor))
    for key, p in compute_p_values(record, factor).items():
        row[f"false positives: {key}"] = float(p < SIGNIFICANCE_LEVEL)
    for measure in ("coverage", "false positives", "width ratio"):
        if values := [value for key, value in row.items() if key.startswith(measure)]:
            row[measure] = fmean(values)
    return row


def summarize_cache(directory: Path, seeds: Sequence[int], factor: float) -> pd.DataFrame:
    rows = {
        (*SETTINGS[index], seed): summarize_replicate(pickle.loads(path.read_bytes()), factor)
        for seed, index in itertools.product(seeds, range(len(SETTINGS)))
        for path in [directory / f"{seed}-{index}.pickle"]
    }
    frame = pd.DataFrame.from_dict(rows, orient="index")
    return frame.rename_axis(["rows", "auc", "model", "seed"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS, help="odd numbers")
    parser.add_argument("--cache", type=Path, help="a directory that keeps the replicates")
    parser.add_argument("--factors", type=float, nargs="*", default=(), help="try on even seeds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = arguments.cache or Path(temporary_directory)
        runs = [(1, factor) for factor in arguments.factors] + [(0, CV_VARIANCE_INFLATION)]
        for offset, factor in runs:
            seeds = [seed - offset for seed in arguments.seeds]
            fill_cache(directory, seeds)
            all_kinds = summarize_cache(directory, seeds, factor)
            frame = all_kinds.drop("tied", level="model")
            print(f"\nFactor {factor:g}, seeds {seeds}")
            print(frame.agg(["mean", "sem", "count"]).T.sort_index().round(3))
    for groups in (all_kinds.groupby("model"), frame.groupby("rows"), frame.groupby("auc")):
        print(groups.mean().T.sort_index().round(3).to_string())
    means = frame.mean()
    report_result("Coverage of the final model's value", 100 * means["coverage"], "%", at_least=93)
    tied_coverage = all_kinds.xs("tied", level="model")["coverage"].mean()
    report_result("Coverage with tied scores", 100 * tied_coverage, "%", at_least=93)
    report_result("False positives", 100 * means["false positives"], "%", at_most=6)
    report_result("Interval width, to a 30% test set's", means["width ratio"], "x", at_most=0.8)


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
