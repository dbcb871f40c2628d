"""Turn estimators into the reported models: each one calibrated, and the first also raw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evallab.arrays import Floats, Folds, Labels
from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import OutputKind
from evallab.diagnostics import Diagnostic, Severity
from evallab.modeling.builtin_estimators import Classifier, EstimatorFactory
from evallab.modeling.calibration import (
    CalibrateFunction,
    apply_calibrator,
    calibrate_classifier,
    fit_calibrator,
)
from evallab.modeling.cross_fitting import CrossFit, ModelSpec, cross_fit
from evallab.modeling.fit_plans import FitPlan, plan_training
from evallab.modeling.multiclass_calibration import ClassCalibrator, fit_class_calibrator
from evallab.modeling.raw_dataset import RawDataset
from evallab.modeling.scoring import (
    compute_predictions,
    compute_raw_output,
    compute_scores,
    compute_smoothed_probabilities,
)
from evallab.modeling.settings import TrainingSettings, get_calibrated_name

MIN_RELIABLE_CLASS_COUNT = 25


@dataclass(frozen=True, eq=False)
class FittedModel:
    spec: ModelSpec
    estimator: Classifier
    calibrator: Classifier | None  # None if not calibrated, or if calibration was discarded
    out_of_fold: Floats  # each training row's value from a fit that excluded it, or else NaN

    @property
    def output_kind(self) -> OutputKind:
        return self.spec.output_kind

    def predict_values(self, X: Any) -> Floats:
        """Return one value of the kind `output_kind` per row."""
        scores = self.spec.compute_scores(self.estimator, X)
        if isinstance(self.calibrator, ClassCalibrator):
            return self.calibrator.predict_proba(scores)
        return apply_calibrator(self.calibrator, scores) if self.spec.is_calibrated else scores

    def predict_proba(self, X: Any) -> Floats:
        y_prob = self.predict_values(X)
        return np.column_stack([1 - y_prob, y_prob])

    def predict(self, X: Any) -> Labels:
        return (self.predict_values(X) >= 0.5).astype(np.int64)


def train_models(
    train: Dataset,
    factories: Mapping[str, EstimatorFactory],
    settings: TrainingSettings,
    calibrate: CalibrateFunction = calibrate_classifier,
) -> tuple[dict[str, FittedModel], list[Diagnostic]]:
    """Return every model as NAME_calibrated, and the first also uncalibrated, as NAME."""
    plans = [plan_training(train, settings)]
    (models,), diagnostics = train_planned_models(train, factories, settings, plans, calibrate)
    return models, diagnostics


def train_planned_models(
    dataset: Dataset,
    factories: Mapping[str, EstimatorFactory],
    settings: TrainingSettings,
    plans: Sequence[FitPlan],
    calibrate: CalibrateFunction = calibrate_classifier,
) -> tuple[list[dict[str, FittedModel]], list[Diagnostic]]:
    """Return each plan's models. The diagnostics describe those of the last plan."""
    specs = build_model_specs(dataset, factories, settings)
    fits, diagnostics = cross_fit(dataset, factories, specs, plans)
    models = [
        {
            name: _calibrate_fit(specs[name], fit, dataset.y, settings, calibrate)
            for name, fit in plan_fits.items()
        }
        for plan_fits in fits
    ]
    return models, [*diagnostics, *_diagnose_models(models[-1], dataset, plans[-1], settings)]


def build_model_specs(
    dataset: Dataset, factories: Mapping[str, EstimatorFactory], settings: TrainingSettings
) -> dict[str, ModelSpec]:
    """Return the models to report, by name."""
    if settings.calibration is None or not dataset.target.classes:
        return {name: _build_raw_spec(name, factories[name], dataset) for name in factories}
    specs, baseline = {}, next(iter(factories))
    if hasattr(factories[baseline](dataset), "predict_proba"):
        is_builtin = not isinstance(dataset, RawDataset)
        score = compute_smoothed_probabilities if is_builtin else compute_raw_output
        specs[baseline] = ModelSpec(baseline, score, False)
    return specs | {
        get_calibrated_name(name): ModelSpec(name, compute_scores, True) for name in factories
    }


def _build_raw_spec(name: str, factory: EstimatorFactory, dataset: Dataset) -> ModelSpec:
    if not dataset.target.classes:
        return ModelSpec(name, compute_predictions, False, OutputKind.VALUES)
    if hasattr(factory(dataset), "predict_proba"):
        return ModelSpec(name, compute_raw_output, False)
    if dataset.target.is_binary:
        return ModelSpec(name, compute_raw_output, False, OutputKind.SCORES)
    return ModelSpec(name, compute_predictions, False, OutputKind.LABELS)


def _calibrate_fit(
    spec: ModelSpec,
    fit: CrossFit,
    y: Labels,
    settings: TrainingSettings,
    calibrate: CalibrateFunction,
) -> FittedModel:
    values, calibrator = fit.out_of_fold_scores.copy(), None
    if spec.is_calibrated and settings.calibration:
        rows = np.flatnonzero(~np.isnan(values if values.ndim == 1 else values[:, 0]))
        # The scores are out of fold already, so one fold that passes them through suffices.
        folds: Folds = [(np.arange(len(rows)), np.arange(len(rows)))]
        if values.ndim == 2:
            calibrator = fit_class_calibrator(values[rows], y[rows], settings.calibration, folds)
            values[rows] = calibrator.predict_proba(values[rows])
        else:
            calibrator = fit_calibrator(
                values[rows], y[rows], settings.calibration, folds, calibrate
            )
            values[rows] = apply_calibrator(calibrator, values[rows])
    return FittedModel(spec, fit.estimator, calibrator, values)


def _diagnose_models(
    models: Mapping[str, FittedModel], train: Dataset, plan: FitPlan, settings: TrainingSettings
) -> Iterator[Diagnostic]:
    if not plan.folds:
        return
    for name, model in models.items():
        if model.spec.is_calibrated and model.calibrator is None:
            message = (
                f"Calibration would have reversed the ranking of {model.spec.estimator_name}, "
                f"which did no better than chance out of fold. {name} keeps the raw scores."
            )
            yield Diagnostic("calibration_reversed", Severity.WARNING, message)
    action = "Chose the thresholds"
    is_binary = train.target.is_binary
    if settings.calibration:
        action = f"Fitted the {settings.calibration} calibration"
        action += ", and chose the thresholds," if is_binary else ""
    if len(plan.folds) == 1:
        message = f"{action} on {len(plan.folds[0][1]):,} training rows held out from the fit."
        yield Diagnostic("held_out_calibration", Severity.DETAIL, message)
    else:
        message = (
            f"{action} on out-of-fold scores from {len(plan.folds)} folds of the training rows."
        )
        yield Diagnostic("out_of_fold_calibration", Severity.DETAIL, message)
    if train.minority_count < MIN_RELIABLE_CLASS_COUNT:
        message = (
            f"The {'rarer' if is_binary else 'rarest'} class has only {train.minority_count} "
            f"training rows. With under {MIN_RELIABLE_CLASS_COUNT}, "
            f"{'the calibration and the thresholds are' if is_binary else 'its calibration is'} "
            "unreliable."
        )
        yield Diagnostic("few_training_rows", Severity.WARNING, message)
