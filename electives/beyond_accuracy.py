"""Task 9: metrics for class imbalance, where accuracy misleads.

When one email in a hundred is spam, a filter that passes everything is 99% accurate. Here 1 is
spam and 0 is real mail. Blocking real mail is a false positive, or Type I error. Passing spam is
a false negative, or Type II error.

Run it: python3 lab.py run 9        Lesson: docs/lessons/09-beyond-accuracy.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Labels,
    count_confusion,
    create_figure,
    draw_confusion,
    make_model,
    print_table,
    print_wrapped,
    save_output,
)

import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import accuracy_score, classification_report, recall_score
from sklearn.model_selection import train_test_split

CLASSES = ("real mail", "spam")


@task(9)
def null_accuracy(y_true: Labels) -> float:
    """Return the accuracy of always predicting the commoner class, be it 0 or 1.

    >>> null_accuracy(np.array([1, 0, 0, 0]))
    0.75
    """
    # Step 1: find what fraction of the labels is 1.
    # Step 2: return the accuracy of the better of the two constant predictions.
    raise NotImplementedError  # TODO: replace this line with your code


@task(9)
def class_rates(y_true: Labels, y_pred: Labels) -> dict[str, float]:
    """Return a dictionary with these three keys. y_true always holds both classes.

    "specificity"           of the real mail, the fraction that was passed
    "false_positive_rate"   of the real mail, the fraction that was blocked
    "balanced_accuracy"     the unweighted mean of specificity and the recall of spam
    """
    # Step 1: get the four counts. count_confusion returns them as Task 2's confusion_counts does.
    # Step 2: compute the rate within each class, and return the dictionary.
    raise NotImplementedError  # TODO: replace this line with your code


@task(9)
def matthews_correlation(y_true: Labels, y_pred: Labels) -> float:
    """Return the MCC: 1 is always right, 0 is no better than guessing, and -1 is always wrong.

    MCC = (tp * tn - fp * fn) / sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))

    If either array holds one class only, that is 0/0: return 0, as scikit-learn does.
    """
    # Step 1: get the four counts, and compute the product under the square root.
    # Step 2: return the MCC, allowing for a denominator of 0.
    raise NotImplementedError  # TODO: replace this line with your code


def main(output: Path) -> None:
    X, y = make_classification(
        10_000,
        10,
        n_informative=3,
        n_clusters_per_class=1,
        weights=[0.99],
        flip_y=0,
        random_state=42,
    )
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=42
    )
    filters = {
        "pass everything": np.zeros_like(y_test),
        "trained filter": make_model("logistic").fit(X_train, y_train).predict(X_test),
    }
    scores = {
        name: {
            "accuracy": accuracy_score(y_test, y_pred),
            "null_accuracy": null_accuracy(y_test),
            "recall": recall_score(y_test, y_pred),
            **class_rates(y_test, y_pred),
            "mcc": matthews_correlation(y_test, y_pred),
        }
        for name, y_pred in filters.items()
    }
    baseline, trained = scores.values()
    _, fp, fn, _ = count_confusion(y_test, filters["trained filter"])

    print_wrapped(
        f"Two spam filters, on {len(y_test):,} synthetic emails of which {sum(y_test)} are spam."
    )
    print_table(["", *filters], [[key, baseline[key], trained[key]] for key in baseline])
    print_wrapped(
        f"The trained filter blocks {fp} real emails (Type I) and passes {fn} spam (Type II)."
    )
    print(classification_report(y_test, filters["trained filter"], target_names=CLASSES), end="")

    figure, panels = create_figure(2)
    for ax, (name, y_pred) in zip(panels, filters.items(), strict=True):
        title = f"{name.capitalize()}: {scores[name]['accuracy']:.1%} accurate"
        draw_confusion(ax, count_confusion(y_test, y_pred), title, CLASSES)
    save_output(output / "spam_filters.png", figure)
    save_output(output / "results.json", scores)


if __name__ == "__main__":
    run(main)
