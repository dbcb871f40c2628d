"""The definition of a metric."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evallab.datasets.prediction_set import OutputKind
from evallab.evaluation.samples import ModelSample
from evallab.stats.intervals import Estimate
from evallab.stats.paired import Difference

PROBABILISTIC = frozenset({OutputKind.PROBABILITIES})
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class SubgroupRule:
    """When a metric is tested in a subgroup, and which difference from the others is a failure."""

    # A smaller difference is no failure, however significant. For a metric in the target's units,
    # it is a share of the subgroup's RMSE, unless `is_relative`.
    min_difference: float
    min_count: int = 10  # the rows of the class, or the groups with it, that a test needs
    class_index: int | None = None  # the one class that the metric depends on; None for all
    ideal_value: float | None = None  # needed if neither direction is better
    is_relative: bool = False  # True if min_difference is a share of the others' value
    depends_on_prevalence: bool = False  # True if even the true risks' value depends on it

    def select_count(self, class_counts: Sequence[int]) -> int:
        """Return the class count that limits the metric's precision."""
        return min(class_counts) if self.class_index is None else class_counts[self.class_index]


@dataclass(frozen=True)
class Metric:
    key: str  # in results.json
    label: str  # as a heading
    description: str
    estimate: Callable[[ModelSample], Estimate]  # the value and its confidence interval
    output_kinds: frozenset[OutputKind] = frozenset(OutputKind)  # undefined for any other kind
    greater_is_better: bool | None = True  # None if neither direction is better
    bounds: tuple[float, float] = (0, 1)
    chance_value: float = math.nan  # NaN if it depends on the data
    compare: Callable[[ModelSample, ModelSample], Difference] | None = None  # the paired test
    advantage: str = "does better"  # completes "Prefer A: it ... than B"
    is_proper_noun: bool = False
    subgroup_rule: SubgroupRule | None = None  # None if subgroups are not tested on it
    unit_power: int = 0  # 1 if it is in the target's units, and 2 if in their square

    @property
    def inline_label(self) -> str:
        """Return the label as it is written inside a sentence."""
        return self.label if self.is_proper_noun else self.label[0].lower() + self.label[1:]
