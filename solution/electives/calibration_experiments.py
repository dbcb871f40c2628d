"""Task 15: three experiments on calibration, ending with temperature scaling by hand.

Platt scaling or isotonic? How many patients does a reliability diagram need? And how can one
number calibrate an overconfident neural network?

Run it: python3 lab.py run 15        Lesson: docs/lessons/15-calibration-experiments.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Floats,
    GREY,
    Integers,
    create_figure,
    make_model,
    print_table,
    print_wrapped,
    save_output,
)

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.calibration import CalibratedClassifierCV, calibration_curve
from sklearn.datasets import load_digits, make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.neural_network import MLPClassifier

REPEATS = 10  # samples drawn at each size


@task(15)
def softmax_at(logits: Floats, temperature: float) -> Floats:
    """Return softmax(logits / temperature). `logits` has shape (images, classes).

    >>> softmax_at(np.array([[2.0, 0.0]]), 2.0).round(2)
    array([[0.73, 0.27]])
    """
    # Step 1: apply the temperature to the logits.
    scaled = logits / temperature
    # Step 2: exponentiate them without overflow, even for a logit of 1,000. Subtracting one number
    #         from a whole row does not change its softmax.
    weights = np.exp(scaled - scaled.max(axis=1, keepdims=True))
    # Step 3: normalise each row so that it adds up to 1, and return the result.
    y_prob: Floats = weights / weights.sum(axis=1, keepdims=True)
    return y_prob


@task(15)
def fit_temperature(logits: Floats, y_true: Integers) -> float:
    """Return the temperature with the lowest log loss, to within 5%. It lies from 0.1 to 10.

    `y_true` has each row's true class, as a column index. Log loss is the mean over the rows
    of -log(the probability given to the true class).
    """
    # Step 1: write a function from a temperature to the log loss at that temperature.
    rows = np.arange(len(y_true))

    def loss(temperature: float) -> float:
        return float(-np.mean(np.log(softmax_at(logits, temperature)[rows, y_true])))

    # Step 2: return the temperature in the allowed range at which that function is lowest.
    return float(minimize_scalar(loss, bounds=(0.1, 10)).x)


def compare_methods(output: Path, sizes: tuple[int, ...] = (50, 200, 1000, 5000)) -> object:
    X, y = make_classification(
        30_000, 10, n_informative=5, weights=[0.7], flip_y=0.1, random_state=42
    )
    model = FrozenEstimator(make_model("logistic").fit(X[:700], y[:700]))  # never fitted again
    calibration, test, rng = (
        np.arange(700, 20_000),
        np.arange(20_000, 30_000),
        np.random.default_rng(42),
    )
    samples = [
        [rng.choice(calibration, size, replace=False) for _ in range(REPEATS)] for size in sizes
    ]

    def compute_brier(method: str, rows: Integers) -> float:
        calibrated = CalibratedClassifierCV(model, method=method, cv=2).fit(X[rows], y[rows])
        return float(brier_score_loss(y[test], calibrated.predict_proba(X[test])[:, 1]))

    results = {}
    figure, (ax,) = create_figure()
    for name, method in {"Platt": "sigmoid", "isotonic": "isotonic"}.items():
        results[name] = [
            np.mean([compute_brier(method, rows) for rows in drawn]) for drawn in samples
        ]
        ax.semilogx(sizes, results[name], marker="o", label=name)
    ax.set(xlabel="Patients used to calibrate", ylabel="Brier score (lower is better)")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.legend(title=f"Mean of {REPEATS} samples")
    print_wrapped(
        f"1. Brier score on {len(test):,} test patients, by the number used to calibrate."
    )
    print_table(["", *(f"{size:,}" for size in sizes)], [[k, *row] for k, row in results.items()])
    save_output(output / "platt_or_isotonic.png", figure)
    return {"sizes": sizes, **results}


def compare_test_sizes(output: Path, sizes: tuple[int, ...] = (100, 1000, 10_000)) -> object:
    rng, worst = np.random.default_rng(42), {}
    figure, panels = create_figure(len(sizes), width=3.8)
    for ax, size in zip(panels, sizes, strict=True):
        samples = rng.uniform(size=(REPEATS, size))
        # Each patient falls ill with exactly the stated probability, so the calibration is perfect.
        curves = [
            calibration_curve(rng.binomial(1, y_prob), y_prob, n_bins=10, strategy="uniform")
            for y_prob in samples
        ]
        worst[size] = np.mean(
            [np.abs(observed - predicted).max() for observed, predicted in curves]
        )
        for observed, predicted in curves:
            ax.plot(predicted, observed, "-", color="C0", linewidth=0.6)
        ax.plot([0, 1], [0, 1], "k:")
        ax.set(xlabel="Mean predicted probability", ylabel="Observed fraction ill")
        ax.set_title(f"{REPEATS} test sets of {size:,} patients")
    print_wrapped(
        "\n2. Perfect calibration: the mean distance from the diagonal of the worst of 10 bins."
    )
    print_wrapped(
        "   " + ", ".join(f"{error:.2f} with {size:,} patients" for size, error in worst.items())
    )
    save_output(output / "test_size.png", figure)
    return worst


def calibrate_network(output: Path) -> object:
    X, y = load_digits(return_X_y=True)
    train, calibration, test = np.split(np.random.default_rng(42).permutation(len(y)), [150, 650])
    network = MLPClassifier([32], learning_rate_init=0.05, random_state=42)
    network.fit(X[train] / 16, y[train])
    # scikit-learn does not expose the logits, so run the network's two layers here.
    hidden = np.maximum(X / 16 @ network.coefs_[0] + network.intercepts_[0], 0)
    logits = hidden @ network.coefs_[1] + network.intercepts_[1]

    results = {}
    figure, panels = create_figure(2)
    temperatures = {"before": 1.0, "after": fit_temperature(logits[calibration], y[calibration])}
    for ax, (name, temperature) in zip(panels, temperatures.items(), strict=True):
        y_prob = softmax_at(logits[test], temperature)
        confidence, correct = y_prob.max(axis=1), y_prob.argmax(axis=1) == y[test]
        results[name] = {"temperature": temperature, "accuracy": correct.mean()}
        results[name] |= {
            "mean confidence": confidence.mean(),
            "log loss": log_loss(y[test], y_prob),
        }
        observed, predicted = calibration_curve(correct, confidence, n_bins=8, strategy="quantile")
        ax.plot([0, 1], [0, 1], ":", color=GREY)
        ax.plot(predicted, observed, marker="o")
        ax.set(xlabel="Mean confidence", ylabel="Accuracy", xlim=(0.3, 1.02), ylim=(0.3, 1.02))
        ax.set_title(f"{name}: temperature {temperature:.1f}")
    print_wrapped(f"\n3. A small neural network, scored on {len(test):,} handwritten digits.")
    rows = [[name, *(f"{value:.2f}" for value in row.values())] for name, row in results.items()]
    print_table(["", *results["before"]], rows)
    save_output(output / "temperature.png", figure)
    return results


def main(output: Path) -> None:
    results = {"brier": compare_methods(output), "worst_bin": compare_test_sizes(output)}
    save_output(output / "results.json", results | {"network": calibrate_network(output)})


if __name__ == "__main__":
    run(main)
