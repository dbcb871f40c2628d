"""Task 8's first gap: the library's training steps, each around one of the learner's functions."""

from dataclasses import dataclass, replace

import numpy as np

from evallab.arrays import Labels, Probabilities
from evallab.cli import evaluate
from evallab.cli.evaluate_options import Options, validate_pipeline_target
from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import Thresholds
from evallab.diagnostics import Diagnostic
from evallab.modeling.calibration import CalibrateFunction
from evallab.modeling.models import FittedModel, train_models
from evallab.modeling.splitting import SplitFunction, split_dataset
from evallab.modeling.thresholds import ThresholdSearch, select_thresholds


# The gap returns scores and thresholds, but not the models. These two types carry the diagnostics
# of training along that path: models -> out-of-fold probabilities -> thresholds -> Predictions.
class OutOfFoldProbabilities(np.ndarray):
    training_diagnostics: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class TrainedThresholds(Thresholds):
    training_diagnostics: tuple[Diagnostic, ...] = ()


def load_dataset(options: Options) -> Dataset:
    """Return the table that --data names. Its target must be binary."""
    dataset = evaluate.load_dataset(options)
    validate_pipeline_target(dataset.target.type)
    return dataset


def hold_out(data: Dataset, options: Options, split_data: SplitFunction) -> tuple[Dataset, Dataset]:
    """Return the training rows and the test rows, as `split_data` divides them."""
    return split_dataset(data, options.test_size, options.seed, split_data)


def fit_models(
    train: Dataset, options: Options, calibrate: CalibrateFunction
) -> dict[str, FittedModel]:
    """Return the fitted models by name, each calibrated by `calibrate`."""
    factories = options.build_factories(train.target.type)
    models, diagnostics = train_models(train, factories, options.to_training_settings(), calibrate)
    for name, model in models.items():
        out_of_fold = model.out_of_fold.view(OutOfFoldProbabilities)
        out_of_fold.training_diagnostics = tuple(diagnostics)
        models[name] = replace(model, out_of_fold=out_of_fold)
    return models


def pick_thresholds(
    y_true: Labels, y_prob: Probabilities, options: Options, choose_threshold: ThresholdSearch
) -> Thresholds:
    """Return one model's thresholds for the use cases, each found by `choose_threshold`."""
    thresholds = select_thresholds(
        y_true,
        np.asarray(y_prob),
        options.use_case,
        options.goal,
        choose_threshold,
        prevalence=options.prevalence,
    )
    diagnostics = getattr(y_prob, "training_diagnostics", ())
    return TrainedThresholds(**vars(thresholds), training_diagnostics=diagnostics)
