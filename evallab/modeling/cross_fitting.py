"""Fit estimators on sets of rows, and score the rows held out. Independent of the target type."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from evallab.arrays import Floats, Integers
from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import OutputKind
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.modeling.builtin_estimators import Classifier, EstimatorFactory
from evallab.modeling.fit_plans import FitPlan
from evallab.modeling.raw_dataset import RawDataset, get_model_input
from evallab.parallel import get_thread_count, map_in_threads
from evallab.progress import track_progress

MIN_PARALLEL_CELL_COUNT = 50_000  # smaller fits hold the GIL for most of their time
MAX_REPORTED_WARNINGS = 3


@dataclass(frozen=True)
class ModelSpec:
    """One reported model. Several may share an estimator, which is then fitted once."""

    estimator_name: str
    score: Callable[[Classifier, Any], Floats]
    is_calibrated: bool
    output_kind: OutputKind = OutputKind.PROBABILITIES  # after any calibration

    def compute_scores(self, estimator: Classifier, X: Any) -> Floats:
        with _convert_errors(self.estimator_name, "predict"):
            scores = self.score(estimator, X)
        if not np.isfinite(scores).all():
            raise LabError(
                f"The estimator {self.estimator_name!r} returned NaN or infinite scores."
            )
        return scores


@dataclass(frozen=True, eq=False)
class CrossFit:
    estimator: Classifier  # fitted on the plan's `fit_rows`
    # One per row of the dataset, or NaN if no fold holds the row out. Empty without folds.
    out_of_fold_scores: Floats


@dataclass(frozen=True, eq=False)
class _RowSet:
    """Rows to fit on, and the uses of that fit, each with the index of its plan."""

    rows: Integers
    final_in: list[int] = field(default_factory=list)
    held_out: list[tuple[int, Integers]] = field(default_factory=list)


def cross_fit(
    dataset: Dataset,
    factories: Mapping[str, EstimatorFactory],
    specs: Mapping[str, ModelSpec],
    plans: Sequence[FitPlan],
) -> tuple[list[dict[str, CrossFit]], list[Diagnostic]]:
    """Return each plan's fit of each model. Plans that fit on equal rows share that fit.

    Every factory receives all of `dataset`, so that all fits are configured alike. Each fit uses
    one thread, so that results do not depend on the machine.
    """
    estimators: dict[tuple[int, str], Classifier] = {}
    out_of_fold: dict[tuple[int, str], Floats] = {}
    sklearn_config = get_config()

    def run_job(job: tuple[str, _RowSet]) -> None:
        name, row_set = job
        # scikit-learn's configuration and OpenMP's limit are per thread, so each job sets them.
        with (
            config_context(**sklearn_config),
            get_threadpool_controller().limit(limits=1, user_api="openmp"),
        ):
            estimator = factories[name](dataset)
            X = _get_fit_input(dataset, row_set.rows)
            arguments = _get_early_stopping_arguments(estimator, dataset, row_set, plans)
            with _convert_errors(name, "fit"):
                estimator.fit(X, dataset.y[row_set.rows], **arguments)
            estimators.update({(index, name): estimator for index in row_set.final_in})
            for (index, rows), (model_name, spec) in product(row_set.held_out, specs.items()):
                if spec.estimator_name == name:
                    scores = spec.compute_scores(estimator, get_model_input(dataset, rows))
                    unscored = np.full((len(dataset.y), *scores.shape[1:]), np.nan)
                    out_of_fold.setdefault((index, model_name), unscored)[rows] = scores

    jobs = list(product(factories, _list_row_sets(plans)))
    is_parallel = dataset.X.size > MIN_PARALLEL_CELL_COUNT
    thread_count = get_thread_count() if is_parallel else 1
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        get_threadpool_controller().limit(limits=1),
        map_in_threads(run_job, jobs, thread_count) as results,
    ):
        list(track_progress(results, "Training", len(jobs)))
    fits = [
        {
            name: CrossFit(
                estimators[index, spec.estimator_name], out_of_fold.get((index, name), np.empty(0))
            )
            for name, spec in specs.items()
        }
        for index in range(len(plans))
    ]
    return fits, list(_report_warnings(caught, dataset))


def _list_row_sets(plans: Sequence[FitPlan]) -> list[_RowSet]:
    row_sets: dict[bytes, _RowSet] = {}
    for index, plan in enumerate(plans):
        row_sets.setdefault(plan.fit_rows.tobytes(), _RowSet(plan.fit_rows)).final_in.append(index)
        for fit_rows, held_out_rows in plan.folds:
            row_set = row_sets.setdefault(fit_rows.tobytes(), _RowSet(fit_rows))
            row_set.held_out.append((index, held_out_rows))
    return list(row_sets.values())


def _get_fit_input(dataset: Dataset, rows: Integers) -> Any:
    X = get_model_input(dataset, rows)
    if not isinstance(dataset, RawDataset):
        X[:, np.isnan(X).all(axis=0)] = 0  # estimators reject a feature that is NaN throughout
        if (X.min(axis=0) == X.max(axis=0)).all():
            raise LabError(
                "No column varies among the training rows, so there is nothing to learn."
            )
    return X


def _get_early_stopping_arguments(
    estimator: Classifier, dataset: Dataset, row_set: _RowSet, plans: Sequence[FitPlan]
) -> dict[str, Any]:
    """Let built-in boosting stop early on its calibration set, and so hold out no second set."""
    if isinstance(dataset, RawDataset) or not getattr(estimator, "early_stopping", False):
        return {}
    for index, rows in row_set.held_out:
        if index in row_set.final_in and len(plans[index].folds) == 1:
            return {"X_val": get_model_input(dataset, rows), "y_val": dataset.y[rows]}
    return {}


@contextmanager
def _convert_errors(estimator_name: str, action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an estimator may raise anything
        raise LabError(
            f"The estimator {estimator_name!r} failed to {action}: {type(error).__name__}: {error}"
        ) from error


def _report_warnings(
    caught: Sequence[warnings.WarningMessage], dataset: Dataset
) -> Iterator[Diagnostic]:
    if any(each.category is ConvergenceWarning for each in caught):
        message = "A model stopped before it converged, and may fall short of its best."
        yield Diagnostic("not_converged", Severity.WARNING, message)
    if isinstance(dataset, RawDataset):  # the caller can act on their own estimators' warnings
        texts = {str(each.message) for each in caught if each.category is not ConvergenceWarning}
        for text in sorted(texts)[:MAX_REPORTED_WARNINGS]:
            yield Diagnostic("estimator_warning", Severity.WARNING, f"An estimator warned: {text}")


@cache
def get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()
