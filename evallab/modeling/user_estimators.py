"""Validate and clone the caller's estimators."""

from collections.abc import Mapping
from functools import partial

from sklearn.base import clone

from evallab.datasets.arguments import validate_distinct_names
from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import validate_model_count
from evallab.errors import LabError
from evallab.modeling.builtin_estimators import (
    EARLY_STOPPING_ROW_COUNT,
    Classifier,
    EstimatorFactory,
)
from evallab.modeling.settings import get_calibrated_name
from evallab.parameters import TargetType, format_parameter


def build_cloning_factories(estimators: object, seed: int) -> dict[str, EstimatorFactory]:
    """Return a factory per estimator. Raise LabError for one that cannot be evaluated."""
    if not isinstance(estimators, Mapping) or not estimators:
        raise LabError(
            'estimators must give each estimator by name, such as {"forest": '
            "RandomForestClassifier()}."
        )
    names = list(map(str, estimators))
    validate_distinct_names(names, "estimators")
    validate_model_count(len(names))
    for name, estimator in zip(names, estimators.values(), strict=True):
        if get_calibrated_name(name) in names:
            raise LabError(
                f"estimators has an entry named {get_calibrated_name(name)!r}, which is also the "
                f"name of {name!r} after calibration. Rename one."
            )
        _validate_estimator(name, estimator)
    return {str(name): partial(_clone_estimator, each, seed) for name, each in estimators.items()}


def _validate_estimator(name: str, estimator: Classifier) -> None:
    try:
        clone(estimator).get_params()
    except (TypeError, RuntimeError, AttributeError) as error:
        raise LabError(f"estimators[{name!r}] is not a scikit-learn estimator: {error}") from error


def validate_estimator_types(estimators: Mapping[str, Classifier], target_type: TargetType) -> None:
    """Raise LabError for an estimator that cannot predict a target of `target_type`."""
    for name, estimator in estimators.items():
        has_scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if target_type is TargetType.REGRESSION:
            if has_scores or not hasattr(estimator, "predict"):
                raise LabError(
                    f"y is a regression target, but estimators[{name!r}] is not a regressor."
                )
        elif not has_scores:
            raise LabError(
                f"estimators[{name!r}] has neither predict_proba nor decision_function, so it "
                "gives no scores to calibrate or rank. Use a classifier that has one, or pass its "
                "held-out predictions to evallab.evaluate. For a regressor, give "
                f"{format_parameter('target_type', TargetType.REGRESSION)}."
            )


def _clone_estimator(estimator: Classifier, seed: int, train: Dataset) -> Classifier:
    """Clone `estimator`, and fix the parameters that would differ from one fit to the next."""
    cloned, overrides = clone(estimator), dict[str, object]()
    for key, value in cloned.get_params().items():
        parameter = key.rpartition("__")[2]
        if parameter == "early_stopping" and value == "auto":
            overrides[key] = len(train.y) > EARLY_STOPPING_ROW_COUNT
        elif parameter == "random_state" and value is None:
            overrides[key] = seed
    return cloned.set_params(**overrides) if overrides else cloned
