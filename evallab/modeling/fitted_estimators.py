"""The caller's estimators after fitting, with their calibration, threshold and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags
from sklearn.utils.metaestimators import available_if

from evallab.arrays import Floats
from evallab.datasets.prediction_set import ModelOutput, OutputKind
from evallab.modeling.builtin_estimators import Classifier
from evallab.modeling.models import FittedModel
from evallab.modeling.raw_dataset import drop_columns
from evallab.modeling.settings import get_calibrated_name


@dataclass(frozen=True, eq=False, repr=False)
class _FittedWrapper:
    model: FittedModel
    dropped_columns: Sequence[str]

    @property
    def estimator_(self) -> Classifier:
        """Return the fitted clone of the caller's estimator. Its classes are 0, 1, 2, ..."""
        return self.model.estimator

    def _predict_values(self, X: Any) -> Floats:
        return self.model.predict_values(drop_columns(X, self.dropped_columns))

    def __sklearn_tags__(self) -> Tags:
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.estimator_!r})"


def _has_probabilities(wrapper: _FittedWrapper) -> bool:
    return wrapper.model.output_kind is OutputKind.PROBABILITIES


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdedClassifier(_FittedWrapper, ClassifierMixin):  # type: ignore[misc]
    """A fitted, calibrated model whose `predict` applies the threshold that was evaluated."""

    threshold: float  # on the probability of the positive class
    labels: NDArray[Any]  # the negative label, then the positive

    @property
    def classes_(self) -> NDArray[Any]:
        return np.sort(self.labels)

    def predict(self, X: Any) -> NDArray[Any]:
        return np.asarray(self.labels[(self._predict_values(X) >= self.threshold).astype(int)])

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Return one column per class, in the order of `classes_`."""
        y_prob = self._predict_values(X)
        return np.column_stack([1 - y_prob, y_prob])[:, np.argsort(self.labels)]

    def __repr__(self) -> str:
        return f"ThresholdedClassifier({self.estimator_!r}, threshold={self.threshold:g})"


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassClassifier(_FittedWrapper, ClassifierMixin):  # type: ignore[misc]
    """A fitted, calibrated model whose `predict` gives the most probable of the caller's labels."""

    classes_: NDArray[Any]  # sorted, and in the order of the class codes

    def predict(self, X: Any) -> NDArray[Any]:
        output = ModelOutput(self._predict_values(X), self.model.output_kind)
        return np.asarray(self.classes_[output.predict_labels()])

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return self._predict_values(X)


@dataclass(frozen=True, eq=False, repr=False)
class FittedRegressor(_FittedWrapper, RegressorMixin):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        return self._predict_values(X)

    def __sklearn_tags__(self) -> Tags:
        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())


type FittedEstimator = ThresholdedClassifier | MulticlassClassifier | FittedRegressor


class FittedEstimators(dict[str, FittedEstimator]):
    """Keyed by the caller's names. NAME_calibrated, as in a recommendation, finds NAME too."""

    def __missing__(self, key: str) -> FittedEstimator:
        for name, classifier in self.items():
            if classifier.model.spec.is_calibrated and key == get_calibrated_name(name):
                return classifier
        raise KeyError(key)


def collect_estimators(
    models: Mapping[str, FittedModel],
    outputs: Mapping[str, ModelOutput],
    labels: NDArray[Any],
    dropped_columns: Sequence[str],
) -> FittedEstimators:
    """`outputs` supplies the thresholds. A calibrated model replaces its raw baseline."""

    def wrap_model(model: FittedModel, output: ModelOutput) -> FittedEstimator:
        if output.kind is OutputKind.VALUES:
            return FittedRegressor(model, dropped_columns)
        if len(labels) > 2:
            return MulticlassClassifier(model, dropped_columns, labels)
        return ThresholdedClassifier(model, dropped_columns, output.thresholds.chosen, labels)

    return FittedEstimators(
        {
            model.spec.estimator_name: wrap_model(model, outputs[name])
            for name, model in models.items()
        }
    )
