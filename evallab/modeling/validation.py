"""Run a validation scheme: a random split, cross-validation, the latest rows or another table."""

from collections.abc import Mapping
from dataclasses import replace

from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import DataSource, PredictionSet
from evallab.datasets.validation import Validation, ValidationScheme
from evallab.modeling.builtin_estimators import EstimatorFactory
from evallab.modeling.cross_validation import cross_validate
from evallab.modeling.drift import attach_drift_warning
from evallab.modeling.given_thresholds import override_thresholds
from evallab.modeling.grouping import assign_groups
from evallab.modeling.holdout import TrainingResult, train_and_test
from evallab.modeling.overlap import remove_overlap
from evallab.modeling.populations import compare_populations, describe_shifts
from evallab.modeling.settings import TrainingSettings
from evallab.modeling.splitting import split_dataset, validate_split
from evallab.modeling.temporal import split_by_time
from evallab.parameters import format_parameter


def predict_out_of_sample(
    dataset: Dataset, factories: Mapping[str, EstimatorFactory], settings: TrainingSettings
) -> PredictionSet:
    """Return predictions for rows that take no part in any fit or selection that scores them."""
    return run_validation(dataset, factories, settings).predictions


def run_validation(
    dataset: Dataset,
    factories: Mapping[str, EstimatorFactory],
    settings: TrainingSettings,
    *,
    time: str | None = None,
    test: Dataset | None = None,
) -> TrainingResult:
    """Train on `dataset`, and return the fitted models with their predictions.

    The scored rows are the first that applies of: `test`, the latest rows by the column `time`,
    every fold of `settings.cv`, and a random share.
    """
    source = DataSource.from_dataset(dataset)
    if test is not None:
        test = remove_overlap(dataset, test)
        validate_split(dataset, test, test.name)
        source = _combine_sources(source, DataSource.from_dataset(test))
        result = _test_population(
            ValidationScheme.EXTERNAL, source, dataset, test, factories, settings
        )
    elif time is not None:
        train, latest = split_by_time(dataset, time, settings.test_size)
        validate_split(train, latest, format_parameter("time", time))
        result = _test_population(
            ValidationScheme.TEMPORAL, source, train, latest, factories, settings
        )
    elif settings.cv is not None:
        result = cross_validate(dataset, factories, settings, settings.cv)
    else:
        train, held_out = split_dataset(dataset, settings.test_size, settings.seed)
        result = train_and_test(source, train, held_out, factories, settings)
    predictions = override_thresholds(result.predictions, settings.threshold)
    if test is None and time is None:
        predictions = attach_drift_warning(predictions, dataset)
    return replace(result, predictions=predictions)


def _test_population(
    scheme: ValidationScheme,
    source: DataSource,
    train: Dataset,
    test: Dataset,
    factories: Mapping[str, EstimatorFactory],
    settings: TrainingSettings,
) -> TrainingResult:
    """Score rows of another population than `train`, and report how the two differ."""
    shifts = compare_populations(train, test)
    train, test = assign_groups(train), assign_groups(test)
    diagnostics = (*train.diagnostics, *test.diagnostics, describe_shifts(shifts))
    test = replace(test, diagnostics=tuple(dict.fromkeys(diagnostics)))
    result = train_and_test(source, train, test, factories, settings)
    validation = Validation(scheme, len(train.y), population_shifts=shifts)
    return replace(result, predictions=replace(result.predictions, validation=validation))


def _combine_sources(training: DataSource, test: DataSource) -> DataSource:
    return replace(
        training,
        name=f"{training.name} and {test.name}",
        row_count=training.row_count + test.row_count,
        positive_count=training.positive_count
        and training.positive_count + (test.positive_count or 0),
        group_count=(training.group_count or test.group_count)
        and (training.group_count or training.row_count) + (test.group_count or test.row_count),
    )
