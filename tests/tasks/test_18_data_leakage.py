"""Task 18's check. Spies record the rows and columns that each step sees, so any split passes."""

from types import SimpleNamespace

from evallab.coach.checks import Symptom, assert_no_symptoms
from evallab.coach.spies import (
    SpyTransformer,
    build_spy_classifier,
    build_traceable_features,
    has_overlap,
    record_evaluations,
)
from evallab.learner import Column

TITLE = "Data leakage"
SCRIPT = "electives/data_leakage.py"
HINTS = (
    "estimate_gene_auc\n"
    "  A new patient took no part in any call to fit. Did the rows that are scored?\n\n"
    "estimate_sepsis_auc\n"
    "  Which values does a new patient have on admission?",
    "estimate_gene_auc\n"
    "  Look up pipeline.make_pipeline. Cross-validation fits all of a pipeline's steps again "
    "in each fold. If you split by hand, call only transform on the test rows.\n\n"
    "estimate_sepsis_auc\n"
    "  X[:, mask] keeps the columns where a list of booleans is True.",
    "# estimate_gene_auc\n"
    "procedure = pipeline.make_pipeline(..., ..., ...)\n"
    'scores = model_selection.cross_val_score(procedure, X, y, scoring="roc_auc")\n\n'
    "# estimate_sepsis_auc\n"
    "is_available = [column.hour <= ... for column in columns]\n"
    'scores = model_selection.cross_val_score(model, X[:, ...], y, scoring="roc_auc")',
)
ROW_COUNT = 150


def is_fitted_on_test_rows(step, evaluations):
    return any(has_overlap(item.step_rows[step], item.test_rows) for item in evaluations)


STEP_SYMPTOMS = [
    Symptom(
        "step left out",
        "The model is evaluated without fitting the scaler or the selector first. The estimate "
        "must be for all three steps.",
        lambda evaluations: any(len(item.step_rows) < 2 for item in evaluations),
    ),
    Symptom(
        "selection leakage",
        "Data leakage: the selector is fitted on rows that the model is then scored on. It keeps "
        "the genes that happen to match those rows' labels, so even noise scores well.",
        lambda evaluations: is_fitted_on_test_rows("selector", evaluations),
        has_many_causes=False,
    ),
    Symptom(
        "scaling leakage",
        "Data leakage: the scaler is fitted on rows that the model is then scored on. Every step "
        "that has a `fit` must learn from the training rows alone.",
        lambda evaluations: is_fitted_on_test_rows("scaler", evaluations),
        has_many_causes=False,
    ),
    Symptom(
        "scaler not applied",
        "The scaler is fitted, but the model gets unscaled rows. Both the training rows and "
        "the test rows need its transform.",
        lambda evaluations: not all(item.is_scaled for item in evaluations),
    ),
]


def check_estimate_gene_auc(gap, rng):
    gap.max_edits = 250
    y = rng.permutation(ROW_COUNT) % 2
    evaluations = record_evaluations(
        gap,
        y,
        scaler=SpyTransformer("scaler"),
        selector=SpyTransformer("selector"),
        model=build_spy_classifier(y, rng),
        X=build_traceable_features(ROW_COUNT, 4),
        y=y,
    )
    assert_no_symptoms(evaluations, STEP_SYMPTOMS)


COLUMN_SYMPTOMS = [
    Symptom(
        "target leakage",
        "Target leakage: the model uses {observed.late[0].name}, which this hospital records at "
        "hour {observed.late[0].hour}. At hour 0 it does not exist, and later the outcome affects "
        "it.",
        lambda observed: observed.late,
    ),
    Symptom(
        "available column dropped",
        "The model does not get {observed.dropped[0].name}, which this hospital records at hour "
        "{observed.dropped[0].hour}. The alert could use it, so your estimate is too low.",
        lambda observed: observed.dropped,
    ),
]


def check_estimate_sepsis_auc(gap, rng):
    gap.max_edits = 250
    # The script's names recur at other hours, and its column 0 is available while this one is not,
    # so that a fixed list of names or indices cannot pass.
    hours = {"iv_doses": -2, "lactate": 1, "pulse": 0, "age": 0, "weight": -900}
    columns = [Column("culture", "", 36)]
    columns += [Column(str(name), "", hours[name]) for name in rng.permutation(list(hours))]
    y = rng.permutation(ROW_COUNT) % 2
    X, model = build_traceable_features(ROW_COUNT, len(columns)), build_spy_classifier(y, rng)
    for item in record_evaluations(gap, y, model=model, X=X, y=y, columns=columns):
        used = [columns[index] for index in item.columns]
        observed = SimpleNamespace(
            late=[column for column in used if column.hour > 0],
            dropped=[column for column in columns if column.hour <= 0 and column not in used],
        )
        assert_no_symptoms(observed, COLUMN_SYMPTOMS)
