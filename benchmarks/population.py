"""The binormal population on which intervals and tests are simulated.

A feature is normal with variance 1 in each class. The separation of the class means determines the
setting's AUC.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from evallab.arrays import Floats, Labels

THRESHOLD = 0.5


@dataclass(frozen=True)
class Setting:
    row_count: int
    prevalence: float
    auc: float
    calibrated: bool

    @property
    def separation(self) -> float:
        return math.sqrt(2) * float(ndtri(self.auc))

    def predict_probability(self, feature: Floats) -> Floats:
        """Return the true probability, or one that ignores prevalence and scales logits by 1.5."""
        log_likelihood_ratio = self.separation * feature
        log_odds = (
            log_likelihood_ratio + logit(self.prevalence)
            if self.calibrated
            else 1.5 * log_likelihood_ratio
        )
        return np.asarray(expit(log_odds))

    def __str__(self) -> str:
        kind = "calibrated" if self.calibrated else "overconfident"
        return f"{self.row_count}, {self.prevalence:.0%}, {self.auc}, {kind}"


SETTINGS = [
    Setting(row_count, prevalence, auc, calibrated)
    for row_count, prevalence, auc, calibrated in itertools.product(
        (50, 200, 1000, 5000), (0.02, 0.05, 0.2, 0.5), (0.6, 0.75, 0.9, 0.99), (True, False)
    )
    if row_count * prevalence >= 10
]


def draw_sample(setting: Setting, rng: np.random.Generator) -> tuple[Labels, Floats, Floats]:
    """Draw labels, and two features with equal AUC and a within-class correlation of 0.5."""
    y_true = (rng.random(setting.row_count) < setting.prevalence).astype(np.int64)
    noise = rng.standard_normal((3, setting.row_count))
    class_means = (y_true - 0.5) * setting.separation
    feature_a, feature_b = class_means + (noise[0] + noise[1:]) / math.sqrt(2)
    return y_true, feature_a, feature_b
