"""Task 3: choose the metric, and the threshold, that suit what the model is for.

A model gives a probability, and patients at or above a threshold are flagged. A lower threshold
gives fewer false negatives (missed cases), and a higher one fewer false positives (false alarms).

Run it: python3 metric_selector.py        Lesson: docs/lessons/03-use-case.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Labels,
    Probabilities,
    make_model,
    print_table,
    print_wrapped,
    save_output,
)

import numpy as np
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import cross_val_predict

from data_loader import load_patients, split_data
from metrics_calculator import compute_metrics, confusion_counts

GOALS = {"screening": 0.95, "confirmatory": 0.9}  # the recall, and the precision, to reach


@task(3)
def select_metric(use_case: str) -> str:
    """Return "recall", "precision" or "f1". Raise ValueError for a use case not listed here.

    "screening"     a false negative is the worse error, as in cancer screening
    "confirmatory"  a false positive is the worse error, as in a biopsy before surgery
    "balanced"      the two errors cost about the same
    """
    # Step 1: pair each use case with the metric that falls when its worse error happens.
    metrics = {"screening": "recall", "confirmatory": "precision", "balanced": "f1"}
    # Step 2: reject any other use case with a ValueError. Otherwise return its metric.
    if use_case not in metrics:
        raise ValueError(f"Unknown use case {use_case!r}. Choose from: {', '.join(metrics)}.")
    return metrics[use_case]


@task(3)
def choose_threshold(
    y_true: Labels, y_prob: Probabilities, use_case: str, goal: float = 0.9
) -> float:
    """Return a threshold for the use case. Patients with `y_prob >= threshold` are flagged.

    "screening"     the highest threshold whose recall is at least `goal`
    "confirmatory"  the lowest whose precision is at least `goal`; if none is, the most precise
    "balanced"      the one with the best F1
    """
    # Step 1: get the precision and the recall at every possible threshold, as three arrays of equal
    #         length. Lesson 3 shows what precision_recall_curve returns.
    precision, recall, thresholds = precision_recall_curve(y_true, y_prob)
    precision, recall = precision[:-1], recall[:-1]
    # Step 2: screening. Of the thresholds that meet the recall goal, return the one that flags the
    #         fewest patients.
    if use_case == "screening":
        return float(thresholds[recall >= goal].max())
    # Step 3: confirmatory. Of those that meet the precision goal, return the one that flags the
    #         most. Allow for a goal that no threshold meets.
    if use_case == "confirmatory":
        return float(thresholds[precision >= min(goal, precision.max())].min())
    # Step 4: balanced. Return the threshold with the best F1. Where precision and recall are both
    #         0, F1 comes to 0/0 and must not win.
    with np.errstate(invalid="ignore"):
        f1 = 2 * precision * recall / (precision + recall)
    return float(thresholds[np.nanargmax(f1)])


def main(output: Path) -> None:
    X_train, X_test, y_train, y_test = split_data(*load_patients())
    model = make_model("naive_bayes")
    # Choose on training rows, each predicted by a model that did not see it. Score on test rows.
    out_of_fold = cross_val_predict(model, X_train, y_train, method="predict_proba")[:, 1]
    y_prob = model.fit(X_train, y_train).predict_proba(X_test)[:, 1]

    results = {}
    for use_case in ("screening", "confirmatory", "balanced"):
        threshold = choose_threshold(y_train, out_of_fold, use_case, GOALS.get(use_case, 0))
        y_pred = (y_prob >= threshold).astype(int)
        metrics = compute_metrics(y_test, y_pred)
        _, fp, fn, _ = confusion_counts(y_test, y_pred)
        results[use_case] = {
            "metric": select_metric(use_case),
            "threshold": threshold,
            "recall": metrics["recall"],
            "precision": metrics["precision"],
            "missed cases": round(1000 * fn / len(y_test)),
            "false alarms": round(1000 * fp / len(y_test)),
        }

    print_wrapped(
        "One naive Bayes model, three thresholds. The two errors are counted per 1,000 patients."
    )
    print_wrapped(
        f"Screening aims for a recall of {GOALS['screening']}, and the confirmatory test for a "
        f"precision of {GOALS['confirmatory']}."
    )
    header = ["use case", *results["screening"]]
    print_table(header, [[use_case, *row.values()] for use_case, row in results.items()])
    print_wrapped("No threshold lowers both errors. Which to accept is the hospital's choice.")
    save_output(output / "task3_use_cases.json", results)


if __name__ == "__main__":
    run(main)
