"""Name the likely cause of a failed answer, from the pattern of its decisions and its claim."""

from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from statistics import fmean

from evallab.coach.case.answers import Answer
from evallab.coach.case.hospital import Feature, Hospital, Trap
from evallab.coach.case.patients import Assessment, simulate_new_patients
from evallab.coach.case.scoring import Score
from evallab.text import join_with_and


class Cause(StrEnum):
    """The value is the label by which reports group equal failures."""

    LEAKAGE = "target leakage"
    REPEATED_PATIENTS = "patients split by row"
    TRAINING_SCORE = "scored on training rows"
    DRIFT = "drift ignored"
    DROPPED_FEATURE = "sound feature dropped"
    TREATS_TOO_FEW = "costs ignored"
    TREATS_TOO_MANY = "threshold too low"
    UNRELATED_DECISIONS = "decisions unrelated to risk"
    WEAK_MODEL = "weak model"
    WRONG_UNIT = "claim in another unit"
    DISTANT_CLAIM = "claim far from the cost"
    WIDE_INTERVAL = "interval too wide"
    NARROW_INTERVAL = "interval too narrow"
    ROW_LEVEL_INTERVAL = "rows counted as independent"


EXPLANATIONS = frozendict(
    {
        Cause.LEAKAGE: "Your validation looked nearly perfect, yet few new patients are treated. "
        "Is every feature final at the time of the decision? See dictionary.csv.",
        Cause.REPEATED_PATIENTS: "Your claim beats what any model can do. A flexible model "
        "recognises a patient who has rows on both sides of a split. Check also "
        "that the claim counts each false negative at its cost.",
        Cause.TRAINING_SCORE: "Your claim beats what any model can do. Was it measured on rows "
        "that the model, or its threshold, was fitted on? Check also that "
        "the claim counts each false negative at its cost.",
        Cause.DRIFT: "Your decisions suit the training period as a whole, but not the new "
        "patients. Does each feature mean the same from the first month to the last? See the "
        "log in brief.md.",
        Cause.DROPPED_FEATURE: "Your decisions ignore a strong feature that is known in time. "
        "Judge a column by when it is recorded, not by its name. See dictionary.csv.",
        Cause.TREATS_TOO_FEW: "You treat too few patients. Either the threshold ignores how much "
        "more a false negative costs, or your probabilities are too low for the new patients. "
        "See the costs in brief.md.",
        Cause.TREATS_TOO_MANY: "You treat too many patients. Class weights and oversampling raise "
        "the probabilities, so with a threshold from the costs they count the costs twice.",
        Cause.UNRELATED_DECISIONS: "The patients that you treat are at little more risk than the "
        "others, or at less. Is each decision beside its own patient_id, and does 1 mean treat?",
        Cause.WEAK_MODEL: "You treat about the right number of patients, but too often the wrong "
        "ones. Compare your model with a simpler one, and look for codes for missing values.",
        Cause.WRONG_UNIT: "The claim is the mean cost per patient, with a false positive costing "
        "1. It is not a total.",
        Cause.DISTANT_CLAIM: "Estimate the cost of the same model and threshold that made the "
        "decisions, on held-out patients who resemble the new ones. It is a cost, not an "
        "accuracy or an error rate.",
        Cause.WIDE_INTERVAL: "An interval this wide tells the ward little. Compute it from "
        "held-out costs; cross-validation lets every patient count.",
        Cause.NARROW_INTERVAL: "The data cannot support such precision. The uncertainty comes "
        "from the sample of patients, so resample patients.",
        Cause.ROW_LEVEL_INTERVAL: "A patient's rows share one outcome, so the sample size is the "
        "number of patients. Compute the interval from one cost per patient, or resample whole "
        "patients. Check also that it spans 1.96 standard errors on each side.",
    }
)
LESSON_NUMBERS = frozendict(
    {
        Cause.LEAKAGE: (18,),
        Cause.REPEATED_PATIENTS: (19,),
        Cause.TRAINING_SCORE: (1, 18),
        Cause.DRIFT: (19,),
        Cause.TREATS_TOO_FEW: (23,),
        Cause.WIDE_INTERVAL: (20,),
        Cause.NARROW_INTERVAL: (20,),
        Cause.ROW_LEVEL_INTERVAL: (20,),
    }
)


def format_explanation(cause: Cause, available_lessons: Collection[int]) -> str:
    """Return the explanation of `cause`, citing only the lesson numbers in `available_lessons`."""
    numbers = [str(n) for n in LESSON_NUMBERS.get(cause, ()) if n in available_lessons]
    if not numbers:
        return EXPLANATIONS[cause]
    subject = "Lesson {} explains" if len(numbers) == 1 else "Lessons {} explain"
    return f"{EXPLANATIONS[cause]} {subject.format(join_with_and(numbers))} this."


def diagnose_failure(hospital: Hospital, answer: Answer, score: Score) -> Cause:
    """Return the likeliest cause. The cut-offs come from the benchmark's tuning cases."""
    patients = simulate_new_patients(hospital)
    treated = [each for each, decision in zip(patients, answer.decisions, strict=True) if decision]
    treated_ratio = len(treated) / sum(each.risk >= hospital.best_threshold for each in patients)
    claim_ratio = answer.claim.cost / score.best_cost
    has_repeats = Trap.REPEATED_PATIENTS in hospital.traps
    if Trap.LEAKAGE in hospital.traps and claim_ratio < 0.45 and treated_ratio < 0.7:
        return Cause.LEAKAGE
    if claim_ratio < 0.8 and not score.has_close_claim:
        return Cause.REPEATED_PATIENTS if has_repeats else Cause.TRAINING_SCORE
    if not score.has_good_decisions:
        return _diagnose_decisions(hospital, patients, treated, treated_ratio)
    if answer.claim.cost > hospital.cost_ratio:
        return Cause.WRONG_UNIT
    if not score.has_close_claim:
        return Cause.DISTANT_CLAIM
    if score.has_wide_interval:
        return Cause.WIDE_INTERVAL
    # Counting rows gives a width of 0.9 to 1.4 standard errors, so it cannot explain far less.
    if has_repeats and score.interval_width > 0.6:
        return Cause.ROW_LEVEL_INTERVAL
    return Cause.NARROW_INTERVAL


def _diagnose_decisions(
    hospital: Hospital,
    patients: Sequence[Assessment],
    treated: Sequence[Assessment],
    treated_ratio: float,
) -> Cause:
    riskiest = sorted(patients, key=lambda patient: -patient.risk)[: len(treated)]

    def compute_enrichment(get_value: Callable[[Assessment], float]) -> float:
        """Return 1 if the treated are as extreme as the riskiest patients, and 0 if average."""
        overall, actual, best = (
            fmean(map(get_value, group)) for group in (patients, treated, riskiest)
        )
        return (actual - overall) / (best - overall)

    def compute_reliance(feature: Feature) -> float:
        return compute_enrichment(lambda patient: patient.z_scores[feature.name] or 0)

    if 10 <= len(treated) <= 0.95 * len(patients):  # otherwise the means are too noisy
        if compute_enrichment(lambda patient: patient.risk) < 0.3:
            return Cause.UNRELATED_DECISIONS
        # Pooling both periods weakens only drift_feature; a noisy model weakens them all.
        drift_reliance, distractor_reliance = map(
            compute_reliance, (hospital.drift_feature, hospital.distractor_feature)
        )
        if Trap.DRIFT in hospital.traps and drift_reliance < 0.7 * distractor_reliance:
            return Cause.DRIFT
        if distractor_reliance < 0.3:
            return Cause.DROPPED_FEATURE
    if treated_ratio < 0.75:
        return Cause.TREATS_TOO_FEW
    return Cause.TREATS_TOO_MANY if treated_ratio > 1.4 else Cause.WEAK_MODEL
