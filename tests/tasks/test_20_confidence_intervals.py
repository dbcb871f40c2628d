"""Task 20's check. It measures an interval's width and an estimate's bias, whatever the method."""

from types import SimpleNamespace

import numpy as np

from evallab.coach.checks import Symptom, assert_no_symptoms, require_numbers

TITLE = "Confidence intervals"
SCRIPT = "electives/confidence_intervals.py"
HINTS = (
    "estimate_gain\n"
    "  A second study would recruit other patients, each with all of their scans. What does "
    "report_gain draw?\n\n"
    "estimate_winner_accuracy\n"
    "  The top score includes luck. Can the rows that chose the winner also measure it?",
    "estimate_gain\n"
    "  np.unique(patient) lists the IDs, and gains[patient == patient_id].mean() is one "
    "patient's gain.\n\n"
    "estimate_winner_accuracy\n"
    "  np.array_split(table, 2) divides the rows in two, and argmax gives the index of the "
    "best score.",
    "# estimate_gain\n"
    "gains = (y_new == y_true).astype(int) - (y_old == y_true)\n"
    "patient_gains = [... for patient_id in np.unique(patient)]\n"
    "resamples = np.random.default_rng(0).choice(patient_gains, (1000, ...))\n\n"
    "# estimate_winner_accuracy\n"
    "validation, test = np.array_split(predictions == y_true[:, None], 2)\n"
    "winner = validation.mean(axis=0).argmax()\n"
    "return test[:, ...].mean()",
)

# Each width is relative to that of the normal interval on the patients' mean gains. A bootstrap of
# 1,000 resamples gives 1 with a standard deviation of 0.02; 90% gives 0.84, and 99% gives 1.31.
MIN_WIDTH, MAX_WIDTH = 0.89, 1.17
INTERVAL_SYMPTOMS = [
    Symptom(
        "bounds swapped",
        "Your first bound is above your second. Return (low, high).",
        lambda observed: observed.width < 0,
    ),
    Symptom(
        "old minus new",
        "The interval is for old minus new accuracy. A better new model must give a positive gain.",
        lambda observed: observed.offset > 0.3 > observed.negated_offset,
    ),
    Symptom(
        "not centred on the gain",
        "On one test set the gain is {observed.gain:.3f}, but your interval is from "
        "{observed.low:.3f} to {observed.high:.3f}. It should lie about evenly around the gain.",
        lambda observed: observed.offset > 0.3,
    ),
    Symptom(
        "scans treated as independent",
        "The interval has {observed.width:.0%} of the width that it needs, as if each scan were "
        "independent evidence. A patient's scans resemble each other, so the sample size is the "
        "number of patients.",
        lambda observed: abs(observed.width / observed.row_width - 1) < 0.15,
    ),
    # Near the right width there is no search: a changed constant would compensate for any cause.
    Symptom(
        "too narrow",
        "The interval has {observed.width:.0%} of the width that a 95% interval needs. A 90% "
        "interval has 84%. A bootstrap has 76% if a patient who is drawn twice counts only once, "
        "as with np.isin.",
        lambda observed: 0.7 < observed.width < MIN_WIDTH,
        has_many_causes=False,
    ),
    Symptom(
        "too narrow",
        "The interval has {observed.width:.0%} of the width that a 95% interval needs.",
        lambda observed: observed.width < MIN_WIDTH,
    ),
    Symptom(
        "not paired",
        "The interval is {observed.width:.1f} times as wide as it need be, as if the models had "
        "been tested on different patients. Take their difference on the same patients first.",
        lambda observed: abs(observed.width / observed.unpaired_width - 1) < 0.15,
        has_many_causes=False,
    ),
    Symptom(
        "too wide",
        "The interval is {observed.width:.1f} times as wide as a 95% interval need be. A 99% "
        "interval has 1.3 times the width, and one from half of the patients 1.4 times.",
        lambda observed: MAX_WIDTH < observed.width < 1.55,
        has_many_causes=False,
    ),
    Symptom(
        "too wide",
        "The interval is {observed.width:.1f} times as wide as a 95% interval for the mean "
        "gain need be.",
        lambda observed: observed.width > MAX_WIDTH,
    ),
]


def measure_interval(gap, rng, patient_count, scan_count, is_new_better):
    """Return the gap's interval on a new study, with its offset and width in relative units."""
    patient = rng.permutation(patient_count * scan_count) % patient_count
    # Both models fail on 40% of patients. On others, one model alone fails on most scans.
    kind = np.searchsorted([0.4, 0.56, 0.6], patient / patient_count, side="right")
    is_hard = rng.random(len(patient)) < 0.85
    kinds = (1, 2) if is_new_better else (2, 1)
    is_error = np.array([(kind == 0) | ((kind == index) & is_hard) for index in kinds])
    y_true = rng.integers(2, size=len(patient))
    y_old, y_new = y_true ^ is_error
    result = gap(y_true=y_true, y_old=y_old, y_new=y_new, patient=101 + 3 * patient)
    low, high = require_numbers(result, (2,), "estimate_gain should return a pair (low, high)")

    old_errors, new_errors = (np.bincount(patient, errors) / scan_count for errors in is_error)
    gain, deviation = np.mean(old_errors - new_errors), np.std(old_errors - new_errors)
    width = 2 * 1.96 * deviation / np.sqrt(patient_count)
    return {
        "gain": gain,
        "low": low,
        "high": high,
        "offset": abs((low + high) / 2 - gain) / max(width, high - low),
        "negated_offset": abs((low + high) / 2 + gain) / width,
        "width": (high - low) / width,
        "row_width": np.std(is_error[0].astype(int) - is_error[1]) / scan_count**0.5 / deviation,
        "unpaired_width": np.hypot(old_errors.std(), new_errors.std()) / deviation,
    }


def check_estimate_gain(gap, rng):
    gap.max_edits = 300
    designs = [(50, 8, True), (60, 12, False), (int(rng.integers(70, 90)), 6, True)]
    studies = [measure_interval(gap, rng, *design) for design in designs]
    # Averaging the widths keeps the bootstrap's own noise from deciding the verdict.
    summary = {
        key: np.mean([study[key] for study in studies])
        for key in ("width", "row_width", "unpaired_width")
    }
    summary["negated_offset"] = max(study["negated_offset"] for study in studies)
    worst_study = max(studies, key=lambda study: study["offset"])
    assert_no_symptoms(SimpleNamespace(**worst_study | summary), INTERVAL_SYMPTOMS)


# The top score of 100 equal models on 100 rows is 0.12 too high, and 0.085 if half of those rows
# chose it. The mean of 40 estimates, each on 20 held-out rows, has a standard deviation of 0.017.
MAX_BIAS = 0.062
WINNER_SYMPTOMS = [
    Symptom(
        "best model not found",
        "When one model is far better than the others, your estimate misses its accuracy by "
        "{observed.error:.2f} on average.",
        lambda observed: observed.error > MAX_BIAS,
    ),
    Symptom(
        "winner's curse",
        "The winner's curse: when every model's true accuracy is {observed.accuracy:.2f}, you "
        "estimate {observed.estimate:.2f} on average. The rows that chose the winner also reward "
        "its luck.",
        lambda observed: observed.estimate > observed.accuracy + MAX_BIAS,
        has_many_causes=False,
    ),
    Symptom(
        "too low",
        "When every model's true accuracy is {observed.accuracy:.2f}, you estimate only "
        "{observed.estimate:.2f} on average.",
        lambda observed: observed.estimate < observed.accuracy - MAX_BIAS,
    ),
]


def probe_estimates(gap, y_true, predictions):
    """Call the gap on each contest. One message for all of them is much faster than one each."""
    return [
        gap(y_true=labels.astype(int), predictions=columns.astype(int))
        for labels, columns in zip(y_true, predictions, strict=True)
    ]


def collect_estimates(gap, rng, accuracies, row_count):
    """Return the gap's estimate for each contest. `accuracies` has shape (contests, models)."""
    y_true = rng.random((len(accuracies), row_count)) < 0.5
    is_error = rng.random((*y_true.shape, accuracies.shape[1])) > accuracies[:, None]
    estimates = gap.probe(probe_estimates, y_true=y_true, predictions=y_true[:, :, None] ^ is_error)
    requirement = "estimate_winner_accuracy should return one number"
    return np.array([require_numbers(estimate, (), requirement) for estimate in estimates])


def check_estimate_winner_accuracy(gap, rng):
    gap.max_edits = 200
    accuracy, best = rng.uniform(0.55, 0.62), rng.permutation(np.linspace(0.68, 0.98, 12))
    unequal = rng.permuted(np.column_stack([best, np.full((12, 9), 0.5)]), axis=1)
    observed = SimpleNamespace(
        accuracy=accuracy,
        error=np.abs(collect_estimates(gap, rng, unequal, 601) - best).mean(),
        estimate=collect_estimates(gap, rng, np.full((40, 100), accuracy), 100).mean(),
    )
    assert_no_symptoms(observed, WINNER_SYMPTOMS)
