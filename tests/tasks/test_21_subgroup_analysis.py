"""Task 21's check. Any interval of about the right width passes, and any way to reweight."""

from types import SimpleNamespace

import numpy as np

from evallab.coach.checks import (
    Mistake,
    Symptom,
    UnexplainedFailure,
    assert_no_symptoms,
    compare,
    require_numbers,
)
from evallab.coach.values import describe_shape
from evallab.learner import Clinic
from evallab.stats.intervals import estimate_proportion
from subgroup_analysis import estimate_clinic_value, report_clinic_value

TITLE = "Subgroup analysis"
SCRIPT = "electives/subgroup_analysis.py"
HINTS = (
    "estimate_recalls\n"
    "  An overall recall can hide a small group that the model fails.\n\n"
    "estimate_clinic_value\n"
    "  Compare its prevalence with the hospital's. Which rates are computed among the ill "
    "alone, or among the healthy alone?",
    "estimate_recalls\n"
    "  (y_true == 1) & (age == band) selects the ill patients of one band.\n\n"
    "estimate_clinic_value\n"
    "  True positives per patient are its prevalence times the study's recall. False "
    "positives follow likewise, from the false positive rate.",
    "# estimate_recalls\n"
    "for band in np.unique(age):\n"
    "    flags = y_pred[(...) & (...)]\n"
    "    # then the value and the interval, as in report_recalls\n\n"
    "# estimate_clinic_value\n"
    "prevalence = clinic.positive_count / clinic.patient_count\n"
    "tp = prevalence * np.mean(y_prob[y_true == 1] >= threshold)\n"
    "fp = ... * np.mean(...)",
)

RECALL_SYMPTOMS = [
    Symptom(
        "subgroups pooled",
        "Age {observed.band} gets the overall recall, {observed.value:.3f}, but the model finds "
        "{observed.tp} of its {observed.ill_count} ill patients. The larger subgroups hide that.",
        lambda observed: observed.is_pooled,
        has_many_causes=False,
    ),
    Symptom(
        "not among the ill",
        "For age {observed.band}, {observed.value:.3f} is the fraction of all the band's patients "
        "who are flagged. Recall is a fraction of its ill patients alone.",
        lambda observed: observed.is_flagged_fraction,
    ),
    Symptom(
        "not the recall",
        "In the check's band {observed.band}, the model finds {observed.tp} of "
        "{observed.ill_count} ill patients, but the first of your (recall, low, high) is "
        "{observed.value:.3f}.",
        lambda observed: abs(observed.value - observed.tp / observed.ill_count) > 0.001,
    ),
    Symptom(
        "interval excludes the recall",
        "For age {observed.band}, the recall {observed.value:.3f} is not between your low, "
        "{observed.low:.3f}, and your high, {observed.high:.3f}.",
        # Jeffreys' interval ends just below 1 when every ill patient is found.
        lambda observed: not observed.low - 0.001 <= observed.value <= observed.high + 0.001,
    ),
    Symptom(
        "interval of zero width",
        "Finding {observed.tp} of {observed.ill_count} ill patients does not make a recall "
        "certain, but your interval has no width. The normal approximation and the bootstrap both "
        "fail at 0 and 1, and Wilson's interval does not.",
        lambda observed: observed.width < 0.01,
        has_many_causes=False,
    ),
    Symptom(
        "too narrow",
        "For {observed.tp} of {observed.ill_count} ill patients, {observed.low:.3f} to "
        "{observed.high:.3f} is too narrow for 95%.",
        lambda observed: observed.width < observed.min_width,
    ),
    Symptom(
        "too wide",
        "For {observed.tp} of {observed.ill_count} ill patients, {observed.low:.3f} to "
        "{observed.high:.3f} is wider than a 95% interval need be.",
        lambda observed: observed.width > observed.max_width,
    ),
]


def check_estimate_recalls(gap, rng):
    gap.max_edits = 600
    # (true positives, ill patients). Each band also has three times as many healthy patients.
    counts = {
        "75+": (int(rng.integers(12, 20)), 40),
        "40-74": (int(rng.integers(125, 135)), 150),
        "18-39": (12, 12),
        "0-17": (0, 12),
    }
    rows = [
        (index < ill_count, index < tp or index % 7 == 0 < index - ill_count, band)
        for band, (tp, ill_count) in counts.items()
        for index in range(4 * ill_count)
    ]
    order = rng.permutation(len(rows))
    y_true, y_pred, age = (np.array(column)[order] for column in zip(*rows, strict=True))
    result = gap(y_true=y_true.astype(int), y_pred=y_pred.astype(int), age=age)
    if not isinstance(result, dict) or counts.keys() - result.keys():
        raise UnexplainedFailure(
            "wrong shape",
            f"estimate_recalls should return a dictionary with the bands in `age` as keys, here "
            f"{', '.join(counts)}. Yours is {describe_shape(result)}.",
        )
    requirement = "Each band's entry should be (value, low, high)"
    entries = {band: require_numbers(result[band], (3,), requirement) for band in counts}
    # A cause is named only if every band shows it: one band can match by chance.
    values = [entries[band][0] for band in counts]
    is_pooled = np.allclose(values, y_pred[y_true].mean(), atol=0.001)
    is_flagged_fraction = np.allclose(values, [y_pred[age == b].mean() for b in counts], atol=0.001)
    for band, (tp, ill_count) in counts.items():
        value, low, high = entries[band]
        wilson = estimate_proportion(tp, ill_count)
        # At a recall of 0 or 1 the sound methods differ most: Jeffreys has 0.76 of Wilson's width.
        min_width, max_width = (0.7, 1.4) if tp in (0, ill_count) else (0.9, 1.2)
        observed = SimpleNamespace(
            band=band,
            tp=tp,
            ill_count=ill_count,
            is_pooled=is_pooled,
            is_flagged_fraction=is_flagged_fraction,
            value=value,
            low=low,
            high=high,
            width=(high - low) / (wilson.high - wilson.low),
            min_width=min_width,
            max_width=max_width,
        )
        assert_no_symptoms(observed, RECALL_SYMPTOMS)


def restate_with(compute_weights):
    """Return estimate_clinic_value with other weights for recall and the false positive rate."""

    def implementation(y_true, y_prob, threshold, clinic):
        rates = [np.mean(y_prob[y_true == label] >= threshold) for label in (1, 0)]
        prevalence = clinic.positive_count / clinic.patient_count
        tp, fp = np.multiply(rates, compute_weights(prevalence, y_true.mean()))
        return tp / (tp + fp), tp - fp * threshold / (1 - threshold)

    return implementation


CLINIC_MISTAKES = [
    Mistake(
        "prevalence ignored",
        "These are the hospital's results. The clinic has another prevalence, which changes how "
        "many true and false positives there are per patient.",
        report_clinic_value,
    ),
    Mistake(
        "net benefit not restated",
        "The precision is the clinic's, but the net benefit is still the hospital's.",
        lambda *arguments: (
            estimate_clinic_value(*arguments)[0],
            report_clinic_value(*arguments)[1],
        ),
    ),
    Mistake(
        "false positives not restated",
        "True positives follow the clinic's prevalence, but false positives do not. The share of "
        "healthy patients changes too.",
        restate_with(lambda prevalence, study_prevalence: (prevalence, 1 - study_prevalence)),
    ),
    Mistake(
        "false positive rate per patient",
        "The false positive rate is per healthy patient. Multiply it by the clinic's share of "
        "healthy patients.",
        restate_with(lambda prevalence, _: (prevalence, 1)),
    ),
    Mistake(
        "both prevalences applied",
        "The report's tp and fp are fractions of all the hospital's patients, so they already "
        "include its prevalence. Start from rates among the ill alone, and the healthy alone.",
        restate_with(
            lambda prevalence, study_prevalence: (
                prevalence * study_prevalence,
                (1 - prevalence) * (1 - study_prevalence),
            )
        ),
    ),
    Mistake(
        "count for prevalence",
        "These are the results for clinic.positive_count as the prevalence. That is a count: the "
        "prevalence is its fraction of clinic.patient_count.",
        lambda *arguments: estimate_clinic_value(
            *arguments[:3], Clinic(1, arguments[3].positive_count)
        ),
    ),
    Mistake(
        "results swapped",
        "Precision comes first, and net benefit second.",
        lambda *arguments: estimate_clinic_value(*arguments)[::-1],
    ),
]


def check_estimate_clinic_value(gap, rng):
    y_true = np.repeat([1, 0], [4, 6])
    y_prob = np.array([0.9, 0.6, 0.2, 0.1, 0.7, 0.2, 0.1, 0.1, 0.05, 0.05])
    cases = [
        {"y_true": y_true, "y_prob": y_prob, "threshold": threshold, "clinic": clinic}
        for threshold, clinic in [
            (0.2, Clinic(1000, 50)),
            (0.5, Clinic(1000, int(rng.integers(600, 800)))),
            (0.1, Clinic(2450, 500)),
        ]
    ]

    def is_within_tolerance(actual, expected, _):
        """Allow the noise of resampling the study to the clinic's prevalence."""
        return np.shape(actual) == (2,) and np.allclose(actual, expected, rtol=0, atol=0.015)

    compare(
        gap,
        estimate_clinic_value,
        cases,
        CLINIC_MISTAKES,
        agree=is_within_tolerance,
        parts=("precision", "net benefit"),
    )
