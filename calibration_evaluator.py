"""Tasks 4 and 5: judge the probabilities, with the Brier score and a reliability diagram.

Of the patients who are given a probability of 20%, about one in five should be ill. That is
calibration. Overestimates lead to needless treatment, and underestimates to too little.

Run it: python3 calibration_evaluator.py
Lessons: docs/lessons/04-brier-score.md and docs/lessons/05-reliability.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Floats,
    Integers,
    Labels,
    Probabilities,
    create_figure,
    draw_bin_counts,
    make_model,
    print_table,
    print_wrapped,
    save_output,
)

import numpy as np
from matplotlib.axes import Axes

from data_loader import load_patients, split_data


@task(4)
def brier_score(y_true: Labels, y_prob: Probabilities) -> float:
    """Return the mean squared difference between probability and outcome: 0 is perfect.

    >>> brier_score(np.array([1, 0]), np.array([0.75, 0.25]))
    0.0625
    """
    # Step 1: compute each patient's prediction error.
    # Step 2: reduce the errors to one number, as the docstring defines it, and return it.
    raise NotImplementedError  # TODO: replace this line with your code


@task(5)
def reliability_curve(
    y_true: Labels, y_prob: Probabilities, n_bins: int = 10
) -> tuple[Floats, Floats, Integers]:
    """Return `mean_predicted, observed_rate, counts`, each with one value per bin.

    The bins cut 0 to 1 into `n_bins` equal widths, lowest first. Empty bins are left out.

    >>> reliability_curve(np.array([0, 0, 1]), np.array([0.1, 0.8, 1.0]), n_bins=2)
    (array([0.1, 0.9]), array([0. , 0.5]), array([1, 2]))
    """
    # Step 1: give each patient the number of their bin, from 0 to n_bins - 1. A probability of
    #         exactly 1 belongs in the last bin.
    # Step 2: for each bin that has patients, find their mean probability, the fraction of them who
    #         are ill, and how many they are.
    # Step 3: return the three arrays, in the order above.
    raise NotImplementedError  # TODO: replace this line with your code


@task(5)
def draw_reliability(ax: Axes, mean_predicted: Floats, observed_rate: Floats, label: str) -> None:
    """Draw one model's curve on `ax`, named `label`, with the diagonal to compare it to."""
    # Step 1: draw the diagonal, on which a perfectly calibrated model would lie.
    # Step 2: draw the model's curve, with predicted on x and observed on y, and with its label.
    # Step 3: give both axes a label.
    raise NotImplementedError  # TODO: replace this line with your code


def main(output: Path) -> None:
    X_train, X_test, y_train, y_test = split_data(*load_patients())
    y_prob = make_model("logistic").fit(X_train, y_train).predict_proba(X_test)[:, 1]
    base_rate = np.full(len(y_test), np.mean(y_train))
    predicted, observed, counts = reliability_curve(y_test, y_prob)

    print_wrapped(
        "The Brier score runs from 0 (best) to 1. It mixes calibration and discrimination."
    )
    print_wrapped(f"  the model                       {brier_score(y_test, y_prob):.3f}")
    print_wrapped(
        f"  always the base rate, {base_rate[0]:.0%}       {brier_score(y_test, base_rate):.3f}"
    )
    print_table(
        ["predicted", "observed", "patients"], zip(predicted, observed, counts, strict=True)
    )
    print_wrapped(
        f"The model's mean probability is {y_prob.mean():.0%}, and {np.mean(y_test):.0%} are ill."
    )
    print_wrapped(
        "Points below the diagonal overestimate the risk. Bins with few patients are noisy."
    )

    figure, (ax,) = create_figure()
    draw_reliability(ax, predicted, observed, "logistic regression")
    draw_bin_counts(ax, predicted, observed, counts)
    ax.set_title("Reliability, with the patients in each bin")
    ax.legend(loc="upper left")
    save_output(output / "task5_reliability.png", figure)


if __name__ == "__main__":
    run(main)
