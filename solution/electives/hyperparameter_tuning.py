"""Task 13: choose hyperparameters by cross-validation, then score the winner once.

A hyperparameter is a setting that you choose and that `fit` does not learn. Choose it on the
training rows alone: rows that helped to pick the winner cannot also judge it.

Run it: python3 lab.py run 13        Lesson: docs/lessons/13-hyperparameter-tuning.md
"""

from pathlib import Path
from typing import Any

from evallab import run, task
from evallab.learner import (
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
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    RandomizedSearchCV,
    StratifiedKFold,
    train_test_split,
    validation_curve,
)
from sklearn.svm import LinearSVC

METRIC = "average_precision"
Space = dict[str, list[Any]]  # for each hyperparameter, the values that may be tried


@task(13)
def sweep_c(
    model: Classifier, X: Features, y: Labels, values: Floats, folds: Folds, metric: str
) -> tuple[Floats, Floats]:
    """Return `training, validation`: the mean score over the folds, for each of C's `values`.

    Each is an array in the order of `values`.
    """
    # Step 1: compute a validation curve over the hyperparameter "C", on these folds, by this
    #         metric.
    training, validation = validation_curve(
        model, X, y, param_name="C", param_range=values, cv=folds, scoring=metric
    )
    # Step 2: return the training and the validation scores, each averaged over the folds.
    return training.mean(axis=1), validation.mean(axis=1)


@task(13)
def make_search(
    model: Classifier, space: Space, folds: Folds, metric: str, tries: int | None, seed: int
) -> Classifier:
    """Return an unfitted search of `space`, which will pick the best mean `metric` over `folds`.

    It tries every combination if `tries` is None, and otherwise that many, drawn by `seed`.
    """
    # Step 1: with no limit on the tries, return a grid search on these folds, by this metric.
    if tries is None:
        return GridSearchCV(model, space, cv=folds, scoring=metric)
    # Step 2: otherwise return a random search that also follows tries and seed.
    return RandomizedSearchCV(
        model, space, cv=folds, scoring=metric, n_iter=tries, random_state=seed
    )


@task(13)
def final_score(winner: Classifier, X_test: Features, y_test: Labels, metric: str) -> float:
    """Return an already fitted model's score on the test rows, by the metric it was tuned for."""
    # Step 1: return the score that scikit-learn knows by the name `metric`. Fit nothing.
    return float(get_scorer(metric)(winner, X_test, y_test))


def main(output: Path) -> None:
    # Few rows and many uninformative features, so that there is plenty to overfit.
    X, y = make_classification(
        3000, 60, n_informative=6, n_redundant=6, weights=[0.7], random_state=42
    )
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, train_size=240, stratify=y, random_state=42
    )
    folds = list(StratifiedKFold(3, shuffle=True, random_state=42).split(X_train, y_train))

    values, svm = np.logspace(-4, 1, 6), LinearSVC()
    training, validation = sweep_c(svm, X_train, y_train, values, folds, METRIC)
    print_wrapped(f"A linear SVM's average precision, in 3 folds of {len(y_train)} training rows.")
    names = [f"{value:g}" for value in values]
    print_table(["C", *names], [["training", *training], ["validation", *validation]])

    forest = RandomForestClassifier(n_estimators=15, random_state=42)
    grid: Space = {"min_samples_leaf": [1, 15, 30], "max_features": [2, 16, 30]}
    ranges: Space = {name: list(range(tried[0], tried[-1] + 1)) for name, tried in grid.items()}
    searches = {
        "grid": make_search(forest, grid, folds, METRIC, None, 42).fit(X_train, y_train),
        "random": make_search(forest, ranges, folds, METRIC, 9, 42).fit(X_train, y_train),
    }
    print_wrapped("A forest, searched in two ways with 9 tries each. The best values were:")
    print_table(
        ["", *grid, "validation"],
        [[name, *map(s.best_params_.get, grid), s.best_score_] for name, s in searches.items()],
    )

    best_c = values[np.argmax(validation)]
    finalists = {
        f"forest from the {n} search": (s.best_score_, s.best_estimator_)
        for n, s in searches.items()
    }
    tuned = svm.set_params(C=best_c).fit(X_train, y_train)
    finalists[f"linear SVM with C = {best_c:g}"] = (max(validation), tuned)
    name = max(finalists, key=lambda name: finalists[name][0])
    validation_score, winner = finalists[name]
    score = final_score(winner, X_test, y_test, METRIC)
    print_wrapped(f"The winner is the {name}, with {validation_score:.3f} in validation.")
    print_wrapped(
        f"Scored once, on {len(y_test):,} test rows, its average precision is {score:.3f}."
    )

    figure, (left, right) = create_figure(2)
    left.semilogx(values, training, marker="o", label="training")
    left.semilogx(values, validation, marker="s", label="validation")
    left.set(xlabel="C (larger is less regularised)", ylabel="Average precision")
    left.set_title("Linear SVM: a sweep of C")
    for (way, search), marker in zip(searches.items(), "sx", strict=True):
        right.plot(*(search.cv_results_[f"param_{key}"] for key in grid), marker, label=way)
    right.set(
        xlabel="min_samples_leaf", ylabel="max_features", title="Forest: the candidates tried"
    )
    draw_legend_below(left)
    draw_legend_below(right)
    save_output(output / "tuning.png", figure)
    sweep = {"C": values, "training": training, "validation": validation}
    best = {way: s.best_params_ | {"validation": s.best_score_} for way, s in searches.items()}
    save_output(output / "results.json", {"sweep": sweep, **best, "winner": name, "test": score})


if __name__ == "__main__":
    run(main)
