"""Test doubles that record how a gap splits its rows, for checks that accept any sound split.

Each cell of `build_traceable_features` encodes its row and column, so a spy can identify whatever
subset it receives. `record_evaluations` runs the gap with spies, and requires that the returned
number is the AUC of the predictions that the spies made on held-out rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import parallel_config
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin

from evallab.arrays import Features, Floats, Integers, Labels, Probabilities
from evallab.coach.checks import CheckFailure, Gap, UnexplainedFailure, require_numbers

COLUMN_STEP = 1 / 64  # a power of two, so that the encoding is exact
AUC_TOLERANCE = 0.0051  # allows rounding to two decimals
MIN_TEST_ROWS = 20
MIN_TRAINING_FRACTION = 0.4  # allows two folds


@dataclass(frozen=True)
class Evaluation:
    """One prediction call of a fitted SpyClassifier."""

    train_rows: Integers
    train_labels: Labels
    test_rows: Integers
    columns: list[int]
    step_rows: dict[str, Integers]  # the rows that each SpyTransformer was fitted on, by name
    is_scaled: bool  # whether the scaler transformed both the training rows and the test rows
    has_scores: bool  # False for `predict`


# The worker's records. `probe_evaluations` clears them before each call.
_EVALUATIONS: list[Evaluation] = []
_STEP_ROWS: dict[str, Integers] = {}
_FAILURES: list[CheckFailure] = []


def build_traceable_features(row_count: int, column_count: int) -> Features:
    return np.add.outer(np.arange(1.0, row_count + 1), np.arange(column_count) * COLUMN_STEP)


def _decode_rows(X: Features) -> Integers:
    cells = np.abs(X).max(axis=1)
    if (cells < 1).any() or (cells % COLUMN_STEP).any():
        failure = CheckFailure(
            "extra preprocessing",
            "The values in X were changed by a step of your own. Evaluate the procedure as it was "
            "given: select rows or columns, and use only the estimators in the arguments.",
        )
        _FAILURES.append(failure)
        raise failure
    return np.asarray(cells - 1, dtype=np.int64)


class SpyTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Record the fitted rows. The one named "scaler" negates X, and any other returns it as is."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def fit(self, X: Features, y: Labels | None = None) -> Self:
        _STEP_ROWS[self.name], self.n_features_in_ = _decode_rows(X), X.shape[1]
        return self

    def transform(self, X: Features) -> Features:
        return -X if self.name == "scaler" else X

    def get_support(self, indices: bool = False) -> Any:
        return np.arange(self.n_features_in_) if indices else np.ones(self.n_features_in_, bool)


class SpyClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predict `y_prob[row]` for each row, and record an Evaluation."""

    def __init__(self, y_prob: Probabilities) -> None:
        self.y_prob = y_prob

    def __repr__(self) -> str:
        return "<model>"

    def fit(self, X: Features, y: Labels) -> Self:
        self.classes_, self.rows_, self.step_rows_ = np.arange(2), _decode_rows(X), dict(_STEP_ROWS)
        cells = X[0, np.ptp(X, axis=0) > 0]  # a constant column carries no information
        self.columns_ = sorted(int(abs(cell) % 1 / COLUMN_STEP) for cell in cells)
        self.labels_, self.is_scaled_ = np.asarray(y), bool(X.min() < 0)
        return self

    def _record_prediction(self, X: Features, has_scores: bool) -> Probabilities:
        rows = _decode_rows(X)
        refitted = {name: seen for name, seen in _STEP_ROWS.items() if np.array_equal(seen, rows)}
        step_rows, is_scaled = self.step_rows_ | refitted, self.is_scaled_ and bool(X.min() < 0)
        _EVALUATIONS.append(
            Evaluation(
                self.rows_, self.labels_, rows, self.columns_, step_rows, is_scaled, has_scores
            )
        )
        return self.y_prob[rows]

    def predict_proba(self, X: Features) -> Floats:
        y_prob = self._record_prediction(X, has_scores=True)
        return np.column_stack([1 - y_prob, y_prob])

    def decision_function(self, X: Features) -> Floats:
        return np.asarray(logit(self._record_prediction(X, has_scores=True)))

    def predict(self, X: Features) -> Labels:
        return (self._record_prediction(X, has_scores=False) >= 0.5).astype(np.int64)


def build_spy_classifier(y: Labels, rng: np.random.Generator) -> SpyClassifier:
    """Return a spy whose AUC depends on `rng`, and lies between about 0.75 and 0.9."""
    return SpyClassifier(expit(rng.normal(rng.uniform(1, 1.8) * y) - 1))


def probe_evaluations(gap: Callable[..., Any], **case: Any) -> tuple[Any, list[Evaluation]]:
    for records in (_EVALUATIONS, _STEP_ROWS, _FAILURES):
        records.clear()
    try:
        with parallel_config(backend="sequential"):  # another process would keep its records
            return gap(**case), _EVALUATIONS
    finally:
        if _FAILURES:  # cross-validation catches a spy's exception, and raises its own or none
            raise _FAILURES[0]


def has_overlap(first: Integers, second: Integers) -> bool:
    return not set(first.tolist()).isdisjoint(second.tolist())


def record_evaluations(gap: Gap, y_true: Labels, /, **case: Any) -> list[Evaluation]:
    """Return the gap's held-out evaluations of the spy `case["model"]`, if it reports their AUC."""
    result, evaluations = gap.probe(probe_evaluations, **case)
    auc = float(require_numbers(result, (), f"{gap.name} should return one number"))
    if not evaluations:
        raise CheckFailure(
            "model not evaluated",
            "`model` made no prediction, so the result says nothing about it. Fit it, or a clone "
            "of it, and score its predictions.",
        )
    if any(not np.array_equal(item.train_labels, y_true[item.train_rows]) for item in evaluations):
        raise UnexplainedFailure(
            "labels of other rows",
            "The model is fitted on labels that do not belong to its rows: X and y are selected "
            "or sorted differently.",
        )
    held_out = [item for item in evaluations if not has_overlap(item.train_rows, item.test_rows)]
    if not held_out:
        raise UnexplainedFailure(
            "scored on training rows", "The model is scored on rows that it was fitted on."
        )
    held_out = [item for item in held_out if item.has_scores]
    if not held_out:
        raise CheckFailure(
            "scored on labels",
            "The score comes from `predict`, so it is an accuracy or the AUC of one threshold. "
            'ROC AUC needs `predict_proba`, or scoring="roc_auc".',
        )
    if max(len(item.train_rows) for item in held_out) < MIN_TRAINING_FRACTION * len(y_true):
        raise UnexplainedFailure(
            "too few training rows",
            f"No model is fitted on even {MIN_TRAINING_FRACTION:.0%} of the rows, so the score "
            "understates the final model.",
        )
    if sum(len(item.test_rows) for item in held_out) < MIN_TEST_ROWS:
        raise UnexplainedFailure(
            "too few test rows", f"An AUC on fewer than {MIN_TEST_ROWS} rows is mostly noise."
        )
    _assert_auc_matches(auc, y_true, case["model"].y_prob, [item.test_rows for item in held_out])
    return held_out


def _assert_auc_matches(auc: float, y: Labels, y_prob: Floats, folds: list[Integers]) -> None:
    def compute_auc(rows: Integers) -> float:
        """Return the fraction of pairs in order. Unlike roc_auc_score, it takes microseconds."""
        positives, negatives = y_prob[rows][y[rows] == 1], y_prob[rows][y[rows] == 0]
        return float(np.greater.outer(positives, negatives).mean())

    fold_aucs = [compute_auc(rows) for rows in folds if np.ptp(y[rows])] or [np.nan]
    summaries = [np.mean(fold_aucs), np.median(fold_aucs), compute_auc(np.concatenate(folds))]
    if not np.isclose(auc, summaries, rtol=0, atol=AUC_TOLERANCE).any():
        raise UnexplainedFailure(
            "not the held-out AUC",
            f"The model's predictions on your held-out rows have an AUC of {summaries[-1]:.3f}, "
            f"but you return {auc:.3f}.",
        )
