"""The parameters of training. This module imports no scientific library."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from evallab.errors import LabError
from evallab.parameters import (
    DEFAULT_SEED,
    TargetType,
    UseCase,
    format_parameter,
    validate_choice,
    validate_fraction,
    validate_seed,
    validate_threshold,
)

CALIBRATION_METHODS = ("sigmoid", "isotonic", "temperature")
MODEL_NAMES = ("logistic", "boosting", "forest", "svm", "naive_bayes")
DEFAULT_MODELS = MODEL_NAMES[:2]
REGRESSOR_NAMES = ("linear", "boosting", "forest", "svm")
DEFAULT_REGRESSORS = REGRESSOR_NAMES[:2]
MAX_FOLD_COUNT = 20


@dataclass(frozen=True)
class TrainingSettings:
    use_case: str = UseCase.SCREENING
    goal: float = 0.9  # the recall that screening aims for, and the precision of confirmation
    threshold: float | Mapping[str, float] | None = None  # replaces the selected threshold
    test_size: float = 0.3
    seed: int = DEFAULT_SEED
    calibration: str | None = "sigmoid"  # None reports each estimator's own output
    cv: int | None = None  # the number of folds, in place of one test set
    prevalence: float | None = None  # at which the precision of confirmation should be `goal`

    def __post_init__(self) -> None:
        validate_choice("use_case", self.use_case, UseCase)
        if self.calibration is not None:
            validate_choice("calibration", self.calibration, CALIBRATION_METHODS)
        if self.cv is not None and not (
            isinstance(self.cv, Integral) and 2 <= self.cv <= MAX_FOLD_COUNT
        ):
            raise LabError(
                f"{format_parameter('cv')} must be a number of folds from 2 to {MAX_FOLD_COUNT}, "
                f"such as 5, not {self.cv!r}."
            )
        validate_fraction("test_size", self.test_size)
        if self.prevalence is not None:
            validate_fraction("prevalence", self.prevalence)
        validate_seed(self.seed)
        validate_threshold(self.threshold, is_probability=self.calibration is not None)
        if not (isinstance(self.goal, Real) and 0 < self.goal <= 1):
            raise LabError(
                f"{format_parameter('goal')} must be above 0 and at most 1, such as 0.9, not "
                f"{self.goal!r}."
            )


def get_calibrated_name(model_name: str) -> str:
    return f"{model_name}_calibrated"


def validate_model_names(
    models: Sequence[str], threshold: float | Mapping[str, float] | None
) -> None:
    """Raise LabError for an unknown or repeated built-in model, or a threshold for no model."""
    for name in models:
        validate_choice("models", name, dict.fromkeys([*MODEL_NAMES, *REGRESSOR_NAMES]))
        if models.count(name) > 1:
            raise LabError(
                f"{format_parameter('models')} names {name} twice. Name each model once."
            )
    uncalibrated = [] if models[0] == "svm" else models[:1]  # svm has no predict_proba
    validate_threshold_names(threshold, [*uncalibrated, *map(get_calibrated_name, models)])


def select_model_names(models: Sequence[str] | None, target_type: TargetType) -> Sequence[str]:
    """Return `models` or the default ones. Raise LabError for a model of another target type."""
    is_regression = target_type is TargetType.REGRESSION
    choices = REGRESSOR_NAMES if is_regression else MODEL_NAMES
    for name in models or ():
        if name not in choices:
            raise LabError(
                f"{format_parameter('models', name)} does not apply to a {target_type} target. "
                f"Choose from: {', '.join(choices)}."
            )
    return models or (DEFAULT_REGRESSORS if is_regression else DEFAULT_MODELS)


def validate_scheme(given: Collection[str]) -> None:
    """Raise LabError if the `given` parameters select the scored rows in more than one way."""
    names = [name for name in ("cv", "time", "test_data", "X_test", "test_size") if name in given]
    if len(names) > 1 and names != ["time", "test_size"]:
        raise LabError(
            f"{format_parameter(names[0])} and {format_parameter(names[1])} each decide which rows "
            "are scored. Use one of them."
        )


def validate_threshold_names(threshold: object, model_names: Collection[str]) -> None:
    for name in threshold if isinstance(threshold, Mapping) else ():
        validate_choice("threshold", name, model_names)
