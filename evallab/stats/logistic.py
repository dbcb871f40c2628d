"""Unpenalised logistic regression on binomial counts, by Newton's method.

scikit-learn's LogisticRegression takes no offset and gives no covariance.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from evallab.arrays import Floats

MAX_NEWTON_ITERATIONS = 100
MIN_WARM_START_LENGTH = 10_000
WARM_START_BIN_SIZE = 32


class LogisticFit(NamedTuple):
    beta: Floats
    covariance: Floats  # the inverse of the information matrix
    probabilities: Floats


def fit_logistic(
    features: Floats, offset: Floats | float, positives: Floats, sizes: Floats, beta: Floats
) -> LogisticFit | None:
    """Maximise the likelihood, starting from `beta`. Return None if the fit does not converge.

    `features` has shape (n_coefficients, n_levels). The fit is fastest if the levels are sorted.
    """
    if len(sizes) >= MIN_WARM_START_LENGTH:
        beta = _find_warm_start(features, offset, positives, sizes, beta)
    feature_scales = np.maximum(features.max(axis=1), -features.min(axis=1))

    def compute_loss(beta: Floats) -> float:
        eta = np.dot(beta, features) + offset
        return float(sizes @ np.logaddexp(0, eta) - positives @ eta)

    for _ in range(MAX_NEWTON_ITERATIONS):
        p = expit(np.dot(beta, features) + offset)
        gradient, information = _compute_derivatives(features, positives, sizes, p)
        try:
            covariance = np.linalg.inv(information)
        except np.linalg.LinAlgError:
            break
        step = covariance @ gradient
        if abs(gradient @ step) < 1e-9:  # The squared Newton decrement.
            return LogisticFit(beta + step, covariance, p)
        # A step that moves no log odds by more than 1 changes the Hessian by a factor of at most e,
        # so it lowers the loss. A larger one can saturate the probabilities and make the Hessian
        # singular: limit it to about doubling the log odds, then backtrack until the loss falls.
        if (max_shift := np.abs(step) @ feature_scales) > 1:
            step *= min(1, (3 + np.abs(beta) @ feature_scales) / max_shift)
            loss = compute_loss(beta)
            while compute_loss(beta + step) > loss + 1e-10 * (1 + abs(loss)):
                step = step / 2
        beta = beta + step
    return None


def _compute_derivatives(
    features: Floats, positives: Floats, sizes: Floats, p: Floats
) -> tuple[Floats, Floats]:
    """Return the gradient of the log likelihood, and the information matrix."""
    weights = sizes * p
    gradient = features @ (positives - weights)
    weights *= 1 - p
    return gradient, np.array([features @ (weights * row) for row in features])


def _find_warm_start(
    features: Floats, offset: Floats | float, positives: Floats, sizes: Floats, beta: Floats
) -> Floats:
    """Return the coefficients for bins of adjacent levels, or `beta` if they are not reliable."""
    starts = np.arange(0, len(sizes), WARM_START_BIN_SIZE)
    bin_sizes, bin_positives, offset_sums, feature_sums = (
        np.add.reduceat(values, starts, axis=-1)
        for values in (sizes, positives, sizes * offset, sizes * features)
    )
    # With fewer than two mixed bins, the bins can be separable although the levels are not.
    if np.count_nonzero((bin_positives > 0) & (bin_positives < bin_sizes)) < 2:
        return beta
    fit = fit_logistic(
        feature_sums / bin_sizes, offset_sums / bin_sizes, bin_positives, bin_sizes, beta
    )
    return beta if fit is None else fit.beta
