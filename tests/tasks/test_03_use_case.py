"""Task 3's check. A threshold is judged by the decisions that it makes."""

from functools import partial
from numbers import Real
from operator import ge, gt

import numpy as np

from evallab.coach.checks import (
    Mistake,
    UnexplainedFailure,
    compare,
    make_edge_symptom,
    make_grid_symptom,
)
from evallab.coach.values import is_close
from metric_selector import choose_threshold, select_metric

TITLE = "Metric by use case"
SCRIPT = "metric_selector.py"
HINTS = (
    "False negatives lower recall, and false positives lower precision. As the threshold rises, "
    "recall only falls, so screening wants the last threshold before recall drops under the "
    "goal.",
    "For select_metric, a dictionary and `raise ValueError(...)`. For choose_threshold, "
    "precision_recall_curve tries every threshold for you. An array has .max() and .min(), and "
    "thresholds[recall >= goal] keeps the thresholds where that is true. np.nanargmax gives the "
    "index of the largest value, skipping NaN.",
    "precision, recall, thresholds = precision_recall_curve(y_true, y_prob)\n"
    "precision, recall = precision[:-1], recall[:-1]\n"
    "screening:     the largest of thresholds[recall >= goal]\n"
    "confirmatory:  the smallest of thresholds[...] or, if that is empty,\n"
    "               thresholds[np.argmax(precision)]\n"
    "balanced:      f1 = 2 * precision * recall / (precision + recall), then\n"
    "               thresholds[np.nanargmax(f1)]",
)

METRIC_MISTAKES = [
    Mistake(
        "screening and confirmatory swapped",
        "Screening and confirmatory look swapped. Think of the cost of each error: which metric "
        "falls when a case is missed, and which when an alarm is false?",
        {"screening": "precision", "confirmatory": "recall", "balanced": "f1"}.get,
    ),
    Mistake(
        "accuracy for balanced",
        "Accuracy hides the cost of each error when illness is rare: saying that everyone is "
        "healthy scores well. Which metric weighs precision and recall together?",
        {"screening": "recall", "confirmatory": "precision", "balanced": "accuracy"}.get,
    ),
]


def probe_unknown_use_case(gap, use_case):
    """Return what the gap does in place of raising ValueError, or "" if it raises that."""
    try:
        result = gap(use_case=use_case)
    except ValueError:
        return ""
    except KeyError:
        return "raises KeyError"
    if isinstance(result, Exception):
        return f"returns a {type(result).__name__}, and does not raise it"
    return f"returns {result!r}"


def check_select_metric(gap, rng):
    cases = [{"use_case": name} for name in ("screening", "confirmatory", "balanced")]
    compare(gap, select_metric, cases, METRIC_MISTAKES)
    gap.expects_result = False
    for unknown in ("triage", "screen"):
        if outcome := gap.probe(probe_unknown_use_case, use_case=unknown):
            raise UnexplainedFailure(
                "no ValueError",
                f"For the unknown use case {unknown!r}, select_metric {outcome:.60}. Raise "
                "ValueError, so that a typo cannot silently select a metric.",
            )


def compute_rates(y, flagged):
    """Return precision, recall, F1 and accuracy. Precision is -1 if no row is flagged."""
    tp, n = np.sum(y & flagged), np.sum(flagged)
    return tp / n if n else -1, tp / y.sum(), 2 * tp / (n + y.sum()), np.mean(y == flagged)


def is_equivalent_threshold(actual, expected, case):
    """Accept any threshold that makes the same decisions, and any winner of a tie."""
    if not isinstance(actual, Real) or expected > 1:
        return is_close(actual, expected)
    y, p = case["y_true"], case["y_prob"]
    actual_rates, expected_rates = compute_rates(y, p >= actual), compute_rates(y, p >= expected)
    if case["use_case"] == "balanced":
        return is_close(actual_rates[2], expected_rates[2])
    if case["use_case"] == "confirmatory" and expected_rates[0] < case.get("goal", 0.9):
        return is_close(actual_rates[0], expected_rates[0])
    return np.array_equal(p >= actual, p >= expected)


def search_thresholds(
    y, p, use_case, goal=0.9, *, flag_operator=ge, goal_operator=ge, select=None, metric_index=None
):
    """Try every threshold in turn. Each keyword introduces one mistake."""
    thresholds = np.unique(p)
    table = np.array([compute_rates(y, flag_operator(p, threshold)) for threshold in thresholds])
    column = table[:, metric_index or ("confirmatory", "screening", "balanced").index(use_case)]
    feasible = thresholds[goal_operator(column, goal)]
    if use_case == "balanced" or metric_index or not len(feasible):
        return thresholds[np.argmax(column)]
    return (select or (max if use_case == "screening" else min))(feasible)


def force_use_case(forced_use_case):
    return lambda y, p, use_case, goal=0.9: choose_threshold(y, p, forced_use_case, goal)


COMMON_MISTAKES = [
    Mistake(
        "always 0.5",
        "The threshold is always 0.5. It should depend on the patients, the use case and the goal.",
        lambda *_: 0.5,
    ),
    Mistake(
        "index for threshold",
        "That is an index, a position in the array. Return the threshold at that index.",
        lambda y, p, *rest: np.searchsorted(np.unique(p), choose_threshold(y, p, *rest)),
    ),
    Mistake(
        "> for >= when flagging",
        "Each threshold gets the precision and recall of the next one up. That happens if > "
        "flags the patients in place of >=, and if precision and recall lose their first "
        "element in place of their last.",
        partial(search_thresholds, flag_operator=gt),
        has_many_causes=True,
    ),
]
GOAL_MISTAKES = [
    Mistake(
        "goal ignored",
        "Your threshold does not follow goal: it is always the one that a goal of 0.9 gives.",
        lambda y, p, use_case, goal=0.9: choose_threshold(y, p, use_case),
        has_many_causes=True,
    ),
    Mistake(
        "> for >= at the goal",
        "A threshold that meets the goal exactly is good enough. Use >= goal, not >.",
        partial(search_thresholds, goal_operator=gt),
    ),
    Mistake(
        "best F1 for every use case",
        "For this use case you return the threshold with the best F1, which is for 'balanced'.",
        force_use_case("balanced"),
        has_many_causes=True,
    ),
]
SWAPPED = (
    "screening and confirmatory swapped",
    "Screening and confirmatory look swapped. Screening has a goal for recall, and a confirmatory "
    "test for precision.",
)
THRESHOLD_MISTAKES = {
    "screening": [
        *GOAL_MISTAKES,
        Mistake(
            "lowest threshold for screening",
            "Your threshold for screening is the lowest of all, which flags everyone. It should "
            "be the highest that meets the recall goal.",
            partial(search_thresholds, select=min),
            has_many_causes=True,
        ),
        Mistake(*SWAPPED, force_use_case("confirmatory")),
        Mistake(
            "precision for recall",
            "For screening, the goal is compared with the precision, not with the recall.",
            lambda y, p, use_case, goal=0.9: search_thresholds(
                y, p, "confirmatory", goal, select=max
            ),
            has_many_causes=True,
        ),
    ],
    "confirmatory": [
        *GOAL_MISTAKES,
        Mistake(
            "highest threshold for confirmatory",
            "Your threshold for confirmatory is the highest that meets the precision goal, which "
            "flags almost no one. It should be the lowest.",
            partial(search_thresholds, select=max),
            has_many_causes=True,
        ),
        Mistake(*SWAPPED, force_use_case("screening")),
    ],
    "balanced": [
        Mistake(
            "best accuracy for balanced",
            "Your threshold for 'balanced' has the best accuracy, not the best F1.",
            partial(search_thresholds, metric_index=3),
            has_many_causes=True,
        ),
    ],
}
GOAL_UNREACHABLE = (
    "goal out of reach",
    "Here no threshold reaches the precision goal, and the most precise one should be returned.",
)


def make_case(y_true, y_prob, use_case, *goal):
    result = {"y_true": np.array(y_true), "y_prob": np.array(y_prob), "use_case": use_case}
    return result | {"goal": goal[0]} if goal else result


def make_cases(rng, use_case):
    probabilities = [0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9]
    low_goal = 0.0 if use_case == "confirmatory" else 0.5
    result = [
        make_case([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8], use_case),
        make_case([0, 0, 1, 0, 1, 0, 1, 1], probabilities, use_case, 0.75),
        make_case([0, 0, 1, 0, 1, 0, 1, 1], 0.5 + np.divide(probabilities, 1e5), use_case, 0.75),
        make_case([0, 1, 0, 0, 1, 1, 1, 1], probabilities, use_case, low_goal),
        make_case([0, 0, 1, 1, 0, 0, 1, 1], probabilities, use_case, 1.0),
        make_case([1, 0, 0, 1, 1, 0], [0.9, 0.6, 0.2, 0.6, 0.6, 0.2], use_case, 0.7),
    ]
    if use_case == "screening":  # only the lowest threshold meets the goal
        result.append(make_case([1, 0, 1], [0.0, 0.4, 1.0], use_case))
    if use_case == "confirmatory":  # precision meets the goal, falls below it, and meets it again
        result.append(make_case([0, 1, 1, 1, 0, 0, 1, 1], probabilities, use_case, 0.7))
    if use_case == "balanced":  # the best F1 is not where accuracy, or a like formula, is best
        result.append(make_case([1, 0, 0, 0, 1, 0, 0, 1], np.arange(1, 9) / 20, use_case))
    y_prob = rng.choice(np.arange(1, 1000), 24, replace=False) / 1000
    y_true = (rng.random(24) < y_prob).astype(int)
    y_true[np.argsort(y_prob)[[0, -1]]] = 0, 1  # so that every goal is reachable
    result.append(make_case(y_true, y_prob, use_case, float(rng.choice([0.63, 0.83]))))
    return result


def make_unreachable_case(rng):
    """Return a case in which the two highest risks are healthy, so no precision reaches 0.9."""
    y_prob = np.sort(rng.choice(np.arange(1, 1000), 9, replace=False)) / 1000
    return make_case([0, 0, 1, 0, 0, 1, 1, 0, 0], y_prob, "confirmatory")


def has_precision_dip(case, actual, expected):
    """Return whether the next threshold below `actual`, if above `expected`, misses the goal."""
    y, p = case["y_true"], case["y_prob"]
    below = p[(expected < p) & (p < actual)]
    return len(below) and compute_rates(y, p >= below.max())[0] < case.get("goal", 0.9)


def explain_threshold(case, actual, expected):
    """Say which requirement of the use case the threshold `actual` breaks."""
    y, p, use_case, goal = case["y_true"], case["y_prob"], case["use_case"], case.get("goal", 0.9)
    index = ("confirmatory", "screening", "balanced").index(use_case)
    metric = ("precision", "recall", "F1")[index]
    achieved, best = (compute_rates(y, p >= threshold)[index] for threshold in (actual, expected))
    if not np.any(p >= actual):
        return f"Your {use_case!r} branch picks a threshold that flags nobody."
    start = f"Your {use_case!r} branch picks a threshold with {metric} {achieved:.2f}"
    if use_case == "balanced" or best < goal:
        return f"{start}, but {best:.2f} is possible."
    if achieved < goal:
        return f"{start}, which is below the goal of {goal}."
    if use_case == "confirmatory" and has_precision_dip(case, actual, expected):
        return (
            f"{start}. That meets the goal of {goal}, but so does a lower threshold. Precision is "
            "below the goal between the two: it is not monotonic, so try every threshold."
        )
    side = "higher" if use_case == "screening" else "lower"
    return f"{start}. That meets the goal of {goal}, but so does a {side} threshold."


def check_choose_threshold(gap, rng):
    gap.max_edits = 400
    compare_thresholds = partial(
        compare, gap, choose_threshold, agree=is_equivalent_threshold, explain=explain_threshold
    )
    for use_case, mistakes in THRESHOLD_MISTAKES.items():
        compare_thresholds(
            make_cases(rng, use_case),
            COMMON_MISTAKES + mistakes,
            symptoms=[make_grid_symptom(1, 2)],
        )
    # The patient with the highest risk is healthy, so precision and F1 there are 0 and 0/0.
    y_true, y_prob = [1, 0, 0, 1, 1, 0], [0.1, 0.2, 0.3, 0.45, 0.7, 0.9]
    compare_thresholds(
        [make_case(y_true, y_prob, "confirmatory"), make_unreachable_case(rng)],
        symptoms=[make_edge_symptom(*GOAL_UNREACHABLE)],
        raises={ValueError: GOAL_UNREACHABLE, IndexError: GOAL_UNREACHABLE},
    )
    nan_wins = Mistake(
        "NaN wins",
        "At your threshold no ill patient is flagged, so precision and recall are both 0. If you "
        "compute F1 from those, it is NaN, which np.argmax picks and np.nanargmax skips.",
        lambda y, p, use_case: p.max(),
        has_many_causes=True,
    )
    compare_thresholds([make_case(y_true, y_prob, "balanced")], [nan_wins])
