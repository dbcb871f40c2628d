"""Task 4's check."""

import numpy as np

from calibration_evaluator import brier_score
from evallab.coach.checks import Mistake, compare

TITLE = "Brier score"
SCRIPT = "calibration_evaluator.py"
HINTS = (
    "A probability of 0.75 for an ill patient (1) is off by 0.25. Squaring makes every such "
    "error positive, and makes confident mistakes cost the most. The score is the average.",
    "Arrays subtract patient by patient: y_prob - y_true. ** 2 squares each, and np.mean averages.",
    "errors = ... - ...\nreturn np.mean(... ** 2)",
)

MISTAKES = [
    Mistake(
        "absolute error",
        "This is the mean absolute error. The errors should be squared.",
        lambda y, p: np.mean(np.abs(p - y)),
    ),
    *(
        Mistake(
            "not squared",
            "The errors are not squared, so those above and below cancel out.",
            lambda y, p, sign=sign: sign * np.mean(p - y),
        )
        for sign in (1, -1)
    ),
    *(
        Mistake(
            "doubled, not squared",
            "The errors are multiplied by 2. To square them, write ** 2.",
            lambda y, p, sign=sign: 2 * sign * np.mean(p - y),
        )
        for sign in (1, -1)
    ),
    Mistake(
        "squared after the mean",
        "You squared the mean error. Each error should be squared first, and the mean taken last.",
        lambda y, p: np.mean(p - y) ** 2,
    ),
    Mistake(
        "sum for mean",
        "This is the sum, which grows with the number of patients. Take the mean.",
        lambda y, p: brier_score(y, p) * len(y),
    ),
    Mistake(
        "square root",
        "This is the square root of the Brier score. The score itself takes no root.",
        lambda y, p: brier_score(y, p) ** 0.5,
    ),
    Mistake(
        "one minus the score",
        "This is one minus the Brier score. For this score lower is better, and 0 is perfect.",
        lambda y, p: 1 - brier_score(y, p),
    ),
    Mistake(
        "labels for probabilities",
        "The probabilities were rounded to labels first. Score the probabilities as they are.",
        lambda y, p: brier_score(y, p.round()),
    ),
    Mistake(
        "risk of the other class",
        "This scores 1 - y_prob. y_prob is already the probability of being ill.",
        lambda y, p: brier_score(y, 1 - p),
    ),
]


def check_brier_score(gap, rng):
    cases = [
        ([1, 0], [0.75, 0.25]),
        ([1, 0, 0], [0.2, 0.1, 0.6]),
        ([0], [1.0]),
        ([1, 1], [1.0, 1.0]),
    ]
    cases += [(rng.integers(2, size=size), rng.random(size)) for size in (7, 30)]
    cases = [{"y_true": np.array(y), "y_prob": np.array(p)} for y, p in cases]
    compare(gap, brier_score, cases, MISTAKES)
