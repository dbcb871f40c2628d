"""Draw the hidden parameters of a case: its columns, coefficients, costs and traps."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from evallab.coach.case.sampling import Sampler

TRAINING_DAYS = 730
NEW_PATIENT_DAYS = 180
AT_ASSESSMENT = "At the assessment"  # such a feature is measured again in each row of a patient


class Trap(Enum):
    LEAKAGE = auto()
    REPEATED_PATIENTS = auto()
    DRIFT = auto()
    RARE_OUTCOME = auto()


@dataclass(frozen=True)
class Feature:
    """A numeric column. `coefficient` is the change in log odds per standard deviation."""

    name: str
    description: str
    mean: float
    standard_deviation: float
    decimals: int
    coefficient: float = 1.0
    recorded: str = AT_ASSESSMENT
    missing_rate: float = 0.0
    missing_code: str = ""


@dataclass(frozen=True)
class Hospital:
    seed: str
    traps: frozenset[Trap]
    cost_ratio: int  # the cost of a false negative; a false positive costs 1
    intercept: float
    features: tuple[Feature, ...]
    drift_feature: Feature  # the strongest laboratory value, which drifts under Trap.DRIFT
    distractor_feature: Feature  # named like a leak, but known in time, and predictive
    leak_feature: Feature  # the leak under Trap.LEAKAGE; otherwise sound and uninformative
    leak_shift: float  # in standard deviations, for training patients with the outcome
    drift_shift: float  # in standard deviations, from `drift_day` on
    drift_day: int
    events: tuple[tuple[int, str], ...]  # (day, description), for the brief
    current_patient_count: int  # the training patients who are distributed like the new ones

    @property
    def best_threshold(self) -> float:
        return 1 / (1 + self.cost_ratio)

    @property
    def training_patient_count(self) -> int:
        """The current patients, and those before any drift."""
        current_days = TRAINING_DAYS - self.drift_day * (Trap.DRIFT in self.traps)
        return self.current_patient_count * TRAINING_DAYS // current_days


# The coefficient of a template holds only its sign.
LABORATORY_VALUES = (
    Feature("albumin", "Serum albumin, g/L", 38, 3.5, 1, -1),
    Feature("bicarbonate", "Serum bicarbonate, mmol/L", 24, 2.2, 1, -1),
    Feature("calcium", "Serum calcium, mmol/L", 2.3, 0.11, 2, -1),
    Feature("creatinine", "Serum creatinine, micromol/L", 98, 11, 0),
    Feature("glucose", "Blood glucose, mmol/L", 7.1, 0.8, 1),
    Feature("haemoglobin", "Haemoglobin, g/L", 128, 11, 0, -1),
    Feature("potassium", "Serum potassium, mmol/L", 4.4, 0.35, 2),
    Feature("sodium", "Serum sodium, mmol/L", 137, 3, 1, -1),
    Feature("urea", "Serum urea, mmol/L", 7.4, 0.9, 1),
)
CARE_TOTALS = (
    Feature("antibiotic_grams", "Antibiotics given, g", 9, 2, 1),
    Feature("imaging_minutes", "Time in imaging, minutes", 55, 12, 0),
    Feature("infusion_litres", "Intravenous fluids given, L", 5, 1.1, 1),
    Feature("nursing_hours", "One-to-one nursing, hours", 14, 3, 1),
    Feature("specialist_minutes", "Time with a specialist, minutes", 80, 18, 0),
    Feature("treatment_bill", "Amount billed for treatment", 2400, 520, 0),
)
RECORDED_BEFORE = (
    "Copied from the previous stay, at admission",
    "Total over the year that ends at admission",
    "Taken from the referral letter",
)
RECORDED_AFTER = (
    "Running total for this stay, last updated at discharge",
    "Total for this stay so far; the billing office overwrites it at discharge",
    "Summed over this stay, up to the day of the export",
)


def draw_hospital(seed: str) -> Hospital:
    sampler = Sampler(seed, "hospital")
    traps = frozenset(sampler.draw_permutation(Trap)[: sampler.draw_integer(2, 3)])
    is_rare = Trap.RARE_OUTCOME in traps
    laboratory_values = _draw_laboratory_values(sampler)
    drift_feature = laboratory_values[0]
    distractor_feature, leak_feature = _draw_care_totals(sampler, Trap.LEAKAGE in traps)
    age = Feature("age", "Age, years", 62, 10, 0, sampler.draw_uniform(0.2, 0.5), "At admission")
    features = (
        age,
        *sampler.draw_permutation([*laboratory_values, distractor_feature, leak_feature]),
    )

    prevalence = sampler.draw_uniform(*((0.05, 0.07) if is_rare else (0.15, 0.2)))
    # The logistic-normal approximation of Zeger, Liang and Albert (1988).
    attenuation = math.sqrt(1 + 0.346 * sum(feature.coefficient**2 for feature in features))
    drift_day, other_day = sampler.draw_integer(330, 390), sampler.draw_integer(120, 600)
    changes = {drift_day: drift_feature, other_day - (other_day == drift_day): laboratory_values[1]}
    events = [
        (day, f"The laboratory replaced its {feature.name} analyser.")
        for day, feature in changes.items()
    ]
    events.append((sampler.draw_integer(60, 660), "The ward moved to a new building."))
    return Hospital(
        seed=seed,
        traps=traps,
        cost_ratio=sampler.draw_integer(*((14, 20) if is_rare else (6, 9))),
        intercept=attenuation * math.log(prevalence / (1 - prevalence)),
        features=features,
        drift_feature=drift_feature,
        distractor_feature=distractor_feature,
        leak_feature=leak_feature,
        leak_shift=sampler.draw_uniform(3.5, 5) * (Trap.LEAKAGE in traps),
        drift_shift=-math.copysign(sampler.draw_uniform(2.5, 3.5), drift_feature.coefficient)
        * (Trap.DRIFT in traps),
        drift_day=drift_day,
        events=tuple(sorted(events)),
        current_patient_count=3000 if is_rare else 1500,
    )


def _draw_laboratory_values(sampler: Sampler) -> list[Feature]:
    """Return four values, strongest first. The two weakest have missing cells."""
    strengths = ((1.9, 2.3), (0.5, 0.8), (0.2, 0.4), (0, 0.2))
    first, second, third, fourth = (
        replace(template, coefficient=template.coefficient * sampler.draw_uniform(*strength))
        for template, strength in zip(
            sampler.draw_permutation(LABORATORY_VALUES), strengths, strict=False
        )
    )
    return [
        first,
        second,
        replace(third, missing_rate=0.04, missing_code="-99"),
        replace(fourth, missing_rate=0.1),
    ]


def _draw_care_totals(sampler: Sampler, has_leak: bool) -> tuple[Feature, Feature]:
    """Return (distractor_feature, leak_feature). Only `recorded` tells a leak apart."""
    distractor_feature, leak_feature, *_ = sampler.draw_permutation(CARE_TOTALS)
    before, after = map(sampler.draw_permutation, (RECORDED_BEFORE, RECORDED_AFTER))
    return (
        replace(
            distractor_feature, coefficient=sampler.draw_uniform(1.35, 1.6), recorded=before[0]
        ),
        replace(leak_feature, coefficient=0, recorded=after[0] if has_leak else before[1]),
    )
