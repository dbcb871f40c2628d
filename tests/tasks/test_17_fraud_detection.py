"""Task 17's check. It uses a few transactions, and a model that reads its scores from a column."""

from functools import reduce
from itertools import accumulate
from operator import or_

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from evallab.coach.checks import CheckFailure, Mistake, compare, make_grid_symptom
from evallab.coach.values import is_close
from fraud_detection import cheapest_threshold, error_costs, tune_out_of_fold

TITLE = "Fraud capstone"
SCRIPT = "electives/fraud_detection.py"
HINTS = (
    "Put a cost on each of the two errors, and a threshold has a total cost: try them, and keep "
    "the cheapest. Choose hyperparameters the same way, by trying each, but only ever score a "
    "model on rows that it was not trained on.",
    "Look up np.argmin and np.argmax, and in scikit-learn: clone, set_params, cross_val_predict "
    "and average_precision_score.",
    "missed = (y_true == 1) & (y_pred == 0)    # and likewise the false positives\n"
    "return miss_cost * missed + ...\n\n"
    "thresholds = y_prob[y_true == 1]\n"
    "totals = [np.sum(error_costs(y_true, y_prob >= t, ..., ...)) for t in thresholds]\n"
    "return thresholds[...]\n\n"
    "For each candidate, keep these two, and then pick by np.argmax of the scores:\n"
    "each = clone(model).set_params(**candidate)\n"
    "y_prob = cross_val_predict(each, X_train, y_train, cv=..., method=...)[:, 1]\n"
    "score = average_precision_score(y_train, y_prob)",
)
SWAPPED = (
    "costs swapped",
    "The two costs look swapped. A missed fraud is a 1 in y_true that was not flagged.",
)


def make_cost_case(y_true, name, values, miss_cost, alarm_cost):
    costs = {"miss_cost": miss_cost, "alarm_cost": alarm_cost}
    return {"y_true": np.array(y_true), name: np.array(values), **costs}


COST_MISTAKES = [
    Mistake(*SWAPPED, lambda y, p, miss, alarm: error_costs(y, p, alarm, miss)),
    Mistake(
        "costs ignored",
        "You use the script's $500 and $10, whatever is asked. Use miss_cost and alarm_cost.",
        lambda y, p, *_: error_costs(y, p, 500, 10),
    ),
    Mistake(
        "the total for each cost",
        "That is the total. Return the array, with one cost for each transaction.",
        lambda *case: error_costs(*case).sum(),
    ),
    Mistake(
        "caught frauds charged",
        "A caught fraud is charged as an alarm. Here only a false alarm costs anything.",
        lambda y, p, miss, alarm: error_costs(y, p, miss, alarm) + alarm * y * p,
    ),
]


def check_error_costs(gap, rng):
    cells = rng.permutation(np.repeat(range(4), 2))
    cases = [
        make_cost_case([1, 1, 0, 0], "y_pred", [1, 0, 1, 0], 500, 10),
        make_cost_case(cells // 2, "y_pred", cells % 2, int(rng.integers(20, 90)) + 0.5, 2.5),
        make_cost_case([0, 1, 0], "y_pred", [1, 0, 0], 2, 7),
        make_cost_case([0, 1, 0], "y_pred", [1, 0, 0], 4, 0),
    ]
    compare(gap, error_costs, cases, COST_MISTAKES)


def compute_total_cost(threshold, y_true, y_prob, miss_cost, alarm_cost):
    return error_costs(y_true, y_prob >= threshold, miss_cost, alarm_cost).sum()


def has_equal_cost(actual, expected, case):
    """Accept any threshold that costs the same. A mistake may give a number that is not one."""
    if np.ndim(actual) or actual > 1 or expected > 1:
        return is_close(actual, expected)
    return is_close(compute_total_cost(actual, **case), compute_total_cost(expected, **case))


def search_thresholds(thresholds, select=min):
    return lambda y, p, *costs: select(
        thresholds(y, p), key=lambda t: compute_total_cost(t, y, p, *costs)
    )


THRESHOLD_MISTAKES = [
    Mistake(*SWAPPED, lambda y, p, miss, alarm: cheapest_threshold(y, p, alarm, miss)),
    Mistake(
        "costs ignored",
        "Your threshold does not follow miss_cost and alarm_cost: it is always the cheapest one "
        "for costs of $500 and $10.",
        lambda y, p, *_: cheapest_threshold(y, p, 500, 10),
        has_many_causes=True,
    ),
    Mistake(
        "the cost for the threshold",
        "That is the lowest cost itself. Return the threshold that gives it.",
        lambda *case: compute_total_cost(cheapest_threshold(*case), *case),
    ),
    Mistake(
        "most expensive threshold",
        "That is the threshold with the highest cost, not the lowest.",
        search_thresholds(lambda y, p: p[y == 1], max),
        has_many_causes=True,
    ),
    Mistake(
        "threshold from the formula",
        "alarm_cost / (alarm_cost + miss_cost) is the best threshold only for calibrated risks. "
        "These may not be: try the thresholds, and add up what each costs.",
        lambda y, p, miss, alarm: alarm / (alarm + miss),
    ),
    Mistake(
        "a grid of thresholds",
        "Evenly spaced thresholds step over the best one when risks are tiny, as they are for "
        "rare frauds. Try the frauds' own y_prob.",
        search_thresholds(lambda y, p: np.linspace(0, 1, 101)),
    ),
]


def explain_cost(case, actual, expected):
    cost, lowest_cost = (compute_total_cost(threshold, **case) for threshold in (actual, expected))
    return f"Your threshold costs {cost:g} in total, but another costs only {lowest_cost:g}."


def check_cheapest_threshold(gap, rng):
    # The riskiest transaction is always a fraud, so that flagging nothing is never the cheapest.
    y = [0, 1, 0, 0, 1, 0, 1]
    probabilities = np.array([0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.9])
    cases = [
        make_cost_case(y, "y_prob", probabilities, *costs) for costs in ((5, 1), (3, 2), (1, 2))
    ]
    cases.append(make_cost_case(y, "y_prob", probabilities / 1000, 3, 2))
    cases.append(make_cost_case([1, 0, 0, 1, 0], "y_prob", [0.4, 0.4, 0.4, 0.8, 0.1], 3, 2))
    cases.append(make_cost_case([1, 0, 1], "y_prob", [0.0, 0.5, 1.0], 5, 1))  # a threshold of 0
    cases.append(make_cost_case([0, 1, 1, 0], "y_prob", [0.1, 0.6, 0.8, 0.3], 3, 2))  # a cost of 0
    cases += [make_cost_case(y, "y_prob", probabilities, 5 * unit, unit) for unit in (0.1, 1e9)]
    # From either end, the total cost rises before it falls to its lowest.
    non_monotonic, rows = np.array([1, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1]), rng.permutation(11)
    cases.append(make_cost_case(non_monotonic[rows], "y_prob", (rows + 1) / 20, 3, 2))
    random_probabilities = np.append(rng.uniform(0.05, 0.9, 15).round(2), 0.95)
    random_labels = np.append(rng.binomial(1, random_probabilities[:-1]), 1)
    cases.append(make_cost_case(random_labels, "y_prob", random_probabilities, 7, 3))
    compare(
        gap,
        cheapest_threshold,
        cases,
        THRESHOLD_MISTAKES,
        agree=has_equal_cost,
        explain=explain_cost,
        symptoms=[make_grid_symptom(1, 3)],
    )


# Scores for two frauds and four genuine transactions. Each column is best by one measure.
COLUMNS = {
    "a": [0.90, 0.55, 0.80, 0.75, 0.70, 0.65],  # by average precision
    "b": [0.85, 0.80, 0.90, 0.70, 0.65, 0.60],  # by ROC AUC
    "c": [0.80, 0.60, 0.90, 0.70, 0.30, 0.20],  # by accuracy or F1, at 0.5
    "d": [0.20, 0.10, 0.90, 0.80, 0.70, 0.60],  # on its training rows, which it memorises
}


class StubClassifier(ClassifierMixin, BaseEstimator):
    """Column 0 is the row index. Each probability depends on the set of training rows."""

    def __init__(self, column="d", shift=0.0):
        self.column, self.shift = column, shift

    def fit(self, X, y):
        self.classes_, self.training_labels_ = np.array([0, 1]), dict(zip(X[:, 0], y, strict=True))
        return self

    def predict_proba(self, X):
        probability = (
            X[:, 1 + list(COLUMNS).index(self.column)]
            + sum(self.training_labels_) / 10_000
            + self.shift
        )
        if self.column == "d":
            probability = np.array(
                [
                    self.training_labels_.get(*pair)
                    for pair in zip(X[:, 0], probability, strict=True)
                ]
            )
        return np.column_stack([1 - probability, probability])

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] >= 0.5).astype(int)


def make_tuning_case(order, rows):
    """Return a fold for every six rows. Only the first candidate sets the shift."""
    k = len(rows) // 6
    X = np.column_stack([range(6 * k), *(k * scores for scores in COLUMNS.values())])[rows]
    first, *others = ({"column": column} for column in order)
    return {
        "model": StubClassifier(shift=0.01),
        "candidates": [first | {"shift": 0.02}, *others],
        "X_train": X,
        "y_train": (rows % 6 < 2).astype(int),
        "folds": [
            (np.flatnonzero(rows // 6 != n), np.flatnonzero(rows // 6 == n)) for n in range(k)
        ],
    }


def predict_out_of_fold(model, X, y, folds):
    """Do as cross_val_predict does, without the validation that would slow each diagnosis."""
    probabilities = np.empty(len(y))
    for train, test in folds:
        probabilities[test] = model.fit(X[train], y[train]).predict_proba(X[test])[:, 1]
    return probabilities


def predict_in_sample(model, X, y, folds):
    return model.fit(X, y).predict_proba(X)[:, 1]


def copy_model(model, settings):
    return StubClassifier(**vars(model) | settings)


def make_tuner(
    score=average_precision_score, predict_scored=predict_out_of_fold, predict_returned=None
):
    """Return a tuner that selects by `predict_scored`, and returns `predict_returned`."""

    def implementation(model, candidates, X, y, folds):
        best = max(
            candidates,
            key=lambda candidate: score(
                y, predict_scored(copy_model(model, candidate), X, y, folds)
            ),
        )
        return best, (predict_returned or predict_scored)(copy_model(model, best), X, y, folds)

    return implementation


def tune_returning_last(model, candidates, *data):
    best, _ = make_tuner()(model, candidates, *data)
    return best, predict_out_of_fold(copy_model(model, candidates[-1]), *data)


def tune_shared_model(model, candidates, *data):
    """Tune one copy, which keeps each setting until a later candidate replaces it."""
    merged = list(accumulate(candidates, or_))
    best, probabilities = make_tuner()(model, merged, *data)
    return candidates[merged.index(best)], probabilities


def tune_final_settings(model, candidates, *data):
    return candidates[0], predict_out_of_fold(copy_model(model, reduce(or_, candidates)), *data)


TUNING_MISTAKES = [
    *(
        Mistake(
            "not out of fold",
            "A model is scored on rows that it was trained on, where remembering them looks like "
            "skill. Take every risk from cross_val_predict.",
            implementation,
        )
        for implementation in (
            make_tuner(predict_scored=predict_in_sample),
            make_tuner(predict_returned=predict_in_sample),
            make_tuner(predict_scored=predict_in_sample, predict_returned=predict_out_of_fold),
        )
    ),
    Mistake(
        "tuned for ROC AUC",
        "That candidate has the best ROC AUC. Frauds are rare, so choose by average precision.",
        make_tuner(roc_auc_score),
        has_many_causes=True,
    ),
    Mistake(
        "tuned on decisions",
        "That candidate makes the best yes-or-no decisions at 0.5, but the threshold is chosen "
        "later. Choose by the average precision of the risks.",
        make_tuner(lambda y, probability: f1_score(y, probability >= 0.5)),
        has_many_causes=True,
    ),
    Mistake(
        "worst candidate",
        "That candidate has the lowest average precision. Higher is better.",
        make_tuner(lambda y, probability: -average_precision_score(y, probability)),
        has_many_causes=True,
    ),
    *(
        Mistake(
            "candidate by position",
            f"You always return the {position} candidate, whatever its score.",
            lambda model, candidates, *data, index=index: make_tuner()(
                model, [candidates[index]], *data
            ),
            has_many_causes=True,
        )
        for position, index in (("first", 0), ("last", -1))
    ),
    Mistake(
        "labels for probabilities",
        'These are labels, not risks. Ask cross_val_predict for method="predict_proba".',
        make_tuner(predict_scored=lambda *arguments: predict_out_of_fold(*arguments).round()),
    ),
    Mistake(
        "wrong column",
        "These are the probabilities of being genuine. Fraud is column 1.",
        make_tuner(predict_scored=lambda *arguments: 1 - predict_out_of_fold(*arguments)),
    ),
    Mistake(
        "settings not applied",
        "The risks come from the model's old settings, not from the candidate's.",
        lambda model, candidates, *data: (
            candidates[0],
            predict_out_of_fold(copy_model(model, {}), *data),
        ),
        has_many_causes=True,
    ),
    *(
        Mistake(
            "one copy for all",
            "The candidates share one model, so one's settings stay on for another. set_params "
            "changes a model in place: make a new clone for each candidate.",
            implementation,
        )
        for implementation in (tune_shared_model, tune_final_settings)
    ),
    Mistake(
        "model's settings lost",
        "Your models start from the default settings. clone(model) keeps the caller's.",
        lambda model, *rest: make_tuner()(StubClassifier(), *rest),
    ),
    Mistake(
        "risks of the last candidate",
        "The candidate is the best one, but the risks are those of the last one tried.",
        tune_returning_last,
    ),
    Mistake(
        "folds ignored",
        "folds is ignored: these risks come from scikit-learn's own 5 folds. Pass cv=folds.",
        lambda *case: tune_out_of_fold(*case[:-1], 5),
    ),
]


def probe_model_attributes(gap, **case):
    gap(**case)
    return vars(case["model"])


def check_tune_out_of_fold(gap, rng):
    gap.max_edits = 250
    # First, since a changed model would spoil the comparison.
    case = make_tuning_case("a", np.arange(12))
    attributes = gap.probe(probe_model_attributes, **case)
    if not is_close(vars(case["model"]), attributes):
        raise CheckFailure(
            "no clone",
            "The caller's model is changed: set_params and fit both work in place. Give each "
            "candidate a fresh copy, which clone makes.",
        )
    cases = [make_tuning_case(order, np.arange(12)) for order in ("ab", "badc")]
    cases.append(make_tuning_case("ca", rng.permutation(18)))
    # The best candidate is empty, and so falsy.
    cases.append(cases[0] | {"model": StubClassifier("a"), "candidates": [{}, {"column": "b"}]})
    compare(gap, tune_out_of_fold, cases, TUNING_MISTAKES, parts=("candidate", "y_prob"))
