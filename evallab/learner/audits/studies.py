"""Task 20's data: the predictions of equally accurate models on a test set."""

import numpy as np

from evallab.arrays import Integers, Labels


def simulate_scan_study(patient_count: int, seed: int) -> tuple[Labels, Labels, Labels, Integers]:
    """Return y_true, y_old, y_new and the patient's ID, for ten scans of each patient.

    Both models have an accuracy of 0.9. They share most errors, and each also has
    patients of its own on whom it errs often.
    """
    rng = np.random.default_rng(seed)
    patient = rng.permutation(np.repeat(np.arange(patient_count), 10))
    y_true = rng.binomial(1, 0.3, len(patient))
    is_shared_error = rng.random(len(patient)) < 0.0625
    error_rates = rng.beta(0.1, 2.4, (2, patient_count))  # mean 0.04; 0.9375 * 0.96 = 0.9
    is_error = is_shared_error | (rng.random((2, len(patient))) < error_rates[:, patient])
    y_pred = y_true ^ is_error
    return y_true, y_pred[0, :], y_pred[1, :], patient


def simulate_contest(patient_count: int, seed: int) -> tuple[Labels, Integers]:
    """Return y_true, and a column of predictions for each of 20 models of accuracy 0.8."""
    rng = np.random.default_rng(seed)
    y_true = rng.binomial(1, 0.3, patient_count)
    return y_true, y_true[:, None] ^ (rng.random((patient_count, 20)) < 0.2)
