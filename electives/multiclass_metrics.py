"""Task 22, an audit: a model that chooses among four causes of chest pain.

Each `report_` function is a colleague's evaluation, and each has a flaw. Leave it as it is, and
write a sound one below it. Any sound method passes.

The diagnoses are numbered from 0, and each occurs in `y_true`.

Run it: python3 lab.py run 22        Lesson: docs/lessons/22-multiclass-metrics.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    DIAGNOSES,
    Floats,
    Integers,
    create_figure,
    measure_true_scores,
    print_audit,
    print_wrapped,
    save_output,
    simulate_diagnoses,
)

import numpy as np
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB


def report_recall(y_true: Integers, y_pred: Integers) -> float:
    """Averaged over all four diagnoses, the model finds more than nine cases in ten."""
    return float(metrics.recall_score(y_true, y_pred, average="micro"))


@task(22)
def estimate_diagnosis_recall(y_true: Integers, y_pred: Integers) -> float:
    """Return one recall for the model, for a hospital to which every diagnosis matters equally."""
    # Step 1: read report_recall. What is the worst model that could score as well?
    # Step 2: compute a recall that would expose that model.
    raise NotImplementedError  # TODO: replace this line with your code


def report_log_loss(y_true: Integers, y_prob: Floats) -> float:
    """The probabilities are excellent too: their log loss is close to a perfect 0."""
    diagnosis_probabilities = y_prob.max(axis=1)
    return float(-np.log(diagnosis_probabilities).mean())


@task(22)
def estimate_log_loss(y_true: Integers, y_prob: Floats) -> float:
    """Estimate the log loss per new patient, with natural logarithms.

    `y_prob[i, k]` is the predicted probability that patient i has diagnosis k. It is never 0.
    """
    # Step 1: read report_log_loss. What is the worst model that could score as well?
    # Step 2: compute a loss that would expose that model.
    raise NotImplementedError  # TODO: replace this line with your code


def main(output: Path) -> None:
    model = GaussianNB().fit(*simulate_diagnoses(2000, seed=0))
    X, y_true = simulate_diagnoses(1000, seed=1)
    y_pred, y_prob = model.predict(X), model.predict_proba(X)
    true_recall, true_loss = measure_true_scores(model)
    recalls = report_recall(y_true, y_pred), estimate_diagnosis_recall(y_true, y_pred)
    losses = report_log_loss(y_true, y_prob), estimate_log_loss(y_true, y_prob)
    print_wrapped(f"Scores on {len(y_true):,} test patients. The true value is from 50,000 more.")
    results = print_audit({"Recall": (*recalls, true_recall), "Log loss": (*losses, true_loss)})

    counts = metrics.confusion_matrix(y_true, y_pred)
    shares = counts / counts.sum(axis=1, keepdims=True)
    figure, (ax,) = create_figure(width=5.6)
    ax.pcolormesh(DIAGNOSES, DIAGNOSES, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if shares[row, column] > 0.7 else "black"
        ax.text(column, row, str(count), ha="center", va="center", color=color)
    ax.set_yticks(range(len(DIAGNOSES)), DIAGNOSES, rotation=90, va="center")
    ax.set(xlabel="Predicted", ylabel="Truth", title="Test patients", ylim=(3.5, -0.5))
    save_output(output / "confusion_matrix.png", figure)
    save_output(output / "results.json", results | {"confusion matrix": counts})


if __name__ == "__main__":
    run(main)
