"""Task 19's check. A spy records the rows on each side of each split, so any splitter passes."""

import numpy as np

from evallab.coach.checks import CheckFailure, UnexplainedFailure
from evallab.coach.spies import build_spy_classifier, build_traceable_features, record_evaluations
from evallab.learner import Visits

TITLE = "Grouped validation"
SCRIPT = "electives/grouped_validation.py"
HINTS = (
    "Test rows must differ from training rows as the rows in use will.\n"
    "estimate_voice_auc\n"
    "  Will the model have heard a person before their first visit? Had it in report_auc?\n\n"
    "estimate_ward_auc\n"
    "  Which months will the model be used in, and which will it have learned from?",
    "estimate_voice_auc\n"
    "  Look up model_selection.GroupKFold. cross_val_score needs both that splitter as cv= "
    "and the IDs as groups=.\n\n"
    "estimate_ward_auc\n"
    "  A mask on visits.month makes a split. Train on most of the months. TimeSeriesSplit "
    "works too, once the rows are sorted by month.",
    "# estimate_voice_auc\n"
    "folds = model_selection.GroupKFold()\n"
    "scores = model_selection.cross_val_score(\n"
    '    model, visits.X, visits.y, groups=..., cv=folds, scoring="roc_auc"\n'
    ")\n\n"
    "# estimate_ward_auc\n"
    "is_test = visits.month > ...\n"
    "fitted = clone(model).fit(visits.X[~is_test], visits.y[~is_test])\n"
    "y_prob = fitted.predict_proba(...)[:, 1]\n"
    "return metrics.roc_auc_score(..., y_prob)",
)
ROW_COUNT = 720


def record_splits(gap, rng, y, patient):
    """Return the visits' months, and each (train, test) pair of row indices that the gap used."""
    month = rng.permutation(ROW_COUNT) % 36 + 1
    visits = Visits(build_traceable_features(ROW_COUNT, 2), y, patient, month)
    evaluations = record_evaluations(gap, y, model=build_spy_classifier(y, rng), visits=visits)
    return month, [(item.train_rows, item.test_rows) for item in evaluations]


def check_estimate_voice_auc(gap, rng):
    gap.max_edits = 250
    patient = rng.permutation(ROW_COUNT) % 120
    _, splits = record_splits(gap, rng, rng.permutation(120)[patient] % 2, patient)
    for train, test in splits:
        if shared_count := len(np.intersect1d(patient[train], patient[test])):
            raise CheckFailure(
                "patient on both sides",
                f"In one split, {shared_count} of the {len(set(patient[test]))} test patients "
                "also have visits in the training rows. The model can score well by recognising "
                "them, which it cannot do at a first visit. If you pass groups=, check that your "
                "splitter uses it.",
            )


def check_estimate_ward_auc(gap, rng):
    gap.max_edits = 400
    month, splits = record_splits(gap, rng, rng.permutation(ROW_COUNT) % 2, np.arange(ROW_COUNT))
    for train, test in splits:
        # A month may be on both sides, since TimeSeriesSplit counts rows.
        if month[train].max() <= month[test].min():
            continue
        if all(train.max() < test.min() for train, test in splits):
            raise CheckFailure(
                "rows not sorted",
                "You train on the first rows and test on later rows, but the rows are not in "
                "order of month. Sort them, or split on visits.month itself.",
            )
        raise UnexplainedFailure(
            "trained on the future",
            f"A model is fitted on visits up to month {month[train].max()}, and scored on visits "
            f"from month {month[test].min()}. In use it knows only the past, so this hides drift.",
        )
