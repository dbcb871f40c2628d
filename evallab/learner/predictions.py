"""What Task 8's first gap returns and its second receives: a view of a PredictionSet."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from evallab.arrays import Floats, Labels, Probabilities
from evallab.cli.evaluate import load_prediction_set
from evallab.cli.evaluate_options import Options, validate_pipeline_target
from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import (
    DataSource,
    ModelOutput,
    OutputKind,
    PredictionSet,
    Thresholds,
)
from evallab.evaluation.comparisons import ModelPair, list_pairs, predict_pair_labels
from evallab.modeling.drift import attach_drift_warning
from evallab.modeling.given_thresholds import apply_cost_ratio, override_thresholds
from evallab.modeling.holdout import collect_predictions


@dataclass(frozen=True, eq=False)
class Predictions:
    data: Dataset  # every row
    test: Dataset  # the rows that are scored
    scores: dict[str, Floats]
    thresholds: dict[str, Thresholds]
    # If set, `prediction_set` returns it, and does not build one from the fields above.
    prebuilt: PredictionSet | None = field(default=None, kw_only=True, repr=False)

    @cached_property
    def prediction_set(self) -> PredictionSet:
        if self.prebuilt:
            return self.prebuilt
        first = next(iter(self.thresholds.values()))
        diagnostics = getattr(first, "training_diagnostics", ())
        outputs = {
            name: ModelOutput(y_prob, OutputKind.PROBABILITIES, self.thresholds[name])
            for name, y_prob in self.scores.items()
        }
        source = DataSource.from_dataset(self.data)
        predictions = collect_predictions(source, self.test, outputs, diagnostics)
        return attach_drift_warning(predictions, self.data)

    @property
    def y_true(self) -> Labels:
        return self.test.y

    @cached_property
    def decisions(self) -> dict[str, Labels]:
        outputs = self.prediction_set.outputs
        return {name: output.predict_labels() for name, output in outputs.items()}

    @cached_property
    def probabilities(self) -> dict[str, Probabilities]:
        outputs = self.prediction_set.outputs.items()
        return {name: o.values for name, o in outputs if o.kind is OutputKind.PROBABILITIES}

    def pairs(self, options: Options) -> dict[ModelPair, tuple[Labels, Labels]]:
        """Return both models' decisions, for each pair that McNemar's test compares."""
        return {
            pair: predict_pair_labels(self.prediction_set, pair)
            for pair in list_pairs(self.prediction_set, options.to_evaluation_settings())
        }

    def apply_given_thresholds(self, options: Options) -> Self:
        """Return these predictions with any thresholds that the options give."""
        prebuilt = override_thresholds(self.prediction_set, options.threshold)
        prebuilt = apply_cost_ratio(prebuilt, options.cost_ratio, options.prevalence)
        thresholds = {name: output.thresholds for name, output in prebuilt.outputs.items()}
        return replace(self, thresholds=thresholds, prebuilt=prebuilt)


def load_predictions(path: Path, options: Options) -> Predictions:
    """Read a file of the user's own predictions."""
    loaded = load_prediction_set(path, options)
    validate_pipeline_target(loaded.target.type)
    no_features = np.empty((len(loaded.y_true), 0))
    rows = Dataset(path.name, no_features, loaded.y_true, (), loaded.row_indices, loaded.target)
    scores = {name: output.values for name, output in loaded.outputs.items()}
    thresholds = {name: output.thresholds for name, output in loaded.outputs.items()}
    return Predictions(rows, rows, scores, thresholds, prebuilt=loaded)
