"""Task 10: judge a model at every threshold at once, with ROC and precision-recall curves.

One model meets two populations: a clinic where 30% are ill, and a town where 1% are. Its ROC
curve hardly notices the difference. Its precision does.

Run it: python3 lab.py run 10        Lesson: docs/lessons/10-threshold-curves.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Floats,
    Labels,
    Probabilities,
    create_figure,
    draw_precision_recall,
    draw_roc,
    draw_thresholds,
    make_model,
    print_table,
    print_wrapped,
    rank,
    save_output,
)

import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score, precision_recall_fscore_support


@task(10)
def roc_points(y_true: Labels, y_prob: Probabilities) -> tuple[Floats, Floats]:
    """Return `fpr, tpr`: the false and the true positive rate at each threshold, highest first.

    y_true holds both classes. The curve runs from (0, 0), with nobody flagged, to (1, 1).

    >>> roc_points(np.array([1, 0, 1]), np.array([0.9, 0.6, 0.3]))
    (array([0., 0., 1., 1.]), array([0. , 0.5, 0.5, 1. ]))
    """
    # Step 1: list the thresholds from high to low: one that flags nobody, then each distinct
    #         probability.
    # Step 2: separate the probabilities of the healthy patients from those of the ill.
    # Step 3: at each threshold, find the fraction of each class that is flagged (at or above it).
    # Step 4: return the two arrays, in the order above.
    raise NotImplementedError  # TODO: replace this line with your code


@task(10)
def area_under_curve(x: Floats, y: Floats) -> float:
    """Return the area under the straight lines that join the points. x never falls.

    >>> area_under_curve(np.array([0, 0.5, 1]), np.array([0, 1, 1]))
    0.75
    """
    # Step 1: cut the area into trapezoids, one between each point and the next. Find their widths.
    # Step 2: find each trapezoid's mean height.
    # Step 3: return their total area.
    raise NotImplementedError  # TODO: replace this line with your code


def simulate_populations() -> dict[str, tuple[Labels, Probabilities]]:
    """Train a model on 1,000 patients, and return `y_true, y_prob` for each population."""
    X, y = make_classification(
        15_000, 10, n_informative=5, weights=[0.7], flip_y=0, class_sep=0.7, random_state=42
    )
    model = make_model("logistic").fit(X[:1000], y[:1000])
    # Rounded, because a thousand thresholds are plenty for a curve.
    y_true, y_prob = y[1000:], model.predict_proba(X[1000:])[:, 1].round(3)
    healthy, ill = np.flatnonzero(y_true == 0), np.flatnonzero(y_true == 1)
    town = np.append(healthy, ill[: len(healthy) // 99])
    return {"clinic": (y_true, y_prob), "town": (y_true[town], y_prob[town])}


def main(output: Path) -> None:
    populations = simulate_populations()
    areas, rows = {}, []
    for name, (y_true, y_prob) in populations.items():
        areas[name] = {
            "share ill": np.mean(y_true),
            "ROC AUC": area_under_curve(*roc_points(y_true, y_prob)),
            "average precision": average_precision_score(y_true, y_prob),
        }
        for threshold in (0.2, 0.5, 0.8):
            flagged = y_prob >= threshold
            precision, recall, f1, _ = precision_recall_fscore_support(
                y_true, flagged, average="binary"
            )
            rows.append(
                [f"{name}, {threshold}", recall, flagged[y_true == 0].mean(), precision, f1]
            )

    print_wrapped(
        "One model in two populations. The town has the same healthy people, and fewer ill."
    )
    print_table(
        ["", "prevalence", "ROC AUC", "average precision"],
        [[name, *row.values()] for name, row in areas.items()],
    )
    print_wrapped(
        "By a rule of thumb, an AUC of 0.5 is guessing, 0.7 fair, 0.8 good and 0.9 excellent."
    )
    print_wrapped("Guessing has an average precision near the prevalence.")
    print_table(["threshold", "recall", "false positive rate", "precision", "F1"], rows)

    rankings = {name: rank(*population) for name, population in populations.items()}
    figure, panels = create_figure(2)
    for ax, (name, ranking) in zip(panels, rankings.items(), strict=True):
        draw_thresholds(ax, ranking, {}, f"The {name}: {areas[name]['share ill']:.0%} ill")
    save_output(output / "thresholds.png", figure)
    figure, (left, *panels) = create_figure(3, width=3.8)
    draw_roc(left, rankings)
    for ax, (name, ranking) in zip(panels, rankings.items(), strict=True):
        draw_precision_recall(ax, {name: ranking})
        ax.set_title(f"Precision-recall in the {name}")
    save_output(output / "curves.png", figure)
    save_output(output / "results.json", areas)


if __name__ == "__main__":
    run(main)
