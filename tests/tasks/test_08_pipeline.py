"""Task 8's check. It runs the two gaps on a small dataset, with one fast model."""

import contextlib
import copy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

import evaluation_pipeline as reference
from evallab.coach.call_cache import call_cached
from evallab.coach.checks import CheckFailure, Symptom, assert_no_symptoms
from evallab.coach.values import describe_shape, format_value, is_close
from evallab.datasets.prediction_set import OutputKind, Thresholds
from evallab.learner import Dataset, Options, Predictions, Results

TITLE = "The pipeline"
SCRIPT = "evaluation_pipeline.py"
HINTS = (
    "You have written every piece, and this task only chains them. One rule holds throughout: "
    "the test rows are predicted and scored, and nothing is fitted or chosen on them.",
    "Each docstring lists what to call. Pass split_data, calibrate and choose_threshold without "
    "brackets, because the helper calls them. `for name, model in models.items():` goes "
    "through a dictionary, and model.predict_proba(test.X)[:, 1] is the probability of being "
    "ill.",
    "train, test = hold_out(data, options, split_data)\n"
    "models = fit_models(train, options, calibrate)\n"
    "scores, thresholds = {}, {}\n"
    "for name, model in models.items():\n"
    "    scores[name] = ...\n"
    "    thresholds[name] = pick_thresholds(train.y, model.out_of_fold, ...)\n"
    "return Predictions(data, test, scores, thresholds)\n\n"
    "results = Results(predictions, options, select_metric(options.use_case))\n"
    "for name, y_pred in predictions.decisions.items():\n"
    "    results.counts[name] = confusion_counts(predictions.y_true, y_pred)    # and so on\n"
    "for name, y_prob in predictions.probabilities.items(): ...\n"
    "for pair, (pred_a, pred_b) in predictions.pairs(options).items(): ...\n"
    "return results",
)


class MeanDifference:
    """Scores rows along the difference of the class means. It fits in microseconds."""

    def __init__(self, _dataset):
        self.weights = self.center = None

    def fit(self, X, y):
        self.weights, self.center = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0), X.mean(axis=0)
        return self

    def decision_function(self, X):
        return (X - self.center) @ self.weights

    def predict_proba(self, X):
        y_prob = 1 / (1 + np.exp(-self.decision_function(X)))
        return np.column_stack([1 - y_prob, y_prob])


class FastOptions(Options):
    def build_factories(self, _target_type):
        return dict.fromkeys(self.models, MeanDifference)


def list_thresholds(thresholds):
    return [thresholds.chosen, thresholds.screening, thresholds.confirmatory]


def run_reference(data, options, training_rows="train"):
    """Return the reference's split, and its models as fitted on "train", "test" or "data"."""
    train, test = reference.hold_out(data, options, reference.split_data)
    rows = {"train": train, "test": test, "data": data}[training_rows]
    models = reference.fit_models(rows, options, reference.calibrate)
    return SimpleNamespace(
        train=train,
        test=test,
        out_of_fold={name: np.asarray(model.out_of_fold) for name, model in models.items()},
        train_scores={name: model.predict_proba(train.X)[:, 1] for name, model in models.items()},
        test_scores={name: model.predict_proba(test.X)[:, 1] for name, model in models.items()},
    )


def compute_thresholds(y_true, scores, options):
    return {
        name: list_thresholds(
            reference.pick_thresholds(y_true, y_prob, options, reference.choose_threshold)
        )
        for name, y_prob in scores.items()
    }


def has_scores(observed, transform=np.asarray):
    """Return whether each model's scores are `transform` of the expected ones."""
    expected = observed.expected.test_scores
    return is_close(observed.scores, {name: transform(expected[name]) for name in expected})


def is_fitted_on(observed, training_rows):
    leaked = call_cached(run_reference, observed.data, observed.options, training_rows)
    return is_close(observed.scores, leaked.test_scores)


def has_thresholds(observed, y_true, scores, **changes):
    options = replace(observed.options, **changes)
    return is_close(observed.thresholds, call_cached(compute_thresholds, y_true, scores, options))


FITTED_ON_TEST_ROWS = (
    "fitted on test rows",
    "The models were fitted or calibrated on the held-out rows. That is data leakage: they "
    "have seen the outcomes. Give fit_models the training rows alone.",
)
SHAPE_SYMPTOMS = [
    Symptom(
        "wrong shape",
        "predict_held_out returns the wrong shape. Return Predictions(data, test, scores, "
        "thresholds): two Datasets, then two dictionaries.",
        lambda observed: not observed.is_predictions,
    ),
    Symptom(
        "models missing",
        "scores and thresholds each need an entry for every model that fit_models returns for "
        "these options, under its name. Yours have the keys {observed.names}.",
        lambda observed: (
            not observed.scores.keys()
            == observed.thresholds.keys()
            == observed.expected.test_scores.keys()
        ),
    ),
    Symptom(
        "scores on training rows",
        "The rows that you score, or pass on as the test rows, include training rows. Those "
        "overestimate a model's performance.",
        lambda observed: (
            set(observed.test_indices) >= set(observed.expected.train.row_indices)
            or any(
                np.size(scores) in (len(observed.expected.train.y), len(observed.data.y))
                for scores in observed.scores.values()
            )
        ),
    ),
    Symptom(
        "another split",
        "These are not the rows that were asked for. Predictions takes all of data, then the test "
        "rows that hold_out(data, options, split_data) gives.",
        lambda observed: (
            not (
                is_close(observed.test_indices, observed.expected.test.row_indices)
                and is_close(observed.data_indices, observed.data.row_indices)
            )
        ),
    ),
    Symptom(
        "wrong shape",
        "Each model's thresholds should be what pick_thresholds returns.",
        lambda observed: None in observed.thresholds.values(),
    ),
]
SCORE_SYMPTOMS = [
    Symptom(
        "both columns",
        "The scores have both columns of predict_proba. Keep column 1, the risk of being ill.",
        lambda observed: has_scores(observed, lambda scores: np.column_stack([1 - scores, scores])),
        has_many_causes=False,
    ),
    Symptom(
        "wrong column",
        "The scores are the wrong column of predict_proba. Column 0 is the chance of being "
        "healthy.",
        lambda observed: has_scores(observed, lambda scores: 1 - scores),
        has_many_causes=False,
    ),
    Symptom(
        "labels for probabilities",
        "The scores are labels, 0 or 1. Later steps need probabilities: use predict_proba.",
        lambda observed: all(np.isin(scores, (0, 1)).all() for scores in observed.scores.values()),
        has_many_causes=False,
    ),
    Symptom(
        *FITTED_ON_TEST_ROWS,
        lambda observed: is_fitted_on(observed, "data") or is_fitted_on(observed, "test"),
        has_many_causes=False,
    ),
    Symptom(
        "",
        "The scores are not each model's risks for the test rows, in order.",
        lambda observed: True,
    ),
]
THRESHOLD_SYMPTOMS = [
    Symptom(
        "threshold from test rows",
        "The thresholds were picked on the held-out rows. That is data leakage: tuning on the "
        "scored rows overestimates performance. Use train.y and each model's out-of-fold risks.",
        lambda observed: has_thresholds(
            observed, observed.expected.test.y, observed.expected.test_scores
        ),
        has_many_causes=False,
    ),
    Symptom(
        "threshold not out of fold",
        "The thresholds come from risks for rows that the model was fitted on, where it is "
        "overconfident. Use its out-of-fold risks.",
        lambda observed: has_thresholds(
            observed, observed.expected.train.y, observed.expected.train_scores
        ),
        has_many_causes=False,
    ),
    Symptom(
        "use case ignored",
        "The use case is ignored: the thresholds are those for screening. Pass options on.",
        lambda observed: has_thresholds(
            observed, observed.expected.train.y, observed.expected.out_of_fold, use_case="screening"
        ),
    ),
    Symptom(
        "",
        "The thresholds are not those for train.y and each model's out-of-fold risks.",
        lambda observed: True,
    ),
]


def make_dataset(y, X):
    return Dataset("patients", X, y, ("a", "b"), np.arange(len(y)))


def probe_predictions(gap, data, options):
    actual = gap(data=data, options=options)
    field_types = {"data": Dataset, "test": Dataset, "scores": dict, "thresholds": dict}
    if not isinstance(actual, Predictions) or not all(
        isinstance(getattr(actual, name), field_type) for name, field_type in field_types.items()
    ):
        return SimpleNamespace(is_predictions=False)
    return SimpleNamespace(
        is_predictions=True,
        data_indices=actual.data.row_indices,
        test_indices=actual.test.row_indices,
        scores=actual.scores,
        thresholds={
            name: list_thresholds(value) if isinstance(value, Thresholds) else None
            for name, value in actual.thresholds.items()
        },
    )


def probe_fitted_rows(gap, data, options):
    """Return the row indices that the gap gives to fit_models, even if it then raises."""
    namespace, row_indices = gap.function.__globals__, []

    def record_rows(train, *_arguments, **_keywords):
        row_indices.extend(train.row_indices)
        raise InterruptedError

    original = namespace.get("fit_models")
    namespace["fit_models"] = record_rows
    with contextlib.suppress(Exception):
        gap(data=data, options=options)
    namespace["fit_models"] = original
    return row_indices


def check_predict_held_out(gap, rng):
    gap.max_edits, gap.pure_functions = 150, ("hold_out", "fit_models", "pick_thresholds")
    y = rng.permutation(np.arange(120) < 60).astype(int)
    data = make_dataset(y, rng.normal(size=(120, 2)) + 0.6 * y[:, None])
    options = FastOptions(
        "confirmatory", test_size=0.25, seed=int(rng.integers(1000)), models=("linear",)
    )
    expected = call_cached(run_reference, data, options)
    try:
        observed = gap.probe(probe_predictions, data=data, options=options)
    except Exception:
        # After a leak, it is a later and correct line that raises, on arrays of unequal length.
        # A copy of gap makes this call, so that gap keeps the one that failed.
        fitted_rows = copy.copy(gap).probe(probe_fitted_rows, data=data, options=options)
        if np.isin(expected.test.row_indices, fitted_rows).all():
            raise CheckFailure(*FITTED_ON_TEST_ROWS) from None
        raise
    gap.reference, gap.compared_cases = reference.predict_held_out, [gap.last_case]
    observed.data, observed.options, observed.expected = data, options, expected
    if observed.is_predictions:
        observed.names = f"{list(observed.scores)} and {list(observed.thresholds)}"
    assert_no_symptoms(observed, SHAPE_SYMPTOMS)
    if not has_scores(observed):
        assert_no_symptoms(observed, SCORE_SYMPTOMS)
    if not has_thresholds(observed, expected.train.y, expected.out_of_fold):
        assert_no_symptoms(observed, THRESHOLD_SYMPTOMS)


def make_entry_symptom(field, key, call):
    return Symptom(
        f"results.{field}",
        f"results.{field}[{key}] should be {call}, for each {key} and no other.\n"
        f"  Expected: {{observed.expected_text[{field}]}}\n"
        f"  Yours:    {{observed.actual_text[{field}]}}",
        lambda observed: (
            not is_close(
                actual := getattr(observed.actual, field), getattr(observed.expected, field)
            )
            or len(actual) != len(getattr(observed.expected, field))
        ),
    )


EXPECTED_CALLS = {
    "counts": ("name", "confusion_counts(y_true, y_pred)"),
    "metrics": ("name", "compute_metrics(y_true, y_pred)"),
    "brier": ("name", "brier_score(y_true, y_prob)"),
    "curves": ("name", "reliability_curve(y_true, y_prob)"),
    "tables": ("pair", "agreement_table(y_true, pred_a, pred_b)"),
    "mcnemar": ("pair", "mcnemar_test of that pair's table"),
}
RESULT_SYMPTOMS = [
    Symptom(
        "wrong shape",
        "score_predictions returns the wrong shape. Return the Results(predictions, options, "
        "metric) that you filled in; yours returns {observed.actual.description}.",
        lambda observed: not observed.actual.is_results,
    ),
    Symptom(
        "use case ignored",
        "The use case is ignored: for {observed.expected.options.use_case!r} the metric should be "
        "{observed.expected.metric!r}, and yours is {observed.actual.metric!r}. Ask select_metric.",
        lambda observed: observed.actual.metric != observed.expected.metric,
    ),
    Symptom(
        "labels for probabilities",
        "The Brier scores were computed from labels. They need the probabilities.",
        lambda observed: is_close(observed.actual.brier, observed.brier_of_labels),
    ),
    Symptom(
        "model without probabilities",
        "Model 'b' gives decisions but no probabilities, and your results have no counts or "
        "metrics for it. Those are for every model in predictions.decisions.",
        lambda observed: (
            "b" not in observed.expected.brier
            and "b" not in set(observed.actual.counts) & set(observed.actual.metrics)
        ),
        has_many_causes=False,
    ),
    *(make_entry_symptom(field, *description) for field, description in EXPECTED_CALLS.items()),
]


def probe_results(gap, predictions, options):
    actual = gap(predictions=predictions, options=options)
    return SimpleNamespace(
        description=describe_shape(actual),
        is_results=isinstance(actual, Results)
        and actual.predictions is predictions
        and actual.options == options,
        **{field: getattr(actual, field, None) for field in ("metric", *EXPECTED_CALLS)},
    )


def remove_probabilities(predictions, name):
    """Return `predictions` with one model that gives only labels, as a user's file may have."""
    outputs = dict(predictions.prediction_set.outputs)
    outputs[name] = replace(
        outputs[name], values=predictions.decisions[name], kind=OutputKind.LABELS
    )
    return replace(predictions, prebuilt=replace(predictions.prediction_set, outputs=outputs))


def check_score_predictions(gap, rng):
    gap.max_edits = 300
    y = np.array([0, 0, 0, 0, 0, 1, 1, 1])
    scores = {
        "a": np.array([0.1, 0.2, 0.45, 0.6, 0.7, 0.3, 0.8, 0.9]) + rng.uniform(0, 0.04, 8),
        "a_calibrated": np.array([0.0, 0.1, 0.25, 0.4, 0.45, 0.2, 0.6, 0.7])
        + rng.uniform(0, 0.04, 8),
        "b": np.array([0.1, 0.5, 0.1, 0.2, 0.1, 0.9, 0.4, 0.9]) + rng.uniform(0, 0.04, 8),
    }
    data = make_dataset(y, np.zeros((8, 2)))
    thresholds = dict.fromkeys(scores, Thresholds(0.35, 0.2, 0.6))
    for use_case in ("balanced", "confirmatory"):
        predictions, options = Predictions(data, data, scores, thresholds), Options(use_case)
        if use_case == "confirmatory":
            predictions = remove_probabilities(predictions, "b")
        actual = gap.probe(probe_results, predictions=predictions, options=options)
        expected = call_cached(reference.score_predictions, predictions, options)
        decisions = expected.predictions.decisions
        observed = SimpleNamespace(
            actual=actual,
            expected=expected,
            brier_of_labels={name: reference.brier_score(y, decisions[name]) for name in scores},
            expected_text={
                field: format_value(getattr(expected, field))[:200] for field in EXPECTED_CALLS
            },
            actual_text={
                field: format_value(getattr(actual, field))[:200] for field in EXPECTED_CALLS
            },
        )
        assert_no_symptoms(observed, RESULT_SYMPTOMS)
