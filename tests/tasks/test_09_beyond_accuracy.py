"""Task 9's check."""

import numpy as np

from beyond_accuracy import class_rates, matthews_correlation, null_accuracy
from evallab.coach.checks import CheckFailure, Mistake, compare, make_edge_symptom
from evallab.coach.values import format_value, is_close
from evallab.stats.counts import count_confusion

TITLE = "Beyond accuracy"
SCRIPT = "electives/beyond_accuracy.py"
HINTS = (
    "Null accuracy needs no model: it is the fraction of the commoner class. Specificity and "
    "the false positive rate are fractions of the real mail alone, so they add up to 1.",
    "np.mean of 0s and 1s is the fraction of 1s. count_confusion(y_true, y_pred) gives tn, fp, "
    "fn, tp. To test your answers, look up balanced_accuracy_score and matthews_corrcoef in "
    "sklearn.metrics.",
    "fraction = np.mean(y_true)\n"
    "return max(..., ...)\n\n"
    "tn, fp, fn, tp = count_confusion(y_true, y_pred)\n"
    "specificity, recall = tn / (...), tp / (...)    # then build the dictionary\n\n"
    "product = (tp + fp) * ...\n"
    "if product == 0: return 0.0\n"
    "return (...) / product**0.5",
)


def make_case(y_true, y_pred):
    return {"y_true": np.array(y_true), "y_pred": np.array(y_pred)}


def make_cases(rng):
    """Return small inputs, then random ones in which the four counts all differ."""
    cases = [
        make_case([1, 0, 1, 1, 0], [1, 0, 1, 0, 0]),
        make_case([0, 0, 0, 0, 1, 1], [1, 1, 1, 0, 1, 0]),
    ]
    for sizes in ([7, 2, 3, 5], rng.choice(range(1, 9), 4, replace=False)):
        cells = rng.permutation(np.repeat(range(4), sizes))
        cases.append(make_case(cells // 2, cells % 2))
    return cases


NULL_MISTAKES = [
    Mistake(
        "always predicts 0",
        "This is the share of 0s, but 0 is not always the commoner class.",
        lambda y: 1 - np.mean(y),
        has_many_causes=True,
    ),
    Mistake(
        "always predicts 1",
        "This is the share of 1s, but 1 is not always the commoner class.",
        np.mean,
        has_many_causes=True,
    ),
    Mistake(
        "the rarer class",
        "This is the share of the rarer class. A constant model does best by predicting the other.",
        lambda y: 1 - null_accuracy(y),
    ),
    Mistake(
        "a count",
        "This is how many are in the commoner class. An accuracy is a share of all the labels.",
        lambda y: null_accuracy(y) * len(y),
    ),
]


def check_null_accuracy(gap, rng):
    labels = [[1, 0, 0], [1, 1, 0, 1], [0, 1], [0, 0], [1, 1], rng.integers(0, 2, 23)]
    compare(gap, null_accuracy, [{"y_true": np.array(y)} for y in labels], NULL_MISTAKES)


def override_rate(key, formula):
    """Return class_rates with one key computed by a formula of the four counts."""
    return lambda y, p: class_rates(y, p) | {key: formula(*count_confusion(y, p))}


def override_specificity(specificity):
    """Return class_rates with all three keys following from a wrong specificity."""

    def implementation(y, p):
        tn, fp, fn, tp = count_confusion(y, p)
        value = specificity(tn, fp, fn, tp)
        balanced = (value + tp / (tp + fn)) / 2
        return {
            "specificity": value,
            "false_positive_rate": 1 - value,
            "balanced_accuracy": balanced,
        }

    return implementation


def compute_npv(tn, fp, fn, tp):
    return tn / (tn + fn)


RATE_MISTAKES = [
    *(
        Mistake(
            "NPV for specificity",
            "Your specificity is a share of the mail that was passed: that is the negative "
            "predictive value. It should be a share of the real mail, passed or not.",
            implementation,
        )
        for implementation in (
            override_specificity(compute_npv),
            override_rate("specificity", compute_npv),
        )
    ),
    Mistake(
        "classes swapped",
        "Your specificity and false positive rate are shares of the spam. Both are about the "
        "real mail, class 0.",
        lambda y, p: class_rates(1 - y, 1 - p),
    ),
    Mistake(
        "truth and prediction swapped",
        "fp and fn look swapped. count_confusion takes the truth first, and returns tn, fp, fn, "
        "tp.",
        lambda y, p: class_rates(p, y),
    ),
    Mistake(
        "false discovery rate",
        "Your false positive rate is a share of the blocked mail, which is 1 - precision. It "
        "should be a share of the real mail.",
        override_rate("false_positive_rate", lambda tn, fp, fn, tp: fp / (fp + tp)),
    ),
    Mistake(
        "false positives among all",
        "Your false positive rate is a share of all the mail. Can spam be a false positive?",
        override_rate("false_positive_rate", lambda tn, fp, fn, tp: fp / (tn + fp + fn + tp)),
    ),
    Mistake(
        "plain accuracy",
        "Your balanced accuracy is the ordinary accuracy, in which the larger class counts for "
        "more. Give the two classes the same weight.",
        override_rate("balanced_accuracy", lambda tn, fp, fn, tp: (tn + tp) / (tn + fp + fn + tp)),
    ),
    Mistake(
        "precision in balanced accuracy",
        "Your balanced accuracy averages specificity with precision. It needs recall.",
        override_rate(
            "balanced_accuracy", lambda tn, fp, fn, tp: (tn / (tn + fp) + tp / (tp + fp)) / 2
        ),
    ),
    Mistake(
        "half of one rate",
        "Only recall is halved in your balanced accuracy. Put brackets round the sum.",
        override_rate(
            "balanced_accuracy", lambda tn, fp, fn, tp: tn / (tn + fp) + tp / (tp + fn) / 2
        ),
    ),
]
CONSTANT_PREDICTIONS = [make_case([1, 0, 0], [0, 0, 0]), make_case([1, 0, 0], [1, 1, 1])]


def name_counts(y_true, y_pred):
    return dict(zip(("tn", "fp", "fn", "tp"), count_confusion(y_true, y_pred), strict=True))


def check_class_rates(gap, rng):
    compare(gap, class_rates, make_cases(rng), RATE_MISTAKES, terms=name_counts)
    compare(gap, class_rates, CONSTANT_PREDICTIONS)


def make_mcc(formula):
    """Return an MCC that is a formula of tp * tn, fp * fn and the product of the four sums."""

    def implementation(y, p):
        tn, fp, fn, tp = count_confusion(y, p)
        return formula(tp * tn, fp * fn, (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))

    return implementation


MCC_MISTAKES = [
    Mistake(
        "no square root",
        "The denominator lacks its square root.",
        make_mcc(lambda diagonal, off_diagonal, product: (diagonal - off_diagonal) / product),
    ),
    Mistake(
        "errors added",
        "fp * fn is added in your numerator. Errors should count against the model.",
        make_mcc(lambda diagonal, off_diagonal, product: (diagonal + off_diagonal) / product**0.5),
    ),
    Mistake(
        "numerator without brackets",
        "Only fp * fn is divided by the square root. Put brackets round the whole numerator.",
        make_mcc(lambda diagonal, off_diagonal, product: diagonal - off_diagonal / product**0.5),
    ),
    Mistake(
        "sign reversed",
        "The sign is reversed. A model that is mostly right should have a positive MCC.",
        lambda y, p: -matthews_correlation(y, p),
    ),
    Mistake(
        "sign dropped",
        "The sign is lost. A model that does worse than guessing should have a negative MCC.",
        lambda y, p: abs(matthews_correlation(y, p)),
    ),
]
UNDEFINED = (
    "divides by zero",
    "If y_true or y_pred has one class only, as from a filter that passes everything, the formula "
    "is 0/0. Return 0 in both cases.",
)


def probe_large_input(gap, counts):
    """Build the arrays in the worker, which is faster than sending them."""
    cells = np.repeat(range(4), counts)
    return gap(y_true=cells // 2, y_pred=cells % 2)


def check_matthews_correlation(gap, rng):
    compare(gap, matthews_correlation, [*make_cases(rng), make_case([1, 0], [0, 1])], MCC_MISTAKES)
    edge_cases = [*CONSTANT_PREDICTIONS, make_case([0, 0], [0, 1]), make_case([1, 1], [0, 1])]
    compare(
        gap,
        matthews_correlation,
        edge_cases,
        symptoms=[make_edge_symptom(*UNDEFINED)],
        raises={ZeroDivisionError: UNDEFINED},
    )
    # The product of the four sums, 56,000 ** 4, is just above 2 ** 63.
    actual = gap.probe(probe_large_input, counts=[42_000, 14_000, 14_000, 42_000])
    if not is_close(actual, 0.5):
        raise CheckFailure(
            "wrong for many rows",
            f"Your MCC is right on small inputs, but on 112,000 rows it is "
            f"{format_value(actual)}, not 0.5. Does an integer overflow? "
            "There the product of the four sums is too large "
            "for a NumPy integer, though not for a float or for the Python integers of "
            "count_confusion.",
        )
