"""Task 10's check. Any points that trace the same ROC curve pass."""

import numpy as np

from evallab.coach.checks import Mistake, Symptom, compare, make_grid_symptom
from evallab.coach.values import is_close
from threshold_curves import area_under_curve, roc_points

TITLE = "Threshold curves"
SCRIPT = "electives/threshold_curves.py"
HINTS = (
    "Start with a threshold so high that nobody is flagged, and lower it past one probability "
    "at a time. Each threshold gives a point: the fraction of the healthy flagged, and the "
    "fraction of the ill.",
    "np.unique sorts the distinct values, and [::-1] reverses them. np.mean(y_prob >= "
    "threshold) is the fraction flagged. To test your answers, look up roc_curve and auc in "
    "sklearn.metrics.",
    "thresholds = [np.inf, *np.unique(y_prob)[::-1]]\n"
    "healthy, ill = y_prob[y_true == 0], ...\n"
    "fpr = np.array([... for threshold in thresholds])    # and the same for tpr\n\n"
    "widths = np.diff(x)\n"
    "heights = (... + ...) / 2\n"
    "return np.sum(...)",
)


def simplify_curve(curve):
    """Return a curve without its repeated points, or those collinear with their neighbours."""
    x, y = (np.asarray(side, dtype=float) for side in curve)
    points = np.column_stack([x, y])
    points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]
    angles = np.arctan2(*np.diff(points, axis=0).T)
    keep = np.ones(len(points), dtype=bool)
    keep[1:-1] = ~(np.abs(np.diff(angles)) < 1e-9)
    return points[keep]


def is_same_curve(actual, expected, case):
    return is_close(simplify_curve(actual), simplify_curve(expected))


def transform_curve(transform):
    return lambda y, p: transform(*roc_points(y, p))


def make_curve_without_ties(order):
    """Return a curve that flags patients one at a time, in this order of their risks."""

    def implementation(y, p):
        labels = y[order(p)]
        return [
            np.append(0, np.cumsum(indicator) / indicator.sum())
            for indicator in (1 - labels, labels)
        ]

    return implementation


ROC_MISTAKES = [
    Mistake(
        "fpr and tpr swapped",
        "The two arrays look swapped. The first is the share of the healthy who are flagged.",
        transform_curve(lambda fpr, tpr: (tpr, fpr)),
    ),
    Mistake(
        "no origin",
        "The curve should start at (0, 0). Which threshold flags nobody?",
        transform_curve(lambda fpr, tpr: (fpr[1:], tpr[1:])),
        has_many_causes=True,
    ),
    Mistake(
        "stops short",
        "The curve stops short of (1, 1): none of your thresholds flags everyone. A risk that "
        "equals the threshold is flagged.",
        transform_curve(lambda fpr, tpr: (fpr[:-1], tpr[:-1])),
        has_many_causes=True,
    ),
    *(
        Mistake(
            "thresholds rising",
            "Your thresholds run from low to high. Start with the highest, so that the rates rise.",
            transform_curve(
                lambda fpr, tpr, order=order: (fpr[order(len(fpr))], tpr[order(len(fpr))])
            ),
        )
        for order in (lambda n: np.arange(n)[::-1], lambda n: -np.arange(n))
    ),
    Mistake(
        "specificity for fpr",
        "Your first array is the specificity. The false positive rate is the share of the healthy "
        "who are flagged.",
        transform_curve(lambda fpr, tpr: (1 - fpr, tpr)),
    ),
    Mistake(
        "shares of everyone",
        "These are shares of all the patients. Divide by the healthy for fpr, and the ill for tpr.",
        lambda y, p: np.multiply(roc_points(y, p), [[np.mean(1 - y)], [np.mean(y)]]),
    ),
    Mistake(
        "counts for rates",
        "These are counts of patients. Divide by the healthy for fpr, and by the ill for tpr.",
        lambda y, p: np.multiply(roc_points(y, p), [[np.sum(1 - y)], [np.sum(y)]]),
    ),
    *(
        Mistake(
            "ties split",
            "Patients with the same risk are flagged one at a time, but no threshold can part "
            "them. Make one point for each distinct risk.",
            make_curve_without_ties(order),
        )
        for order in (lambda p: np.argsort(-p), lambda p: np.argsort(p)[::-1])
    ),
]
ROC_SYMPTOMS = [
    Symptom(
        "nobody flagged",
        "Every point of your curve is (0, 0), so none of your thresholds flags anyone.",
        lambda trials: not any(np.any(trial.actual) for trial in trials),
    ),
    make_grid_symptom(2, 3),
]


def check_roc_points(gap, rng):
    inputs = [
        ([1, 0, 1], [0.9, 0.6, 0.3]),
        ([0, 1, 0, 1, 0], [0.2, 0.7, 0.7, 1.0, 0.0]),
        ([0, 1, 0, 1], [0.15, 0.35, 0.65, 0.85]),
        ([0, 1, 0, 1], [0.50001, 0.50002, 0.50003, 0.50004]),  # too close for a fixed grid
        (rng.permutation(np.arange(14) < 5).astype(int), rng.integers(1, 10, 14) / 10),
    ]
    cases = [{"y_true": np.array(y), "y_prob": np.array(p)} for y, p in inputs]
    compare(
        gap,
        roc_points,
        cases,
        ROC_MISTAKES,
        agree=is_same_curve,
        symptoms=ROC_SYMPTOMS,
        parts=("fpr", "tpr"),
    )


AREA_MISTAKES = [
    *(
        Mistake(
            "rectangles",
            f"Each strip takes its height from its {side} side alone. Use the mean of both sides.",
            lambda x, y, heights=heights: np.diff(x) @ y[heights],
        )
        for side, heights in {"left": slice(-1), "right": slice(1, None)}.items()
    ),
    Mistake(
        "not halved",
        "The area is twice what it should be. A strip's height is the mean of its sides.",
        lambda x, y: 2 * area_under_curve(x, y),
    ),
    Mistake(
        "last trapezoid only",
        "This is the area of the last trapezoid alone, not the total of all.",
        lambda x, y: area_under_curve(x[-2:], y[-2:]),
        has_many_causes=True,
    ),
    Mistake(
        "index wraps around",
        "An extra trapezoid joins the last point to the first. At index 0, index - 1 is the last "
        "element: start at 1.",
        lambda x, y: area_under_curve(x, y) + (x[0] - x[-1]) * (y[0] + y[-1]) / 2,
    ),
    Mistake(
        "heights subtracted",
        "Each height is half the difference of two y values. Their mean is half their sum.",
        lambda x, y: np.diff(x) @ np.diff(y) / 2,
    ),
    Mistake(
        "x and y swapped",
        "x and y look swapped: this is the area to the left of the curve. Widths come from x.",
        lambda x, y: area_under_curve(y, x),
    ),
    Mistake(
        "negative widths",
        "The area is negative. A strip's width is the later x minus the earlier one.",
        lambda x, y: -area_under_curve(x, y),
    ),
    *(
        Mistake(
            "widths ignored",
            "Every strip counts the same in your sum, but they differ in width. Use x.",
            lambda x, y, total=total: total((y[:-1] + y[1:]) / 2),
        )
        for total in (np.sum, np.mean)
    ),
]


def check_area_under_curve(gap, rng):
    curves = [([0, 0.25, 1], [0, 0.5, 1]), ([0, 0, 0.5, 0.5, 1], [0, 0.25, 0.5, 1, 1])]
    curves += [([1, 2, 2, 5], [3, 2, 0.5, 1]), (np.sort(rng.random(6)), rng.random(6))]
    cases = [{"x": np.array(x), "y": np.array(y)} for x, y in curves]
    compare(gap, area_under_curve, cases, AREA_MISTAKES)
