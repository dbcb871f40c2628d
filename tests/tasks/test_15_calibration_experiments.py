"""Task 15's check."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from calibration_experiments import fit_temperature, softmax_at
from evallab.coach.checks import Mistake, Symptom, compare

TITLE = "Calibration experiments"
SCRIPT = "electives/calibration_experiments.py"
HINTS = (
    "Softmax turns each row of scores into positive numbers that add up to 1. Dividing the "
    "scores by a temperature above 1 first brings them closer together, so the network is less "
    "confident. The best temperature is the one that is least surprised by the true classes.",
    "Look up np.exp, and the axis and keepdims arguments of .max and .sum. Then look up "
    "scipy.optimize.minimize_scalar: it takes a function, and finds where that is lowest.",
    "scaled = logits / temperature\n"
    "weights = np.exp(scaled - scaled.max(axis=1, keepdims=True))\n"
    "return weights / ...\n\n"
    "def loss(temperature):\n"
    "    given_to_truth = softmax_at(logits, temperature)[np.arange(len(y_true)), y_true]\n"
    "    return -np.mean(...)\n"
    "return minimize_scalar(loss, bounds=(..., ...)).x",
)


def make_softmax_case(logits, temperature):
    return {"logits": np.array(logits, dtype=float), "temperature": temperature}


def compute_unshifted_softmax(logits, temperature):
    weights = np.exp(logits / temperature)
    return weights / weights.sum(axis=1, keepdims=True)


def compute_globally_shifted_softmax(logits, temperature):
    return compute_unshifted_softmax(logits - logits.max(), temperature)


SOFTMAX_MISTAKES = [
    Mistake(
        "temperature ignored",
        "The temperature changes nothing: it is unused, or it cancels out.",
        lambda logits, _: softmax(logits, axis=1),
        has_many_causes=True,
    ),
    Mistake(
        "multiplied by the temperature",
        "The logits are multiplied by the temperature. A high one should make the network less "
        "sure, and yours makes it more so.",
        lambda logits, temperature: softmax(logits * temperature, axis=1),
    ),
    Mistake(
        "probabilities divided",
        "The probabilities are divided by the temperature, so they no longer add up to 1. "
        "Divide the logits.",
        lambda logits, temperature: softmax(logits, axis=1) / temperature,
    ),
    *(
        Mistake(
            "wrong axis",
            f"{whole} adds up to 1. It is each row, one image's classes, that should.",
            lambda logits, temperature, axis=axis, shift=shift: softmax(
                (logits - shift * logits.max(axis=1, keepdims=True)) / temperature, axis=axis
            ),
        )
        for axis, whole in ((0, "Each column"), (None, "The whole table"))
        for shift in (0, 1)
    ),
]
NOT_NORMALISED = Symptom(
    "not normalised",
    "Your rows do not add up to 1, as they do once each is divided by its own sum.",
    # The margin leaves rounded probabilities to their own diagnosis.
    lambda trials: any(np.any(abs(np.sum(trial.actual, axis=1) - 1) > 0.15) for trial in trials),
)
OVERFLOW_MISTAKES = [
    Mistake(
        "overflow",
        "Large logits give NaN, as when np.exp overflows. Each row's largest value must be 0 "
        "before it.",
        compute_unshifted_softmax,
        has_many_causes=True,
    ),
    Mistake(
        "one maximum for all rows",
        "A row far below the others comes to 0/0. Subtract each row's own largest value.",
        compute_globally_shifted_softmax,
    ),
]


def check_softmax_at(gap, rng):
    cases = [make_softmax_case([[2, 0]], 2.0), make_softmax_case([[1, 2, 4], [3, 0, 0]], 0.5)]
    cases.append(
        make_softmax_case(rng.normal(0, 2, (4, 3)).round(1), round(rng.uniform(1.5, 4), 1))
    )
    compare(gap, softmax_at, cases, SOFTMAX_MISTAKES, symptoms=[NOT_NORMALISED])
    overflow_cases = [
        make_softmax_case([[900, 899, 0], [0, 1, 2]], 1.0),
        make_softmax_case([[0, 900], [-899, -900]], 0.5),
    ]
    with np.errstate(all="ignore"):
        compare(gap, softmax_at, overflow_cases, OVERFLOW_MISTAKES)


def make_temperature_case(logits, y_true):
    return {"logits": np.array(logits, dtype=float), "y_true": np.array(y_true)}


def make_temperature_cases(rng):
    # Right 3 times in 4 with a margin of d, the best temperature is d / log(3). These give 3,
    # 0.11, 9.6, 0.25 and 0.75, which are near the bounds or between the points of a coarse grid.
    margins = (3.3, 0.121, 10.6, 0.275, 0.824)
    cases = [make_temperature_case([[margin, 0]] * 4, [0, 0, 0, 1]) for margin in margins]
    cases.append(
        make_temperature_case([[2, 0]] * 7 + [[6, 0]], [0] * 7 + [1])
    )  # Brier would choose otherwise
    # Each row comes with every class, so that the best temperature is well inside the range.
    margins = rng.uniform(2, 5, 3).round(1)
    logits = np.repeat(np.diag(margins), 6, axis=0) - 4  # logits may be negative
    y_true, rows = (np.repeat(range(3), 6) + [0, 0, 0, 0, 1, 2] * 3) % 3, rng.permutation(18)
    return [*cases, make_temperature_case(logits[rows], y_true[rows])]


def compute_log_loss(temperature, logits, y):
    return -log_softmax(logits / temperature, axis=1)[np.arange(len(y)), y].mean()


def compute_brier_score(temperature, logits, y):
    return np.mean((softmax(logits / temperature, axis=1) - np.eye(logits.shape[1])[y]) ** 2)


def make_minimizer(loss):
    return lambda *case: minimize_scalar(loss, bounds=(0.1, 10), args=case).x


TEMPERATURE_MISTAKES = [
    Mistake(
        "the loss for the temperature",
        "That is the lowest log loss itself. Return the temperature that gives it: .x, not .fun.",
        lambda *case: compute_log_loss(fit_temperature(*case), *case),
    ),
    Mistake(
        "one over the temperature",
        "That is 1 divided by the best temperature. The logits are divided by it, not multiplied.",
        lambda *case: 1 / fit_temperature(*case),
    ),
    Mistake(
        "highest loss",
        "That temperature has the highest log loss, not the lowest.",
        make_minimizer(lambda *arguments: -compute_log_loss(*arguments)),
        has_many_causes=True,
    ),
    Mistake(
        "Brier score for log loss",
        "That temperature has the lowest Brier score. Temperature scaling uses the log loss.",
        make_minimizer(compute_brier_score),
    ),
]
WHOLE_TEMPERATURES = Symptom(
    "whole temperatures",
    "Your temperatures are all whole numbers, which is too coarse to come within 5% of the best.",
    lambda trials: all(trial.actual % 1 == 0 for trial in trials),
)
COARSE_SEARCH = Symptom(
    "not within 5%",
    "Your temperatures are all near the best ones, but not all within 5%. Is your search fine "
    "enough, and does it reach both bounds? Near 0.1, 5% is only 0.005.",
    lambda trials: all(abs(t.actual - t.expected) < max(0.26, 0.2 * t.expected) for t in trials),
)


def is_within_tolerance(actual, expected, case):
    return np.ndim(actual) == 0 and abs(actual - expected) <= 0.0501 * expected


def check_fit_temperature(gap, rng):
    cases = make_temperature_cases(rng)
    with np.errstate(all="ignore"):  # a search may try a temperature at which a risk rounds to 0
        compare(
            gap,
            fit_temperature,
            cases,
            TEMPERATURE_MISTAKES,
            agree=is_within_tolerance,
            symptoms=[WHOLE_TEMPERATURES, COARSE_SEARCH],
        )
