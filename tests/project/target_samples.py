"""Seeded outcomes with two models' outputs, for each target type. Model "a" is the better."""

import numpy as np
from scipy.special import expit, softmax


def simulate_binary(row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    y_true = (rng.random(row_count) < 0.4).astype(int)
    a, b = (expit(slope * (y_true - 0.5) + rng.normal(size=row_count)) for slope in (2, 1))
    return y_true, {"a": a, "b": b}


def simulate_multiclass(row_count=300, seed=0, shares=(0.45, 0.3, 0.17, 0.08)):
    """Both models are calibrated."""
    rng = np.random.default_rng(seed)
    y_true = rng.choice(len(shares), row_count, p=shares)
    indicators = np.eye(len(shares))[y_true]
    a, b = (
        softmax(
            np.log(shares) + shift * (shift * indicators + rng.normal(size=indicators.shape)), 1
        )
        for shift in (1.8, 0.9)
    )
    return y_true, {"a": a, "b": b}


def simulate_regression(row_count=300, seed=0):
    """Both models are calibrated."""
    first, second, noise = np.random.default_rng(seed).normal(size=(3, row_count))
    return 10 + 2 * first + second + noise, {"a": 10 + 2 * first + second, "b": 10 + 2 * first}


SIMULATORS = {
    "binary": simulate_binary,
    "multiclass": simulate_multiclass,
    "regression": simulate_regression,
}
