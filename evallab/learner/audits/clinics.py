"""Task 21's data: a model that misses the oldest patients, at clinics of different prevalence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from evallab.arrays import Labels, Probabilities

AgeBands = NDArray[np.str_]  # shape (patients,)


@dataclass(frozen=True)
class Clinic:
    """A clinic's totals for one year."""

    patient_count: int
    positive_count: int


def simulate_clinic(clinic: Clinic, seed: int) -> tuple[Labels, Probabilities, AgeBands]:
    """Return y_true, the probabilities of a model made for a prevalence of 0.3, and age bands."""
    rng = np.random.default_rng(seed)
    y_true = (rng.permutation(clinic.patient_count) < clinic.positive_count).astype(np.int64)
    band_indices = rng.choice(3, clinic.patient_count, p=[0.45, 0.45, 0.1])
    marker = rng.normal(y_true * np.array([2.6, 2.4, 0.6])[band_indices])
    y_prob = expit(logit(0.3) + 2.2 * (marker - 1.1))
    return y_true, y_prob, np.array(["18-49", "50-79", "80+"])[band_indices]


def measure_true_recalls(
    y_true: Labels, is_flagged: NDArray[np.bool_], age: AgeBands
) -> dict[str, float]:
    """Return the recall in each age band of a large sample."""
    return {band: is_flagged[(y_true == 1) & (age == band)].mean() for band in np.unique(age)}
