"""Task 2's check."""

import numpy as np

from evallab.coach.checks import Mistake, Symptom, compare
from evallab.coach.values import is_close
from evallab.text import format_count
from metrics_calculator import compute_metrics, confusion_counts

TITLE = "Metrics"
SCRIPT = "metrics_calculator.py"
HINTS = (
    "Every patient is one of four kinds, by truth and by prediction. Each metric is one count "
    "divided by a sum of counts: ask which patients it is a fraction of.",
    "Comparing an array, as in y_true == 1, gives True or False for each patient. & joins two "
    "such arrays (put brackets round each), and np.sum counts the Trues. Or look up "
    "sklearn.metrics.confusion_matrix, with labels=[0, 1].",
    "tn = np.sum((y_true == 0) & (y_pred == 0))    # and the same for fp, fn and tp\n"
    "return tn, fp, fn, tp\n\n"
    "tn, fp, fn, tp = confusion_counts(y_true, y_pred)\n"
    'return {"accuracy": ratio(..., ...), "precision": ratio(tp, ...), "recall": ..., "f1": '
    "...}",
)


def make_case(y_true, y_pred):
    return {"y_true": np.array(y_true), "y_pred": np.array(y_pred)}


def make_cases(rng):
    """Return small inputs, then random ones in which the four counts all differ."""
    cases = [
        make_case([1, 0, 1, 1, 0], [1, 0, 1, 0, 0]),
        make_case([0, 0, 0, 1, 1, 0], [1, 1, 0, 1, 0, 0]),
    ]
    # With the first counts no metric is a terminating decimal, so any rounding shows. The last
    # ones overflow an 8-bit integer.
    random_counts = rng.choice(range(1, 8), 4, replace=False)
    for counts in ([6, 1, 4, 2], random_counts, rng.choice(range(256, 400), 4, replace=False)):
        cells = rng.permutation(np.repeat(range(4), counts))
        cases.append(make_case(cells // 2, cells % 2))
    return sorted(cases, key=lambda case: len(case["y_true"]))


EDGE_CASES = [make_case([1, 0], [0, 0]), make_case([0, 0], [0, 1]), make_case([1, 0], [0, 1])]
ONE_CLASS_CASES = [make_case([0, 0], [0, 0]), make_case([1, 1, 1], [1, 1, 1])]
NEEDS_LABELS = (
    "one class only",
    "This goes wrong when only one class is present. There should still be four counts: if you use "
    "confusion_matrix, give it labels=[0, 1].",
)


COUNT_NAMES = ("tn", "fp", "fn", "tp")


def name_counts(y_true, y_pred):
    return dict(zip(COUNT_NAMES, confusion_counts(y_true, y_pred), strict=True))


def reorder_counts(*order):
    return lambda y, p: [confusion_counts(y, p)[index] for index in order]


COUNT_MISTAKES = [
    Mistake(
        "fp and fn swapped",
        "fp and fn look swapped. A false positive is a healthy patient whom the model flags.",
        reorder_counts(0, 2, 1, 3),
    ),
    *(
        Mistake(
            "counts out of order",
            f"The counts are right, but in the order {names}. Return tn, fp, fn, tp.",
            reorder_counts(*order),
        )
        for names, order in {
            "tp, fp, fn, tn": (3, 1, 2, 0),
            "tp, tn, fp, fn": (3, 0, 1, 2),
            "tp, fn, fp, tn": (3, 2, 1, 0),
            "tp, fp, tn, fn": (3, 1, 0, 2),
        }.items()
    ),
    Mistake(
        "shares for counts",
        "These are shares of the patients. Return how many there are of each kind.",
        lambda y, p: np.array(confusion_counts(y, p)) / len(y),
    ),
]


def check_confusion_counts(gap, rng):
    cases = make_cases(rng) + EDGE_CASES
    compare(gap, confusion_counts, cases, COUNT_MISTAKES, parts=COUNT_NAMES, terms=name_counts)
    one_cell = Mistake(*NEEDS_LABELS, lambda y, p: [len(y)])
    compare(gap, confusion_counts, ONE_CLASS_CASES, [one_cell], raises={ValueError: NEEDS_LABELS})


def override_metrics(**changes):
    """Return compute_metrics with some keys computed from (the metrics, those of class 0)."""

    def implementation(y, p):
        positive_metrics, negative_metrics = compute_metrics(y, p), compute_metrics(1 - y, 1 - p)
        return positive_metrics | {
            key: change(positive_metrics, negative_metrics) for key, change in changes.items()
        }

    return implementation


def average_over_classes(positive_weight):
    def implementation(y, p):
        positive_metrics, negative_metrics, weight = (
            compute_metrics(y, p),
            compute_metrics(1 - y, 1 - p),
            positive_weight(y),
        )
        return {
            key: weight * positive_metrics[key] + (1 - weight) * negative_metrics[key]
            for key in positive_metrics
        }

    return implementation


def unpack_counts_as(names):
    """Return compute_metrics for a learner who unpacks tn, fp, fn, tp into `names`."""

    def implementation(y, p):
        counts = dict(zip(names.split(", "), confusion_counts(y, p), strict=True))
        cells = np.repeat(range(4), [counts[name] for name in COUNT_NAMES])
        return compute_metrics(cells // 2, cells % 2)

    return implementation


METRIC_MISTAKES = [
    *(
        Mistake(
            "counts unpacked out of order",
            f"These are the metrics for counts unpacked as {names}. confusion_counts returns "
            "tn, fp, fn, tp.",
            unpack_counts_as(names),
        )
        for names in ("tp, fp, fn, tn", "tp, tn, fp, fn", "tp, fp, tn, fn")
    ),
    Mistake(
        "precision and recall swapped",
        "Precision and recall look swapped, which also happens if fp and fn are. {}",
        lambda y, p: compute_metrics(p, y),
    ),
    Mistake(
        "F1 as the arithmetic mean",
        "F1 is the harmonic mean of precision and recall, and yours is their ordinary mean. {}",
        override_metrics(f1=lambda m, _: (m["precision"] + m["recall"]) / 2),
    ),
    Mistake(
        "F1 without its factor 2",
        "F1 is half what it should be: the harmonic mean has a factor 2. {}",
        override_metrics(f1=lambda m, _: m["f1"] / 2),
    ),
    Mistake(
        "specificity for recall",
        "Your recall is the specificity, a share of the healthy. Recall is about the positive "
        "class, the ill. {}",
        override_metrics(recall=lambda _, negative_metrics: negative_metrics["recall"]),
    ),
    Mistake(
        "error rate for accuracy",
        "Your accuracy is the share that the model got wrong. {}",
        override_metrics(accuracy=lambda m, _: 1 - m["accuracy"]),
    ),
    Mistake(
        "metrics of the healthy class",
        "These are the metrics of the healthy class. The positive class is 1, the ill. {}",
        average_over_classes(lambda y: 0),
    ),
    Mistake(
        "macro average",
        "This is the macro average over both classes. Score the positive class alone. {}",
        average_over_classes(lambda y: 0.5),
    ),
    Mistake(
        "weighted average",
        "This is the weighted average over both classes. Score the positive class alone. {}",
        average_over_classes(np.mean),
    ),
    Mistake(
        "micro average",
        "All four are the accuracy, as a micro average gives. Score the positive class alone. {}",
        lambda y, p: dict.fromkeys(("accuracy", "precision", "recall", "f1"), np.mean(y == p)),
    ),
]
UNDEFINED = (
    "divides by zero",
    "Your code divides by zero here. A share of no patients, such as precision when nobody is "
    "flagged, is undefined: return NaN, as ratio(part, whole) does.",
)
WRONG_FOR_UNDEFINED = Symptom(
    "wrong value for 0/0",
    "A metric is wrong for an input where one of them is 0/0. Return NaN for "
    "that one, as ratio(part, whole) does, and compute the others as usual.",
    lambda trials: all(
        trial.is_correct or np.isnan([*trial.expected.values()]).any() for trial in trials
    ),
)


def explain_difference(case, actual, expected):
    _, fp, fn, tp = confusion_counts(**case)
    key = next(key for key in expected if not is_close(actual[key], expected[key]))
    return (
        f"With {format_count(tp, 'true positive')}, {format_count(fp, 'false alarm')} and "
        f"{format_count(fn, 'missed case')}, {key} should be {expected[key]:.2f}; yours is "
        f"{actual[key]:.2f}."
    )


def is_close_allowing_zero(actual, expected, case):
    """Allow 0 in place of NaN, and either for an F1 with no true positive."""
    undefined_keys = [
        key for key, value in expected.items() if np.isnan(value) or (key, value) == ("f1", 0)
    ]
    return all(
        is_close(actual[key], 0) or is_close(actual[key], np.nan)
        if key in undefined_keys
        else is_close(actual[key], value)
        for key, value in expected.items()
    )


def check_compute_metrics(gap, rng):
    compare(
        gap,
        compute_metrics,
        make_cases(rng),
        METRIC_MISTAKES,
        explain=explain_difference,
        terms=name_counts,
    )
    edge_cases = EDGE_CASES + ONE_CLASS_CASES
    results = compare(
        gap,
        compute_metrics,
        edge_cases,
        agree=is_close_allowing_zero,
        raises={ZeroDivisionError: UNDEFINED},
        symptoms=[WRONG_FOR_UNDEFINED],
    )
    if not is_close(results, [compute_metrics(**edge) for edge in edge_cases]):
        gap.notes.append(
            "The lab has NaN for 0/0, and an F1 of 0 when all cases are missed. Yours passes too."
        )
