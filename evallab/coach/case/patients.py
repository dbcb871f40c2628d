"""Simulate a hospital's training rows, and its new patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from evallab.coach.case.hospital import (
    AT_ASSESSMENT,
    NEW_PATIENT_DAYS,
    TRAINING_DAYS,
    Feature,
    Hospital,
    Trap,
)
from evallab.coach.case.sampling import Sampler

NEW_PATIENT_COUNT = 1000
# Under Trap.REPEATED_PATIENTS. Their mean is the design effect, which must be large enough that an
# interval over the rows after a drift is narrower than scoring.MIN_INTERVAL_WIDTH allows.
ASSESSMENTS_PER_PATIENT = (7, 9)
REPEAT_NOISE = 0.05  # between one patient's assessments, in standard deviations
MISSING_OUTCOME_RATE = 0.01


@dataclass(frozen=True)
class Assessment:
    """One row of a table."""

    patient_number: int
    day: int
    z_scores: dict[str, float | None]  # by feature name, as recorded; None if missing
    sex: str
    clinician_number: int
    risk: float  # the true probability of the outcome, given the recorded values
    outcome: bool | None = None


@lru_cache(maxsize=4)  # scoring and diagnosis both need them
def simulate_new_patients(hospital: Hospital) -> Sequence[Assessment]:
    sampler = Sampler(hospital.seed, "new patients")
    days = _draw_days(sampler, NEW_PATIENT_COUNT, TRAINING_DAYS + 7, NEW_PATIENT_DAYS)
    return [
        _apply_drift(hospital, _draw_patient(hospital, sampler, number, day))
        for number, day in enumerate(days, 1)
    ]


def simulate_training_rows(hospital: Hospital) -> list[Assessment]:
    """Return the training rows in date order. Patient numbers follow those of the new patients."""
    sampler = Sampler(hospital.seed, "training")
    days, rows = _draw_days(sampler, hospital.training_patient_count, 0, TRAINING_DAYS), []
    for number, day in enumerate(days, NEW_PATIENT_COUNT + 1):
        patient = _draw_patient(hospital, sampler, number, day)
        outcome = sampler.draw_boolean(patient.risk)
        if outcome:
            patient = _shift_feature(patient, hospital.leak_feature, hospital.leak_shift)
        if not sampler.draw_boolean(MISSING_OUTCOME_RATE):
            patient = replace(patient, outcome=outcome)
        rows.append(patient)
        if Trap.REPEATED_PATIENTS in hospital.traps:
            delays = range(1, sampler.draw_integer(*ASSESSMENTS_PER_PATIENT))
            rows += [_repeat_assessment(hospital, sampler, patient, delay) for delay in delays]
    return sorted((_apply_drift(hospital, row) for row in rows), key=lambda row: row.day)


def _draw_days(sampler: Sampler, count: int, first_day: int, day_count: int) -> list[int]:
    return sorted(first_day + sampler.draw_integer(0, day_count - 1) for _ in range(count))


def _draw_patient(hospital: Hospital, sampler: Sampler, number: int, day: int) -> Assessment:
    z_scores: dict[str, float | None] = {}
    log_odds = hospital.intercept
    for feature in hospital.features:
        # A missing value adds nothing to the risk, so the best decisions need only the table.
        if feature.missing_rate and sampler.draw_boolean(feature.missing_rate):
            z_scores[feature.name] = None
        else:
            # Clipped, so that no recorded value is negative.
            z_scores[feature.name] = z_score = max(-4.0, min(sampler.draw_normal(), 4.0))
            log_odds += feature.coefficient * z_score
    sex = "FFFfMMMm"[sampler.draw_integer(0, 7)]
    risk = 1 / (1 + math.exp(-log_odds))
    return Assessment(number, day, z_scores, sex, sampler.draw_integer(1, 8), risk)


def _repeat_assessment(
    hospital: Hospital, sampler: Sampler, patient: Assessment, delay_days: int
) -> Assessment:
    z_scores = dict(patient.z_scores)
    for feature in hospital.features:
        z_score = z_scores[feature.name]
        if feature.recorded == AT_ASSESSMENT and z_score is not None:
            z_scores[feature.name] = z_score + REPEAT_NOISE * sampler.draw_normal()
    return replace(patient, day=patient.day + delay_days, z_scores=z_scores)


def _apply_drift(hospital: Hospital, row: Assessment) -> Assessment:
    if row.day < hospital.drift_day:
        return row
    return _shift_feature(row, hospital.drift_feature, hospital.drift_shift)


def _shift_feature(row: Assessment, feature: Feature, shift: float) -> Assessment:
    z_score = row.z_scores[feature.name]
    if z_score is None or not shift:
        return row
    return replace(row, z_scores=row.z_scores | {feature.name: z_score + shift})
