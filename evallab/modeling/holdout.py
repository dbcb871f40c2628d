"""Train models on one set of rows, and score another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import DataSource, ModelOutput, PredictionSet
from evallab.datasets.validation import Validation, ValidationScheme
from evallab.diagnostics import Diagnostic
from evallab.modeling.builtin_estimators import EstimatorFactory
from evallab.modeling.models import FittedModel, train_models
from evallab.modeling.raw_dataset import get_model_input
from evallab.modeling.settings import TrainingSettings, get_calibrated_name
from evallab.modeling.thresholds import select_thresholds


@dataclass(frozen=True, eq=False)
class TrainingResult:
    predictions: PredictionSet
    models: frozendict[str, FittedModel]  # under cross-validation, fitted on every row


def train_and_test(
    source: DataSource,
    train: Dataset,
    test: Dataset,
    factories: Mapping[str, EstimatorFactory],
    settings: TrainingSettings,
) -> TrainingResult:
    """Fit and select everything on `train`, and score `test`, which carries the diagnostics."""
    models, diagnostics = train_models(train, factories, settings)
    X = get_model_input(test)
    outputs = {name: predict_output(model, X, train, settings) for name, model in models.items()}
    predictions = collect_predictions(source, test, outputs, diagnostics)
    return TrainingResult(predictions, frozendict(models))


def predict_output(
    model: FittedModel, X: Any, train: Dataset, settings: TrainingSettings
) -> ModelOutput:
    """Return the model's values for `X`, with thresholds that are selected on `train`."""
    values = model.predict_values(X)
    if not train.target.is_binary:
        return ModelOutput(values, model.output_kind)
    thresholds = select_thresholds(
        train.y, model.out_of_fold, settings.use_case, settings.goal, prevalence=settings.prevalence
    )
    return ModelOutput(values, model.output_kind, thresholds)


def collect_predictions(
    source: DataSource,
    test: Dataset,
    outputs: Mapping[str, ModelOutput],
    training_diagnostics: Iterable[Diagnostic],
) -> PredictionSet:
    """Combine trained models' outputs for `test`, the held-out rows of `source`."""
    baseline = next(iter(outputs))
    pair = (baseline, get_calibrated_name(baseline))
    return PredictionSet(
        source,
        test.target,
        test.y,
        frozendict(outputs),
        test.row_indices,
        test.groups,
        trained=True,
        calibration_pair=pair if pair[1] in outputs else None,
        diagnostics=(*test.diagnostics, *training_diagnostics),
        other_columns=test.other_columns,
        validation=Validation(ValidationScheme.HOLDOUT, source.row_count - len(test.y)),
    )
