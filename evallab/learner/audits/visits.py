"""Task 19's data: repeated visits of the same patients, and visits under drift."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from evallab.arrays import Features, Integers, Labels


@dataclass(frozen=True, eq=False)
class Visits:
    """One row per visit, in no particular order."""

    X: Features
    y: Labels
    patient: Integers  # the patient's ID
    month: Integers  # 1 is the study's first month


def simulate_voice_visits(patient_count: int, seed: int) -> Visits:
    """Return six visits per patient, with one diagnosis and nearly the same features in all."""
    rng = np.random.default_rng(seed)
    voices = rng.normal(size=(patient_count, 8))
    y = rng.binomial(1, expit(voices[:, 0] + voices[:, 1] - 0.5))
    patient = rng.permutation(np.repeat(np.arange(patient_count), 6))
    X = voices[patient] + rng.normal(0, 0.3, (len(patient), 8))
    return Visits(X, y[patient], patient, rng.integers(1, 37, len(patient)))


def simulate_ward_visits(visit_count: int, first_month: int, last_month: int, seed: int) -> Visits:
    """Return one visit per patient. The effect of feature 0 fades from month 20 to month 28."""
    rng = np.random.default_rng(seed)
    month = rng.integers(first_month, last_month + 1, visit_count)
    X = rng.normal(size=(visit_count, 5))
    effect = np.interp(month, [20, 28], [3.5, 0.5])
    y = rng.binomial(1, expit(effect * X[:, 0] + 0.7 * X[:, 1] + 0.5 * X[:, 2] - 1))
    return Visits(X, y, np.arange(visit_count), month)
