"""Metrics of predicted probabilities.

Sums run over a ranking's levels, so results are invariant to row order. `positives` and
`negatives` are the class counts at each level.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression
from scipy.special import logit

from evallab.arrays import Floats
from evallab.errors import LabError
from evallab.stats.design import INDEPENDENT, SamplingDesign
from evallab.stats.intervals import (
    CONFIDENCE_LEVEL,
    UNDEFINED,
    Estimate,
    clip_estimate,
    get_critical_value,
)
from evallab.stats.logistic import fit_logistic
from evallab.stats.losses import (
    BRIER_PSEUDO_LOSS,
    LOG_PSEUDO_LOSS,
    MAX_LOG_MARGIN,
    build_log_interval,
)
from evallab.stats.ranking import Ranking, count_per_level, expand_to_rows

CLIP_EPSILON = 1e-6  # Keeps the log loss and the logit finite at probabilities 0 and 1.


@dataclass(frozen=True, eq=False)
class _Levels:
    """The class counts at each level of a ranking, and what an interval needs besides."""

    ranking: Ranking
    positives: Floats
    negatives: Floats
    design: SamplingDesign
    confidence_level: float

    def adjust_estimate(self, if_negative: Floats, if_positive: Floats) -> tuple[float, float]:
        """Return the variance ratio and the critical value, given the influences at each level."""
        adjustment = self.design.adjust_estimate(
            lambda: expand_to_rows(self.ranking, if_negative, if_positive)
        )
        critical_value = get_critical_value(self.confidence_level, adjustment.degrees_of_freedom)
        return adjustment.variance_ratio, critical_value


def count_clipped(y_prob: ArrayLike) -> int:
    """Count the probabilities outside `[CLIP_EPSILON, 1 - CLIP_EPSILON]`."""
    values = np.asarray(y_prob, dtype=np.float64)
    return int(np.count_nonzero((values < CLIP_EPSILON) | (values > 1 - CLIP_EPSILON)))


def compute_log_odds_shift(sample_prevalence: float, prevalence: float | None) -> float:
    """Return what converts log odds calibrated at `sample_prevalence` to those at `prevalence`."""
    return 0.0 if prevalence is None else float(logit(prevalence) - logit(sample_prevalence))


def estimate_probability_metrics(
    ranking: Ranking,
    y_prob: ArrayLike,
    design: SamplingDesign = INDEPENDENT,
    *,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> dict[str, Estimate]:
    """Return every metric of the probabilities. `ranking` is `rank(y_true, y_prob)`."""
    p = np.empty(len(ranking.thresholds))
    p[ranking.level_indices] = y_prob
    if not len(p):
        raise LabError("y_prob must contain at least one probability; got an empty array.")
    if p.min() < 0 or p.max() > 1:
        raise LabError(f"y_prob must be in [0, 1]; got values from {p.min()} to {p.max()}.")
    positives = count_per_level(ranking.tp).astype(np.float64)
    negatives = count_per_level(ranking.fp).astype(np.float64)
    levels = _Levels(ranking, positives, negatives, design, confidence_level)
    brier = _estimate_mean_loss(
        levels, (1 - p) ** 2, p**2, pseudo_loss=BRIER_PSEUDO_LOSS, upper_bound=1
    )
    log_loss, logits = _estimate_log_loss(levels, p)
    return {
        "brier": brier,
        "log_loss": log_loss,
        "calibration_slope": _estimate_slope(levels, logits),
        "calibration_intercept": _estimate_intercept(levels, logits),
        "observed_expected_ratio": _estimate_observed_expected_ratio(levels, p),
        **_decompose_brier(levels, brier.value),
    }


def _estimate_log_loss(levels: _Levels, p: Floats) -> tuple[Estimate, Floats]:
    """Return the log loss, and the logits of the clipped probabilities."""
    clipped = np.clip(p, CLIP_EPSILON, 1 - CLIP_EPSILON)
    if_positive, if_negative = -np.log(clipped), -np.log1p(-clipped)
    max_loss = -math.log(CLIP_EPSILON)
    estimate = _estimate_mean_loss(
        levels, if_positive, if_negative, pseudo_loss=LOG_PSEUDO_LOSS, upper_bound=max_loss
    )
    return estimate, if_negative - if_positive


def _decompose_brier(levels: _Levels, brier: float) -> dict[str, Estimate]:
    """Compare with the isotonic recalibration (CORP; Dimitriadis, Gneiting and Jordan 2021)."""
    positives, negatives, ranking = levels.positives, levels.negatives, levels.ranking
    sizes, row_count = positives + negatives, len(ranking.y_true)
    fitted = isotonic_regression(positives / sizes, weights=sizes, increasing=False).x
    isotonic_brier = float(positives @ (1 - fitted) ** 2 + negatives @ fitted**2) / row_count
    uncertainty = ranking.positive_count * ranking.negative_count / row_count**2
    return {
        "miscalibration": Estimate(max(brier - isotonic_brier, 0.0), math.nan, math.nan),
        "discrimination": Estimate(max(uncertainty - isotonic_brier, 0.0), math.nan, math.nan),
    }


def _estimate_mean_loss(
    levels: _Levels,
    positive_losses: Floats,
    negative_losses: Floats,
    *,
    pseudo_loss: float,
    upper_bound: float,
) -> Estimate:
    positives, negatives = levels.positives, levels.negatives
    row_count = positives.sum() + negatives.sum()
    mean = (positives @ positive_losses + negatives @ negative_losses) / row_count
    variance = (
        positives @ (positive_losses - mean) ** 2 + negatives @ (negative_losses - mean) ** 2
    ) / max(row_count - 1, 1)
    variance_ratio, critical_value = levels.adjust_estimate(
        negative_losses - mean, positive_losses - mean
    )
    return build_log_interval(
        mean,
        variance,
        row_count / variance_ratio,
        critical_value,
        pseudo_loss=pseudo_loss,
        upper_bound=upper_bound,
    )


def _estimate_observed_expected_ratio(levels: _Levels, p: Floats) -> Estimate:
    """Return the positives over the sum of the probabilities, with an interval on the log scale."""
    positives, negatives = levels.positives, levels.negatives
    observed, expected = float(positives.sum()), float((positives + negatives) @ p)
    if not observed or expected < CLIP_EPSILON:
        return UNDEFINED
    ratio = observed / expected
    residuals = -ratio * p, 1 - ratio * p
    variance_ratio, critical_value = levels.adjust_estimate(*residuals)
    # One pseudo-observation allows for a large residual that the sample omits.
    squares = negatives @ residuals[0] ** 2 + positives @ residuals[1] ** 2 + variance_ratio
    log_error = math.sqrt(variance_ratio * squares) / observed
    factor = math.exp(min(critical_value * log_error, MAX_LOG_MARGIN))
    return Estimate(ratio, ratio / factor, ratio * factor, ratio * log_error, "log_wald")


def _estimate_slope(levels: _Levels, logits: Floats) -> Estimate:
    """Return the logistic coefficient of `logits`. Below 1, probabilities are too extreme."""
    positives, negatives = levels.positives, levels.negatives
    if not _have_overlap(logits[positives > 0], logits[negatives > 0]):
        return UNDEFINED  # Under separation, the likelihood has no finite maximum.
    features = np.stack([np.ones_like(logits), logits - logits.mean()])
    initial_beta = np.array([math.log(positives.sum() / negatives.sum()), 0])
    return _estimate_coefficient(levels, features, 0.0, initial_beta)


def _have_overlap(a: Floats, b: Floats) -> bool:
    return bool(len(a) and len(b) and a.min() < b.max() and b.min() < a.max())


def _estimate_intercept(levels: _Levels, logits: Floats) -> Estimate:
    """Return the intercept with `logits` as the offset. Below 0, probabilities are too high."""
    if not levels.positives.any() or not levels.negatives.any():
        return UNDEFINED
    return _estimate_coefficient(levels, np.ones((1, len(logits))), logits, np.zeros(1))


def _estimate_coefficient(
    levels: _Levels, features: Floats, offset: Floats | float, initial_beta: Floats
) -> Estimate:
    """Return the last coefficient of a logistic regression, with its Wald interval."""
    positives, negatives = levels.positives, levels.negatives
    fit = fit_logistic(features, offset, positives, positives + negatives, initial_beta)
    if fit is None:
        return UNDEFINED
    # The sandwich variance is robust to misspecification; the model-based variance is more
    # reliable in small samples. Use the larger.
    weights = np.dot(fit.covariance[-1], features)
    if_negative = -fit.probabilities * weights
    if_positive = if_negative + weights
    variance = max(fit.covariance[-1, -1], positives @ if_positive**2 + negatives @ if_negative**2)
    variance_ratio, critical_value = levels.adjust_estimate(if_negative, if_positive)
    standard_error = math.sqrt(variance * variance_ratio)
    value, margin = fit.beta[-1], critical_value * standard_error
    return clip_estimate(
        value, value - margin, value + margin, standard_error=standard_error, method="wald"
    )
