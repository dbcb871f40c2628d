"""Count rows by cell, as in a confusion matrix, for intervals that allow for their design."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evallab.arrays import Floats, Integers
from evallab.stats.design import INDEPENDENT, SamplingDesign, count_effective_groups
from evallab.stats.intervals import CONFIDENCE_LEVEL, Adjustment, Estimate, estimate_proportion


@dataclass(frozen=True, eq=False)
class CellTable:
    """Rows counted by cell, as in a confusion matrix. Rows of one cell have equal influence.

    After one pass over the rows, the adjustment of any function of the counts takes constant time.
    """

    counts: Floats
    cross_products: Floats  # the sum over groups of the outer product of their cell counts
    design: SamplingDesign

    def compute_adjustment(self, cell_influences: Floats) -> Adjustment:
        return self.design.compare_squares(
            float(cell_influences @ self.cross_products @ cell_influences),
            float(self.counts @ cell_influences**2),
        )

    def adjust_ratio(self, numerator: ArrayLike, denominator: ArrayLike) -> Adjustment:
        """Return the adjustment of a proportion, given 0/1 masks of the cells in its two counts.

        Only the groups that contribute to the denominator count towards the degrees of freedom.
        """
        successes, trials = np.asarray(numerator), np.asarray(denominator)
        trial_count = float(self.counts @ trials)
        if self.design.groups is None or not trial_count:
            return Adjustment(self.design.variance_inflation)
        size_squares = float(trials @ self.cross_products @ trials)
        effective_count = count_effective_groups(trial_count, size_squares)
        design = SamplingDesign(
            group_count=self.design.group_count,
            degrees_of_freedom=max(effective_count - 1, 1.0),
            max_design_effect=size_squares / trial_count,
            variance_inflation=self.design.variance_inflation,
        )
        influences = successes - trials * (self.counts @ successes / trial_count)
        return CellTable(self.counts, self.cross_products, design).compute_adjustment(influences)


def tabulate_cells(cells: Integers, cell_count: int, design: SamplingDesign) -> CellTable:
    """Count the rows by their cell index, which is from 0 to `cell_count - 1`."""
    if design.groups is None or design.group_count is None:
        return build_cell_table(np.bincount(cells, minlength=cell_count), design)
    size = design.group_count * cell_count
    flat_counts = np.bincount(design.groups * cell_count + cells, minlength=size)
    by_group = flat_counts.reshape(-1, cell_count).astype(np.float64)
    cross_products = by_group.T @ by_group
    return CellTable(np.bincount(cells, minlength=cell_count) * 1.0, cross_products, design)


def build_cell_table(counts: ArrayLike, design: SamplingDesign = INDEPENDENT) -> CellTable:
    """Return the table of rows that are not grouped, from its counts."""
    cell_counts = np.asarray(counts, dtype=np.float64)
    return CellTable(cell_counts, np.diag(cell_counts), design)


def estimate_cell_ratio(
    table: CellTable,
    numerator: Floats,
    denominator: Floats,
    *,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> Estimate:
    """Return the fraction of the rows in the `denominator` cells that are in `numerator` cells."""
    return estimate_proportion(
        float(table.counts @ numerator),
        float(table.counts @ denominator),
        table.adjust_ratio(numerator, denominator),
        confidence_level=confidence_level,
    )
