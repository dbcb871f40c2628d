"""Map a multiclass estimator's scores to probabilities, with a calibrator fitted out of fold."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logit, softmax

from evallab.arrays import Floats, Folds, Labels
from evallab.modeling.builtin_estimators import Classifier
from evallab.modeling.calibration import apply_calibrator, calibrate_classifier, fit_calibrator

MIN_PROBABILITY = 1e-12  # keeps the log odds finite
LOG_SCALE_BOUNDS = (-7, 5)


@dataclass(frozen=True, eq=False)
class ClassCalibrator:
    """Either one scale for all scores (temperature), or one binary calibrator per class."""

    class_shares: Floats
    row_count: int
    scale: float = 1.0
    # None for a class that the scores rank no better than chance. It gets its share of the rows.
    calibrators: tuple[Classifier | None, ...] = ()

    def predict_proba(self, scores: Floats) -> Floats:
        y_prob = softmax(self.scale * scores, axis=1)
        if self.calibrators:
            log_odds = _compute_log_odds(scores)
            for code, calibrator in enumerate(self.calibrators):
                y_prob[:, code] = (
                    self.class_shares[code]
                    if calibrator is None
                    else apply_calibrator(calibrator, log_odds[:, code])
                )
        # One pseudo-observation at the class shares: isotonic regression can give exactly 0.
        y_prob += self.class_shares / self.row_count
        return np.asarray(y_prob / y_prob.sum(axis=1, keepdims=True))


def fit_class_calibrator(scores: Floats, y: Labels, method: str, folds: Folds) -> ClassCalibrator:
    """`scores` has one column per class, of logits or decision values."""
    shares = np.bincount(y, minlength=scores.shape[1]) / len(y)
    if method == "temperature":

        def compute_log_loss(log_scale: float) -> float:
            log_probabilities = log_softmax(np.exp(log_scale) * scores, axis=1)
            return float(-log_probabilities[np.arange(len(y)), y].mean())

        result = minimize_scalar(compute_log_loss, bounds=LOG_SCALE_BOUNDS)
        return ClassCalibrator(shares, len(y), scale=float(np.exp(result.x)))
    calibrators = (
        fit_calibrator(column, (y == code).astype(np.int64), method, folds, calibrate_classifier)
        for code, column in enumerate(_compute_log_odds(scores).T)
    )
    return ClassCalibrator(shares, len(y), calibrators=tuple(calibrators))


def _compute_log_odds(scores: Floats) -> Floats:
    """Return each class's log odds against the rest. On these, calibration can be the identity."""
    return np.asarray(logit(softmax(scores, axis=1).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)))
