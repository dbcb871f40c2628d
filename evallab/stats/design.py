"""Allow for dependent rows: from row influences to a design effect and degrees of freedom.

An estimate's error is approximately the sum of one influence per row. Groups are independent, so
its variance is estimated from the influences summed within each group (Obuchowski 1997).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evallab.arrays import Floats, Integers
from evallab.errors import LabError
from evallab.stats.intervals import CONFIDENCE_LEVEL, Adjustment, Estimate, estimate_proportion
from evallab.stats.summation import compute_mean, sum_squares


@dataclass(frozen=True, eq=False)
class Influences:
    """Each row's influence on an estimate, and the totals by group.

    `rows` sums to 0, and its sum of squares is the estimate's variance on independent rows.
    """

    rows: Floats
    group_totals: Floats | None

    def __sub__(self, other: Self) -> Influences:
        """Return the influences on a paired difference, which has its own design effect."""
        if self.group_totals is None or other.group_totals is None:
            return Influences(self.rows - other.rows, None)
        return Influences(self.rows - other.rows, self.group_totals - other.group_totals)

    @cached_property
    def independent_variance(self) -> float:
        return sum_squares(self.rows)

    @cached_property
    def group_squares(self) -> float:
        return 0.0 if self.group_totals is None else sum_squares(self.group_totals)


def compute_jackknife_influences(leave_one_out: Floats) -> Floats:
    """Convert an estimate's value without each row to that row's influence."""
    return (compute_mean(leave_one_out) - leave_one_out) * math.sqrt(1 - 1 / len(leave_one_out))


@dataclass(frozen=True, eq=False)
class Linearization:
    """What a paired test needs from one model. It is computed once and shared by every pair."""

    estimate: Estimate  # if it has limits, they are a score interval
    influences: Influences | None  # None if there are too few rows for a variance


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """How the rows depend on each other. The default is independent rows."""

    groups: Integers | None = None  # codes from 0 to group_count - 1
    group_count: int | None = None
    min_class_group_count: int | None = None  # the fewest groups that hold any one class
    degrees_of_freedom: float = math.inf
    max_design_effect: float = 1.0  # that of a mean, if all rows of a group were identical
    variance_inflation: float = 1.0  # a known factor, in addition to the design effect

    @cached_property
    def group_sizes(self) -> Integers | None:
        return None if self.groups is None else np.bincount(self.groups)

    def sum_by_group(self, values: ArrayLike) -> Floats | None:
        if self.groups is None:
            return None
        return np.asarray(np.bincount(self.groups, np.asarray(values)), dtype=np.float64)

    def collect_influences(self, rows: Floats) -> Influences:
        return Influences(rows, self.sum_by_group(rows))

    def compute_adjustment(self, influences: Influences) -> Adjustment:
        return self.compare_squares(influences.group_squares, influences.independent_variance)

    def adjust_estimate(self, compute_influences: Callable[[], Floats]) -> Adjustment:
        """Return an estimate's adjustment. `compute_influences` runs only if there are groups."""
        if self.groups is None:
            return Adjustment(self.variance_inflation)
        return self.compute_adjustment(self.collect_influences(compute_influences()))

    def compare_squares(self, group_squares: float, row_squares: float) -> Adjustment:
        """Return the adjustment, given the sums of squared influences by group and by row."""
        if self.group_count is None:
            return Adjustment(self.variance_inflation)
        if self.group_count == 1 or not row_squares > 0:
            design_effect = self.max_design_effect  # not estimable: assume the worst
        else:
            correction = self.group_count / (self.group_count - 1)
            design_effect = max(1.0, correction * group_squares / row_squares)
        return Adjustment(
            design_effect * self.variance_inflation,
            self.degrees_of_freedom,
            max(design_effect, self.max_design_effect) * self.variance_inflation,
        )


INDEPENDENT = SamplingDesign()


def build_design(
    groups: ArrayLike | None, classes: Integers | None = None, variance_inflation: float = 1.0
) -> SamplingDesign:
    """Return the design of rows with one label each in `groups`, or of independent rows.

    `classes` holds each row's class code, or is None for a continuous target. The degrees of
    freedom are the effective number of groups in the class that has fewest, less one.
    """
    if groups is None:
        return SamplingDesign(variance_inflation=variance_inflation)
    labels = np.asarray(groups)
    if labels.ndim != 1 or (classes is not None and len(labels) != len(classes)):
        raise LabError(f"groups must have one label per row; got shape {labels.shape}.")
    if labels.dtype.kind in "fO" and any(each is None or each != each for each in labels):
        raise LabError("groups must have a label in every row; got None or NaN.")
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) == len(codes):
        return SamplingDesign(variance_inflation=variance_inflation)
    class_sizes = [sizes]
    if classes is not None:
        class_sizes = [np.bincount(codes[classes == code]) for code in np.unique(classes)]
    effective_count = min(
        count_effective_groups(int(each.sum()), int(each @ each)) for each in class_sizes
    )
    return SamplingDesign(
        codes,
        len(sizes),
        min(int(np.count_nonzero(each)) for each in class_sizes),
        max(effective_count - 1, 1.0),
        max(float(each @ each / each.sum()) for each in (sizes, *class_sizes)),
        variance_inflation,
    )


def linearize_mean(values: Floats, design: SamplingDesign) -> Linearization:
    """Linearize the mean of one value per row, such as a loss."""
    row_count, mean = len(values), compute_mean(values)
    estimate = Estimate(mean, math.nan, math.nan)
    if row_count < 2:
        return Linearization(estimate, None)
    rows = (values - mean) / math.sqrt(row_count * (row_count - 1))
    return Linearization(estimate, design.collect_influences(rows))


def estimate_share(
    mask: NDArray[np.bool_], design: SamplingDesign, confidence_level: float = CONFIDENCE_LEVEL
) -> Estimate:
    """Return the share of the rows in `mask`, with Wilson's interval."""
    adjustment = design.adjust_estimate(lambda: mask - mask.mean())
    count = int(np.count_nonzero(mask))
    return estimate_proportion(count, len(mask), adjustment, confidence_level=confidence_level)


def count_effective_groups(size_sum: float, size_squares: float) -> float:
    """Return Kish's effective number, which is below the group count if sizes are uneven."""
    return size_sum**2 / size_squares
