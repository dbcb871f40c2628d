"""Task 14: read learning curves, to tell overfitting from underfitting and from too little data.

Train a model on more and more patients. Each time, score it on the patients that it was trained
on, and on patients that it has not seen. The shape of the two curves says what to try next.

Run it: python3 lab.py run 14        Lesson: docs/lessons/14-learning-curves.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Classifier,
    Features,
    Floats,
    Labels,
    create_figure,
    print_table,
    print_wrapped,
    save_output,
)

import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import learning_curve
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

SIZES = [50, 100, 200, 400, 800]
MODELS = {
    "decision tree": DecisionTreeClassifier(random_state=42),
    "logistic regression": LogisticRegression(),
    "nearest neighbours": KNeighborsClassifier(15),
}


def hard_patients(rows: int = 1000) -> tuple[Features, Labels]:
    """Return synthetic patients whom no straight line separates. Some labels are random."""
    X, y = make_classification(
        rows, 8, n_informative=8, n_redundant=0, n_clusters_per_class=4, flip_y=0.1, random_state=42
    )
    return X, y


@task(14)
def learning_scores(
    model: Classifier, X: Features, y: Labels, sizes: list[int], cv: int = 5
) -> tuple[Floats, Floats]:
    """Return `training, validation`: two arrays, each with one accuracy for each of the `sizes`.

    In each of `cv` folds, the model is trained on that many rows. It is scored on those rows and
    on the rows held out. Each accuracy is the mean over the folds. The sizes come smallest first.
    """
    # Step 1: compute the learning curve at these training sizes, with this number of folds.
    _, training, validation = learning_curve(model, X, y, train_sizes=sizes, cv=cv)
    # Step 2: return the training and the validation scores, each averaged over the folds.
    return training.mean(axis=1), validation.mean(axis=1)


@task(14)
def diagnose_curves(training: Floats, validation: Floats, goal: float = 0.9) -> str:
    """Return the first of these that fits the right-hand end of the curves.

    "overfitting"            the last training score is over 0.1 above the last validation score
    "more data would help"   the last validation score is over 0.01 above the one before it
    "underfitting"           the last validation score is under `goal`
    "good fit"               none of those

    The limits are rules of thumb. For a score exactly on one, either answer will do.
    """
    # Step 1: test whether the curves end far apart.
    if training[-1] - validation[-1] > 0.1:
        return "overfitting"
    # Step 2: test whether the validation curve is still rising.
    if validation[-1] - validation[-2] > 0.01:
        return "more data would help"
    # Step 3: the curves are close and flat. Decide by their level.
    return "underfitting" if validation[-1] < goal else "good fit"


def main(output: Path) -> None:
    X, y = hard_patients()
    rows, results = [], {}
    figure, panels = create_figure(len(MODELS), width=3.8)
    for ax, (name, model) in zip(panels, MODELS.items(), strict=True):
        training, validation = learning_scores(model, X, y, SIZES)
        diagnosis = diagnose_curves(training, validation)
        rows.append([name, training[-1], validation[-1], np.diff(validation)[-1], diagnosis])
        results[name] = {"training": training, "validation": validation, "diagnosis": diagnosis}
        ax.plot(SIZES, training, marker="o", label="training")
        ax.plot(SIZES, validation, marker="s", label="validation")
        ax.set(xlabel="Patients trained on", ylabel="Accuracy", ylim=(0.45, 1.02))
        ax.set_title(f"{name}:\n{diagnosis}")
        ax.legend(loc="lower right")

    print_wrapped(
        f"Accuracy with {SIZES[-1]} patients to train on, and the gain since {SIZES[-2]}."
    )
    print_table(["", "training", "validation", "gain", "diagnosis"], rows)
    print_wrapped("Curves far apart are overfitting: simplify the model, or find much more data.")
    print_wrapped(
        "Two low curves that meet are underfitting: try a more flexible model or better features."
    )
    print_wrapped("A validation curve that is still rising says that more data would help.")
    save_output(output / "learning_curves.png", figure)
    save_output(output / "results.json", {"sizes": SIZES, "models": results})


if __name__ == "__main__":
    run(main)
