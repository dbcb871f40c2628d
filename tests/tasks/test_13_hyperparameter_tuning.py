"""Task 13's check. It passes spy models, which are fast and record each fit."""

from types import SimpleNamespace

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import validation_curve

from evallab.coach.checks import (
    CheckFailure,
    Mistake,
    Symptom,
    UnexplainedFailure,
    assert_no_symptoms,
    compare,
)
from evallab.coach.values import describe_shape, is_close
from hyperparameter_tuning import final_score, sweep_c

TITLE = "Hyperparameter tuning"
SCRIPT = "electives/hyperparameter_tuning.py"
HINTS = (
    "Every candidate should meet the same folds and be judged by the same metric, and so should "
    "the winner at the end. Unless it is told otherwise, scikit-learn scores by accuracy.",
    "Look up validation_curve, GridSearchCV and RandomizedSearchCV in sklearn.model_selection, "
    "and sklearn.metrics.get_scorer.",
    "training, validation = validation_curve(\n"
    '    model, X, y, param_name="C", param_range=..., cv=..., scoring=...\n'
    ")\n"
    "return training.mean(axis=...), ...\n\n"
    "if tries is None:\n"
    "    return GridSearchCV(model, space, cv=..., scoring=...)\n"
    "return RandomizedSearchCV(model, space, cv=..., scoring=..., n_iter=..., random_state=...)\n\n"
    "scorer = get_scorer(metric)\n"
    "return scorer(..., ..., ...)",
)

FITS = []  # (C, shift, the values in column 0) for each fit of a SpyClassifier
BRIER = "neg_brier_score"


class StubClassifier(ClassifierMixin, BaseEstimator):
    """Its log odds are C times the distance of column 0 from the training mean, plus shift."""

    def __init__(self, C=1.0, shift=0.0):
        self.C, self.shift = C, shift

    def fit(self, X, y):
        self.classes_, self.centre_ = np.array([0, 1]), X[:, 0].mean()
        return self

    def predict_proba(self, X):
        probability = expit(self.C * (X[:, 0] - self.centre_) + self.shift)
        return np.column_stack([1 - probability, probability])

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.5).astype(int)


class SpyClassifier(StubClassifier):
    def fit(self, X, y):
        FITS.append((self.C, self.shift, frozenset(X[:, 0])))
        return super().fit(X, y)


class FittedClassifier(StubClassifier):
    """A classifier that is already fitted, and fails the check if it is fitted again."""

    classes_, centre_ = np.array([0, 1]), 0.5

    def fit(self, X, y):
        raise CheckFailure(
            "fitted on test rows",
            "final_score fits a model on the test rows. The winner is already fitted: score it.",
        )


def make_data(rng):
    """Return X, y and three folds of unequal size that scikit-learn would not choose."""
    y = np.array([0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 0, 1])
    fold_of_row = np.array([0, 1, 2, 0, 1, 2, 2, 1, 2, 2, 0, 2])
    X = (0.3 * y + rng.random(12))[:, None]
    folds = [(np.flatnonzero(fold_of_row != n), np.flatnonzero(fold_of_row == n)) for n in range(3)]
    return X, y, folds


def compute_fold_scores(model, X, y, values, folds, metric):
    return validation_curve(
        model, X, y, param_name="C", param_range=values, cv=folds, scoring=metric
    )


SIGN_DROPPED = (
    "sign dropped",
    "The score's sign is lost. scikit-learn negates a loss, as in neg_brier_score, so that higher "
    "is always better. Return the score as it is.",
)
SWEEP_MISTAKES = [
    Mistake(
        "training and validation swapped",
        "The two arrays look swapped. The training scores come first.",
        lambda *arguments: sweep_c(*arguments)[::-1],
    ),
    Mistake(
        "not averaged",
        "These are the scores of every fold. Average over the folds.",
        compute_fold_scores,
    ),
    Mistake(
        "wrong axis",
        "You have a mean for each fold. There should be one for each value of C: check the axis.",
        lambda *arguments: np.mean(compute_fold_scores(*arguments), axis=1),
    ),
    Mistake(
        "median for mean",
        "These are medians over the folds. Take the means.",
        lambda *arguments: np.median(compute_fold_scores(*arguments), axis=2),
    ),
    Mistake(
        "values sorted",
        "Your scores are in order of rising C, so they no longer match values. Keep its order.",
        lambda model, X, y, values, *rest: sweep_c(model, X, y, np.sort(values), *rest),
    ),
    Mistake(
        "model's settings lost",
        "These are the scores of a model with default settings. Only C should change.",
        lambda model, *rest: sweep_c(StubClassifier(), *rest),
    ),
    Mistake(*SIGN_DROPPED, lambda *arguments: np.abs(sweep_c(*arguments))),
    Mistake(
        "metric ignored",
        "These scores are accuracies. Pass the metric on as scoring.",
        lambda *arguments: sweep_c(*arguments[:5], "accuracy"),
    ),
    Mistake(
        "folds ignored",
        "These scores come from scikit-learn's own five folds. Pass folds on as cv.",
        lambda *arguments: sweep_c(*arguments[:4], 5, arguments[5]),
    ),
]


def check_sweep_c(gap, rng):
    gap.max_edits = 200
    X, y, folds = make_data(rng)
    cases = [
        {
            "model": StubClassifier(shift=0.05),
            "X": X,
            "y": y,
            "values": np.array(values),
            "folds": cv,
            "metric": name,
        }
        for values, cv, name in (([1, 10, 0.1], folds, BRIER), ([3.0], folds[2:], "roc_auc"))
    ]
    compare(gap, sweep_c, cases, SWEEP_MISTAKES, parts=("training", "validation"))


SEARCH_SYMPTOMS = [
    Symptom(
        "no winner",
        "After fitting, your search has no best_estimator_. Return a GridSearchCV or a "
        "RandomizedSearchCV, and leave refit as it is.",
        lambda observed: observed.best_score is None,
    ),
    Symptom(
        "wrong number of tries",
        "With tries={observed.tries}, the search should try {observed.expected_count} of the "
        "{observed.space_size} combinations. Yours tries {observed.count}.",
        lambda observed: observed.count != observed.expected_count,
    ),
    Symptom(
        "outside the space",
        "The search tries settings that are not in space. Pass it on as it is.",
        lambda observed: not observed.tried <= observed.allowed,
    ),
    Symptom(
        "folds ignored",
        "With tries={observed.tries}, the search does not use the given folds, which it takes as "
        "cv.",
        lambda observed: not observed.uses_folds,
    ),
    Symptom(
        "metric ignored",
        "With tries={observed.tries}, the search does not pick its winner by the given metric, "
        "which it takes as scoring.",
        lambda observed: not is_close(observed.best_score, observed.best_possible),
    ),
]


def probe_search(gap, X, y, folds, space, tries, seed):
    """Fit the learner's search, and return its fits and its best score."""
    search = gap(
        model=SpyClassifier(), space=space, folds=folds, metric=BRIER, tries=tries, seed=seed
    )
    if not hasattr(search, "fit"):
        raise UnexplainedFailure(
            "wrong shape", f"make_search should return a search, not {describe_shape(search)}."
        )
    FITS.clear()
    # Any code that runs before the fit can move the global generator.
    np.random.seed()  # noqa: NPY002
    search.fit(X, y)
    return FITS, search.best_score_ if hasattr(search, "best_estimator_") else None


def observe_search(gap, X, y, folds, space, tries, seed):
    """Examine the learner's search, and return the settings that it tried."""
    fits, best_score = gap.probe(
        probe_search, X=X, y=y, folds=folds, space=space, tries=tries, seed=seed
    )
    tried, fitted_on = {fit[:2] for fit in fits}, {fit[2] for fit in fits} - {frozenset(X[:, 0])}
    allowed = {(C, shift) for C in space["C"] for shift in space["shift"]}

    def score_settings(settings):
        residuals = [
            StubClassifier(*settings).fit(X[a], y[a]).predict_proba(X[b])[:, 1] - y[b]
            for a, b in folds
        ]
        return -np.mean([np.mean(errors**2) for errors in residuals])

    observed = SimpleNamespace(
        best_score=best_score,
        best_possible=max(map(score_settings, tried)),
        tries=tries,
        expected_count=tries or len(allowed),
        space_size=len(allowed),
        count=len(tried),
        tried=tried,
        allowed=allowed,
        uses_folds=fitted_on == {frozenset(X[train, 0]) for train, _ in folds},
    )
    assert_no_symptoms(observed, SEARCH_SYMPTOMS)
    return tried


def check_make_search(gap, rng):
    gap.max_edits = 150
    X, y, folds = make_data(rng)
    seed = int(rng.integers(1000))
    # Eleven combinations, since a random search would try ten by default. A search that ignores
    # `tries` is caught on these, before it can time out on the large space.
    small_space = {"C": list(range(11)), "shift": [0.5]}
    observe_search(gap, X, y, folds[:1], small_space, None, seed)
    observe_search(gap, X, y, folds, small_space, 1, seed)
    large_space = {"C": list(range(1, 41)), "shift": [step / 40 for step in range(40)]}
    first, repeated, reseeded = (
        observe_search(gap, X, y, folds[:1], large_space, 2, each) for each in (0, 0, seed + 1)
    )
    if first != repeated:
        raise CheckFailure(
            "not repeatable",
            "Two searches with seed=0 drew different settings. Every seed, 0 too, must reach "
            "random_state.",
        )
    if first == reseeded:
        raise CheckFailure(
            "seed ignored", "Two seeds gave the same draw. Pass seed as random_state."
        )


RANKING_METRICS = {"average_precision": average_precision_score, "roc_auc": roc_auc_score}


def score_labels(winner, X, y, metric):
    if metric in RANKING_METRICS:
        return RANKING_METRICS[metric](y, winner.predict(X))
    return final_score(winner, X, y, metric)


FINAL_MISTAKES = [
    Mistake(
        "accuracy for the metric",
        "This is the accuracy, which a classifier's score method always gives. Score the winner "
        "by the metric that it was tuned for.",
        lambda winner, X, y, metric: winner.score(X, y),
    ),
    Mistake(
        "metric ignored",
        "This is the average precision, whichever metric is asked for.",
        lambda winner, X, y, metric: final_score(winner, X, y, "average_precision"),
    ),
    Mistake(
        "labels for probabilities",
        "A metric of ranking is computed from predict's 0s and 1s here. It needs the risks.",
        score_labels,
    ),
    Mistake(*SIGN_DROPPED, lambda *arguments: abs(final_score(*arguments))),
]


def check_final_score(gap, rng):
    X, y = np.array([[0.1], [0.2], [0.4], [0.6], [0.7], [0.9]]), np.array([0, 1, 1, 0, 0, 1])
    inputs = [(X, y, metric) for metric in ("average_precision", "recall", BRIER)]
    inputs.append((*make_data(rng)[:2], "roc_auc"))
    cases = [
        {"winner": FittedClassifier(), "X_test": X, "y_test": y, "metric": m} for X, y, m in inputs
    ]
    compare(gap, final_score, cases, FINAL_MISTAKES)
