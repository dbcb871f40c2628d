"""The parameters of an evaluation. This module imports no scientific library."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

from evallab.errors import LabError
from evallab.parameters import (
    DEFAULT_SEED,
    UseCase,
    format_parameter,
    validate_choice,
    validate_fraction,
    validate_seed,
    validate_threshold,
)
lazy from evallab.arrays import Labels

MIN_COST_RATIO = 1e-6
MIN_USEFUL_DIFFERENCE = 1e-12


@dataclass(frozen=True)
class EvaluationSettings:
    use_case: str = UseCase.BALANCED
    threshold: float | Mapping[str, float] | None = None  # as the user gave it
    prevalence: float | None = None  # in the population where the model will be used
    goal: float | None = None  # what the thresholds were selected for, if models were trained
    seed: int = DEFAULT_SEED
    cost_ratio: float | None = None  # the cost of a false negative, in false positives
    by: tuple[str, ...] = ()  # the columns of PredictionSet.other_columns that define subgroups
    useful_difference: float | None = None  # the smallest that matters, in the deciding metric

    def __post_init__(self) -> None:
        validate_choice("use_case", self.use_case, UseCase)
        validate_threshold(self.threshold)
        validate_seed(self.seed)
        if self.cost_ratio is not None:
            _validate_cost_ratio(self.cost_ratio)
        if self.useful_difference is not None:
            _validate_useful_difference(self.useful_difference)
        if self.prevalence is not None:
            validate_fraction("prevalence", self.prevalence)

    def get_prevalence(self, y_true: Labels) -> float:
        """Return `prevalence`, or else the share of positives in `y_true`."""
        return self.prevalence or float(y_true.mean())


def _validate_cost_ratio(cost_ratio: object) -> None:
    if isinstance(cost_ratio, bool) or not (
        isinstance(cost_ratio, Real) and MIN_COST_RATIO <= float(cost_ratio) <= 1 / MIN_COST_RATIO
    ):
        raise LabError(
            f"{format_parameter('cost_ratio')} must be a number from {MIN_COST_RATIO:g} to "
            f"{1 / MIN_COST_RATIO:g}, such as 20 if one missed case is as costly as 20 false "
            f"alarms, not {cost_ratio!r}."
        )


def _validate_useful_difference(value: object) -> None:
    if not (isinstance(value, Real) and MIN_USEFUL_DIFFERENCE <= float(value) < math.inf):
        raise LabError(
            f"{format_parameter('useful_difference')} must be a finite number of at least "
            f"{MIN_USEFUL_DIFFERENCE:g}, such as 0.02, not {value!r}."
        )
