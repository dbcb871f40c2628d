"""Get scores from a fitted estimator: one per row, or for several classes one per class."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax

from evallab.arrays import Floats, Probabilities
from evallab.modeling.builtin_estimators import Classifier

DEFAULT_SMOOTHING = 1e-4  # keeps the log odds finite at probabilities of 0 and 1


def compute_scores(estimator: Classifier, X: Any) -> Floats:
    """Return log odds or decision values, which unlike probabilities do not saturate at 0 and 1."""
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(X), dtype=float)
    final_step = _get_final_step(estimator)
    if hasattr(final_step, "predict_joint_log_proba"):  # naive Bayes works in log space
        log_probabilities = estimator.predict_log_proba(X)
    else:
        # A probability that is a share of votes gets 0.5 / vote_count added to each class.
        vote_count = getattr(final_step, "n_estimators", getattr(final_step, "n_neighbors", None))
        smoothing = 0.5 / vote_count if vote_count else DEFAULT_SMOOTHING
        log_probabilities = np.log(np.asarray(estimator.predict_proba(X), dtype=float) + smoothing)
    if log_probabilities.shape[1] > 2:
        return np.asarray(log_probabilities, dtype=float)
    return np.asarray(log_probabilities[:, 1] - log_probabilities[:, 0], dtype=float)


def compute_smoothed_probabilities(estimator: Classifier, X: Any) -> Probabilities:
    """Return a built-in estimator's uncalibrated probabilities. Its scores are log odds."""
    scores = compute_scores(estimator, X)
    return np.asarray(softmax(scores, axis=1) if scores.ndim == 2 else expit(scores))


def compute_raw_output(estimator: Classifier, X: Any) -> Floats:
    """Return the estimator's own probabilities, or its decision values if it has none."""
    if hasattr(estimator, "predict_proba"):
        y_prob = np.asarray(estimator.predict_proba(X), dtype=float)
        return y_prob if y_prob.shape[1] > 2 else y_prob[:, 1]
    return compute_scores(estimator, X)


def compute_predictions(estimator: Classifier, X: Any) -> Floats:
    """Return a regressor's values, or a classifier's class codes."""
    return np.asarray(estimator.predict(X), dtype=float).ravel()


def _get_final_step(estimator: Classifier) -> Classifier:
    """Return the estimator inside any Pipeline or hyperparameter search."""
    if hasattr(estimator, "best_estimator_"):
        return _get_final_step(estimator.best_estimator_)
    return _get_final_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator
