"""Populations with several classes or a continuous target, and their true metrics.

Models "a" and "b" are equally good, with correlated errors. Model "c" is worse.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import softmax

from evallab.arrays import Floats, Integers

TRUTH_ROW_COUNT = 600_000
RARE_SHARE = 0.02
SHARED_NOISE = 0.7  # the share of a model's error variance that every model has
WEAK_MODEL_FACTOR = 0.7  # of the separation of the classes, or of the signal's slope
# A model's log probabilities are this multiple of the calibrated ones.
SHARPNESS = frozendict(weak=1.3, strong=1.0)
ERROR_DISTRIBUTIONS = ("normal", "t(5)", "lognormal(0.5)", "lognormal(1)")


@dataclass(frozen=True)
class ClassPopulation:
    class_count: int
    balance: str  # "equal", or "rare" for falling shares and one class of 2% or less
    strength: str  # a key of SHARPNESS

    def __str__(self) -> str:
        return f"{self.class_count} classes, {self.balance}, {self.strength}"

    @property
    def shares(self) -> Floats:
        if self.balance == "equal":
            return np.full(self.class_count, 1 / self.class_count)
        weights = 1 / np.arange(1, self.class_count)
        rare_share = min(RARE_SHARE, 0.1 / self.class_count)
        return np.append(weights / weights.sum() * (1 - rare_share), rare_share)

    def predict(self, y_true: Integers, noise: Floats, model: str) -> Floats:
        separation = (1 if self.strength == "weak" else 2.3) + math.log(self.class_count) / 3
        separation *= WEAK_MODEL_FACTOR if model == "c" else 1
        features = noise + separation * (y_true[:, None] == np.arange(self.class_count))
        logits = np.log(self.shares) + separation * features
        return softmax(SHARPNESS[self.strength] * logits, axis=1)

    def draw_sample(
        self, row_count: int, rng: np.random.Generator
    ) -> tuple[Integers, dict[str, Floats]]:
        y_true = rng.choice(self.class_count, row_count, p=self.shares)
        shared, *own = rng.normal(size=(4, row_count, self.class_count))
        noises = (math.sqrt(SHARED_NOISE) * shared + math.sqrt(1 - SHARED_NOISE) * e for e in own)
        return y_true, {m: self.predict(y_true, e, m) for m, e in zip("abc", noises, strict=True)}

    def compute_true_values(self, model: str, y_true: Integers) -> dict[str, float]:
        """An average over classes is over those in `y_true`, which is what a report estimates."""
        joint, pair_aucs, log_loss, brier = _summarize_classes(self, model)
        present = np.unique(y_true)
        hits, true, predicted = np.diag(joint), joint.sum(axis=1), joint.sum(axis=0)
        f1, recall = 2 * hits / (true + predicted), (hits / true)[present].mean()
        variances = (1 - true @ true) * (1 - predicted @ predicted)
        return {
            "accuracy": hits.sum(),
            "null_accuracy": true.max(),
            "balanced_accuracy": recall,
            "macro_precision": (hits / np.maximum(predicted, 1e-12))[present].mean(),
            "macro_recall": recall,
            "macro_f1": f1[present].mean(),
            "weighted_f1": true @ f1,
            "mcc": (hits.sum() - true @ predicted) / math.sqrt(variances),
            "roc_auc": np.nanmean(pair_aucs[np.ix_(present, present)]),
            "log_loss": log_loss,
            "brier": brier,
        }


@cache
def _summarize_classes(
    population: ClassPopulation, model: str
) -> tuple[Floats, Floats, float, float]:
    """Return the joint distribution of true and predicted class, pairwise AUCs and mean losses."""
    count, shares, rng = population.class_count, population.shares, np.random.default_rng(0)
    size = TRUTH_ROW_COUNT // count
    by_class = [
        population.predict(np.full(size, code), rng.normal(size=(size, count)), model)
        for code in range(count)
    ]
    rates = np.array([np.bincount(each.argmax(axis=1), minlength=count) for each in by_class])
    pair_aucs = np.empty((count, count))
    for code, own in enumerate(by_class):
        scores = np.sort(own[:, code])
        ranks = (np.searchsorted(scores, np.sort(each[:, code])) for each in by_class)
        pair_aucs[code] = [1 - each.mean() / size for each in ranks]
    np.fill_diagonal(pair_aucs, np.nan)
    log_losses = [-np.log(each[:, code]).mean() for code, each in enumerate(by_class)]
    briers = [
        np.sum((each - np.eye(count)[code]) ** 2) / size for code, each in enumerate(by_class)
    ]
    return shares[:, None] * rates / size, pair_aucs, shares @ log_losses, shares @ briers


@dataclass(frozen=True)
class RegressionPopulation:
    distribution: str  # of the noise in the target, one of ERROR_DISTRIBUTIONS
    signal: float  # the standard deviation of the predictable part, where the noise has 1

    def __str__(self) -> str:
        return f"{self.distribution}, signal {self.signal:g}"

    def draw_sample(
        self, row_count: int, rng: np.random.Generator
    ) -> tuple[Floats, dict[str, Floats]]:
        signal, *own = rng.normal(size=(4, row_count))
        slopes = {"a": 1, "b": 1, "c": WEAK_MODEL_FACTOR}
        return self.signal * signal + self._draw_noise(row_count, rng), {
            model: slope * self.signal * signal + 0.1 + 0.2 * error
            for (model, slope), error in zip(slopes.items(), own, strict=True)
        }

    def compute_true_values(self, model: str, y_true: Floats) -> dict[str, float]:
        slope, variance = WEAK_MODEL_FACTOR if model == "c" else 1, self.signal**2
        mse = 1 + 0.1**2 + 0.2**2 + (1 - slope) ** 2 * variance
        return {
            "mae": _simulate_mae(self, model),
            "mse": mse,
            "rmse": math.sqrt(mse),
            "r2": 1 - mse / (1 + variance),
            "bias": 0.1,
            "calibration_slope": slope * variance / (slope**2 * variance + 0.2**2),
        }

    def _draw_noise(self, row_count: int, rng: np.random.Generator) -> Floats:
        """Return noise with mean 0 and variance 1."""
        if self.distribution == "normal":
            return rng.normal(size=row_count)
        if self.distribution == "t(5)":
            return rng.standard_t(5, row_count) / math.sqrt(5 / 3)
        sigma = 1 if self.distribution == "lognormal(1)" else 0.5
        values = rng.lognormal(-(sigma**2) / 2, sigma, row_count)
        return (values - 1) / math.sqrt(math.expm1(sigma**2))


@cache
def _simulate_mae(population: RegressionPopulation, model: str) -> float:
    y_true, outputs = population.draw_sample(3 * TRUTH_ROW_COUNT, np.random.default_rng(0))
    return float(np.abs(outputs[model] - y_true).mean())
