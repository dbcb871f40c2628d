"""Task 19, an audit: one evaluation, used for two models.

`report_auc` is a colleague's evaluation, and it suits neither study. Leave it as it is, and write
a sound one for each. Any sound method passes.

`Visits` holds four arrays, with one row per visit and in no particular order: `X`, `y`, `patient`
(an ID) and `month` (1 to 36). The model does its own preprocessing.

Run it: python3 lab.py run 19        Lesson: docs/lessons/19-grouped-validation.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Classifier,
    Visits,
    draw_auc_audit,
    print_audit,
    print_wrapped,
    save_output,
    simulate_voice_visits,
    simulate_ward_visits,
)

import numpy as np
from sklearn import metrics, model_selection
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier


def report_auc(model: Classifier, visits: Visits) -> float:
    """We used stratified five-fold cross-validation, shuffled, so no row was scored twice."""
    folds = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)
    scores = model_selection.cross_val_score(model, visits.X, visits.y, cv=folds, scoring="roc_auc")
    return float(scores.mean())


@task(19)
def estimate_voice_auc(model: Classifier, visits: Visits) -> float:
    """Estimate the ROC AUC of a voice test for Parkinson's disease, at a person's first visit."""
    # Step 1: look at the visits. How does a row that report_auc scores differ from one in use?
    # Step 2: evaluate the model without that difference.
    folds = model_selection.GroupKFold()
    scores = model_selection.cross_val_score(
        model, visits.X, visits.y, groups=visits.patient, cv=folds, scoring="roc_auc"
    )
    return float(scores.mean())


@task(19)
def estimate_ward_auc(model: Classifier, visits: Visits) -> float:
    """Estimate the ROC AUC of a ward's infection alert, in the year after the last visit."""
    # Step 1: look at the visits. How does a row that report_auc scores differ from one in use?
    # Step 2: evaluate the model without that difference.
    is_test = visits.month > visits.month.max() - 12
    fitted = clone(model).fit(visits.X[~is_test], visits.y[~is_test])
    y_prob = fitted.predict_proba(visits.X[is_test])[:, 1]
    return float(metrics.roc_auc_score(visits.y[is_test], y_prob))


def measure_true_auc(model: Classifier, visits: Visits, new_visits: Visits) -> float:
    fitted = clone(model).fit(visits.X, visits.y)
    return float(metrics.roc_auc_score(new_visits.y, fitted.predict_proba(new_visits.X)[:, 1]))


def main(output: Path) -> None:
    voice_model, voice = KNeighborsClassifier(), simulate_voice_visits(200, seed=0)
    ward_model, ward = LogisticRegression(), simulate_ward_visits(3000, 1, 36, seed=0)
    for name, visits in {"Voice test": voice, "Ward alert": ward}.items():
        print_wrapped(
            f"{name}: {len(visits.y):,} visits by {len(set(visits.patient)):,} patients, "
            f"in months {min(visits.month)} to {max(visits.month)}."
        )

    claims = {
        "Voice test": (
            report_auc(voice_model, voice),
            estimate_voice_auc(voice_model, voice),
            measure_true_auc(voice_model, voice, simulate_voice_visits(2000, seed=1)),
        ),
        "Ward alert": (
            report_auc(ward_model, ward),
            estimate_ward_auc(ward_model, ward),
            measure_true_auc(ward_model, ward, simulate_ward_visits(20_000, 37, 48, seed=1)),
        ),
    }
    print_wrapped("ROC AUC. The true value is measured on thousands of visits in use.")
    results = print_audit(claims)
    save_output(output / "audit.png", draw_auc_audit(claims))
    save_output(output / "results.json", results)


if __name__ == "__main__":
    run(main)
