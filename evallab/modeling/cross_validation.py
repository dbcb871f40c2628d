"""Score every row once, by models that were trained without its fold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from evallab.arrays import Integers
from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import DataSource, ModelOutput, ThresholdRole
from evallab.datasets.validation import Validation, ValidationScheme
from evallab.diagnostics import Diagnostic, Severity
from evallab.modeling.builtin_estimators import EstimatorFactory
from evallab.modeling.fit_plans import plan_cross_validation
from evallab.modeling.grouping import assign_groups
from evallab.modeling.holdout import TrainingResult, collect_predictions, predict_output
from evallab.modeling.models import FittedModel, train_planned_models
from evallab.modeling.raw_dataset import get_model_input
from evallab.modeling.settings import TrainingSettings
from evallab.modeling.threshold_matching import match_final_thresholds
from evallab.modeling.thresholds import select_thresholds
from evallab.stats.folds import CV_VARIANCE_INFLATION


def cross_validate(
    dataset: Dataset,
    factories: Mapping[str, EstimatorFactory],
    settings: TrainingSettings,
    fold_count: int,
) -> TrainingResult:
    dataset = assign_groups(dataset)
    fold_indices, plans = plan_cross_validation(dataset, fold_count, settings)
    (*models_by_fold, models), diagnostics = train_planned_models(
        dataset, factories, settings, plans
    )
    outputs = {
        name: _pool_folds(
            model, [each[name] for each in models_by_fold], dataset, fold_indices, settings
        )
        for name, model in models.items()
    }
    diagnostics.insert(0, _describe_method(dataset, fold_count, settings.seed))
    predictions = replace(
        collect_predictions(DataSource.from_dataset(dataset), dataset, outputs, diagnostics),
        validation=Validation(ValidationScheme.CROSS_VALIDATION, len(dataset.y), fold_count),
        fold_indices=fold_indices,
        variance_inflation=CV_VARIANCE_INFLATION,
    )
    return TrainingResult(predictions, frozendict(models))


def _pool_folds(
    final_model: FittedModel,
    fold_models: Sequence[FittedModel],
    dataset: Dataset,
    fold_indices: Integers,
    settings: TrainingSettings,
) -> ModelOutput:
    """Return each row's value and thresholds from the model that excludes its fold."""
    fold_rows = [np.flatnonzero(fold_indices == index) for index in range(len(fold_models))]
    parts = [
        predict_output(model, get_model_input(dataset, rows), dataset, settings)
        for model, rows in zip(fold_models, fold_rows, strict=True)
    ]
    values = np.concatenate([part.values for part in parts])[np.argsort(np.concatenate(fold_rows))]
    if not dataset.target.is_binary:
        return ModelOutput(values, final_model.output_kind)
    row_thresholds = frozendict(
        (role, np.array([part.get_row_thresholds(role) for part in parts])[fold_indices])
        for role in ThresholdRole
    )
    # Matching replaces these thresholds, and keeps their diagnostics.
    selected = select_thresholds(
        dataset.y,
        final_model.out_of_fold,
        settings.use_case,
        settings.goal,
        prevalence=settings.prevalence,
    )
    output = ModelOutput(values, final_model.output_kind, selected, row_thresholds)
    return match_final_thresholds(output, final_model, fold_models, dataset, fold_indices)


def _describe_method(dataset: Dataset, fold_count: int, seed: int) -> Diagnostic:
    method = f"Scored every row once, by {fold_count}-fold cross-validation with seed {seed}"
    inflation = (
        f"Variances are multiplied by {CV_VARIANCE_INFLATION:g}, because folds share training rows"
    )
    message = f"{method}. {inflation}."
    if dataset.target.is_binary:
        message = (
            f"{method}. Where training selects a threshold, each fold used its own; the one shown "
            f"is the final model's, fitted on all {len(dataset.y):,} rows, and flags the same "
            f"share of rows. {inflation}, and by more where the decisions are unstable."
        )
    return Diagnostic("cross_validation", Severity.INFO, message)
