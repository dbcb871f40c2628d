"""Task 20, an audit: a significant improvement, and the winner of a contest.

Each `report_` function is a colleague's evaluation, and each has a flaw. Leave it as it is, and
write a sound one below it. Any sound method passes.

Run it: python3 lab.py run 20        Lesson: docs/lessons/20-confidence-intervals.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    COLORS,
    Integers,
    Labels,
    create_figure,
    print_audit,
    print_wrapped,
    save_output,
    simulate_contest,
    simulate_scan_study,
)

import numpy as np


def report_gain(
    y_true: Labels, y_old: Labels, y_new: Labels, patient: Integers
) -> tuple[float, float]:
    """The new model beats the old one: a bootstrap of the test set puts the gain above 0."""
    gains = (y_new == y_true).astype(int) - (y_old == y_true)
    resamples = np.random.default_rng(0).choice(gains, (1000, len(gains)))
    low, high = np.percentile(resamples.mean(axis=1), [2.5, 97.5])
    return low, high


@task(20)
def estimate_gain(
    y_true: Labels, y_old: Labels, y_new: Labels, patient: Integers
) -> tuple[float, float]:
    """Return a 95% confidence interval `(low, high)` for new minus old accuracy, on new patients.

    Each array has one item per scan: its outcome, the old and the new model's predictions (0 or 1),
    and its patient's ID. All patients have the same number of scans.
    """
    # Step 1: read report_gain. How would a second study differ from one of its resamples?
    # Step 2: compute an interval that would contain the true gain in 95 of 100 studies.
    gains = (y_new == y_true).astype(int) - (y_old == y_true)
    patient_gains = [gains[patient == patient_id].mean() for patient_id in np.unique(patient)]
    resamples = np.random.default_rng(0).choice(patient_gains, (1000, len(patient_gains)))
    low, high = np.percentile(resamples.mean(axis=1), [2.5, 97.5])
    return low, high


def report_winner_accuracy(y_true: Labels, predictions: Integers) -> float:
    """Twenty teams sent predictions for patients that none had seen. We will use the best."""
    is_correct = predictions == y_true[:, None]
    return float(is_correct.mean(axis=0).max())


@task(20)
def estimate_winner_accuracy(y_true: Labels, predictions: Integers) -> float:
    """Estimate the accuracy on new patients of a winner that is chosen from these predictions.

    `predictions` is a table of 0 and 1, with one row per patient and one column per model. Your
    code must work for any number of each.
    """
    # Step 1: read report_winner_accuracy. Would its winner score the same in a second contest?
    # Step 2: compute an estimate that is, on average, neither too high nor too low.
    is_correct = np.random.default_rng(0).permutation(predictions == y_true[:, None])
    validation, test = np.array_split(is_correct, 2)
    winner = validation.mean(axis=0).argmax()
    return float(test[:, winner].mean())


def main(output: Path) -> None:
    y_true, y_old, y_new, patient = simulate_scan_study(100, seed=281)
    print_wrapped(
        f"On {len(y_true):,} scans of {len(set(patient))} patients, the new model's accuracy is "
        f"{np.mean(y_new == y_true):.2f} and the old one's {np.mean(y_old == y_true):.2f}."
    )
    methods = {"reported": report_gain, "repaired": estimate_gain}
    low, high = np.transpose([method(y_true, y_old, y_new, patient) for method in methods.values()])
    y_true, y_old, y_new, _ = simulate_scan_study(100_000, seed=1000)
    true_gain = np.mean(y_new == y_true) - np.mean(y_old == y_true)

    estimators = (report_winner_accuracy, estimate_winner_accuracy)
    contests = [simulate_contest(200, seed) for seed in range(100)]
    accuracies = np.array([[estimate(*contest) for estimate in estimators] for contest in contests])
    y_true, predictions = simulate_contest(50_000, seed=1000)
    true_accuracy = np.mean(predictions == y_true[:, None])
    results = print_audit(
        {
            "Gain, lower bound": (*low, true_gain),
            "Gain, upper bound": (*high, true_gain),
            "Winner's accuracy": (*accuracies[0], true_accuracy),
            "Mean of 100 contests": (*accuracies.mean(axis=0), true_accuracy),
        }
    )

    studies = [simulate_scan_study(100, seed) for seed in range(100)]
    figure, panels = create_figure(2)
    for ax, (name, method) in zip(panels, methods.items(), strict=True):
        low, high = np.transpose([method(*study) for study in studies])
        is_covered = (low <= true_gain) & (true_gain <= high)
        print_wrapped(f"Of 100 {name} intervals, {sum(is_covered)} contain the true gain.")
        ax.vlines(range(100), low, high, [COLORS[5 if hit else 1] for hit in is_covered])
        ax.axhline(true_gain, color="black", linewidth=1)
        ax.set(xlabel="Study", ylabel="Gain in accuracy", ylim=(-0.09, 0.09))
        ax.set_title(f"{name.capitalize()}: {sum(~is_covered)} intervals miss the truth")
    save_output(output / "coverage.png", figure)
    save_output(output / "results.json", results)


if __name__ == "__main__":
    run(main)
