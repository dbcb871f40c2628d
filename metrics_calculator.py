"""Task 2: count the cells of a confusion matrix, and turn the counts into metrics.

                      predicted healthy (0)    predicted ill (1)
    healthy (0)       tn, true negative        fp, false positive
    ill (1)           fn, false negative       tp, true positive

Run it: python3 metrics_calculator.py        Lesson: docs/lessons/02-metrics.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Labels,
    create_figure,
    draw_confusion,
    make_model,
    print_table,
    print_wrapped,
    save_output,
)

import numpy as np

from data_loader import load_patients, split_data


def ratio(part: float, whole: float) -> float:
    """Return part / whole, or NaN ("not a number") when the whole is 0 and there is no answer."""
    return part / whole if whole else np.nan


@task(2)
def confusion_counts(y_true: Labels, y_pred: Labels) -> tuple[int, int, int, int]:
    """Return `tn, fp, fn, tp`. Both arguments are NumPy arrays of 0 (healthy) and 1 (ill).

    >>> confusion_counts(np.array([1, 0, 1, 1, 0]), np.array([1, 0, 1, 0, 0]))
    (2, 0, 1, 2)
    """
    # Step 1: count the patients in each of the four cells of the table at the top of this file.
    # Step 2: return the four counts, in the order above.
    raise NotImplementedError  # TODO: replace this line with your code


@task(2)
def compute_metrics(y_true: Labels, y_pred: Labels) -> dict[str, float]:
    """Return a dictionary with these four keys. A metric that comes to 0/0 is NaN.

    "accuracy"   of all patients, the fraction that the model got right
    "precision"  of those flagged as ill, the fraction who are ill (positive predictive value)
    "recall"     of those who are ill, the fraction that was flagged (sensitivity)
    "f1"         the harmonic mean of precision and recall: 2 tp / (2 tp + fp + fn)
    """
    # Step 1: get the four counts, with the function that you wrote above.
    # Step 2: express each metric as a ratio of counts, and return the dictionary. This file's
    #         `ratio` function handles 0/0.
    raise NotImplementedError  # TODO: replace this line with your code


def main(output: Path) -> None:
    X_train, X_test, y_train, y_test = split_data(*load_patients())
    y_pred = make_model("logistic").fit(X_train, y_train).predict(X_test)
    tn, fp, fn, tp = confusion_counts(y_test, y_pred)
    model = compute_metrics(y_test, y_pred)
    baseline = compute_metrics(y_test, np.zeros_like(y_test))

    print_wrapped(f"A logistic regression, scored on {len(y_test)} test patients.")
    print_table(
        ["", "the model", "always say healthy"],
        [[name, model[name], baseline[name]] for name in ("accuracy", "precision", "recall", "f1")],
    )
    print_wrapped(f"The model finds {tp} ill patients. Its {fn} false negatives go untreated.")
    print_wrapped(f"It clears {tn} healthy patients. Its {fp} false positives face needless tests.")
    print_wrapped(
        f"Always saying healthy is {baseline['accuracy']:.0%} accurate, and finds nobody."
    )

    figure, (ax,) = create_figure()
    draw_confusion(ax, (tn, fp, fn, tp), "Logistic regression on the test patients")
    save_output(output / "task2_confusion_matrix.png", figure)


if __name__ == "__main__":
    run(main)
