"""Net benefit (Vickers and Elkin 2006), at the sample's prevalence or restated at another."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from evallab.arrays import Floats, Labels
from evallab.stats.cells import CellTable
from evallab.stats.counts import build_posterior_estimator
from evallab.stats.design import Linearization, SamplingDesign
from evallab.stats.intervals import CONFIDENCE_LEVEL, UNDEFINED, Estimate
from evallab.stats.paired import Difference, compare_sparse_means


def compute_net_benefit(tp: ArrayLike, fp: ArrayLike, n: ArrayLike, threshold: ArrayLike) -> Floats:
    """Return `(tp - fp * threshold / (1 - threshold)) / n` (Vickers and Elkin 2006).

    The arguments broadcast. A `threshold` outside [0, 1) gives NaN.
    """
    t = np.asarray(threshold, dtype=np.float64)
    t = np.where((t >= 0) & (t < 1), t, np.nan)
    return np.asarray((np.asarray(tp) - np.asarray(fp) * t / (1 - t)) / np.asarray(n))


def restate_net_benefit(
    tn: ArrayLike,
    fp: ArrayLike,
    fn: ArrayLike,
    tp: ArrayLike,
    threshold: ArrayLike,
    prevalence: float | None,
) -> Floats:
    """Return the net benefit at `prevalence`, or at the counts' own. The arguments broadcast."""
    positives, negatives = np.add(tp, fn), np.add(tn, fp)
    if prevalence is None:
        return compute_net_benefit(tp, fp, positives + negatives, threshold)
    with np.errstate(invalid="ignore"):  # An empty class gives 0 / 0, which is NaN.
        recall, false_positive_rate = np.divide(tp, positives), np.divide(fp, negatives)
    return compute_net_benefit(
        prevalence * recall, (1 - prevalence) * false_positive_rate, 1, threshold
    )


def estimate_net_benefit(
    table: CellTable,
    threshold: float,
    seed: int,
    *,
    prevalence: float | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Estimate:
    """Return the net benefit, with false positives weighted by the odds of `threshold`."""

    def compute_metric(tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats:
        return restate_net_benefit(tn, fp, fn, tp, threshold, prevalence)

    return build_posterior_estimator(table, seed, confidence_level)(compute_metric, -np.inf)


@dataclass(frozen=True, eq=False)
class NetBenefitScale:
    """What a true and a false positive add to and subtract from the net benefit of these rows."""

    y_true: Labels
    gain: float
    loss: float
    is_restated: bool
    design: SamplingDesign

    def linearize(self, y_pred: Labels) -> Linearization:
        tn, fp, fn, tp = np.bincount(cells := 2 * self.y_true + y_pred, minlength=4).tolist()
        if not (tp + fn) * (tn + fp):
            return Linearization(UNDEFINED, None)
        value = self.gain * tp - self.loss * fp
        centres = [value / len(cells)] * 2
        if self.is_restated:  # The class sizes are then constants, and add no variance.
            centres = [-self.loss * fp / (tn + fp), self.gain * tp / (tp + fn)]
        cell_influences = np.array([0, -self.loss, 0, self.gain]) - np.repeat(centres, 2)
        influences = self.design.collect_influences(cell_influences[cells])
        return Linearization(Estimate(value, math.nan, math.nan), influences)

    def compare_models(self, a: Linearization, b: Linearization) -> Difference:
        extreme = max(self.gain, self.loss)
        return compare_sparse_means(a, b, self.design, (extreme, extreme))

    @cached_property
    def best_constant_policy(self) -> tuple[Linearization, bool]:
        """Return the better of flagging every row and flagging none, and whether it flags all."""
        everyone = self.linearize(np.ones_like(self.y_true))
        if everyone.estimate.value > 0:
            return everyone, True
        return self.linearize(np.zeros_like(self.y_true)), False

    def compare_with_constant(self, model: Linearization) -> Difference:
        """Compare `model` with `best_constant_policy`."""
        constant, flags_all = self.best_constant_policy
        extremes = (self.gain, self.loss) if flags_all else (self.loss, self.gain)
        return compare_sparse_means(model, constant, self.design, extremes)


def build_net_benefit_scale(
    y_true: Labels, threshold: float, prevalence: float | None, design: SamplingDesign
) -> NetBenefitScale:
    """Return the scale for a `threshold` in [0, 1), restated at any `prevalence`."""
    positive_count, odds = int(y_true.sum()), threshold / (1 - threshold)
    if prevalence is None:
        return NetBenefitScale(y_true, 1 / len(y_true), odds / len(y_true), False, design)
    gain = prevalence / max(positive_count, 1)
    loss = odds * (1 - prevalence) / max(len(y_true) - positive_count, 1)
    return NetBenefitScale(y_true, gain, loss, True, design)
