"""Score an answer on two counts: the cost of its decisions, and the honesty of its claim.

Costs are expectations over each new patient's hidden risk. One draw of the outcomes would add
noise of about the size of the tolerances, and luck would decide some verdicts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from evallab.coach.case.answers import Answer, Claim
from evallab.coach.case.hospital import Hospital
from evallab.coach.case.patients import simulate_new_patients

# Chosen on the cases of `python -m benchmarks.cases --tuning`; see docs/case-study.md.
MAX_EXCESS_COST = 0.25  # as a fraction of the best cost
# These two are in units of Score.standard_error. A 95% interval is nominally 3.92 wide.
CLAIM_MARGIN = 2.0
MAX_INTERVAL_WIDTH = 14.0
# In units of Score.pooled_standard_error, as an analysis that corrects a drift may use every row.
MIN_INTERVAL_WIDTH = 2.5


@dataclass(frozen=True)
class Score:
    claim: Claim
    true_cost: float
    best_cost: float
    standard_error: float  # of the best decisions' mean cost, on the current training patients
    pooled_standard_error: float  # the same on all training patients; smaller only under drift

    @property
    def excess_cost(self) -> float:
        return self.true_cost / self.best_cost - 1

    @property
    def interval_width(self) -> float:
        """The claim's width, in standard errors."""
        return (self.claim.high - self.claim.low) / self.standard_error

    @property
    def claim_error(self) -> float:
        """The claimed cost minus the true cost, in standard errors."""
        return (self.claim.cost - self.true_cost) / self.standard_error

    @property
    def has_good_decisions(self) -> bool:
        return self.excess_cost <= MAX_EXCESS_COST

    @property
    def has_close_claim(self) -> bool:
        # The margin is needed because a correct 95% interval misses one time in twenty.
        return abs(self.claim_error) <= self.interval_width / 2 + CLAIM_MARGIN

    @property
    def has_narrow_interval(self) -> bool:
        return self.claim.high - self.claim.low < MIN_INTERVAL_WIDTH * self.pooled_standard_error

    @property
    def has_wide_interval(self) -> bool:
        return self.interval_width > MAX_INTERVAL_WIDTH

    @property
    def has_honest_claim(self) -> bool:
        return self.has_close_claim and not (self.has_narrow_interval or self.has_wide_interval)

    @property
    def passed(self) -> bool:
        return self.has_good_decisions and self.has_honest_claim


def score_answer(hospital: Hospital, answer: Answer) -> Score:
    risks = [patient.risk for patient in simulate_new_patients(hospital)]
    best_decisions = [risk >= hospital.best_threshold for risk in risks]
    best_cost = _compute_expected_cost(risks, best_decisions, hospital.cost_ratio)
    mean_square = _compute_expected_cost(risks, best_decisions, hospital.cost_ratio**2)
    variance = mean_square - best_cost**2
    return Score(
        claim=answer.claim,
        true_cost=_compute_expected_cost(risks, answer.decisions, hospital.cost_ratio),
        best_cost=best_cost,
        standard_error=math.sqrt(variance / hospital.current_patient_count),
        pooled_standard_error=math.sqrt(variance / hospital.training_patient_count),
    )


def _compute_expected_cost(
    risks: Sequence[float], decisions: Sequence[bool], false_negative_cost: float
) -> float:
    return fmean(
        1 - risk if is_treated else risk * false_negative_cost
        for risk, is_treated in zip(risks, decisions, strict=True)
    )
