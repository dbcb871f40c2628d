"""Select a model's thresholds from its out-of-fold probabilities."""

import math
from collections.abc import Callable
from decimal import ROUND_FLOOR, Context

import numpy as np
from scipy.special import expit, logit

from evallab.arrays import Labels, Probabilities
from evallab.datasets.prediction_set import Thresholds
from evallab.diagnostics import Diagnostic, Severity
from evallab.parameters import UseCase
from evallab.stats.calibration import compute_log_odds_shift
from evallab.stats.ranking import count_flagged, rank

MIN_FLAGGED_ROWS = 20  # precision on fewer rows is too noisy to select on
RECALL_MARGIN = 1.645  # in standard errors: a one-sided confidence level of 95%

# (y_true, y_prob, use_case, goal) -> threshold
type ThresholdSearch = Callable[[Labels, Probabilities, str, float], float]


def search_threshold(y_true: Labels, y_prob: Probabilities, use_case: str, goal: float) -> float:
    """Return the highest threshold with recall >= goal, the lowest with precision >= goal (or
    with the best precision), or the lowest with the best F1, according to `use_case`."""
    ranking = rank(y_true, y_prob)
    tp, fp, thresholds = ranking.tp[::-1], ranking.fp[::-1], ranking.thresholds[::-1]
    precision, recall = tp / (tp + fp), tp / ranking.positive_count
    if use_case == UseCase.SCREENING:
        return float(thresholds[recall >= goal][-1])
    if use_case == UseCase.CONFIRMATORY:
        return float(thresholds[precision >= min(goal, precision.max())][0])
    with np.errstate(invalid="ignore"):
        return float(thresholds[np.nanargmax(2 * precision * recall / (precision + recall))])


def select_thresholds(
    y_true: Labels,
    y_prob: Probabilities,
    use_case: str,
    goal: float,
    search: ThresholdSearch = search_threshold,
    *,
    prevalence: float | None = None,
) -> Thresholds:
    """Call `search` with margins, so that its thresholds meet `goal` on new rows too.

    The goal for precision holds at `prevalence`, if it is given.
    Rows with a NaN probability, which have no out-of-fold score, are ignored.
    """
    is_scored = ~np.isnan(y_prob)
    y_true, y_prob = np.asarray(y_true)[is_scored], np.asarray(y_prob)[is_scored]
    # A training recall of exactly `goal` would fall short on new rows about half the time.
    recall_goal = min(1.0, goal + RECALL_MARGIN * math.sqrt(goal * (1 - goal) / np.sum(y_true)))
    screening = float(search(y_true, y_prob, "screening", recall_goal))
    capped = np.minimum(y_prob, np.sort(y_prob)[-min(MIN_FLAGGED_ROWS, len(y_prob))])
    shift = compute_log_odds_shift(float(y_true.mean()), prevalence)
    precision_goal = _shift_precision(goal, -shift)  # at the prevalence of these rows
    confirmatory = float(search(y_true, capped, "confirmatory", precision_goal))

    ranking, notes = rank(y_true, y_prob), {}
    tp, fp = count_flagged(ranking, np.array([screening, confirmatory]))
    precision, recall = tp[1] / max(tp[1] + fp[1], 1), tp[1] / ranking.positive_count
    if precision < precision_goal:
        population = f", at a prevalence of {100 * prevalence:g}%" if prevalence else ""
        notes["precision_goal_unreachable"] = (
            f"A precision of {goal:g} is out of reach: the best on the training rows was "
            f"{_shift_precision(precision, shift):.2f}{population}."
        )
        screening = min(screening, confirmatory)  # if lower, it has better recall and precision
    elif confirmatory <= screening:
        levels = ranking.thresholds
        is_precise = ranking.tp / (ranking.tp + ranking.fp) >= precision_goal
        feasible = levels[is_precise & (confirmatory <= levels) & (levels <= screening)]
        confirmatory = float(feasible[len(feasible) // 2]) if len(feasible) else confirmatory
        screening = confirmatory
        notes["shared_threshold"] = (
            "One threshold meets both goals on the training rows, so both sides use it."
        )
    elif recall < 0.1:
        notes["precision_goal_costly"] = (
            f"The model cannot usefully meet a precision of {goal:g}: to do so it finds only "
            f"{recall:.0%} of the training rows' cases."
        )
    if fp[0] > 0.9 * ranking.negative_count:
        notes["recall_goal_costly"] = (
            f"The model cannot usefully meet a recall of {goal:g}: to do so it flags almost "
            "everyone."
        )
    if use_case == UseCase.BALANCED:
        chosen = float(search(y_true, y_prob, "balanced", goal))
    else:
        chosen = screening if use_case == UseCase.SCREENING else confirmatory
    return Thresholds(
        shorten_threshold(chosen, y_prob),
        shorten_threshold(screening, y_prob),
        shorten_threshold(confirmatory, y_prob),
        diagnostics=tuple(Diagnostic(code, Severity.INFO, text) for code, text in notes.items()),
    )


def _shift_precision(precision: float, shift: float) -> float:
    """Add `shift` to the log odds of `precision`, as a change of prevalence does by Bayes' rule."""
    return float(expit(logit(precision) + shift)) if shift else precision


def shorten_threshold(threshold: float, y_prob: Probabilities) -> float:
    """Drop the digits that decide no row, so that the printed threshold is the one in use."""
    next_lower = y_prob[y_prob < threshold].max(initial=-math.inf)
    for digits in range(3, 17):
        rounded = float(Context(digits, ROUND_FLOOR).create_decimal(str(threshold)))
        if rounded > next_lower:
            return rounded
    return threshold
