"""Task 6's check. It passes a spy model that records which rows it scores."""

import contextlib
from types import SimpleNamespace

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from evallab.coach.checks import Symptom, assert_no_symptoms
from evallab.coach.values import describe_shape

TITLE = "Platt scaling"
SCRIPT = "calibration_methods.py"
HINTS = (
    "A model is too sure of the patients that it was trained on. So train it on some folds, score "
    "the patients that were left out, and fit the correcting curve to those scores.",
    "Look up sklearn.calibration.CalibratedClassifierCV, which does all of that. Like any model, "
    "it learns nothing until you call .fit.",
    "calibrated = CalibratedClassifierCV(model, method=..., cv=..., ensemble=False)\n"
    "Then fit it on X_train and y_train, and return it.",
)

HELD_OUT_ROWS = []  # for each call of a Spy, the scored rows that were not training rows
SCORES = np.linspace(-2, 2, 41)


class Spy(ClassifierMixin, BaseEstimator):
    """Column 0 is the row index, and column 1 is this model's score."""

    def __repr__(self):
        return "<an unfitted model>"

    def fit(self, X, y):
        self.classes_, self.rows_ = np.array([0, 1]), set(np.asarray(X)[:, 0])
        return self

    def decision_function(self, X):
        if not hasattr(self, "rows_"):
            raise NotFittedError("The model has not been fitted.")
        HELD_OUT_ROWS.append(frozenset(np.asarray(X)[:, 0]) - self.rows_)
        return np.asarray(X)[:, 1]

    def predict_proba(self, X):
        probability = expit(self.decision_function(X))
        return np.column_stack([1 - probability, probability])

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


SYMPTOMS = [
    Symptom(
        "wrong shape",
        "calibrate should return a classifier, with a predict_proba method. Yours returns "
        "{observed.description}.",
        lambda observed: not observed.is_classifier,
        has_many_causes=False,
    ),
    Symptom(
        "not calibrated",
        "What comes back is the model itself, not calibrated. Return the calibrated classifier.",
        lambda observed: observed.is_same_model,
    ),
    Symptom(
        "not fitted",
        "The calibrator that you return has not been fitted, so it cannot predict.",
        lambda observed: observed.probabilities is None,
    ),
    Symptom(
        "model ignored",
        "The argument model is never used: your classifier calibrates some other model. Wrap the "
        "one that is passed in.",
        lambda observed: not observed.call_count,
        has_many_causes=False,
    ),
    Symptom(
        "not out of fold",
        "The curve was fitted to scores for patients that the model had been trained on, where it "
        "is too sure of itself. Calibrate out of fold: pass the model unfitted and not frozen.",
        lambda observed: not observed.held_out,
        has_many_causes=False,
    ),
    Symptom(
        "method ignored",
        "method is ignored: asked for {observed.method!r}, your calibration looks like "
        "{observed.inferred_method!r}.",
        lambda observed: observed.inferred_method != observed.method,
    ),
    Symptom(
        "cv ignored",
        "cv is ignored, or not all of the training rows are used: with {observed.cv}, the "
        "patients were not held out in those folds.",
        lambda observed: not observed.uses_folds,
    ),
    Symptom(
        "still miscalibrated",
        "After calibration the mean risk is {observed.mean_probability:.0%}, but 25% of these "
        "patients are ill.",
        lambda observed: (
            observed.method != "temperature" and abs(observed.mean_probability - 0.25) > 0.08
        ),
    ),
]


def infer_method(probabilities):
    """Isotonic has flat steps, and temperature leaves a score of 0 at a risk of 0.5."""
    if np.any(np.diff(probabilities) == 0):
        return "isotonic"
    return "temperature" if abs(probabilities[len(SCORES) // 2] - 0.5) < 1e-9 else "sigmoid"


def probe_calibration(gap, X, y, method, cv):
    """Return the rows that were held out, and the probabilities for SCORES and then for X."""
    HELD_OUT_ROWS.clear()
    fitted = gap(model=Spy(), X_train=X, y_train=y, method=method, cv=cv)
    observed = SimpleNamespace(
        description=describe_shape(fitted),
        is_classifier=hasattr(fitted, "predict_proba"),
        is_same_model=isinstance(fitted, Spy),
        probabilities=None,
        held_out=set(HELD_OUT_ROWS) - {frozenset()},
    )
    fit_call_count = len(HELD_OUT_ROWS)
    grid = np.column_stack([np.full(len(SCORES), -1), SCORES])
    with contextlib.suppress(NotFittedError, AttributeError):
        observed.probabilities = fitted.predict_proba(np.vstack([grid, X]))[:, 1]
    observed.call_count = len(HELD_OUT_ROWS)
    observed.is_ensemble = observed.call_count - fit_call_count > 1
    return observed


def observe_calibration(gap, X, y, method, cv):
    observed = gap.probe(probe_calibration, X=X, y=y, method=method, cv=cv)
    held_out, observed.method = observed.held_out, method
    if isinstance(cv, int):
        observed.cv = f"cv={cv}"
        observed.uses_folds = len(held_out) == cv and frozenset().union(*held_out) == set(X[:, 0])
    else:
        observed.cv = "cv as a list of folds"
        observed.uses_folds = held_out == {frozenset(test) for _, test in cv}
    if observed.probabilities is not None:
        observed.inferred_method = infer_method(observed.probabilities[: len(SCORES)])
        observed.mean_probability = observed.probabilities[len(SCORES) :].mean()
    assert_no_symptoms(observed, SYMPTOMS)
    if observed.is_ensemble:
        gap.notes.append(
            "Yours averages one model per fold, which passes. The lessons use ensemble=False, so "
            "your later numbers will differ slightly from theirs."
        )


def check_calibrate(gap, rng):
    gap.max_edits = 80
    y = np.tile([1, 0, 0, 0], 20)
    X = np.column_stack([np.arange(80.0), y + rng.uniform(-0.8, 1.2, 80)])  # it overstates risk
    halves = [np.flatnonzero(np.arange(80) // 4 % 2 == half) for half in (0, 1)]
    observe_calibration(gap, X, y, "sigmoid", 3)
    observe_calibration(gap, X, y, "isotonic", [(halves[0], halves[1]), (halves[1], halves[0])])
    observe_calibration(gap, X, y, "temperature", 2)
