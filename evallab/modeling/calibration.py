"""Map an estimator's scores to probabilities, with a calibrator fitted out of fold."""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV

from evallab.arrays import Features, Floats, Folds, Labels, Probabilities
from evallab.modeling.builtin_estimators import Classifier

# (unfitted classifier, X, y, method, folds) -> fitted, calibrated classifier
type CalibrateFunction = Callable[[Classifier, Features, Labels, str, Folds], Classifier]

# Tukey's fences, on the outer deciles in place of the quartiles.
FENCE_QUANTILE = 0.1
FENCE_WIDTH = 1.5  # on normal scores, the fences lie at least 5 standard deviations from the mean


class ScoreClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose only feature is its score, so that calibrating it refits nothing."""

    def fit(self, X: Features, y: Labels) -> Self:
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X: Features) -> Floats:
        return np.asarray(X)[:, 0]

    def predict(self, X: Features) -> Labels:
        return (self.decision_function(X) > 0).astype(np.int64)


def calibrate_classifier(
    classifier: Classifier, X: Features, y: Labels, method: str, folds: Folds
) -> Classifier:
    return CalibratedClassifierCV(classifier, method=method, cv=folds, ensemble=False).fit(X, y)


def fit_calibrator(
    scores: Floats, y: Labels, method: str, folds: Folds, calibrate: CalibrateFunction
) -> Classifier | None:
    """Return a calibrator for out-of-fold `scores`, or None if it would reverse their order."""
    scores = clip_extreme_scores(scores, y)
    calibrator = calibrate(ScoreClassifier(), scores.reshape(-1, 1), y, method, folds)
    lowest, highest = apply_calibrator(calibrator, np.array([scores.min(), scores.max()]))
    return None if highest < lowest else calibrator


def clip_extreme_scores(scores: Floats, y: Labels) -> Floats:
    """Winsorise `scores`, because one confident error has unbounded leverage on a logistic fit.

    The quantiles are per class, so that a rare class with high scores is not taken for outliers.
    """
    by_class = [scores[y == label] for label in np.unique(y)]
    low = min(np.quantile(each, FENCE_QUANTILE, method="higher") for each in by_class)
    high = max(np.quantile(each, 1 - FENCE_QUANTILE, method="lower") for each in by_class)
    margin = FENCE_WIDTH * (high - low)
    return np.clip(scores, low - margin, high + margin) if margin > 0 else scores


def apply_calibrator(calibrator: Classifier | None, scores: Floats) -> Probabilities:
    """Return probabilities. Without a calibrator, `scores` are taken as log odds."""
    if calibrator is None:
        return np.asarray(expit(scores))
    return np.asarray(calibrator.predict_proba(scores.reshape(-1, 1))[:, 1])
