"""Task 11's check. Any folds that satisfy the docstring pass."""

from itertools import chain
from types import SimpleNamespace

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.tree import DecisionTreeClassifier

from cross_validation import fold_accuracies, train_and_test_means
from evallab.coach.checks import (
    CheckFailure,
    Mistake,
    Symptom,
    UnexplainedFailure,
    assert_no_symptoms,
    compare,
)
from evallab.coach.values import describe_shape, is_close

TITLE = "Cross-validation"
SCRIPT = "electives/cross_validation.py"
HINTS = (
    "A fold is two arrays of row indices. X[train] and y[train] are the rows that a model "
    "learns from, and X[test] and y[test] the rows that it is scored on. Each fold gets a fresh "
    "model.",
    "Look up StratifiedKFold and cross_validate in sklearn.model_selection. Print what "
    "cross_validate returns, to see its keys.",
    "splitter = StratifiedKFold(n_splits=..., shuffle=..., random_state=...)\n"
    "return list(splitter.split(np.zeros(len(y)), y))\n\n"
    "for train, test in folds:\n"
    "    fitted = clone(model).fit(..., ...)\n"
    "    scores.append(fitted.score(..., ...))\n\n"
    "scores = cross_validate(model, X, y, cv=..., scoring=..., return_train_score=True)\n"
    'return {metric: (scores[f"train_{metric}"].mean(), ...) for metric in metrics}',
)

FOLD_SYMPTOMS = [
    Symptom(
        "k ignored",
        "With k={observed.k} there should be {observed.k} folds. Yours has {observed.fold_count}.",
        lambda observed: observed.fold_count != observed.k,
    ),
    Symptom(
        "train and test swapped",
        "train and test look swapped. Each pair starts with the many rows that the model is "
        "fitted on.",
        lambda observed: (
            sorted(chain(*observed.train_indices))
            == observed.rows
            != sorted(chain(*observed.test_indices))
        ),
    ),
    Symptom(
        "not held out once",
        "Every row number should be in exactly one test fold. In yours, some are in several or "
        "in none.",
        lambda observed: sorted(chain(*observed.test_indices)) != observed.rows,
    ),
    Symptom(
        "wrong training rows",
        "A fold's train should be all the rows that are not in its test, and no others.",
        lambda observed: any(
            sorted(a + b) != observed.rows
            for a, b in zip(observed.train_indices, observed.test_indices, strict=True)
        ),
    ),
    Symptom(
        "not stratified",
        "The folds are not stratified: in y as it was passed in, their test rows hold "
        "{observed.positive_counts} ill patients and {observed.negative_counts} healthy ones. Each "
        "class should be divided evenly, and the indices must refer to y, not to a reordered copy.",
        lambda observed: (
            np.ptp(observed.positive_counts) > 1 or np.ptp(observed.negative_counts) > 1
        ),
    ),
    Symptom(
        "not repeatable",
        "Two calls with seed={observed.seed} gave different folds. Each source of random numbers "
        "must be given seed.",
        lambda observed: observed.repeated_tests != observed.test_indices,
    ),
    Symptom(
        "seed ignored",
        "Another seed gave the same folds. Are the rows shuffled, and by this seed?",
        lambda observed: observed.reseeded_tests == observed.test_indices,
    ),
]


def collect_folds(gap, y, k, seed):
    folds = gap(y=y, k=k, seed=seed)
    try:
        pairs = [[sorted(map(int, rows)) for rows in folds[index]] for index in range(len(folds))]
        train_indices, test_indices = map(list, zip(*pairs, strict=True))
    except LookupError, TypeError, ValueError:
        raise UnexplainedFailure(
            "wrong shape",
            "stratified_folds should return a list of (train, test) pairs of row numbers. Yours "
            f"returns {describe_shape(folds)}.",
        ) from None
    return train_indices, test_indices


def check_stratified_folds(gap, rng):
    # Enough rows that unstratified folds are almost never balanced by chance.
    for k, positive_count, negative_count in ((5, 200, 400), (3, 100, 151), (7, 150, 500)):
        y = rng.permutation(np.repeat([1, 0], [positive_count, negative_count]))
        seed = 0 if k == 5 else int(rng.integers(1000))
        train_indices, test_indices = collect_folds(gap, y, k, seed)
        observed = SimpleNamespace(
            k=k,
            seed=seed,
            fold_count=len(test_indices),
            rows=list(range(len(y))),
            train_indices=train_indices,
            test_indices=test_indices,
            positive_counts=[
                int(np.isin(test, np.flatnonzero(y == 1)).sum()) for test in test_indices
            ],
            negative_counts=[
                int(np.isin(test, np.flatnonzero(y == 0)).sum()) for test in test_indices
            ],
            repeated_tests=collect_folds(gap, y, k, seed)[1],
            reseeded_tests=collect_folds(gap, y, k, seed + 1)[1],
        )
        assert_no_symptoms(observed, FOLD_SYMPTOMS)


def make_case(y, fold_of_row):
    """Return a stump to fit on one column of row numbers, in folds of unequal size."""
    rows, fold_of_row = np.arange(len(y)), np.array(fold_of_row)
    return {
        "model": DecisionTreeClassifier(max_depth=1),
        "X": rows[:, None].astype(float),
        "y": np.array(y),
        "folds": [(rows[fold_of_row != n], rows[fold_of_row == n]) for n in np.unique(fold_of_row)],
    }


def make_cases(rng):
    fixed_case = make_case(
        [0, 0, 1, 0, 0, 1, 0, 0, 1, 1, 1, 0, 1], [1, 0, 1, 2, 2, 0, 1, 1, 2, 0, 1, 0, 2]
    )
    # The first four rows give both folds both classes.
    y, fold_of_row = ([*start, *rng.permutation(11) % 2] for start in ([0, 0, 1, 1], [0, 1, 0, 1]))
    # A fold need not train on every row that it does not test.
    fixed_case["folds"] = [(train[::2], test) for train, test in fixed_case["folds"]]
    return [fixed_case, make_case(y, fold_of_row)]


def make_scorer(fit_on, score_on):
    """Return fold_accuracies with the rows chosen from "train", "test" and "all"."""

    def implementation(model, X, y, folds):
        parts = [{"train": train, "test": test, "all": slice(None)} for train, test in folds]
        pairs = [(rows[fit_on], rows[score_on]) for rows in parts]
        return [clone(model).fit(X[a], y[a]).score(X[b], y[b]) for a, b in pairs]

    return implementation


FOLDS_IGNORED = "folds ignored", "These scores come from other folds. Use the ones in `folds`."
ACCURACY_MISTAKES = [
    Mistake(
        "scored on training rows",
        "Each model is scored on the rows that it was fitted on, which overestimates its accuracy.",
        make_scorer("train", "train"),
    ),
    *(
        Mistake(
            "fitted on test rows",
            "Each model is fitted on rows that it is then scored on. Fit on the train rows alone.",
            make_scorer(fit_on, "test"),
        )
        for fit_on in ("all", "test")
    ),
    Mistake(
        "train and test swapped",
        "Each model is fitted on the test rows and scored on the others. A pair is (train, test).",
        make_scorer("test", "train"),
    ),
    Mistake(
        "scored on all rows",
        "Each model is scored on all the rows, its train rows included. Score the test rows alone.",
        make_scorer("train", "all"),
    ),
    Mistake(
        "averaged",
        "This is the mean over the folds. Return each fold's accuracy, so that the spread shows.",
        lambda *arguments: fold_accuracies(*arguments).mean(),
    ),
    Mistake(
        "first fold only",
        "Only the first fold's score is returned.",
        lambda *arguments: fold_accuracies(*arguments)[:1],
        has_many_causes=True,
    ),
    Mistake(*FOLDS_IGNORED, lambda model, X, y, folds: cross_val_score(model, X, y)),
    Mistake(*FOLDS_IGNORED, lambda model, X, y, folds: cross_val_score(model, X, y, cv=len(folds))),
]


def probe_model_is_fitted(gap, **case):
    gap(**case)
    return hasattr(case["model"], "tree_")


def check_fold_accuracies(gap, rng):
    gap.max_edits = 300
    cases = make_cases(rng)
    compare(gap, fold_accuracies, cases, ACCURACY_MISTAKES)
    if gap.probe(probe_model_is_fitted, **cases[0]):
        raise CheckFailure(
            "no clone",
            "Your accuracies are right, but the caller's model is left fitted. "
            "Fit a fresh copy in each fold: clone makes one.",
        )


def aggregate_folds(aggregate):
    """Return train_and_test_means with another summary of the folds' scores."""

    def implementation(model, X, y, folds, metrics):
        scores = cross_validate(model, X, y, cv=folds, scoring=metrics, return_train_score=True)
        return {
            name: (aggregate(scores[f"train_{name}"]), aggregate(scores[f"test_{name}"]))
            for name in metrics
        }

    return implementation


MEAN_MISTAKES = [
    Mistake(
        "metrics ignored",
        "Every metric has the scores of accuracy, which scikit-learn uses unless it gets scoring.",
        lambda *arguments: dict.fromkeys(
            arguments[4], train_and_test_means(*arguments[:4], ["accuracy"])["accuracy"]
        ),
    ),
    Mistake(
        "train and test swapped",
        "Each pair is the wrong way round. The score on the train rows comes first.",
        lambda *arguments: {
            key: pair[::-1] for key, pair in train_and_test_means(*arguments).items()
        },
    ),
    Mistake(
        "not averaged",
        "These are the scores of every fold. Return their means.",
        aggregate_folds(list),
    ),
    Mistake(
        "median for mean",
        "These are medians over the folds. Take the means.",
        aggregate_folds(np.median),
    ),
    Mistake(
        *FOLDS_IGNORED,
        lambda model, X, y, folds, metrics: train_and_test_means(model, X, y, 5, metrics),
    ),
    Mistake(
        *FOLDS_IGNORED,
        lambda model, X, y, folds, metrics: train_and_test_means(model, X, y, len(folds), metrics),
    ),
]
MEAN_SYMPTOMS = [
    Symptom(
        "one mean wrong",
        f"Your means for the {correct} rows are right, but not those for the {wrong} rows. Score "
        f"each fold's model on that fold's {wrong} rows, and average over the folds.",
        lambda trials, index=index: all(
            is_close(trial.actual[metric][index], pair[index])
            for trial in trials
            for metric, pair in trial.expected.items()
        ),
    )
    for index, (correct, wrong) in enumerate([("train", "test"), ("test", "train")])
]


def check_train_and_test_means(gap, rng):
    gap.max_edits = 200
    fixed_case, random_case = make_cases(rng)
    cases = [
        random_case | {"metrics": ["recall"]},
        fixed_case | {"metrics": ["neg_brier_score", "accuracy"]},
    ]
    compare(gap, train_and_test_means, cases, MEAN_MISTAKES, symptoms=MEAN_SYMPTOMS)
