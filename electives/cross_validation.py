"""Task 11: cross-validation, which holds every patient out once.

A score on the training rows is optimistic, and a score on one split has a high variance.
So cut the rows into k folds, and score each fold with a model that was fitted on the others.

Run it: python3 lab.py run 11        Lesson: docs/lessons/11-cross-validation.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    COLORS,
    Classifier,
    Features,
    Floats,
    Folds,
    Labels,
    create_figure,
    draw_legend_below,
    print_table,
    print_wrapped,
    save_output,
)

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold, StratifiedKFold, cross_validate
from sklearn.tree import DecisionTreeClassifier


@task(11)
def stratified_folds(y: Labels, k: int = 5, seed: int = 42) -> Folds:
    """Return a list of k pairs `(train, test)`, each an array of row indices.

    Every row is in one `test`, and `train` is all the other rows. The folds divide each class
    as evenly as they can. The rows are shuffled, and the same `seed` gives the same folds.
    """
    # Step 1: make a splitter for k stratified folds, shuffled by the seed.
    # Step 2: return its splits as a list. A splitter asks for X, but only counts its rows.
    raise NotImplementedError  # TODO: replace this line with your code


@task(11)
def fold_accuracies(model: Classifier, X: Features, y: Labels, folds: Folds) -> Floats:
    """Return an array with the accuracy on each fold's test rows, in the order of `folds`.

    Leave `model` itself unfitted.
    """
    # Step 1: prepare to collect one score per fold.
    # Step 2: for each fold, fit a fresh copy of the model on the train rows, and record its
    #         accuracy on the test rows.
    # Step 3: return the scores as an array.
    raise NotImplementedError  # TODO: replace this line with your code


@task(11)
def train_and_test_means(
    model: Classifier, X: Features, y: Labels, folds: Folds, metrics: list[str]
) -> dict[str, tuple[float, float]]:
    """Return `{metric: (mean score on the train rows, mean score on the test rows)}`."""
    # Step 1: cross-validate on these folds with all of the metrics, keeping the training scores.
    # Step 2: average each metric over the folds, for the train rows and for the test rows.
    raise NotImplementedError  # TODO: replace this line with your code


def draw_folds(ax: Axes, y: Labels, folds: Folds, title: str) -> None:
    for number, (train, test) in enumerate(folds):
        kinds = {"fitted on": train, "held out": test}
        for (label, rows), color in zip(kinds.items(), ("0.85", COLORS[0]), strict=True):
            ax.barh(number, 1, 0.6, rows + 0.5, color=color, label=None if number else label)
    ax.set_yticks(
        range(len(folds)), [f"{n}: {y[t].sum()} ill" for n, (_, t) in enumerate(folds, 1)]
    )
    ax.plot(np.flatnonzero(y) + 1, np.full(sum(y), -0.6), "v", color=COLORS[1], label="ill patient")
    ax.set(xlabel="Patient", ylabel="Fold", title=title, ylim=(len(folds) - 0.5, -0.9))
    draw_legend_below(ax)


def main(output: Path) -> None:
    X, y = make_classification(300, 10, n_informative=5, weights=[0.7], random_state=42)
    tree = DecisionTreeClassifier(random_state=42)
    runs = np.array([fold_accuracies(tree, X, y, stratified_folds(y, 5, s)) for s in range(20)])
    # One fold by itself is an ordinary 80/20 split.
    estimates = {"one split": runs[:, 0], "mean of 5 folds": runs.mean(axis=1)}
    trained = clone(tree).fit(X, y).score(X, y)
    print_wrapped(
        f"A tree's accuracy on its {len(y)} training rows: {trained:.3f}. Held out, by 20 seeds:"
    )
    print_table(
        ["", "lowest", "mean", "highest"],
        [[name, min(scores), scores.mean(), max(scores)] for name, scores in estimates.items()],
    )

    trees = {"full tree": tree, "depth 3": clone(tree).set_params(max_depth=3)}
    folds, metrics = stratified_folds(y), ["accuracy", "recall", "roc_auc"]
    means = {name: train_and_test_means(m, X, y, folds, metrics) for name, m in trees.items()}
    print_wrapped("A training score far above the held-out score is overfitting.")
    print_table(
        ["", "metric", "training", "held out", "difference"],
        [[name, key, a, b, a - b] for name in trees for key, (a, b) in means[name].items()],
    )

    y_small = np.repeat([1, 0], [10, 40])
    plain = list(KFold(5, shuffle=True, random_state=42).split(y_small))
    figure, panels = create_figure(2)
    fold_sets = {"Not stratified": plain, "Stratified": stratified_folds(y_small)}
    for ax, (name, folds) in zip(panels, fold_sets.items(), strict=True):
        ill = ", ".join(str(y_small[test].sum()) for _, test in folds)
        print_wrapped(
            f"{name}: of {sum(y_small)} ill among {len(y_small)} patients, the folds hold {ill}."
        )
        draw_folds(ax, y_small, folds, name)
    save_output(output / "folds.png", figure)

    figure, (ax,) = create_figure()
    for (name, scores), marker in zip(estimates.items(), "os", strict=True):
        ax.plot(scores, marker, label=name)
    ax.axhline(trained, color="black", linestyle=":", label="training rows")
    ax.set(xlabel="Seed", ylabel="Accuracy", title="Scoring one tree", xticks=range(0, 20, 5))
    draw_legend_below(ax)
    save_output(output / "estimates.png", figure)
    save_output(output / "results.json", {"training accuracy": trained, **estimates, **means})


if __name__ == "__main__":
    run(main)
