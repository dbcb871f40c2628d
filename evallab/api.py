"""The Python entry points."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from evallab.datasets.arguments import list_labels
from evallab.datasets.prediction_set import OutputKind, ThresholdArgument, get_given_threshold
from evallab.datasets.predictions.from_arrays import convert_predictions
from evallab.datasets.subgroups import SubgroupArgument, convert_subgroup_argument
from evallab.errors import EvaluationWarning, LabError
from evallab.evaluation.results import Evaluation, evaluate_predictions
from evallab.evaluation.settings import EvaluationSettings
from evallab.modeling.settings import TrainingSettings, validate_scheme, validate_threshold_names
from evallab.parameters import (
    DEFAULT_SEED,
    convert_target_type,
    validate_applicable,
    validate_threshold,
)
from evallab.reporting.csv_files import tabulate_metrics
from evallab.reporting.serialization import serialize_evaluation
lazy from evallab.modeling.fitted_estimators import FittedEstimator, collect_estimators
lazy from evallab.modeling.models import build_model_specs
lazy from evallab.modeling.user_data import UserRows, convert_user_data
lazy from evallab.modeling.user_estimators import build_cloning_factories, validate_estimator_types
lazy from evallab.modeling.validation import run_validation
lazy from evallab.reporting.html_report import render_notebook_view
lazy from evallab.reporting.report import write_report

BINARY_PARAMETERS = ("use_case", "threshold", "prevalence", "cost_ratio")


@dataclass(frozen=True, eq=False, repr=False)
class EvaluationResult(Evaluation):
    """An Evaluation with methods for the outputs that `evallab.reporting` produces."""

    # From `evaluate_estimators`: each fitted model, whose `predict` applies any threshold.
    estimators: Mapping[str, FittedEstimator] = frozendict()

    def to_frame(self) -> pd.DataFrame:
        """Return one row per model and metric: model, metric, value, low, high and threshold.

        With `by`, the columns `by` and `subgroup` are added. They are NaN for the whole sample.
        """
        return tabulate_metrics(self)

    def _repr_html_(self) -> str:
        return render_notebook_view(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the contents of results.json, with None for an undefined value."""
        return serialize_evaluation(self)

    def save(self, directory: str | os.PathLike[str]) -> Path:
        """Write results.json, report.html and the figures into `directory`, and return it."""
        write_report(self, Path(directory))
        return Path(directory)


def evaluate(
    y_true: ArrayLike,
    scores: Mapping[str, ArrayLike],
    use_case: str = "balanced",
    threshold: float | Mapping[str, float] | None = None,
    positive: object = None,
    prevalence: float | None = None,
    *,
    groups: ArrayLike | None = None,
    by: Mapping[str, ArrayLike] | None = None,
    useful_difference: float | None = None,
    cost_ratio: float | None = None,
    target_type: str | None = None,
) -> EvaluationResult:
    """Evaluate and compare models' predictions for the same rows.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        The outcomes.
    scores : mapping of str to array-like of shape (n_rows,)
        Each model's probabilities, scores or hard labels, by model name. Multiclass probabilities
        are a 2-D array with its columns in sorted label order, as `predict_proba` gives, or a
        DataFrame with a column named after each class.
    use_case : {"balanced", "screening", "confirmatory"}
        Selects the primary metric and the deciding test.
    threshold : float or mapping of str to float, optional
        A score at or above it is predicted positive. The default for probabilities is 0.5.
    positive : label or list of labels, optional
        The positive class, unless it is 1, true or yes.
    prevalence : float, optional
        The share of positives in the population where the model will be used.
    groups : array-like of shape (n_rows,), optional
        A label per row. Rows with one label, such as a patient's visits, are not independent.
    by : mapping of str to array-like of shape (n_rows,), optional
        Labels that define subgroups, such as `{"sex": sex}`. Each is reported and tested.
    useful_difference : float, optional
        The smallest difference in the deciding metric that matters, for `rows_needed`.
    cost_ratio : float, optional
        How many false positives one false negative is worth. Net benefit then decides, and
        probabilities without a `threshold` are flagged at 1 / (1 + cost_ratio).
    target_type : {"binary", "multiclass", "regression"}, optional
        Needed unless `y_true` has two classes, has fractions and more than 20 distinct values, or
        has a probability column for each class. `use_case`, `threshold`, `positive`, `prevalence`
        and `cost_ratio` apply to a binary target only.

    Warns
    -----
    EvaluationWarning
        For each of the result's `diagnostics`.

    Raises
    ------
    ValueError
        If an argument is malformed. The message names the parameter.

    Examples
    --------
    >>> result = evaluate([0, 0, 1, 1], {"model": [0.1, 0.4, 0.35, 0.8]})
    >>> result.models["model"].metrics["roc_auc"].value
    0.75
    """
    threshold = _convert_threshold(threshold)
    settings = EvaluationSettings(
        use_case, threshold, prevalence, cost_ratio=cost_ratio, useful_difference=useful_difference
    )
    predictions = convert_predictions(
        y_true,
        scores,
        positive=positive,
        threshold=threshold,
        use_case=use_case,
        by=by,
        groups=groups,
        cost_ratio=cost_ratio,
        target_type=convert_target_type(target_type),
    )
    settings = replace(settings, by=tuple(predictions.other_columns))
    validate_applicable(predictions.target.type, _list_given(settings, *BINARY_PARAMETERS))
    return _issue_warnings(EvaluationResult(**vars(evaluate_predictions(predictions, settings))))


def evaluate_estimators(
    estimators: Mapping[str, Any],
    X: Any,
    y: ArrayLike,
    *,
    cv: int | None = None,
    test_size: float = TrainingSettings.test_size,
    time: str | ArrayLike | None = None,
    X_test: Any = None,
    y_test: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    groups_test: ArrayLike | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    calibration: str | None = TrainingSettings.calibration,
    seed: int = DEFAULT_SEED,
    use_case: str = "balanced",
    goal: float = TrainingSettings.goal,
    threshold: float | Mapping[str, float] | None = None,
    positive: object = None,
    prevalence: float | None = None,
    by: SubgroupArgument | None = None,
    useful_difference: float | None = None,
    cost_ratio: float | None = None,
    target_type: str | None = None,
) -> EvaluationResult:
    """Fit, calibrate and compare estimators, on rows that took no part in any fit or selection.

    Parameters
    ----------
    estimators : mapping of str to estimator
        Classifiers or Pipelines with `predict_proba` or `decision_function`. Each is cloned, and
        fitted with 1 for the positive class and 0 for the other; for several classes, with each
        label's index in sorted order. For a regression target, regressors.
    X : DataFrame, array, sparse matrix or list, of n_rows rows
        The features. The estimators receive its rows in the type that they came in.
    y : array-like of shape (n_rows,)
        The outcomes.
    cv : int, optional
        Score every row once, by cross-validation with this many folds.
    test_size : float, default 0.3
        The share of rows held out, at random or by `time`.
    time : str or array-like of shape (n_rows,), optional
        A column of `X`, or a date or number per row. The latest rows are the test set. The
        estimators do not receive the column, unless `keep` names it.
    X_test, y_test, groups_test : optional
        A separate test set. All of `X` is then used for training.
    groups : array-like of shape (n_rows,), optional
        A label per row. Rows with one label stay on one side of every split. The default is an
        identifier in `X` that repeats.
    drop, keep : list of str, optional
        Columns of `X` to withhold from the estimators; and real features that look like leaks or
        identifiers.
    calibration : {"sigmoid", "isotonic", "temperature"} or None, default "sigmoid"
        Each estimator is reported as NAME_calibrated, and the first also raw, as NAME. None
        reports each one raw, as NAME. Regressors are never calibrated.
    seed : int, default 42
        Fixes the split, the folds, and every `random_state` that is None.
    goal : float, default 0.9
        The recall that screening aims for, and the precision that confirmation does.
    by : mapping of str to array-like, or list of str, optional
        Subgroup labels by name, or names of columns. They belong to `X_test` if given, else `X`.
    use_case, threshold, positive, prevalence, cost_ratio, useful_difference, target_type
        As in `evaluate`. Without `threshold` or `cost_ratio`, the training rows select thresholds.

    Returns
    -------
    EvaluationResult
        `estimators[NAME]` is the fitted, calibrated model; under `cv`, fitted on every row.

    Warns
    -----
    EvaluationWarning
        For each of the result's `diagnostics`.

    Raises
    ------
    ValueError
        If an argument is malformed, two arguments conflict, the test rows overlap the training
        rows, or an estimator fails. The message names the parameter or the estimator.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(300, n_redundant=0, random_state=0)
    >>> result = evaluate_estimators({"linear": LogisticRegression()}, X, y, cv=5)
    >>> list(result.models), result.estimators["linear"].predict(X).shape
    (['linear', 'linear_calibrated'], (300,))
    """
    threshold = _convert_threshold(threshold)
    training = TrainingSettings(
        use_case, goal, threshold, test_size, seed, calibration, cv, prevalence
    )
    settings = EvaluationSettings(
        use_case, threshold, prevalence, goal, seed, cost_ratio, useful_difference=useful_difference
    )
    validate_scheme(
        [*_omit_none(time=time, X_test=X_test), *_list_given(training, "cv", "test_size")]
    )
    if (X_test is None) != (y_test is None) or (X_test is None and groups_test is not None):
        raise LabError("A test set needs both X_test and y_test.")
    if X_test is not None and (groups is None) != (groups_test is None):
        raise LabError("With X_test, give both groups and groups_test, or neither.")
    factories = build_cloning_factories(estimators, seed)
    rows = UserRows(X, {"y": y, **_omit_none(groups=groups, time=time)})
    test_rows = UserRows(X_test, _omit_none(y=y_test, groups=groups_test), "_test")
    data = convert_user_data(
        rows,
        None if X_test is None else test_rows,
        list_labels(positive),
        [str(name) for name in list_labels(drop)],
        [str(name) for name in list_labels(keep)],
        convert_target_type(target_type),
    )
    validate_estimator_types(estimators, data.dataset.target.type)
    given = _list_given(settings, *BINARY_PARAMETERS) + _list_given(training, "goal", "calibration")
    validate_applicable(data.dataset.target.type, given)
    specs = build_model_specs(data.dataset, factories, training)
    validate_threshold_names(threshold, specs)
    for name, spec in specs.items():
        is_probability = spec.output_kind is OutputKind.PROBABILITIES
        validate_threshold(get_given_threshold(threshold, name), is_probability=is_probability)
    if by is not None:
        scored = rows if X_test is None else test_rows
        by_columns, by_diagnostics = convert_subgroup_argument(by, scored.X, scored.name)
        settings = replace(settings, by=tuple(by_columns))
    result = run_validation(
        data.dataset, factories, training, time=data.column_names.get("time"), test=data.test
    )
    source = replace(result.predictions.source, feature_names=data.feature_names)
    predictions = replace(result.predictions, source=source)
    if by is not None:
        predictions = replace(
            predictions,
            other_columns=by_columns.iloc[predictions.row_indices].reset_index(drop=True),
            diagnostics=(*predictions.diagnostics, *by_diagnostics),
        )
    evaluation = evaluate_predictions(predictions, settings)
    outputs = evaluation.predictions.outputs
    fitted = collect_estimators(result.models, outputs, data.labels, data.dropped_names)
    return _issue_warnings(EvaluationResult(**vars(evaluation), estimators=fitted))


def _convert_threshold(threshold: ThresholdArgument) -> ThresholdArgument:
    """Convert a mapping's keys to text, as the models' names are."""
    if isinstance(threshold, Mapping):
        return {str(name): value for name, value in threshold.items()}
    return threshold


def _list_given(settings: EvaluationSettings | TrainingSettings, *names: str) -> list[str]:
    """Return those of `names` whose values are neither None nor the default."""
    defaults = vars(type(settings)())
    return [name for name in names if getattr(settings, name) not in (None, defaults[name])]


def _omit_none(**arguments: object) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value is not None}


def _issue_warnings(result: EvaluationResult) -> EvaluationResult:
    for diagnostic in result.diagnostics:
        warnings.warn(diagnostic.message, EvaluationWarning, stacklevel=3)
    return result
