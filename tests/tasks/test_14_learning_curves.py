"""Task 14's check. Its model's accuracy depends only on how many rows it is given."""

import contextlib
import copy

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import learning_curve

from evallab.coach.checks import Mistake, UnexplainedFailure, compare
from learning_curves import diagnose_curves, learning_scores

TITLE = "Learning curves"
SCRIPT = "electives/learning_curves.py"
HINTS = (
    "Each training size gives two scores in every fold: on the rows that the model saw, and on "
    "rows that it did not. Average over the folds. Then read the right-hand end of the curves: "
    "first the difference between them, then the slope, then the level.",
    "Look up sklearn.model_selection.learning_curve. An array's .mean(axis=1) gives one mean for "
    "each row. scores[-1] is the last score, and scores[-2] the one before it.",
    "_, training, validation = learning_curve(model, X, y, train_sizes=..., cv=...)\n"
    "return training.mean(axis=...), ...\n\n"
    'if training[-1] - validation[-1] > ...:\n    return "overfitting"\n'
    "Then one `if` for the rise, one for the goal, and a last `return`.",
)


class StubClassifier(ClassifierMixin, BaseEstimator):
    """Column 0 is the row index and column 1 the label. The error count is fixed per size."""

    def fit(self, X, y):
        self.classes_, self.rows_ = np.array([0, 1]), set(X[:, 0])
        return self

    def predict(self, X):
        size = len(self.rows_)
        errors = size // 2 - 1 if X[0, 0] in self.rows_ else 20 // size
        return X[:, 1].astype(int) ^ (np.arange(len(X)) < errors)


TRAINING_SIZES = set()  # the row count of each fit of a SpyClassifier


class SpyClassifier(StubClassifier):
    def fit(self, X, y):
        TRAINING_SIZES.add(len(X))
        return super().fit(X, y)


def make_score_case(rows, sizes, cv):
    y = np.arange(rows) % 2
    X = np.column_stack([np.arange(rows), y])
    return {"model": StubClassifier(), "X": X, "y": y, "sizes": sizes, "cv": cv}


def transform_learning_curve(transform):
    """Return an answer that makes its result from learning_curve's three."""
    return lambda model, X, y, sizes, cv: transform(
        *learning_curve(model, X, y, train_sizes=sizes, cv=cv)
    )


SCORE_MISTAKES = [
    Mistake(
        "curves swapped",
        "The two curves look swapped. Return the training scores first.",
        lambda *case: learning_scores(*case)[::-1],
    ),
    Mistake(
        "mean over the sizes",
        "You have one mean for each fold, taken over the sizes. A curve needs one for each size. "
        "Which axis holds the folds?",
        transform_learning_curve(
            lambda _, training, validation: (training.mean(axis=0), validation.mean(axis=0))
        ),
    ),
    Mistake(
        "one mean for all",
        "Each curve has shrunk to one number. Give mean an axis, to keep one value a size.",
        transform_learning_curve(
            lambda _, training, validation: (training.mean(), validation.mean())
        ),
    ),
    Mistake(
        "folds not averaged",
        "These tables still have a column for each fold. Return the mean of each row.",
        transform_learning_curve(lambda _, training, validation: (training, validation)),
    ),
    Mistake(
        "median for mean",
        "These are medians over the folds. Take the means.",
        transform_learning_curve(
            lambda _, training, validation: np.median([training, validation], axis=2)
        ),
    ),
    Mistake(
        "best fold for mean",
        "These are the scores of the best fold. Take the mean over the folds.",
        transform_learning_curve(
            lambda _, training, validation: np.max([training, validation], axis=2)
        ),
    ),
    Mistake(
        "last fold for mean",
        "These are the scores of the last fold alone. Take the mean over the folds, for both "
        "curves.",
        transform_learning_curve(
            lambda _, training, validation: (training[:, -1], validation[:, -1])
        ),
    ),
    Mistake(
        "sizes ignored",
        "sizes is ignored: these are the scores at learning_curve's own five sizes.",
        lambda model, X, y, _, cv: learning_scores(model, X, y, np.linspace(0.1, 1, 5), cv),
    ),
    Mistake(
        "cv ignored",
        "cv is ignored: these are the scores from 5 folds. Pass cv on.",
        lambda model, X, y, sizes, _: learning_scores(model, X, y, sizes),
    ),
]


def probe_training_sizes(gap, **case):
    TRAINING_SIZES.clear()
    with contextlib.suppress(Exception):
        gap(**case | {"model": SpyClassifier()})
    return sorted(TRAINING_SIZES)


def check_learning_scores(gap, rng):
    gap.max_edits = 200
    random_sizes = [int(rng.integers(6, 9)), int(rng.integers(11, 15))]
    cases = [make_score_case(21, [4, 10], 2), make_score_case(26, random_sizes, 3)]
    try:
        compare(gap, learning_scores, cases, SCORE_MISTAKES, parts=("training", "validation"))
    except UnexplainedFailure:
        # A copy of gap makes this call, so that gap keeps the one that failed.
        sizes = copy.copy(gap).probe(probe_training_sizes, **cases[0])
        if sizes and sizes != cases[0]["sizes"]:
            raise UnexplainedFailure(
                "other training sizes",
                f"With sizes={cases[0]['sizes']}, your models are fitted on {sizes} rows. A size "
                "counts the training rows alone, after the fold's test rows are held out.",
            ) from None
        raise


def make_curve_case(training, validation, goal=0.9):
    return {"training": np.array(training), "validation": np.array(validation), "goal": goal}


def make_curve_cases(rng):
    """Return curves on each side of each limit, and never on one."""
    result = [
        make_curve_case([1, 1, 1], [0.6, 0.7, 0.7]),
        make_curve_case([0.9, 0.75, 0.72], [0.6, 0.7, 0.7]),
        make_curve_case([1, 0.9, 0.82], [0.6, 0.7, 0.8]),
        make_curve_case([1, 0.97, 0.96], [0.8, 0.95, 0.95]),
        make_curve_case([1, 1, 1], [0.6, 0.7, 0.8]),  # wide apart and rising
        make_curve_case([0.7, 0.7, 0.6], [0.7, 0.8, 0.75]),  # validation above training, falling
        make_curve_case([0.95, 0.95, 0.95], [0.8, 0.895, 0.902]),  # meets the goal only at the end
        make_curve_case([0.9, 0.7, 0.9], [0.6, 0.85, 0.75]),  # the difference opens only at the end
        make_curve_case([1, 0.9, 0.82], [0.85, 0.7, 0.8]),  # rising, but not back to its best
        make_curve_case([1, 0.95, 0.92], [0.8, 0.93, 0.88]),  # it met the goal once
        make_curve_case([0.8, 0.85], [0.95, 0.92]),  # only the training score misses the goal
        make_curve_case([0.6, 0.6], [0.55, 0.55], 0.0),
    ]
    for difference, rise in ((0.103, 0), (0.097, 0), (0.02, 0.012), (0.02, 0.008)):
        level = round(rng.uniform(0.6, 0.8), 2)
        validation = [0.4, 0.5, level - rise, level]
        training = [0.99, 0.96, 0.93, level + difference]
        result += [make_curve_case(training, validation, level + side) for side in (-0.005, 0.005)]
    # Non-monotonic curves distinguish similar mistakes. Steps of 0.007 never land on a limit.
    result += [make_curve_case(*0.007 * rng.integers(112, 143, (2, 5))) for _ in range(60)]
    return result


def rename_diagnoses(names):
    return lambda *case: names.get(diagnose_curves(*case), diagnose_curves(*case))


def diagnose_rise_first(training, validation, goal):
    without_difference = diagnose_curves(validation, validation, goal)
    return (
        without_difference
        if "more" in without_difference
        else diagnose_curves(training, validation, goal)
    )


def diagnose_level_first(training, validation, goal):
    result = diagnose_curves(training, validation, goal)
    return "underfitting" if validation[-1] < goal and result != "overfitting" else result


def override_inputs(
    difference=lambda t, v: t[-1] - v[-1], rise=lambda v: v[-1] - v[-2], level=lambda v: v[-1]
):
    """Return an answer that reads the difference, the rise or the level from other scores."""

    def implementation(training, validation, goal):
        last = level(validation)
        ends = [last + difference(training, validation)], [last - rise(validation), last]
        return diagnose_curves(*ends, goal)

    return implementation


DIAGNOSIS_MISTAKES = [
    Mistake(
        "overfitting and underfitting swapped",
        "Overfitting and underfitting look swapped. Which model does far better on the rows that "
        "it was trained on?",
        rename_diagnoses({"overfitting": "underfitting", "underfitting": "overfitting"}),
    ),
    Mistake(
        "difference backwards",
        "The difference is taken backwards. An overfitted model scores higher on its training "
        "rows.",
        lambda training, validation, goal: diagnose_curves(
            2 * validation - training, validation, goal
        ),
    ),
    Mistake(
        "difference either way",
        "A validation score above the training score is not overfitting. Keep the difference's "
        "sign.",
        lambda training, validation, goal: diagnose_curves(
            validation + abs(training - validation), validation, goal
        ),
    ),
    Mistake(
        "rise since the start",
        "You measure the rise from the first size, and nearly every curve has risen since then. "
        "Is it still rising between the last two?",
        lambda training, validation, goal: diagnose_curves(training, validation[[0, -1]], goal),
    ),
    *(
        Mistake(
            "not the end of the curve",
            f"{description}, wherever it is. Real curves go up and down: read their right-hand "
            "end.",
            implementation,
        )
        for description, implementation in {
            "Your difference uses the best validation score": override_inputs(
                difference=lambda t, v: t[-1] - max(v)
            ),
            "Your difference uses the best training score": override_inputs(
                difference=lambda t, v: max(t) - v[-1]
            ),
            "Your difference uses the lowest training score": override_inputs(
                difference=lambda t, v: min(t) - v[-1]
            ),
            "Your rise is from the best earlier score": override_inputs(
                rise=lambda v: v[-1] - max(v[:-1])
            ),
            "You compare the goal with the best validation score": override_inputs(level=max),
        }.items()
    ),
    Mistake(
        "goal ignored",
        "goal is ignored: your answers are those for a goal of 0.9.",
        lambda training, validation, _: diagnose_curves(training, validation),
    ),
    Mistake(
        "questions out of order",
        "Ask about the difference before the rise: the first description that fits is the answer.",
        diagnose_rise_first,
    ),
    Mistake(
        "questions out of order",
        "Ask about the rise before the goal: a curve that is still rising may yet reach it.",
        diagnose_level_first,
    ),
]


def check_diagnose_curves(gap, rng):
    compare(gap, diagnose_curves, make_curve_cases(rng), DIAGNOSIS_MISTAKES)
